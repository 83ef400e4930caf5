"""Faults that need a GPU, a vendor's library or a long compile. The loader is real; the libraries are stand-ins."""

import os
import shutil

import pytest

from hvdkit.diagnose.finding import has_fault
from hvdkit.probe.checksums import checksums_of, write_checksums
from hvdkit.probe.elf import cuda_major, gpu_architectures
from support.commands import run
from support.machine import stand_in_library, write_program
from support.patients import NCCL_SYMBOL, StandIn, gpu_code, stand_in_nccl, stand_in_nccl_plugin

pytestmark = pytest.mark.build  # they compile too much for the quick set


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/gpu:{os.environ['PATH']}")
    return lambda listing: write_program(tmp_path / "gpu" / "nvidia-smi", f"echo '{listing}'")


def test_no_horovod_no_framework_and_a_framework_left_out(stand_in):
    stand_in.build().write("tensorflow/__init__.py", "")
    finding = stand_in.only()
    assert finding.severity == "warning" and "built without TensorFlow" in finding.cause
    for package in ("tensorflow", "torch"):
        (stand_in.site / package / "__init__.py").unlink()
    assert stand_in.only().fix.startswith("Install PyTorch 2.6.0")
    shutil.rmtree(stand_in.horovod)
    assert "Horovod is not installed" in stand_in.only().cause


def test_a_rebuild_of_the_framework_is_no_fault_and_a_patch_release_is_a_warning(stand_in):
    stand_in.build().write("torch/version.py", "__version__ = '2.6.0.post3'")
    assert stand_in.findings() == []
    stand_in.write("torch/version.py", "__version__ = '2.6.1'")
    assert stand_in.only().severity == "warning"


def test_cxx_abi(stand_in):
    new = "_ZN3c104warnENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
    c10 = stand_in_library(stand_in.site / "torch/lib/libc10.so", f"void {new}(void) {{}}", "-Wl,--hash-style=sysv")
    stand_in_library(c10.with_name("libtorch_global_deps.so"), "", "-Wl,--no-as-needed", c10)
    assert stand_in.build(f"void {new}(void); void f(void) {{ {new}(); }}").findings() == []
    finding = stand_in.build("void _ZN3c104warnESs(void); void f(void) { _ZN3c104warnESs(); }").only()
    assert finding.kind == "framework-mismatch" and "_GLIBCXX_USE_CXX11_ABI=0" in finding.cause


def test_oneccl_and_a_library_that_is_gone(stand_in, tmp_path):
    library = stand_in_library(tmp_path / "libextra.so", "", "-Wl,-soname,libextra.so")
    stand_in.build("void _ZN7horovod6common10CCLContext8FinalizeEv(void) {}", library)
    assert stand_in.only(LD_LIBRARY_PATH=tmp_path).kind == "oneccl-leak"
    assert stand_in.only(HOROVOD_CPU_OPERATIONS="MPI").kind == "missing-library"


def test_a_framework_that_brings_another_mpi(stand_in):
    stand_in_library(stand_in.site / "torch/lib/libtorch_global_deps.so", "", "-Wl,--no-as-needed", "-l:libmpi.so.40")
    assert "Two MPIs load into one process, and Open MPI" in stand_in.build().findings()[0].cause


def test_two_nccls(stand_in, tmp_path):
    wheel = stand_in_nccl(stand_in.site / "nvidia/nccl/lib", "2.21.5")
    stand_in_library(stand_in.site / "torch/lib/libtorch_global_deps.so", "", "-Wl,--no-as-needed", wheel)
    assert stand_in.build(NCCL_SYMBOL, wheel).findings() == []
    finding = stand_in.only(LD_LIBRARY_PATH=stand_in_nccl(tmp_path, "2.18.3").parent)
    assert finding.kind == "nccl-runtime" and "used: NCCL 2.18.3" in finding.evidence and "2.21.5" in finding.evidence
    assert (
        "its own NCCL linked in" in stand_in.build(NCCL_SYMBOL + 'const char v[] = "NCCL version 2.12.1";').only().cause
    )


def test_the_nccl_plugin(stand_in, tmp_path, monkeypatch):
    stand_in.build(NCCL_SYMBOL, stand_in_nccl(stand_in.site / "nvidia/nccl/lib", "2.21.5"))
    (tmp_path / "sys/class/cxi/cxi0").mkdir(parents=True)
    monkeypatch.setattr("hvdkit.site.fabrics.SYS", tmp_path / "sys")
    assert "Slingshot" in stand_in.only().cause
    good = stand_in_nccl_plugin(tmp_path / "good/libnccl-net.so")
    assert stand_in.findings(LD_LIBRARY_PATH=good.parent) == []
    assert "libnccl-net-ofi.so" in stand_in.only(LD_LIBRARY_PATH=good.parent, NCCL_NET_PLUGIN="ofi").evidence
    too_new = stand_in_nccl_plugin(tmp_path / "new/libnccl-net.so", interface=12)
    finding = stand_in.only(LD_LIBRARY_PATH=too_new.parent)
    assert finding.kind == "nccl-runtime" and "v12" in finding.evidence


