"""The line that matters is shown, with the rest of its message, whether or not the table knows its cause."""

from pathlib import Path

import pytest
import yaml

from support.commands import hvdkit

REPORTS = yaml.safe_load(Path(__file__).with_name("reports.yml").read_text())
LIBRARY = "/env/lib/python3.12/site-packages"
OWN_FRAME = ['  File "train.py", line 40, in load', "    return rows[name]"]
TRACEBACK = "\n".join(
    [
        "Traceback (most recent call last):",
        '  File "train.py", line 90, in <module>\n    load()',
        *OWN_FRAME,
        "           ~~~~^^^^^^",
        f'  File "{LIBRARY}/pandas/frame.py", line 7, in get\n    raise KeyError(key)\n',
    ]
)
DASHES = "-" * 74 + "\n"
SHUT_DOWN = "horovod.common.exceptions.HorovodInternalError: Horovod has been shut down."


def labelled(label, log):
    return "".join(f"{label}{line}\n" for line in log.splitlines())


def first_shown(found):
    return found.first_error.message if found.first_error else found.findings[0].evidence


@pytest.mark.parametrize("source", REPORTS)
def test_a_public_report_leads_with_its_key_line_and_has_no_wrong_cause(source, explained):
    report = REPORTS[source]
    found = explained(report["log"])
    assert report["key_line"] in first_shown(found)
    assert {each.kind for each in found.findings} <= set(report["kinds"])
    assert found.other_errors == []


@pytest.mark.parametrize("label", ["", "3: ", "[1,3]<stderr>:", "3: [rank3]: ", "      ", "#12 7.231 "])
@pytest.mark.parametrize(
    "message",
    [
        ["KeyError: 'label'"],
        ["queue.Empty"],
        ["settings.BadConfig: no such key"],
        ["RuntimeError: Error(s) in loading state_dict for Net:", ' Missing key(s) in state_dict: "fc.bias".'],
    ],
    ids=lambda message: message[0][:12],
)
def test_an_exception_is_quoted_whole_with_the_scripts_own_frame(message, label, explained):
    found = explained(labelled(label, TRACEBACK + "\n".join(message) + "\nEpoch 2/9\n"))
    assert found.first_error.message.splitlines() == [*OWN_FRAME, *message]
    assert (found.first_error.ranks, found.other_errors) == ("3" if "3" in label[:4] else "", [])


