"""Whether a CUDA build is compatible with its framework, with this machine's driver and GPUs, and with its MPI."""

import re
from collections.abc import Iterator

from hvdkit.diagnose.doctor.build_commands import rebuild_command
from hvdkit.diagnose.doctor.installed import Extension, InstalledHorovod
from hvdkit.diagnose.doctor.libraries import DRIVER
from hvdkit.diagnose.doctor.shell import search_path
from hvdkit.diagnose.finding import Finding
from hvdkit.plan.recipe import older, recipe
from hvdkit.probe.elf import cuda_major, gpu_architectures
from hvdkit.probe.interpreter import FRAMEWORKS, cuda_release
from hvdkit.probe.toolchain import Gpus


def gpu_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    is_cuda = "cuda" in extension.features
    if not is_cuda and DRIVER not in extension.trace.missing:
        return
    yield from _driver_faults(horovod, extension, horovod.gpus)
    if is_cuda:
        yield from _cuda_version_faults(horovod, extension)
        yield from _architecture_faults(horovod, extension, horovod.gpus)
        yield from _cuda_aware_mpi_faults(horovod, extension)


def may_pass_gpu_buffers(extension: Extension) -> bool:
    """HOROVOD_GPU_OPERATIONS=MPI leaves no mark in the file, but a CUDA build without NCCL has little other use."""
    return {"cuda", "mpi"} <= set(extension.features) and "nccl" not in extension.features


def describe_gpu_code(extension: Extension) -> str | None:
    if "cuda" not in extension.features:
        return None
    code = [f"sm_{number}" for number in gpu_architectures(extension.path)]
    code += [f"compute_{number}" for number in gpu_architectures(extension.path, ptx=True)]
    return f"CUDA {_horovods_cuda(extension) or 'of an unknown release'}, for {', '.join(code)}"


def _horovods_cuda(extension: Extension) -> str | None:
    linked = re.search(r"libcudart\.so\.(\d+)", " ".join(extension.links.needed))
    return linked[1] if linked else cuda_major(extension.path)


def _frameworks_cuda(horovod: InstalledHorovod, extension: Extension) -> str | None:
    """The major CUDA version of the framework; "" for a CPU build, and None if it is unknown."""
    name = extension.framework.name
    if horovod.python.distributions.keys().isdisjoint(FRAMEWORKS.get(name, ())):
        return None
    release = cuda_release(horovod.python, name)
    if release:
        return release.partition(".")[0]
    return "" if name == "pytorch" else None  # old TensorFlow releases don't record their CUDA


def _driver_faults(horovod: InstalledHorovod, extension: Extension, gpus: Gpus) -> Iterator[Finding]:
    offered = (folder / DRIVER for folder in search_path(horovod.env, "LD_LIBRARY_PATH"))
    loaded = (path for path in extension.trace.loaded if path.name.startswith("libcuda.so"))
    driver = next((path for path in (*loaded, *offered) if path.exists()), None)
    if driver and driver.resolve().parent.name == "stubs":
        cause = "The CUDA toolkit's link-time stub loads in place of the real driver, so no GPU will be found."
        fix = f"Take {driver.parent} out of LD_LIBRARY_PATH and LD_PRELOAD."
        yield Finding("gpu-driver", "error" if gpus.count else "warning", f"{DRIVER} => {driver}", cause, fix)
    elif not gpus.driver:
        evidence = "nvidia-smi shows no GPU" + (f"; {DRIVER} => not found" if DRIVER in extension.trace.missing else "")
        cause = "This Horovod is built for GPUs, but this machine has none, so the driver and GPU weren't checked."
        yield Finding("gpu-driver", "note", evidence, cause, "On a GPU node: srun --gpus=1 hvdkit doctor")
    elif DRIVER in extension.trace.missing:
        cause = "There is a GPU, but the driver's library can't be found."
        fix = "In a container, pass the driver in: `apptainer --nv`, `docker --gpus all`. Otherwise ask the admin."
        yield Finding("gpu-driver", "error", f"{DRIVER} => not found", cause, fix)
    else:
        major = max(_horovods_cuda(extension) or "0", _frameworks_cuda(horovod, extension) or "0", key=int)
        needed = next((row.driver for release, row in recipe().cuda.items() if release.startswith(f"{major}.")), None)
        # A forward-compatibility package brings a newer library for an old kernel driver.
        if needed and older(gpus.driver, needed) and not (driver and "compat" in str(driver.resolve().parent)):
            cause = f"The driver is too old for CUDA {major}."
            fix = "Have the driver upgraded, or use a framework and a Horovod for an older CUDA."
            yield Finding("gpu-driver", "error", f"driver {gpus.driver}; CUDA {major} needs {needed}", cause, fix)


def _cuda_version_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    ours, theirs, title = _horovods_cuda(extension), _frameworks_cuda(horovod, extension), extension.framework.title
    if ours and theirs is not None and ours != theirs:
        evidence = f"Horovod: CUDA {ours}\n{title}: " + (f"CUDA {theirs}" if theirs else "no CUDA")
        cause = f"Horovod and {title} were not built with the same CUDA."
        again = rebuild_command(horovod) if theirs else rebuild_command(horovod, gpu="none")
        fix = f"Install {title} for CUDA {ours}, or build again{'' if theirs else ', for CPUs'}:\n{again}"
        yield Finding("cuda-toolchain", "error" if theirs else "warning", evidence, cause, fix)


def _architecture_faults(horovod: InstalledHorovod, extension: Extension, gpus: Gpus) -> Iterator[Finding]:
    machine_code, ptx = gpu_architectures(extension.path), gpu_architectures(extension.path, ptx=True)
    for gpu in gpus.architectures:
        # Machine code also runs on later GPUs of its generation, and the driver compiles PTX for any later one.
        if not any(code // 10 == gpu // 10 and code <= gpu for code in machine_code):
            compiles = any(code <= gpu for code in ptx)
            outcome = "The driver must compile its PTX when a job starts." if compiles else "Its kernels can't run."
            wanted = ",".join(map(str, sorted({*machine_code, *gpus.architectures})))
            yield Finding(
                "cuda-toolchain",
                "note" if compiles else "error",
                evidence=f"GPU: sm_{gpu}\nHorovod: {describe_gpu_code(extension)}",
                cause=f"Horovod has no machine code for this GPU, an sm_{gpu}. {outcome}",
                fix=f"Build it for this GPU too:\n{rebuild_command(horovod, cuda_arch=wanted)}",
            )


def _cuda_aware_mpi_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    mpi = horovod.mpi_of(extension)
    if may_pass_gpu_buffers(extension) and mpi and mpi.row and not mpi.takes_gpu_buffers(horovod.env):
        yield Finding(
            "cuda-aware-mpi",
            "warning",
            evidence=f"{extension.path} has CUDA but no NCCL\n{mpi} reports no CUDA support",
            cause="GPU tensors go through an MPI that isn't CUDA-aware. They are copied through host memory or, if "
            "Horovod was built with HOROVOD_GPU_OPERATIONS=MPI, they cause a segmentation fault.",
            fix=f"Build it with NCCL:\n{rebuild_command(horovod, gpu='nccl')}",
        )