def test_driver_and_gpu_architecture(stand_in, gpu):
    stand_in.build(NCCL_SYMBOL + gpu_code())
    for listing, expected in {
        "": [("note", "gpu-driver")],
        "8.6, 550.54.15": [],
        "9.0, 550.54.15": [("note", "cuda-toolchain")],
        "7.0, 520.61.05": [("error", "gpu-driver"), ("error", "cuda-toolchain")],
    }.items():
        gpu(listing)
        assert [(found.severity, found.kind) for found in stand_in.findings()] == expected


def test_another_cuda_than_the_frameworks_and_the_drivers_stub(stand_in, gpu, tmp_path):
    gpu("8.0, 550.54.15")
    stub = stand_in_library(tmp_path / "stubs/libcuda.so.1", "")
    driver, runtime = stand_in.build(NCCL_SYMBOL + gpu_code(ptx_version=7)).findings(LD_LIBRARY_PATH=stub.parent)
    assert "stub" in driver.cause and runtime.evidence == "Horovod: CUDA 11\nPyTorch: CUDA 12"


def test_variables_that_the_mpi_needs(tmp_path, gpu):
    gpu("8.0, 550.54.15")
    stand_in = StandIn(tmp_path / "env", mpi="MVAPICH2 Version      :\t2.3.7").build(gpu_code())
    assert "isn't CUDA-aware" in stand_in.only(MV2_ENABLE_AFFINITY=0, MV2_USE_CUDA=1).cause
    write_program(stand_in.mpi / "bin/mpiname", "echo MVAPICH2-GDR")
    assert {found.kind: found.fix for found in stand_in.findings(MV2_ENABLE_AFFINITY=1)} == {
        "mpi-threads": "export MV2_ENABLE_AFFINITY=0",
        "cuda-aware-mpi": "export MV2_USE_CUDA=1\nexport MV2_SUPPORT_DL=1",
        "mpi-settings": "export MV2_SUPPORT_FORK_SAFETY=1",
    }


def test_the_systems_mpirun_is_no_fault_where_only_slurm_starts_the_mpi(stand_in, tmp_path):
    programs = stand_in.build().mpi / "bin"
    (programs / "mpirun").unlink()
    (programs / "mpiexec").symlink_to(write_program(tmp_path / "srun", ""))
    write_program(programs / "mpicxx", "")
    (finding,) = stand_in.findings()
    assert finding.severity == "note"
    assert finding.fix.startswith("Start the ranks with the scheduler, under Slurm with `srun --mpi=pmi2`")


@pytest.mark.matrix
def test_real_nvcc_writes_what_the_stand_in_does(fetch, tmp_path):
    cuda = fetch("nvcc", "cuda-nvcc-impl", "cuda-nvcc-tools", "cuda-cudart-static", "cuda-version=12.9")
    (target,) = cuda.glob("targets/*")
    (tmp_path / "kernel.cu").write_text("__global__ void twice(float *x) { *x *= 2; }")
    code = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_86,code=compute_86"]
    folders = [f"-I{target}/include", f"-L{target}/lib", "-ccbin=/usr/bin/g++"]
    run(cuda / "bin/nvcc", *code, *folders, "-shared", "-Xcompiler=-fPIC", "kernel.cu", "-o", "real.so", cwd=tmp_path)
    for library in (tmp_path / "real.so", stand_in_library(tmp_path / "stand_in.so", gpu_code())):
        assert (cuda_major(library), gpu_architectures(library), gpu_architectures(library, True)) == ("12", [80], [86])


def test_the_environments_libfabric_hides_the_mpis_own(stand_in):
    ours, theirs = (
        stand_in_library(folder / "libfabric.so.1", "", "-Wl,-soname,libfabric.so.1")
        for folder in (stand_in.mpi / "lib", stand_in.site / "torch/lib")
    )
    stand_in.build_mpi("-Wl,--no-as-needed", ours, f"-Wl,-rpath,{ours.parent}")
    assert stand_in.build().findings() == []
    stand_in.write("early.pth", f"import ctypes; ctypes.CDLL({str(theirs)!r})")
    assert stand_in.only().evidence == f"MPICH 4.2.0 gets {theirs} instead of its own {ours}"


def test_a_changed_file_of_the_loaded_build_is_named(stand_in, tmp_path):
    build, another_build = tmp_path / "build", tmp_path / "another"
    for folder, files in ((build, stand_in.build().horovod.rglob("*.py")), (another_build, [stand_in.two_ranks])):
        folder.mkdir()
        write_checksums(folder, checksums_of(files))
    stand_in.write("horovod/__init__.py", "# edited")
    stand_in.two_ranks.unlink()
    found = stand_in.only(HVDKIT_BUILD=build)
    assert (found.kind, found.evidence) == ("damaged-build", f"{stand_in.horovod}/__init__.py has changed")
    assert not has_fault(stand_in.findings(HVDKIT_BUILD=another_build))
