"""Old interpreters, bad input, and probes that crash or hang. The frameworks and Horovod are stand-ins."""

import pytest

from hvdkit.diagnose.doctor.ranks import LauncherCommand
from hvdkit.errors import InputError
from support.commands import refusal
from support.machine import write_program
from support.patients import StandIn


def test_python_3_6_in_the_c_locale(fetch, scratch):
    old = StandIn(scratch / "zoë", fetch("python36", "python=3.6") / "bin" / "python").build()
    assert [found for found in old.findings(old.two_ranks, LC_ALL="C") if found.severity != "note"] == []
    old.extension.rename(old.extension.with_name("mpi_lib_v2.cpython-38-x86_64-linux-gnu.so"))
    finding = old.only(LC_ALL="C")
    assert "another Python, not for 3.6" in finding.cause
    assert finding.fix.startswith("HOROVOD_WITH_PYTORCH=1 ") and "zoë" in finding.fix


def test_the_default_pass_imports_no_framework_and_ranks_do(stand_in):
    marker = stand_in.build().site / "torch/__init__.py.imported"
    assert stand_in.findings() == [] and not marker.exists()
    assert "allreduce of 1 and 2 gave 1" in stand_in.only(stand_in.two_ranks, FAULT="sum").evidence
    assert marker.exists()


def test_an_interpreter_that_crashes_or_hangs_is_a_finding(stand_in):
    stand_in.write("fault.pth", "import os, time; os.abort() if 'ABORT' in os.environ else time.sleep(600)")
    assert "crashed with signal 6" in stand_in.only(ABORT=1).cause
    assert "hung" in stand_in.only(timeout=0.1).cause


def test_an_import_that_crashes_is_told_from_one_that_does_so_only_in_the_ranks(stand_in):
    stand_in.build()
    assert "Importing horovod.torch crashed" in stand_in.only(stand_in.two_ranks, FAULT="import").cause
    assert stand_in.only(stand_in.two_ranks, FAULT="remote import").kind == "worker-environment"


@pytest.mark.build  # too slow for the quick set
def test_ranks_that_hang_are_ended(stand_in):
    finding = stand_in.build().only(stand_in.two_ranks, FAULT="init", timeout=6)
    assert finding.kind == "launcher-mismatch" and "hung until the time limit in hvd.init()" in finding.cause


def test_a_launchers_own_complaint_is_explained(stand_in):
    said = "There are not enough slots available in the system to satisfy the 2 slots"
    assert stand_in.build().only("sh", "-c", f"echo {said}; exit 1").kind == "not-enough-slots"
    assert "No rank started" in stand_in.only("no-such-launcher").cause


def test_a_low_thread_level(tmp_path):
    stand_in = StandIn(tmp_path, threads=2).build()
    finding = stand_in.only(stand_in.two_ranks)
    assert finding.kind == "mpi-threads" and "MPI_THREAD_SERIALIZED" in finding.evidence


@pytest.mark.parametrize(
    ("command", "added", "count"),
    [("srun -N2", "-n 2", 2), ("horovodrun", "-np 2", 2), ("mpirun -np 4", "", 4), ("srun --ntasks=3", "", 3)],
)
def test_a_command_keeps_its_own_rank_count(command, added, count):
    assert LauncherCommand.of(command.split()) == LauncherCommand([*command.split(), *added.split()], count)


def test_bad_input(stand_in):
    assert "closing quotation" in refusal("doctor", "--python", stand_in.python, "--launcher", "srun 'a")
    stand_in.python.unlink()
    write_program(stand_in.python, "echo Python 2.7.18 >&2; exit 1")
    with pytest.raises(InputError, match=r"not Python 3\.6 or later: it says 'Python 2\.7\.18'"):
        stand_in.findings()
