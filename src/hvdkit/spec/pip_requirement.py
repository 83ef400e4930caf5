"""One requirement in pip's syntax: a name with versions, a URL, or a project on this machine."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from hvdkit.text import minor_release

# What follows a repository's name: git's revision, or the path of an archive that GitHub or GitLab makes of it.
_REVISION = re.compile(r"@.*|(/-)?/archive/.+\.(zip|tar\.\w+)$|/(zip|tar)ball/.*")


@dataclass(frozen=True)
class PipRequirement:
    """`str()` gives a line for a requirements file, which `parse` reads back."""

    name: str | None  # canonical; None for a URL or a folder that doesn't say what it holds
    specifier: SpecifierSet = field(default_factory=SpecifierSet)
    extras: frozenset[str] = frozenset()
    url: str | None = None
    marker: Marker | None = None
    editable: bool = False
    hashes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, line: str) -> "PipRequirement":
        import pip_requirements_parser as pip

        try:
            text, options, _ = pip.get_line_parser()(line)
            # After -e, a bare word is a folder.
            found = pip.build_install_req(text or re.sub(r"^(?=[\w-]+(\[.*\])?$)", "./", options.editables[0]))
            url = found.link and found.link.url
            name, specifier = found.name, found.specifier or SpecifierSet()
            if url and found.link.is_wheel:
                name, version, _, _ = parse_wheel_filename(found.link.filename)
                specifier = SpecifierSet(f"=={version}")
            if found.marker:
                found.marker.evaluate()  # some comparisons parse, but mean nothing
        except Exception as error:  # the parser's errors have no common base class
            raise ValueError(f"'{line}' is not a requirement such as name==1.2") from error
        if not (name or url):
            raise ValueError(f"'{line}' is not a requirement such as name==1.2")
        extras = found.extras
        if url and not name and (listed := re.fullmatch(r"(.+)\[(.*)\]", url)):
            url, extras = listed[1], listed[2].split(",")
        extras = frozenset(canonicalize_name(extra.strip()) for extra in extras)
        hashes = tuple(options.hashes)
        return cls(name and canonicalize_name(name), specifier, extras, url, found.marker, not text, hashes)

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        if self.url is None:
            text = f"{self.name}{extras}{self.specifier}"
        else:
            text = f"{self.name}{extras} @ {self.url}" if self.name and not self.editable else f"{self.url}{extras}"
        marker = f" ; {self.marker}" if self.marker else ""
        if self.editable:
            return f"-e {text}"
        return text + marker + "".join(f" --hash={each}" for each in self.hashes)

    @property
    def path(self) -> Path | None:
        """The folder or archive on this machine that it is installed from."""
        return local_path(self.url) if self.url else None

    @property
    def likely_name(self) -> str:
        """Its name, or else that of the repository, folder or archive in its URL.

        People keep their own projects in folders called `horovod` or `pytorch`, so the name of a folder counts only if
        it holds a package of that name. Otherwise this is empty.
        """
        if self.name:
            return self.name
        repository = _REVISION.sub("", urlsplit(self.url or "").path)
        name = canonicalize_name(re.sub(r"(-\d.*|\.git|\.zip|\.tar\.\w+)$", "", PurePosixPath(repository).name))
        is_only_a_folder = self.path and os.path.isdir(self.path) and not os.path.isdir(self.path / name)
        return "" if is_only_a_folder else name

    def applies_to(self, python: str) -> bool:
        """Whether its marker holds on this machine with that version of Python."""
        release = minor_release(python)
        full = python if python != release else f"{release}.99"  # an open patch level means the newest
        return not self.marker or self.marker.evaluate({"python_version": release, "python_full_version": full})


def is_installable(path: Path) -> bool:
    """Whether it is an archive, or the folder of a project."""
    return any(map(os.path.isfile, (path, path / "pyproject.toml", path / "setup.py")))


def local_path(location: str) -> Path | None:
    """The path in a `file:` URL, or a plain path as it is; None for any other URL."""
    url = urlsplit(location)
    if url.scheme == "file":
        return Path(unquote(url.path))
    return None if url.scheme else Path(os.path.expanduser(location))