@pytest.mark.parametrize(
    ("log", "wanted"),
    [
        (
            f"{TRACEBACK}KeyError: 'a'\n\nDuring handling of the above exception, another exception occurred:\n\n"
            f"{TRACEBACK}ValueError: no column a",
            ["KeyError: 'a'", "ValueError: no column a"],
        ),
        (
            f'{TRACEBACK}ValueError: in user code:\n\n    File "model.py", line 8, in call  *\n        return x @ w\n'
            f'    File "{LIBRARY}/keras/layer.py", line 70, in handler  **\n        raise e\n\n'
            "    ValueError: Dimensions must be equal, but are 3 and 4\n",
            ['"model.py", line 8', "Dimensions must be equal"],
        ),
        (
            f"{TRACEBACK}errors_impl.InvalidArgumentError: Graph execution error:\n\nDetected at node loss defined at "
            "(most recent call last):\n"
            + f'  File "{LIBRARY}/keras/trainer.py", line 5, in fit\n\n' * 40
            + "Received a label value of 9 which is outside the valid range\n\t [[{{node loss}}]] [Op:__inference_7]\n",
            ["train.py", "Received a label value of 9"],
        ),
        (
            f"{TRACEBACK}OSError: Caught OSError in DataLoader worker process 0.\nOriginal Traceback (most recent call "
            'last):\n  File "data.py", line 3, in __getitem__\n    return read(path)\nOSError: image file is truncated',
            ['"data.py", line 3', "image file is truncated"],
        ),
        (
            f"{TRACEBACK}torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, remote process exited\n"
            "ncclRemoteError: A call failed.\nLast error:\nsocketProgress: Connection timed out",
            ["train.py", "Connection timed out"],
        ),
        (
            f"{DASHES}WARNING: Open MPI failed to TCP connect to a peer MPI process.  This\nshould not happen.\n\n"
            f"Your job may hang.\n\n  Local host: n1\n  Error:      Connection timed out (110)\n{DASHES}",
            ["failed to TCP connect", "Connection timed out"],
        ),
        (
            "Fatal error in PMPI_Allreduce: Other MPI error, error stack:\nPMPI_Allreduce(450).....: failed\n"
            "MPIR_Allreduce_impl(293): \nMPIR_Localcopy(46)......: memcpy arguments alias each other\n",
            ["memcpy arguments alias"],
        ),
        ("[n1:7] *** An error occurred in MPI_Allreduce\n[n1:7] *** MPI_ERR_OP: invalid operation\n", ["MPI_ERR_OP"]),
        ("/usr/bin/ld: cannot find -lz\ncollect2: error: ld returned 1 exit status\nmake: *** [a] Error 1", ["-lz"]),
        (
            f"{TRACEBACK}errors.ChildFailedError: \n{'=' * 60}\nFailures:\n[1]:\n  host      : n1\n{'-' * 60}\n"
            "Root Cause (first observed failure):\n[0]:\n  time      : 2025-03-01_10:00:00\n  host      : n2\n"
            "  rank      : 5 (local_rank: 1)\n  exitcode  : 3 (pid: 77)\n",
            [": n2", ": 5 (local", "exitcode  : 3"],
        ),
        (
            'api:failed (exitcode: -7) local_rank: 0\nTraceback (most recent call last):\n  File "a.py", line 8, in f',
            ["exitcode: -7"],
        ),
        ("CMake Error at CMakeLists.txt:9 (add_library):\n  Cannot find source file: a.cc\n", ["Cannot find source"]),
        ("E0000 00:00:1740.1 7 cuda_blas.cc:428] failed to run cuBLAS routine\n", ["failed to run cuBLAS"]),
        ("2025-03-01 10:00:00.1: F tensor.cc:844] Check failed: dtype() == expected\n", ["Check failed"]),
        (
            "<ipython-input-3> in <module>\n/home/u/fit.py in run(x)\n      3 y = 1\n----> 4 f(x)\n\nNameError: no f",
            ["fit.py", "NameError: no f"],
        ),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_the_line_that_tells_causes_apart_is_quoted(log, wanted, explained):
    for label in ("", "[1,2]<stderr>:"):
        shown = first_shown(explained(labelled(label, log)))
        assert [words for words in wanted if words not in shown] == []
        assert len(shown.splitlines()) < 10


def test_the_rank_that_raised_and_its_node_come_before_the_others_complaints(explained):
    mine, theirs = labelled("3: ", f"{TRACEBACK}KeyError: 'label'"), labelled("0: ", f"{TRACEBACK}{SHUT_DOWN}")
    mixed = "".join(a + b for a, b in zip(theirs.splitlines(True), mine.splitlines(True), strict=True))
    ends = "srun: error: n1: task 0: Exited with exit code 1\nsrun: error: n2: task 3: Exited with exit code 1\n"
    (found,) = explained(mixed + ends).findings
    assert (found.ranks, found.nodes, found.evidence.splitlines()) == ("3", "n2", [*OWN_FRAME, "KeyError: 'label'"])


def test_an_exception_that_only_wraps_the_shutdown_is_not_the_first_error(explained):
    wrapped = f"{TRACEBACK}UnknownError: Graph execution error:\n\nHorovod has been shut down. This was caused by"
    found = explained(labelled("0: ", wrapped) + labelled("1: ", f"{TRACEBACK}KeyError: 'label'"))
    assert (found.findings[0].ranks, found.first_error) == ("1", None)


@pytest.mark.parametrize(("others", "place"), [("", ("1", "n2")), (f"{SHUT_DOWN}\n", ("", ""))])
def test_without_labels_the_launcher_tells_the_rank_only_if_no_other_failed(others, place, explained):
    log = f"{TRACEBACK}KeyError: 'label'\n{others}srun: error: n2: task 1: Exited with exit code 1\n"
    found = explained(log).findings[0]
    assert (found.ranks, found.nodes) == place


def test_an_unknown_error_is_printed_before_the_consequence_that_the_table_knows():
    log = "n7:1:2 [0] proxy.cc:9 NCCL WARN Some new reason\nncclCommInitRank failed: internal error\n"
    first, second = hvdkit("explain", "-", input=log, check=False).stdout.split("\n\n")
    assert "at line 1, on n7" in first and "Some new reason" in first and "[nccl-runtime]" in second


@pytest.mark.parametrize(
    "verdict",
    [
        "  ERROR: Command errored out with exit status 1:",
        "error: subprocess-exited-with-error",
        "-- Configuring incomplete, errors occurred!",
        "make[2]: *** [all] Error 2",
    ],
)
def test_that_a_build_failed_is_quoted_only_if_nothing_says_why(verdict, explained):
    assert explained(verdict).first_error.text == verdict.strip()
    for why in ("a.cc:3:1: error: expected ';'", "ERROR: no such thing"):
        found = explained(f"{verdict}\n\n\n\n{why}\n{verdict}\n")
        assert (found.first_error.text, found.other_errors) == (why, [])
    assert explained(f"{verdict}\nSuccessfully installed horovod-0.28.1\n").first_error is None


def test_two_lines_with_the_same_advice_are_one_finding(explained):
    log = "sbatch: error: CPU count per node can not be satisfied\n"
    log += "sbatch: error: Batch job submission failed: Requested node configuration is not available\n"
    (found,) = explained(log).findings
    assert "CPU count" in found.evidence and "node configuration" in found.evidence


def test_an_exception_is_shown_beside_a_known_cause(explained):
    found = explained(f"bash: orted: command not found\n{TRACEBACK}KeyError: 'label'\n")
    assert (found.first_error, [each.text for each in found.other_errors]) == (None, ["KeyError: 'label'"])


@pytest.mark.parametrize(
    ("log", "are_alone"),
    [
        ("rank=0 size=1\n" * 2, True),
        ("Horovod size: 1, rank: 0\n" * 2, True),
        ("10:00:01.2 rank 0 of 1, local rank 0 of 1\nloading\n10:00:01.3 rank 0 of 1, local rank 0 of 1\n", True),
        ("rank 0/1 on n1\nepoch 1\nepoch 2\nrank 0/1 on n2\n", True),
        ("I am rank 0 of 1.\nepoch 1\nepoch 2\n" * 2, True),  # each rank's output was buffered
        ("1: world size: 1\n", True),
        ("rank 0 of 1\n", False),
        ("rank 0 of 1: saving\nepoch 2\nrank 0 of 1: saving\nepoch 3\n", False),
        ("[rank 0/1] loading\n[rank 0/1] training\n", False),
        ("0: local rank 0 of 1\n1: local rank 0 of 1\n", False),
    ],
)
def test_ranks_that_each_say_0_of_1_are_never_healthy(log, are_alone, explained):
    assert [each.kind for each in explained(log).findings] == ["launcher-mismatch"] * are_alone
