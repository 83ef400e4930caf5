"""Libraries that an extension needs but that are missing, damaged or too old; and a oneCCL linked by accident."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from hvdkit.diagnose.doctor.build_commands import rebuild_command
from hvdkit.diagnose.doctor.extensions import belongs_to_a_framework, framework_symbols
from hvdkit.diagnose.doctor.installed import Extension, InstalledHorovod
from hvdkit.diagnose.finding import Finding
from hvdkit.probe.elf import dependencies, links, section
from hvdkit.probe.loader import TooOld
from hvdkit.probe.mpi import DRIVER_LIBRARIES

DRIVER = "libcuda.so.1"
_CUDA_LIBRARIES = ("libnccl", "libcud", "libcub", "libcuf", "libcup", "libcur", "libcus", "libnv")


def loader_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    trace = extension.trace
    if trace.failure:
        cause = "A library that Horovod loads is damaged, or was built for another CPU architecture."
        fix = f"Install that library again. If it is Horovod's own:\n{rebuild_command(horovod)}"
        yield Finding("damaged-library", "error", trace.failure, cause, fix)
        return
    # A missing GPU driver or framework library gets a finding of its own elsewhere.
    missing = [name for name in trace.missing if name not in DRIVER_LIBRARIES and not belongs_to_a_framework(name)]
    yield from _missing_library_faults(horovod, extension, missing)
    for library in dict.fromkeys(each.library for each in trace.too_old):
        yield _too_old_finding(horovod, [each for each in trace.too_old if each.library == library])
    if not trace.too_old:
        yield from _undefined_symbol_faults(horovod, extension)


def linked_oneccl(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    if "ccl" in extension.features and not horovod.env.get("HOROVOD_CPU_OPERATIONS"):
        yield Finding(
            "oneccl-leak",
            "warning",
            evidence=f"{extension.path} was built with oneCCL",
            cause="CPU tensors are reduced by oneCCL, not MPI. Horovod's build links oneCCL whenever CCL_ROOT is set, "
            "which Intel's oneAPI environment does.",
            fix=f"export HOROVOD_CPU_OPERATIONS=MPI (or CCL, if you want oneCCL)\n"
            f"or rebuild without oneCCL: {_without_ccl(horovod)}",
        )


def _without_ccl(horovod: InstalledHorovod) -> str:
    return f"unset CCL_ROOT; {rebuild_command(horovod)}"


def _missing_library_faults(horovod: InstalledHorovod, extension: Extension, names: list[str]) -> Iterator[Finding]:
    if not names:
        return
    needs = {path: links(path).needed for path in extension.trace.loaded}
    for_mpi = {name for mpi in extension.mpis for name in dependencies(mpi, horovod.env)}
    lines: dict[str, list[str]] = {}
    for name in names:
        by = next((path for path, needed in needs.items() if name in needed), extension.path)
        if name.startswith("libccl"):
            kind = "oneccl-leak"
        elif name.startswith("libmpi") or name in for_mpi:
            kind = "mpi-library-mix"
        else:
            kind = "nccl-runtime" if name.startswith(_CUDA_LIBRARIES) else "missing-library"
        lines.setdefault(kind, []).append(f"{name} => not found, needed by {by}")
    by_hand = "export LD_LIBRARY_PATH=FOLDER_THAT_HAS_IT:$LD_LIBRARY_PATH"
    advice = {
        "oneccl-leak": ("oneCCL, which the build linked because CCL_ROOT was set,", _without_ccl(horovod)),
        "mpi-library-mix": (
            "A library of Horovod's MPI",
            f"Load that MPI's module, and its compiler's; or:\n{by_hand}",
        ),
        "nccl-runtime": ("A CUDA or NCCL library", f"Load the module of exactly that version; or:\n{by_hand}"),
        "missing-library": (
            "A library that Horovod needs",
            f"Load the modules that Horovod was built with; or:\n{by_hand}",
        ),
    }
    for kind, evidence in lines.items():
        what, fix = advice[kind]
        yield Finding(kind, "error", "\n".join(evidence), f"{what} can't be found.", fix)


def _too_old_finding(horovod: InstalledHorovod, missing_versions: list[TooOld]) -> Finding:
    library = missing_versions[0].library
    by_version = {each.version: each.needed_by for each in reversed(missing_versions)}
    evidence = "\n".join(f"{library}: version `{name}' not found (required by {by})" for name, by in by_version.items())
    if any(name.startswith("GLIBC_") for name in by_version):
        cause = "A library was built on a system with a newer glibc than this one, and glibc can't be replaced."
        fix = f"Build on the node with the oldest system:\n{rebuild_command(horovod)}"
        return Finding("libstdcxx-too-old", "error", evidence, cause, fix)
    if not library.name.startswith(("libstdc++", "libgcc_s")):
        cause = f"The {library.name} that loads is older than the one that the build used."
        fix = f"Load the newer one's module, or take {library.parent} off the search path."
        return Finding("missing-library", "error", evidence, cause, fix)
    cause = f"The C++ runtime that loads first, from {library.parent}, is older than the build's compiler needs."
    # A newer copy may be in the Python environment, or in the RPATH of a library that needs it.
    rpaths = [folder for missing in missing_versions for folder in links(missing.needed_by).folders]
    folders = [horovod.python.prefix / "lib", *rpaths]
    newer = next((path for folder in folders if _defines(path := folder / library.name, list(by_version))), None)
    if newer:
        fix = f"export LD_PRELOAD={shlex.quote(str(newer))}"
    elif (library.parents[1] / "conda-meta").is_dir():
        fix = f"conda install --prefix {shlex.quote(str(library.parents[1]))} -c conda-forge libstdcxx-ng"
    else:
        preload = f'export LD_PRELOAD="$(g++ -print-file-name={library.name})"'
        fix = f"Load the module of that compiler; if that is not enough:\n{preload}"
    return Finding("libstdcxx-too-old", "error", evidence, cause, fix)


def _defines(library: Path, versions: list[str]) -> bool:
    names = bytes(section(library, ".dynstr")) if library.is_file() else b""
    return all(f"{version}\0".encode() in names for version in versions)


def _undefined_symbol_faults(horovod: InstalledHorovod, extension: Extension) -> Iterator[Finding]:
    frameworks = framework_symbols(extension)
    if names := [name for name in extension.undefined if name not in frameworks]:
        more = f" (and {len(names) - 1} more)" if names[1:] else ""
        evidence = f"{extension.path}: undefined symbol: {names[0]}{more}"
        if names[0].startswith(("nccl", "cuda")):
            kind, what = "nccl-runtime", "NCCL or CUDA runtime"
        else:
            kind, what = ("oneccl-leak", "oneCCL") if "3ccl" in names[0] else ("mpi-library-mix", "MPI")
        cause = f"The {what} that loads is not the one that Horovod was built against."
        fix = f"Load only the modules of the build, or build again:\n{rebuild_command(horovod)}"
        yield Finding(kind, "error", evidence, cause, fix)
