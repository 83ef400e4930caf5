"""Asks the dynamic loader what a Python process would load, without running any of it.

`ldd` on an extension shows what would load in an otherwise empty process. The real process also has the interpreter's
RPATH, and keeps the first library of each name that it loads. So the interpreter itself is traced, once for each
`dlopen` that an import makes, with the libraries of all earlier steps given in LD_PRELOAD.
"""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hvdkit.probe.interpreter import Installation
from hvdkit.process import capture

_FOUND = re.compile(r"^\t(?:\S+ => )?(/.+) \(0x\w+\)$", re.MULTILINE)
_MISSING = re.compile(r"^\t(.+) => not found$", re.MULTILINE)
_TOO_OLD = re.compile(r"^.*?: (/.+): version `(\S+)' not found \(required by (.+)\)$", re.MULTILINE)
_REFUSED = re.compile(r"^ERROR: ld\.so: object '(.+)' from LD_PRELOAD cannot be preloaded \((.+)\)", re.MULTILINE)
_THE_LOADER = re.compile(r"ld(-linux|64)?[-.]")


@dataclass(frozen=True)
class TooOld:
    library: Path
    version: str  # the symbol version that it lacks, such as GLIBCXX_3.4.32
    needed_by: Path


@dataclass(frozen=True)
class Trace:
    loaded: list[Path]  # in the order in which symbols are looked up
    missing: list[str]
    too_old: list[TooOld]
    failure: str  # the loader's error message, if it gave up


def trace(python: Installation, files: Sequence[Path], timeout: float, fallbacks: Sequence[Path] = ()) -> Trace:
    """Load `files` one after another. A `fallbacks` library is used only if the loader finds none of its name."""
    preloaded = [Path(name) for name in re.split("[ :]", python.loader_variables.get("LD_PRELOAD", "")) if "/" in name]
    loaded = [*filter(Path.is_file, preloaded), *python.libraries]
    missing: list[str] = []
    for file in files:
        step = _trace_once(python, [*loaded, file], timeout)
        if supplied := [library for library in fallbacks if library.name in step.missing]:
            step = _trace_once(python, [*loaded, file, *supplied], timeout)
        loaded, missing = step.loaded, [*missing, *step.missing]
        if step.failure:
            break
    return replace(step, missing=list(dict.fromkeys(missing)))


def _trace_once(python: Installation, preload: list[Path], timeout: float) -> Trace:
    preload = [path for path in preload if not _THE_LOADER.match(path.name)]
    # Paths in LD_PRELOAD can't contain a space, colon or dollar sign, so each goes through a symbolic link. The link is
    # to the folder, not the file, so that $ORIGIN still finds the library's neighbours.
    with tempfile.TemporaryDirectory(dir="/tmp") as links:
        folders = list(dict.fromkeys(path.parent for path in preload))
        for number, folder in enumerate(folders):
            Path(links, str(number)).symlink_to(folder.absolute())
        env = {
            "LD_LIBRARY_PATH": python.loader_variables.get("LD_LIBRARY_PATH", ""),
            "LD_PRELOAD": ":".join(f"{links}/{folders.index(path.parent)}/{path.name}" for path in preload),
            "LD_TRACE_LOADED_OBJECTS": "1",
        }
        done = capture([python.program], env, timeout)
    text = re.sub(rf"{links}/(\d+)", lambda link: str(folders[int(link[1])]), f"{done.stdout}\n{done.stderr}")

    failure = "\n".join(f"{path}: {reason}" for path, reason in _REFUSED.findall(text))
    if done.returncode:
        failure = text.strip().rpartition("\n")[2] or f"{preload[-1]}: the loader ended with code {done.returncode}"
    return Trace(
        loaded=[_resolve_folder(path) for path in _FOUND.findall(text)],
        missing=_MISSING.findall(text),
        too_old=[
            TooOld(_resolve_folder(library), version, _resolve_folder(by))
            for library, version, by in _TOO_OLD.findall(text)
        ],
        failure=failure,
    )


def _resolve_folder(path: str) -> Path:
    """Resolves links in the folder only: a library's $ORIGIN is the folder of the name by which it was loaded."""
    return Path(path).parent.resolve() / Path(path).name
