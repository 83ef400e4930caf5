"""The packages that a stack lists, in one form for conda's and pip's."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet

from hvdkit.spec.pip_requirement import PipRequirement
from hvdkit.spec.stack import Stack

if TYPE_CHECKING:
    from rattler import MatchSpec

_NAME_AND_VERSION = re.compile(r"(?:\S+::)?([\w.+-]+)\s*(?:(?:==?\s*|(?<=\s))(\d+(?:\.\d+)*)(?![\d.*]*[|,]))?")
_EXPORTED_SPEC = re.compile(r"^([\w.:/+-]+)==?([^=\s]+)=([^=\s]+)$")


@dataclass(frozen=True)
class Package:
    line: str
    name: str
    from_conda: bool
    versions: str  # the range that is allowed, in its installer's syntax
    version: str  # as far as the range fixes it
    build: str = ""  # conda's build string, or a wheel's label such as cu124
    extras: frozenset[str] = frozenset()
    url: str | None = None
    is_constraint: bool = False  # it limits the versions, but doesn't ask for the package

    def allows(self, version: str) -> bool:
        if not self.versions:
            return True
        if self.from_conda:
            from rattler import Version, VersionSpec

            return VersionSpec(self.versions).matches(Version(version))
        label = f"+{self.build}" if self.build else ""
        return SpecifierSet(self.versions).contains(version + label, prereleases=True)


def conda_package(spec: str) -> Package:
    parsed, (name, version) = parse_conda_spec(spec), conda_pin(spec)
    return Package(spec, name, True, parsed.version or "", version, (parsed.build or "").lower())


def pip_package(requirement: PipRequirement, is_constraint: bool = False) -> Package:
    exact = [clause.version for clause in requirement.specifier if clause.operator in ("==", "===")]
    version, _, label = (exact[0].removesuffix(".*") if exact else "").partition("+")
    return Package(
        line=str(requirement).partition(" --hash")[0],
        name=requirement.likely_name,
        from_conda=False,
        versions=str(requirement.specifier),
        version=version,
        build=label.lower(),
        extras=requirement.extras,
        url=requirement.url,
        is_constraint=is_constraint,
    )


def conda_packages_of(stack: Stack) -> list[Package]:
    return [conda_package(spec) for spec in stack.conda]


def packages_of(stack: Stack, python: str) -> list[Package]:
    """Less those whose marker is for another system, or for another version of Python."""

    def applying(lines: list[str]) -> list[PipRequirement]:
        return [requirement for requirement in map(PipRequirement.parse, lines) if requirement.applies_to(python)]

    return [
        *conda_packages_of(stack),
        *map(pip_package, applying([*stack.pip, *stack.pip_indirect])),
        *(pip_package(requirement, is_constraint=True) for requirement in applying(stack.pip_constraints)),
    ]


def conda_pin(spec: str) -> tuple[str, str]:
    """The package's name, and its version as far as the spec fixes it."""
    match = _NAME_AND_VERSION.match(spec)
    return (match[1].lower(), match[2] or "") if match else (spec, "")


def spelt_for_rattler(spec: str) -> str:
    """Rattler misreads `name=version=build`, as `conda env export` writes it, where the build starts with a digit."""
    if not (parts := _EXPORTED_SPEC.match(spec)):
        return spec
    name, version, build = parts.groups()
    return f"{name} {'' if '*' in version else '=='}{version} {build}"


def parse_conda_spec(spec: str) -> "MatchSpec":
    from rattler import MatchSpec

    try:
        return MatchSpec(spelt_for_rattler(spec))
    except Exception as error:  # rattler's errors have no base class of their own
        raise ValueError(f"'{spec}' is not a conda package such as name=1.2: {error}") from error
