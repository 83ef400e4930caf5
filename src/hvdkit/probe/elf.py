"""Reads facts from shared libraries without running any of their code."""

import mmap
import os
import re
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from hvdkit.process import Environ, capture

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\2\1"
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_STRING = re.compile(rb"[^\0]+")
_FATBIN_MAGIC = 0xBA55ED50
_FATBIN_PTX, _FATBIN_MACHINE_CODE = 1, 2


class DamagedLibrary(OSError):
    pass


@dataclass(frozen=True)
class Links:
    needed: list[str]
    folders: list[Path]  # its RUNPATH or RPATH: where the linker found what it needs


def ldd(library: Path, env: Environ) -> "CompletedProcess[str]":
    """`env` is what the loader sees; its PATH may lack the program."""
    return capture([shutil.which("ldd") or "ldd", library], {**env, "LC_ALL": "C"})


def dependencies(library: Path, env: Environ) -> dict[str, Path | None]:
    """Each library that this one needs, and the file that the loader would pick for it in `env`."""
    listing = ldd(library, env).stdout
    rows = re.findall(r"^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$", listing, re.MULTILINE)
    return {soname: Path(path) if path else None for soname, path in rows}


def sections(library: Path) -> dict[str, memoryview]:
    """The ELF sections by name, memory-mapped. pyelftools would take seconds to parse TensorFlow's hash table first."""
    with library.open("rb") as file:
        if file.read(len(_ELF_64_LITTLE_ENDIAN)) != _ELF_64_LITTLE_ENDIAN:
            raise DamagedLibrary(f"{library}: not a 64-bit ELF file")
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        start, size, count, names = struct.unpack_from("<40xQ10xHHH", data)
        headers = [struct.unpack_from("<I20xQQ", data, start + number * size) for number in range(count)]
    except struct.error as error:
        raise DamagedLibrary(f"{library}: the file is truncated") from error
    parts = [(name, data[offset : offset + length]) for name, offset, length in headers]
    return {string_at(parts[names][1], name).decode(errors="replace"): part for name, part in parts}


def section(library: Path, name: str) -> memoryview:
    return sections(library).get(name, memoryview(b""))


def string_at(table: memoryview, offset: int) -> bytes:
    match = _STRING.match(table, offset)
    return match[0] if match else b""


def links(library: Path) -> Links:
    names, tags = section(library, ".dynstr"), list(struct.iter_unpack("<qQ", section(library, ".dynamic")))

    def strings(*wanted: int) -> list[str]:
        return [os.fsdecode(string_at(names, offset)) for tag, offset in tags if tag in wanted]

    entries = ":".join(strings(_DT_RPATH, _DT_RUNPATH)).replace("${ORIGIN}", "$ORIGIN").split(":")
    folders = [Path(entry.replace("$ORIGIN", str(library.parent))).resolve() for entry in entries if entry]
    return Links(strings(_DT_NEEDED), folders)


def gpu_architectures(library: Path, ptx: bool = False) -> list[int]:
    """The compute capabilities for which the library has machine code; with `ptx`, those for which it has PTX."""
    wanted = _FATBIN_PTX if ptx else _FATBIN_MACHINE_CODE
    return sorted({architecture for kind, _, architecture in _gpu_code(library) if kind == wanted})


def cuda_major(library: Path) -> str | None:
    """The major CUDA version, from that of the PTX (7 is CUDA 11, 8 is CUDA 12): a static runtime doesn't name it."""
    return next((str(version + 4) for kind, version, _ in _gpu_code(library) if kind == _FATBIN_PTX), None)


def _gpu_code(library: Path) -> Iterator[tuple[int, int, int]]:
    """The kind, major version and architecture of each piece of GPU code in the library."""
    data = bytes(section(library, ".nv_fatbin"))
    start = data.find(struct.pack("<I", _FATBIN_MAGIC))
    while start >= 0:
        header_size, size = struct.unpack_from("<HQ", data, start + 6)
        entry, end = start + header_size, start + header_size + size
        while entry < end:
            kind, entry_header_size, payload_size, version, architecture = struct.unpack_from(
                "<H2xIQ10xHI", data, entry
            )
            yield kind, version, architecture
            entry += entry_header_size + payload_size
        start = data.find(struct.pack("<I", _FATBIN_MAGIC), end)
