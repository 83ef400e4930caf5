"""The files through which a build is used, rendered from its manifest."""

import functools
from pathlib import Path

import jinja2

from hvdkit.files import write_atomically
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import TITLES
from hvdkit.publish import quoting
from hvdkit.publish.lifecycle import Lifecycle
from hvdkit.publish.usage import Usage
from hvdkit.settings import Setting, assign
from hvdkit.site.modules import HOROVOD_MODULE_NAMES

TEMPLATES = Path(__file__).parent / "templates"
TOOL_PROGRAMS = Path("tool/bin")  # in the prefix; it holds only hvdkit


def render(template: Path, /, **values: object) -> str:
    """A template in any folder can quote text for each language, and import `settings.j2`."""
    return _templates_in(template.parent).get_template(template.name).render(values)


@functools.cache
def _templates_in(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, TEMPLATES]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(sh=quoting.sh, csh=quoting.csh, csh_printf=quoting.csh_printf, tcl=quoting.tcl)
    environment.filters.update(lua=quoting.lua)
    environment.tests.update(unsafe_in_csh=quoting.UNSAFE_IN_CSH_MODULES.search)
    return environment


def summary(plan: Plan) -> str:
    parts = [f"{TITLES[name]} {version}".strip() for name, version in plan.environment.frameworks.items()]
    parts.append(plan.mpi.title)
    parts += [f"CUDA {plan.cuda.version}"] if plan.cuda else []
    parts += [f"NCCL {plan.nccl.version}".strip()] if plan.nccl else []
    parts += ["Gloo"] if plan.environment.gloo else []
    return ", ".join(parts)


def write_entry_points(folder: Path, build: str, plan: Plan, site_settings: list[Setting]) -> None:
    """The audit runs through the very files that users will."""
    for path, text in entry_points(folder, build, plan, site_settings).items():
        write_atomically(path, text)


def entry_points(folder: Path, build: str, plan: Plan, site_settings: list[Setting]) -> dict[Path, str]:
    """The module files and the activation files."""
    description = f"Horovod {plan.horovod} with {summary(plan)}"
    why = "so that Horovod can warn if one of these is swapped for another"
    tuning = folder.parents[1] / "tuning" / plan.module.removeprefix("horovod/")
    values = {
        "build": build,
        "folder": folder,
        "plan": plan,
        "description": description,
        "help": [
            f"{description}.",
            f"This is the build {build}.",
            "",
            "Packages:    hvdkit extend ~/envs/mine PACKAGE...",
            f"Job script:  hvdkit job {plan.module} --nodes 2 -- python train.py",
            f"Check it:    hvdkit verify {plan.module}",
        ],
        "settings": [*plan.run_env, *([assign("HVDKIT_MODULES", ":".join(plan.modules), why)] if plan.modules else [])],
        "site_settings": site_settings,
        # Last on PATH: an admin who has the module loaded must still build with their own, newer hvdkit.
        "tool_programs": folder.parents[1] / TOOL_PROGRAMS,
        "conflicts": HOROVOD_MODULE_NAMES,
        "usage_record": Usage(folder.parents[1]).path / folder.name,
        "retirement_notice": Lifecycle(folder.parents[1]).notices / folder.name,
        "tuning_folder": tuning,
    }
    names = ("module.tcl", "modulefile", "module.lua", "modulefile.lua", "activate.sh", "activate.csh")
    return {folder / name: render(TEMPLATES / f"{name}.j2", **values) for name in names}
