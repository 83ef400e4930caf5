"""Which Python and which frameworks a stack's list of packages can come to, before any solver has run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from hvdkit.plan.recipe import TITLES, BreakingRelease, older, recipe, row_for
from hvdkit.probe.interpreter import FRAMEWORKS
from hvdkit.spec.packages import Package, conda_packages_of, packages_of
from hvdkit.spec.stack import Stack
from hvdkit.text import minor_release

# Packages that depend on a framework, so that a stack need not list it.
_BROUGHT_BY = {
    "tensorflow": re.compile(r"tf-keras|tensorflow-text|tf-models-official"),
    "pytorch": re.compile(
        r"torch(vision|audio|text|metrics|viz)|(pytorch-)?lightning|accelerate|deepspeed|fastai|kornia|monai|timm"
    ),
}
_PATCH_LEVELS = range(30)
_UNTESTED_RELEASES = 10  # how far past the newest tested release a range is searched


@dataclass(frozen=True)
class Listed:
    """Python or one framework, with the lines of the stack that name it."""

    name: str
    lines: list[Package]
    from_conda: bool

    @property
    def version(self) -> str:
        """As far as the stack fixes it. pip runs after conda, so its line wins."""
        return next((line.version for line in reversed(self.lines) if line.version), "")

    @property
    def releases(self) -> list[str]:
        """Those that the stack allows, such as 2.18, from the oldest supported one upwards."""
        oldest, newest = recipe().supported[self.name]
        if self.version.count("."):
            return [] if older(self.version, oldest) else [minor_release(self.version)]
        major, first = map(int, oldest.split("."))
        known = [f"{major}.{minor}" for minor in range(first, int(newest.split(".")[1]) + _UNTESTED_RELEASES)]
        named = [release for line in self.lines for release in re.findall(r"(?<![\d.])\d+(?:\.\d+)?", line.versions)]
        later = [release if "." in release else f"{release}.0" for release in named]
        return [each for each in (*known, *(each for each in later if older(known[-1], each))) if self._allows(each)]

    @property
    def tested_releases(self) -> list[str]:
        """Or the oldest allowed one, where the stack allows only newer ones."""
        releases = self.releases
        return [each for each in releases if not older(recipe().supported[self.name][1], each)] or releases[:1]

    def _allows(self, release: str) -> bool:
        return any(all(line.allows(f"{release}.{patch}") for line in self.lines) for patch in _PATCH_LEVELS)


@dataclass(frozen=True)
class StackPackages:
    python: Listed
    pythons: list[str]  # the releases that the frameworks have wheels for too, newest first
    frameworks: dict[str, Listed]
    packages: list[Package]  # with the first of `pythons`; no constraints

    @property
    def likely_python(self) -> str:
        return self.pythons[0] if self.pythons else recipe().supported["python"][1]

    @property
    def names(self) -> set[str]:
        return {package.name for package in self.packages}


def examine_stack(stack: Stack) -> StackPackages:
    python = Listed("python", [line for line in conda_packages_of(stack) if line.name == "python"], from_conda=True)
    candidates = python.tested_releases[::-1]
    # Markers can give each Python other frameworks.
    packages = {
        release: packages_of(stack, python.version if python.version.count(".") else release)
        for release in candidates or [recipe().supported["python"][1]]
    }
    usable = [
        release
        for release in candidates
        if all(has_wheels(framework, release) for framework in _frameworks(packages[release]).values())
    ]
    chosen = packages[usable[0]] if usable else next(iter(packages.values()))
    return StackPackages(python, usable, _frameworks(chosen), [line for line in chosen if not line.is_constraint])


def has_wheels(framework: Listed, python: str) -> bool:
    """A Python that is newer than any in the recipe's table is tried with the framework's latest releases."""
    limits = recipe().newest_python[framework.name]
    if framework.from_conda or any(line.url for line in framework.lines):
        return True
    allowed = [row_for(release, limits) or "" for release in framework.releases]
    return any(newest == [*limits.values()][-1] or not older(newest, python) for newest in allowed)


def _frameworks(packages: list[Package]) -> dict[str, Listed]:
    found, wanted = {}, [line for line in packages if not line.is_constraint]
    for framework, names in FRAMEWORKS.items():
        lines = [line for line in packages if line.name in names]
        dependents = [line for line in wanted if _BROUGHT_BY[framework].fullmatch(line.name)]
        if askers := [line for line in wanted if line.name in names] or dependents:
            found[framework] = Listed(framework, lines, _comes_from_conda(askers))
    return found


def _comes_from_conda(lines: list[Package]) -> bool:
    """pip leaves conda's package alone, unless it is told to install another version."""
    from_conda = {line.version for line in lines if line.from_conda}
    for_pip = [line for line in lines if not line.from_conda]
    replaced = any(line.url or line.build or line.version not in {"", *from_conda} for line in for_pip)
    return bool(from_conda) and not replaced


def upper_bounds(listed: StackPackages) -> list[str]:
    """Constraints that conda's solver and pip's both understand."""
    return [f"{row.package}<{row.since}" for row in _rows_for(listed)]


def breaking_releases_asked_for(listed: StackPackages) -> Iterator[str]:
    for row in _rows_for(listed):
        for package in listed.packages:
            if package.name == row.package and _needs_at_least(package, row.since):
                yield (
                    f"{TITLES[row.framework]} up to {row.up_to} can't be imported with {row.package} {row.since} or "
                    f"later, which {package.line} asks for: list {row.package}<{row.since}."
                )


def _rows_for(listed: StackPackages) -> Iterator[BreakingRelease]:
    for row in recipe().breaking_releases:
        releases = listed.frameworks[row.framework].tested_releases if row.framework in listed.frameworks else []
        if releases and not older(row.up_to, releases[-1]):
            yield row


def _needs_at_least(package: Package, version: str) -> bool:
    named = re.findall(r"\d+(?:\.\d+)*", package.versions)
    has_lower_bound = not package.allows("0")
    return has_lower_bound and all(Version(each) >= Version(version) for each in named)
