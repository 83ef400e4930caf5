"""Finds the versions and capabilities of a C++ compiler, a CUDA toolkit, an NCCL and this machine's GPUs."""

import mmap
import re
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.process import Environ, capture
from hvdkit.record import Record


class Compiler(Record):
    path: Path
    kind: str  # "gcc", "clang", "nvhpc" or "intel"; Intel's, AMD's and Cray's current compilers are clang
    version: str  # "" for a compiler from conda-forge that isn't installed yet
    packages: list[str] = []  # what to install, for one from conda-forge


class Cuda(Record):
    prefix: Path
    version: str
    architectures: list[int] = []  # what its nvcc can generate
    packages: list[str] = []

    @property
    def major(self) -> str:
        return self.version.partition(".")[0]


class Nccl(Record):
    include: Path
    library: Path
    version: str = ""
    cuda: str | None = None  # the major CUDA version that it was built for
    from_wheel: bool = False


class Gpus(Record):
    architectures: list[int] = []
    count: int = 0
    driver: str | None = None


def probe_compiler(path: Path, env: Environ) -> Compiler:
    done = capture([path, "-dM", "-E", "-x", "c++", "/dev/null"], env)
    macros = dict(re.findall(r"^#define (\w+) (\d+)$", done.stdout, re.MULTILINE))
    for kind, names in (  # all define GCC's macros too
        ("nvhpc", ("__NVCOMPILER_MAJOR__", "__NVCOMPILER_MINOR__")),
        ("intel", ("__INTEL_COMPILER",)),
        ("clang", ("__clang_major__", "__clang_minor__", "__clang_patchlevel__")),
        ("gcc", ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")),
    ):
        if all(name in macros for name in names):
            return Compiler(path=path, kind=kind, version=".".join(macros[name] for name in names))
    raise InputError(f"{path} is not a working C++ compiler. {done.stderr.strip()}")


def probe_cuda(prefix: Path, env: Environ) -> Cuda:
    nvcc = prefix / "bin" / "nvcc"
    release = re.search(r"release (\d+\.\d+)", capture([nvcc, "--version"], env).stdout)
    if not release:
        raise InputError(f"{prefix} is not a CUDA toolkit: it has no working bin/nvcc.")
    listed = re.findall(r"sm_(\d+)\b", capture([nvcc, "--list-gpu-code"], env).stdout)
    return Cuda(prefix=prefix, version=release[1], architectures=sorted(map(int, listed)))


def probe_nccl(prefix: Path) -> Nccl:
    header = prefix / "include" / "nccl.h"
    library = next((path for glob in ("lib*/", "lib/*/") for path in prefix.glob(f"{glob}libnccl.so.2")), None)
    if library is None or not header.is_file():
        raise InputError(f"{prefix} is not an NCCL installation: it needs include/nccl.h and lib/libnccl.so.2.")
    numbers = re.findall(r"#define NCCL_(?:MAJOR|MINOR|PATCH) +(\d+)", header.read_text(errors="replace"))
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        banner = re.search(rb"NCCL version [\d.]+\+cuda(\d+)", content)
        cuda = banner[1].decode() if banner else None
    return Nccl(include=header.parent, library=library, version=".".join(numbers), cuda=cuda)


def probe_gpus() -> Gpus:
    listing = capture(["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]).stdout
    rows = re.findall(r"^(\d+)\.(\d), *([\d.]+)$", listing, re.MULTILINE)
    architectures = sorted({int(major + minor) for major, minor, _ in rows})
    return Gpus(architectures=architectures, count=len(rows), driver=rows[0][2] if rows else None)
