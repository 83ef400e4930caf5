"""Decides whether a build may be published, from what its libraries and running ranks report."""

import logging
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hvdkit.diagnose.loaded import RANKS, foreign_fabrics, rank_problems
from hvdkit.journal import Journal
from hvdkit.plan.plan import Plan
from hvdkit.plan.recipe import TITLES
from hvdkit.probe.elf import gpu_architectures
from hvdkit.probe.extension import Extension, probe_extension
from hvdkit.probe.mpi import missing_driver_libraries, start_plain_ranks, with_driver_stubs
from hvdkit.probe.nccl_plugin import examine_plugin
from hvdkit.process import Environ, Words
from hvdkit.publish.manifest import Audit
from hvdkit.site.schedulers.find import submit_command
from hvdkit.site.shell import clean_env, environment_after

log = logging.getLogger(__name__)


def activated_env(activate: Path) -> dict[str, str]:
    """A clean shell with only the module's settings."""
    return environment_after('HVDKIT_USAGE=off; . "$1"', [activate], clean_env())[0]


class _NodeCannotStartRanks(Exception):
    pass


def audit(plan: Plan, env: Environ, launcher: Words | None, journal: Journal, folder: Path) -> Audit:
    """`launcher` is None to skip the ranks, and empty where the MPI has none. All but the ranks is always audited.

    The ranks leave a file in the build's `folder`, which other nodes see too, and which is cleared after a kill.
    """
    if plugin := plan.nccl_plugin:
        journal.step(f"Auditing NCCL's plug-in {plugin.library}")
        for problem in plugin_problems(plan, env):
            if plugin.required:
                raise journal.failure(problem, "")
            log.warning(problem)
    try:
        if launcher is not None:
            _check_node(plan, env, launcher)
        return _audit(plan, env, launcher or [], journal, folder)
    except _NodeCannotStartRanks as why:
        journal.step(f"Leaving the ranks to `verify`: {why}")
        return _audit(plan, env, [], journal, folder).model_copy(update={"left_to_verify": str(why)})


def _check_node(plan: Plan, env: Environ, launcher: Words) -> None:
    if not launcher:
        raise _NodeCannotStartRanks(plan.mpi.why_no_launcher)
    if _is_the_mpis_own(launcher, plan) and (missing := missing_driver_libraries(plan.mpi.library, env)):
        raise _NodeCannotStartRanks(f"{plan.mpi.title} needs the GPU driver's {missing[0]}, which this node lacks")


def _is_the_mpis_own(launcher: Words, plan: Plan) -> bool:
    """Any other is the site's choice, which may start the ranks on other nodes."""
    return Path(launcher[0]).parent == plan.mpi.wrapper.parent


def _audit(plan: Plan, env: Environ, launcher: Words, journal: Journal, folder: Path) -> Audit:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", dir=folder) as library_list:
        extensions = {
            name: _audit_extension(plan, name, env, launcher, journal, Path(library_list.name))
            for name in plan.environment.frameworks
        }
        all_libraries = set(map(Path, library_list.read().splitlines()))
    return Audit(
        ranks="passed" if launcher else "skipped",
        extensions={
            name: plan.environment.site_packages.joinpath(*found.path.parts[-3:]) for name, found in extensions.items()
        },
        libraries=sorted({library for found in extensions.values() for library in found.libraries}),
        all_libraries=sorted(path for path in all_libraries if path.parent.name != "stubs"),  # of the GPU driver
        cuda_arch=sorted({arch for found in extensions.values() for arch in gpu_architectures(found.path)}),
    )


def _audit_extension(
    plan: Plan, framework: str, env: Environ, launcher: Words, journal: Journal, library_list: Path
) -> Extension:
    journal.step(f"Auditing the {TITLES[framework]} extension" + (f" on {RANKS} ranks" if launcher else ""))
    python, launch = plan.environment.python, [*launcher, "-n", str(RANKS)] if launcher else []
    for_loading = with_driver_stubs(plan.mpi.library, env, plan.cuda.prefix if plan.cuda else None)
    # A site's `launcher` may be srun, which some sites configure through this variable.
    for_ranks = {name: os.environ[name] for name in ["SLURM_CONF"] if name in os.environ} | dict(env)
    loaded = probe_extension(python, framework, for_ranks if launch else for_loading, launch, library_list=library_list)
    journal.write(loaded.output)
    if loaded.failed:
        alone = probe_extension(python, framework, for_loading) if launch else loaded
        if alone.failed:
            raise journal.failure("the extension doesn't load", alone.output)
        # A login node may lack the fabric, or forbid ranks. With no scheduler, no other node could do better.
        may_be_the_node = _is_the_mpis_own(launcher, plan) and submit_command()
        if may_be_the_node and (plain := start_plain_ranks(plan.mpi.library, launch, env)).exit_code:
            journal.write(plain.output)
            raise _NodeCannotStartRanks(f"{plan.mpi.title} doesn't start on this node even without Horovod")
        raise journal.failure(
            "the extension loads, but its ranks don't run. If none can on this node, pass --skip-ranks.", loaded.output
        )
    problems = [problem for report in loaded.reports for problem in library_problems(plan, report)]
    if problems := [*dict.fromkeys(problems), *(rank_problems(loaded) if launch else [])]:
        raise journal.failure("\n".join(problems), loaded.output)
    return loaded.reports[0]


def library_problems(plan: Plan, extension: Extension) -> Iterator[str]:
    mpi = plan.mpi
    if sorted(extension.features) != plan.features:
        yield f"it was built with {', '.join(sorted(extension.features))}, but the plan has {', '.join(plan.features)}"
    if extension.event_loop != plan.event_loop:
        yield f"its background loop {'is' if extension.event_loop else 'is not'} event-driven, contrary to the plan"
    found = extension.loaded("libmpi.so", "libmpich.so", mpi.library.name)
    if found != [mpi.library] or mpi.row.version_in(extension.mpi_text) != mpi.version:
        yield f"it loads {', '.join(map(str, found)) or 'no MPI'}, not {mpi.title} at {mpi.library}"
    yield from foreign_fabrics(extension.libraries, mpi.title, mpi.library, mpi.dependencies, plan.environment.python)
    if plan.nccl and (found := extension.loaded("libnccl.")) != [plan.nccl.library.resolve()]:
        yield f"it loads {', '.join(map(str, found)) or 'no shared NCCL'}, not {plan.nccl.library}"
    if plan.cuda and (missing := sorted(set(plan.cuda_arch) - set(gpu_architectures(extension.path)))):
        yield f"it has no code for {', '.join(f'sm_{arch}' for arch in missing)}"


def plugin_problems(plan: Plan, env: Environ) -> Iterator[str]:
    assert plan.nccl and plan.nccl_plugin
    found, planned = examine_plugin(plan.nccl.library, env), plan.nccl_plugin.library
    if found.problem:
        yield f"NCCL wouldn't load its network plug-in: {found.problem}"
    elif not (found.library and found.library.samefile(planned)):
        yield f"NCCL would load {found.library or 'no plug-in'}, not {planned}"
