"""Facts about shared libraries that need no code of theirs to run."""

import re
import struct
from pathlib import Path

from hvdkit.process import Environ, capture

_FATBIN_MAGIC = 0xBA55ED50
_FATBIN_MACHINE_CODE = 2


def dependencies(library: Path, env: Environ) -> dict[str, Path | None]:
    """Each library that this one needs, and the file that the loader would pick for it in `env`."""
    listing = capture(["ldd", library], {**env, "LC_ALL": "C"}).stdout
    rows = re.findall(r"^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$", listing, re.MULTILINE)
    return {soname: Path(path) if path else None for soname, path in rows}


def gpu_architectures(library: Path) -> list[int]:
    """The compute capabilities for which the library holds machine code."""
    from elftools.elf.elffile import ELFFile

    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".nv_fatbin")
        data = section.data() if section else b""
    found = set()
    start = data.find(struct.pack("<I", _FATBIN_MAGIC))
    while start >= 0:
        header_size, size = struct.unpack_from("<HQ", data, start + 6)
        entry, end = start + header_size, start + header_size + size
        while entry < end:
            kind, entry_header_size, payload_size, architecture = struct.unpack_from("<H2xIQ12xI", data, entry)
            if kind == _FATBIN_MACHINE_CODE:
                found.add(architecture)
            entry += entry_header_size + payload_size
        start = data.find(struct.pack("<I", _FATBIN_MAGIC), end)
    return sorted(found)
