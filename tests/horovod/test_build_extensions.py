"""The compiled extensions: what they compute, and what is inside them."""

import csv
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

pytestmark = pytest.mark.build

PROGRAMS = Path(__file__).parent / "programs"


def assert_both_ranks_pass(horovod, program, env):
    output = horovod.ranks(2, "python", PROGRAMS / program, env=env).stdout
    assert "rank 0 passed" in output
    assert "rank 1 passed" in output


@pytest.mark.parametrize("backend", ["MPI", "GLOO"])
def test_pytorch_collectives_under_mpirun(horovod, backend):
    assert_both_ranks_pass(horovod, "build_torch_rank.py", {"HOROVOD_CPU_OPERATIONS": backend})


def test_tensorflow_collectives_while_the_autotuner_proposes_settings(horovod, tmp_path):
    log = tmp_path / "autotune.csv"
    tuning = {"LOG": str(log), "WARMUP_SAMPLES": "0", "STEPS_PER_SAMPLE": "1"}
    env = {"HOROVOD_AUTOTUNE": "1"} | {f"HOROVOD_AUTOTUNE_{name}": value for name, value in tuning.items()}
    assert_both_ranks_pass(horovod, "build_tensorflow_rank.py", env)
    with log.open() as file:
        cycle_times = [float(row["cycle_time_ms"]) for row in csv.DictReader(file)]
    proposed = cycle_times[4:]  # the first four are fixed
    assert len(set(proposed)) > 2
    assert all(1 <= time <= 100 for time in proposed)


@pytest.mark.parametrize("framework", ["tensorflow", "torch"])
def test_extension_has_symbols_but_no_debug_information_or_stray_libraries(horovod, framework):
    package = horovod.run("python", "-c", "import horovod; print(horovod.__path__[0])").stdout.strip()
    (extension,) = Path(package, framework).glob("mpi_lib*.so")
    with extension.open("rb") as file:
        elf = ELFFile(file)
        sections = {section.name: section for section in elf.iter_sections()}
        needed = [tag.needed for tag in sections[".dynamic"].iter_tags("DT_NEEDED")]
        symbols = sections[".strtab"].data()
    assert ".debug_info" not in sections
    assert not [name for name in needed if "/" in name or "mpi_cxx" in name or "cuda" in name]
    assert ({"libtensorflow_framework.so.2", "libtensorflow_cc.so.2"} <= set(needed)) == (framework == "tensorflow")
    assert b"9hvd_eigen" in symbols
    assert b"HVDAllreduceOp" not in symbols
