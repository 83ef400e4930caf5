"""The hvdkit that a module brings: a copy of this one in the prefix, with its libraries, so that it outlives the clone.

The libraries are copied, not installed: uv would need an index with these very versions, which an offline site lacks.

tool/bin/hvdkit    the only program that modules put on PATH
tool/<digest>/     a virtual environment with the copy
"""

import contextlib
import importlib.metadata
import logging
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvdkit.errors import HvdkitError
from hvdkit.files import make_folder, open_to_all, write_atomically
from hvdkit.install.sources import Sources
from hvdkit.journal import Journal
from hvdkit.process import capture
from hvdkit.publish.render import TEMPLATES, TOOL_PROGRAMS, render
from hvdkit.record import digest
from hvdkit.resources import CHECKS, ENVS, PACKAGE, RECIPES
from hvdkit.site.shell import SYSTEM_PATH, clean_env

log = logging.getLogger(__name__)

_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"  # the libraries are compiled for it
_COMPLETE = "complete"
_COPIES_KEPT = 2  # a command that was started before an upgrade still runs from the earlier copy


def publish_tool(prefix: Path, site_file: Path | None, sources: Sources) -> None:
    """Call it with the prefix locked. A failure is only a warning, because the module works without hvdkit."""
    if os.environ.get("HVDKIT_TOOL_COPY") == "off":
        return
    launcher = prefix / TOOL_PROGRAMS / "hvdkit"
    try:
        folder = _copy_in(launcher.parents[1], sources)
    except (HvdkitError, OSError, importlib.metadata.PackageNotFoundError) as error:
        log.warning(f"The module won't bring this hvdkit, which could not be copied into the prefix: {error}")
        return
    make_folder(launcher.parent)
    text = render(TEMPLATES / "hvdkit.sh.j2", prefix=prefix, site_file=site_file, python=folder / "bin/python")
    if not launcher.exists() or launcher.read_text(encoding="utf-8") != text:
        write_atomically(launcher, text, mode=0o755)
        write_atomically(folder / _COMPLETE, "")
    for old in sorted(folder.parent.glob(f"*/{_COMPLETE}"), key=os.path.getmtime)[:-_COPIES_KEPT]:
        shutil.rmtree(old.parent, ignore_errors=True)  # it may be another admin's


def _copy_in(parent: Path, sources: Sources) -> Path:
    """The folder with this very hvdkit, which is made if it isn't there."""
    make_folder(parent)
    own_files, libraries = _own_files(), _libraries()
    contents = {str(name): path.read_bytes().hex() for name, path in own_files.items()}
    versions = {name: found.version for name, found in libraries.items()}
    folder = parent / digest(contents, versions, _VERSION)[:12]
    if not ((folder / _COMPLETE).exists() and (folder / "bin/python").exists()):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            _make_copy(folder, own_files, libraries, sources)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return folder


def _own_files() -> dict[Path, Path]:
    """By their place in site-packages, laid out as in the wheel."""
    folders = {Path("hvdkit"): PACKAGE} | {Path("hvdkit", data.name): data for data in (CHECKS, ENVS, RECIPES)}
    return {
        place / path.relative_to(folder): path
        for place, folder in folders.items()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _libraries() -> dict[str, importlib.metadata.Distribution]:
    """hvdkit's distribution, and all that it needs."""
    found, pending = {}, [Requirement("hvdkit")]
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        if name not in found or wanted.extras:
            found[name] = importlib.metadata.distribution(name)
            for needed in map(Requirement, found[name].requires or []):
                if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in ("", *wanted.extras)):
                    pending.append(needed)
    return dict(sorted(found.items()))


def _make_copy(
    folder: Path, own_files: dict[Path, Path], libraries: dict[str, importlib.metadata.Distribution], sources: Sources
) -> None:
    journal = Journal(folder / "copy.log")
    journal.step("Copying hvdkit into the prefix, for the module's users")
    python = _python_for_everyone(folder) or _packaged_python(folder / "python", sources, journal)
    journal.run([python, "-I", "-m", "venv", "--without-pip", folder], clean_env())
    site_packages = folder / f"lib/python{_VERSION}/site-packages"
    files = dict(own_files)
    for name in libraries.keys() - {"hvdkit"}:  # hvdkit's own list of files may hold only a link to the clone
        files |= _files_of(libraries[name])
    for place, source in files.items():
        (site_packages / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, site_packages / place)
    metadata = site_packages / f"hvdkit-{libraries['hvdkit'].version}.dist-info/METADATA"
    metadata.parent.mkdir()
    write_atomically(metadata, libraries["hvdkit"].read_text("METADATA") or "")
    if os.environ.get("HVDKIT_BYTECODE") != "off":
        capture([folder / "bin/python", "-I", "-m", "compileall", "-qq", site_packages], clean_env(), timeout=600)
    journal.run([folder / "bin/python", "-I", "-m", "hvdkit", "--version"], clean_env())
    open_to_all(folder)
    (folder / _COMPLETE).touch()


def _files_of(library: importlib.metadata.Distribution) -> dict[Path, Path]:
    """By their place from site-packages. Of its programs only the compiled ones, such as uv: scripts name a Python."""
    if not library.files:
        raise HvdkitError(f"{library.name} was installed without a list of its files")
    files = {}
    for file in library.files:
        source = Path(file.locate())
        if file.parts[0] != ".." and file.suffix != ".pyc":
            files[Path(file)] = source
        elif file.parent.name == "bin" and source.is_file() and source.read_bytes().startswith(b"\x7fELF"):
            files[Path("../../../bin", file.name)] = source
    return files


def _python_for_everyone(folder: Path) -> Path | None:
    """The system's, else the one that runs now, unless it needs a module or lies where the prefix's users can't go."""
    for found in (shutil.which(f"python{_VERSION}", path=SYSTEM_PATH), sys.executable):
        python = Path(found or os.devnull).resolve()
        own_parents = set(python.parents) - set(folder.resolve().parents)
        is_private = Path.home().resolve() in own_parents or any(not each.stat().st_mode & 1 for each in own_parents)
        if not is_private and capture([python, "-I", "-c", "import ssl, venv"], clean_env()).returncode == 0:
            return python
    return None


def _packaged_python(root: Path, sources: Sources, journal: Journal) -> Path:
    from hvdkit.install import conda

    conda.install(conda.solve([f"python={_VERSION}"], [], sources, journal), root, sources, journal)
    return root / "bin/python"


def published_site(prefix: Path, of_the_first_install: Path | None) -> Path | None:
    """The prefix's own `site.toml`, else the one that the modules' hvdkit has named since the first install."""
    if (prefix / "site.toml").exists():
        return prefix / "site.toml"
    with contextlib.suppress(FileNotFoundError):
        named = re.search(r"(?ms)^site=(.*?)\n\[", (prefix / TOOL_PROGRAMS / "hvdkit").read_text("utf-8"))
        return Path(shlex.split(named[1])[0]) if named else None
    return of_the_first_install
