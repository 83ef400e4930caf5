"""What a file of any kind lists, and the stack that follows from it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.journal import redact
from hvdkit.spec.packages import conda_pin, parse_conda_spec
from hvdkit.spec.pip_requirement import PipRequirement
from hvdkit.spec.readers.horovod_extras import packages_for_extras
from hvdkit.spec.readers.projects import declared_by
from hvdkit.spec.readers.requirements import PipList
from hvdkit.spec.stack import GLOO_VARIABLE, Stack, is_switched_on, module_word, needs_gloo


@dataclass(frozen=True)
class Listing:
    name: str
    channels: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    pip: PipList = field(default_factory=PipList)
    variables: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def as_stack(listing: Listing, path: Path) -> Stack:
    """Sets Horovod apart, as the one package that is built, and puts what its extras stand for in its place."""
    for spec in listing.conda:
        parse_conda_spec(spec)
    direct = listing.pip.requirements
    indirect = [dependency for requirement in direct for dependency in declared_by(requirement)]
    horovods = [each for each in (*direct, *indirect) if each.likely_name == "horovod"]
    listed = {conda_pin(spec)[0] for spec in listing.conda} | {each.likely_name for each in (*direct, *indirect)}
    extras = packages_for_extras({extra for each in horovods for extra in each.extras}, listed)
    variables = dict(listing.variables)
    by_default = needs_gloo({*listed, *extras.pip}) and not is_switched_on(variables.get("HOROVOD_WITHOUT_GLOO", ""))
    return Stack(
        name=module_word(listing.name),
        path=path,
        channels=listing.channels,
        conda=[*(spec for spec in listing.conda if conda_pin(spec)[0] != "horovod"), *extras.conda],
        pip=[*_lines_besides_horovod(direct), *extras.pip],
        pip_options=listing.pip.options,
        pip_constraints=_lines_besides_horovod(listing.pip.constraints),
        pip_indirect=_lines_besides_horovod(indirect),
        horovod=[*(_for_pip(spec) for spec in listing.conda if conda_pin(spec)[0] == "horovod"), *map(str, horovods)],
        gloo=is_switched_on(variables.pop(GLOO_VARIABLE, str(by_default))),
        variables=variables,
        warnings=[redact(warning) for warning in (*listing.warnings, *listing.pip.warnings, *extras.warnings)],
    )


def _lines_besides_horovod(requirements: list[PipRequirement]) -> list[str]:
    return list(dict.fromkeys(str(each) for each in requirements if each.likely_name != "horovod"))


def _for_pip(spec: str) -> str:
    """conda's ranges, such as `>=0.19,<0.22`, are pip's too, unless they have alternatives."""
    name, version = conda_pin(spec)
    bounds = re.findall(r"(?:[<>]=?|!=)\d+(?:\.\d+)*", "" if "|" in spec else spec)
    return f"{name}=={version}.*" if version else name + ",".join(bounds)
