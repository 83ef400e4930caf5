"""Line numbers, merging, ranking, and logs of awkward sizes."""

import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvdkit.diagnose.log_text import BLOCK, read_blocks

DRIVER = "RuntimeError: CUDA driver version is insufficient for CUDA runtime version"
SHUT_DOWN = "HorovodInternalError: Horovod has been shut down."


def test_ranks_are_merged_and_consequences_come_last(explained):
    log = [f"[1,{rank}]<stderr>:{SHUT_DOWN}" for rank in (4, 5)]
    log += [f"[1,{rank}]<stderr>:{DRIVER}" for rank in (7, 0, 1, 2, 2)]
    cause, consequence = explained("\n".join(log)).findings
    assert (cause.kind, cause.line, cause.ranks, cause.count, cause.follows) == ("gpu-driver", 3, "0-2,7", 5, False)
    assert cause.evidence == DRIVER
    assert (consequence.kind, consequence.ranks, consequence.follows) == ("rank-died", "4-5", True)


def test_scattered_ranks_are_counted_not_listed(explained):
    (found,) = explained("".join(f"{rank}: {DRIVER}\n" for rank in range(0, 2000, 2))).findings
    assert found.ranks == "0,2,4,6,8,10,12,14,... (1000 in all)"


def test_the_cause_may_be_in_another_file(explained):
    assert [(found.file, found.line) for found in explained(SHUT_DOWN, f"\n\n{DRIVER}").findings] == [
        ("log1", 3),
        ("log0", 1),
    ]


def test_an_exception_is_quoted_from_the_rank_whose_traceback_it_ends(explained):
    log = f"""\
[1,1]<stderr>:  File "horovod/spark/torch/remote.py", line 9, in train
[1,2]<stderr>:  File "train.py", line 40, in load
[1,2]<stderr>:KeyError: 'label'
[1,1]<stderr>:{SHUT_DOWN}
"""
    (found,) = explained(log).findings
    assert (found.kind, found.ranks) == ("rank-died", "2")
    assert found.evidence == """  File "train.py", line 40, in load\nKeyError: 'label\'"""


@pytest.mark.parametrize(
    "label",
    ["12: ", "  12: ", "[1,12]<stderr>:", "[job@1,12]<stderr>: ", "[12] ", "nid0042.hsn 12: ", "12: [rank12]: "],
)
def test_the_rank_that_raised_is_named_under_every_launchers_label(label, explained):
    lines = ['  File "train.py", line 40, in load', "    raise KeyError('No route to host')", "KeyError: 'label'"]
    log = "".join(f"{label}{line}\n" for line in lines) + f"{label.replace('12', '3')}{SHUT_DOWN}\n"
    (found,) = explained(log).findings
    assert (found.ranks, found.line) == ("12", 3)


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("srun: error: n1: tasks 0-2,7: Killed", "0-2,7"),
        ("mpirun noticed that process rank 3 with PID 0 on node n1 exited on signal 9 (Killed).", "3"),
        ("0: slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2025-03-01T10:00:00 DUE TO TIME LIMIT ***", ""),
        (f"epoch 3: {DRIVER}", ""),
    ],
)
def test_a_launchers_message_names_the_ranks_that_it_is_about(line, ranks, explained):
    assert explained(line).findings[0].ranks == ranks


def test_a_crash_comes_before_the_complaints_that_it_causes(explained):
    crash, complaint = "[n1:77] Signal: Segmentation fault (11)\n", "ncclAllReduce failed: unhandled system error\n"
    assert explained(crash + complaint).findings[0].kind == "rank-died"
    assert explained(complaint + crash).findings[0].kind == "nccl-runtime"


def test_lines_are_numbered_as_grep_numbers_them(explained):
    log = "10%\r20%\r\n" * 9000 + "[1,0]<stdout>:a[1,1]<stdout>:b\n" + f"30%\r{DRIVER}\n"
    assert explained(log).findings[0].line == 9002


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_encoding_changes_neither_the_quotation_nor_its_line(explained, encoding):
    line = f"/home/zoë/上海: {DRIVER}"  # in UTF-16, 上 holds the byte of a line break
    (found,) = explained(f"\ufeff{'上' * BLOCK}\r\n{line}\r\n".encode(encoding)).findings
    assert (found.line, found.evidence) == (2, line)


def test_a_line_that_its_rank_never_finished_is_still_read(explained):
    log = f"\n[1,0]<stderr>:{DRIVER}[1,1]<stdout>:step\n" + "[1,1]<stdout>:step\n" * 500
    (found,) = explained(log).findings
    assert (found.line, found.ranks, found.evidence) == (2, "0", DRIVER)


def test_hydra_labels_break_lines_too(explained):
    (found,) = explained("[3] ImportError[3] : [3] libmpi.so.12[3] : cannot open shared object file\n").findings
    assert (found.ranks, found.evidence) == ("3", "ImportError: libmpi.so.12: cannot open shared object file")


@pytest.mark.parametrize("offset", [2 * BLOCK - 1000, 2 * BLOCK - 30, 2 * BLOCK, 3 * BLOCK - 30])
def test_a_message_is_found_anywhere_in_a_huge_line(offset, explained):
    (found,) = explained("x" * offset + DRIVER + "y" * 3 * BLOCK).findings
    assert found.line == 1 and "driver version is insufficient" in found.evidence and len(found.evidence) < 500


def test_evidence_holds_no_credentials_and_nothing_that_drives_a_terminal(explained):
    (found,) = explained(f"https://me:secret@mirror/x \x1b]0;title\x07\u009b\u202e{DRIVER}").findings
    assert "secret" not in found.evidence and found.evidence.isprintable()


@pytest.mark.parametrize(
    "piece",
    [b"error: undefined symbol " * 40, b"[1,0]<stdout>:" + b"a" * 999, b"step\r" * 200, f"1: {DRIVER:999}\n".encode()],
    ids=["one-line", "one-tagged-line", "progress-bar", "findings"],
)
def test_memory_does_not_grow_with_the_log(piece, explained):
    explained(DRIVER)
    log = piece * 4000
    tracemalloc.start()
    explained(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(log) / 4


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.text("ab :", min_size=1, max_size=4), st.booleans()), max_size=30))
def test_any_interleaving_gives_back_each_ranks_own_text(writes):
    log, written = "", dict.fromkeys(range(4), "")
    for rank, text, ends in [*writes, *((rank, ".", True) for rank in range(4))]:
        log += f"[1,{rank}]<stderr>:{text}" + "\n" * ends
        written[rank] += text + "\n" * ends
    read = dict.fromkeys(range(4), "")
    for _, block in read_blocks(io.BytesIO(log.encode())):
        for line in block.decode().splitlines(keepends=True):
            read[int(line[3])] += line.removeprefix(f"[1,{line[3]}]<stderr>:")
    assert read == written
