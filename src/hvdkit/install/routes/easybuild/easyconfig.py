"""Writes an easyconfig, and beside it the patches and the check that it names; and finds the user's own `eb`."""

import hashlib
import io
import os
import re
import shlex
import shutil
import tarfile
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.plan.recipe import added_files, horovod_variables, patches, recipe
from hvdkit.process import capture
from hvdkit.publish.render import render
from hvdkit.resources import RECIPES
from hvdkit.settings import Setting
from hvdkit.site.modules import fresh_shell

NAME = "Horovod"
TEMPLATES = Path(__file__).parent / "templates"
CHECK = RECIPES / "check_extension.py"

_PIECE_WIDTH = 100  # with indentation, quotes and escapes, within the 120 columns of EasyBuild's style

# Its configuration, and what lets it find its own Python and files.
_NEEDED_BY_EB = re.compile(r"EASYBUILD_\w+|EB_\w+|XDG_CONFIG_\w+|PATH|PYTHONPATH")


@dataclass(frozen=True)
class Easyconfig:
    """Dependencies are the source text of their tuples. Commands may use EasyBuild's templates."""

    toolchain: dict[str, str] | None  # None for the system's
    versionsuffix: str
    built_with: str
    build_dependencies: list[str]
    dependencies: list[str]
    build_settings: list[Setting]
    quote: Callable[[str], str]  # makes a shell word of a setting's value
    frameworks: list[str]
    features: list[str]
    launcher: list[str]  # empty where only a job can start ranks
    python: str
    python_release: str  # such as 3.13
    module_variables: list[Setting] = field(default_factory=list)
    cuda_compute_capabilities: list[str] = field(default_factory=list)

    @property
    def version(self) -> str:
        toolchain = f"-{self.toolchain['name']}-{self.toolchain['version']}" if self.toolchain else ""
        return f"{recipe().version}{toolchain}{self.versionsuffix}"

    @property
    def module(self) -> str:
        """Under EasyBuild's default naming scheme."""
        return f"{NAME}/{self.version}"


@dataclass(frozen=True)
class Written:
    easyconfig: Easyconfig
    path: Path
    modulepath: Path | None = None  # of its external modules
    run_settings: list[Setting] = field(default_factory=list)  # what a run needs beyond the plan and Horovod itself


def write_easyconfig(easyconfig: Easyconfig, folder: Path) -> Path:
    stem = f"{NAME}-{recipe().version}_"
    added, check = f"{stem}added-files.tar", stem + CHECK.name
    series = {stem + name.replace("/", "-"): path.read_bytes() for name, path in patches().items()}
    files = {added: _added_files_as_an_archive(), **series, check: CHECK.read_bytes()}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    text = render(
        TEMPLATES / "easyconfig.eb.j2",
        easyconfig=easyconfig,
        version=recipe().version,
        added=added,
        series=series,
        check=check,
        checksums={recipe().archive: recipe().sha256, **checksums},
        unset_leaks=f"unset $(compgen -e | grep -Ex {shlex.quote(horovod_variables.LEAKS.pattern)})",
        exports=[(setting.why, _export(setting, easyconfig.quote)) for setting in easyconfig.build_settings],
        sanity_commands=_sanity_commands(easyconfig),
        literal=_literal,
    )
    path = folder / f"{NAME}-{easyconfig.version}.eb"
    path.write_text(text, encoding="utf-8")
    return path


def _added_files_as_an_archive() -> bytes:
    """Unpacked over Horovod's. A patch couldn't replace a file without quoting all of it."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for place, path in added_files().items():
            member = tarfile.TarInfo(f"horovod-{recipe().version}/{place}")  # no owner or date, for a stable checksum
            member.size = path.stat().st_size
            tar.addfile(member, io.BytesIO(path.read_bytes()))
    return packed.getvalue()


def _export(setting: Setting, quote: Callable[[str], str]) -> str:
    rest = f'"${{{setting.name}:+:${setting.name}}}"' if setting.how == "prepend" else ""
    return f"export {setting.name}={quote(setting.value)}{rest}"


def _sanity_commands(easyconfig: Easyconfig) -> Iterable[str]:
    ranks = 2 if easyconfig.launcher else 0
    launch = [*easyconfig.launcher, "-n", str(ranks)] if ranks else []
    start = shlex.join([*launch, easyconfig.python])
    check, features = f"%(installdir)s/share/horovod/{CHECK.name}", ",".join(easyconfig.features)
    return [f"{start} {check} {framework} %(installdir)s {features} {ranks}" for framework in easyconfig.frameworks]


def _literal(text: str) -> str:
    """As an item of a list, over as many lines as it needs."""
    pieces = textwrap.wrap(
        text, _PIECE_WIDTH, expand_tabs=False, replace_whitespace=False, drop_whitespace=False, break_on_hyphens=False
    )
    return "\n    ".join(map(repr, pieces or [""]))


def find_eb() -> Path:
    found = shutil.which("eb")
    if found is None:
        raise InputError("There is no `eb` on PATH. Load EasyBuild's module, or run `pip install easybuild`.")
    return Path(found).absolute()


def eb_env() -> dict[str, str]:
    """No module is loaded in it, and none of the user's compiler flags are set."""
    return fresh_shell() | {name: value for name, value in os.environ.items() if _NEEDED_BY_EB.fullmatch(name)}


def easybuild_version() -> str:
    done = capture([find_eb(), "--version"], eb_env())
    version = re.search(r"This is EasyBuild ((\d+)\.\S+)", done.stdout)
    if not version or int(version[2]) < 5:
        said = (done.stdout + done.stderr).strip()
        raise InputError(f"The easyconfig needs EasyBuild 5.0 or later, but `{find_eb()} --version` says: {said}")
    return version[1]
