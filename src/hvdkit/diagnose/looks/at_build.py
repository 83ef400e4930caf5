"""What the job's build is, and whether it and its MPI are still there."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from hvdkit.diagnose.facts import Facts
from hvdkit.diagnose.finding import Finding
from hvdkit.probe.checksums import sha256_of

_IN_A_BUILD = re.compile(r"(/[^\s\"':]*/builds/[^\s/]+-\d{8}\.\w{4})/")
_FRAMEWORKS = {"tensorflow": "tensorflow", "keras": "tensorflow", "torch": "pytorch", "mxnet": "mxnet"}


def python(found: Finding, facts: Facts) -> Finding | None:
    if removed := _removed_build(found, facts):
        return removed
    missing = re.search(r"No module named '?(\w+)", found.evidence)
    if not (missing and facts.manifest):
        return None
    name, program = missing[1], facts.manifest.plan.environment.python
    roots = filter(None, [program.parents[1], facts.environment])
    if any(_has_module(folder, name) for root in roots for folder in root.glob("lib/python3*/site-packages")):
        program = facts.environment / "bin/python" if facts.environment else program
        cause = f"The ranks ran another Python than the build's, which has {name}."
        fix = f"Load the module in the job's script, and give the launcher this Python: {shlex.quote(str(program))}"
        return replace(found, kind="worker-environment", seen=f"{facts.build} has {name}.", cause=cause, fix=fix)
    seen = f"{facts.build} has no {name}."
    if facts.job and facts.job.folder and _has_module(facts.job.folder, name):
        cause = f"{name} is your own module, and its folder isn't on the ranks' path."
        fix = f"export PYTHONPATH={shlex.quote(str(facts.job.folder))}"
        return replace(found, kind="user-module-missing", seen=f"{seen} The job's folder has.", cause=cause, fix=fix)
    if name in _FRAMEWORKS:
        return replace(found, seen=seen, fix=f"Load a module that was built for {name}; to list them: hvdkit list")
    folder = shlex.quote(str(facts.environment)) if facts.environment else "~/envs/train"
    fix = f"If it is a package, add it, and have the job activate that environment: hvdkit extend {folder} PACKAGE"
    return replace(found, seen=seen, fix=f"{fix}\nIf it is your own module, put its folder on PYTHONPATH.")


def mpi(found: Finding, facts: Facts) -> Finding | None:
    if not facts.manifest:
        return _removed_build(found, facts)
    plan = facts.manifest.plan
    seen = f"{facts.build} was made with {plan.mpi.title}, {plan.mpi.library}."
    is_there = os.path.isfile(plan.mpi.library) and os.access(plan.mpi.library, os.R_OK)
    if not is_there or plan.mpi.sha256 not in ("", sha256_of(plan.mpi.library)):
        cause = f"The build's MPI has {'changed' if is_there else 'been removed, or is not mounted'} since it was made."
        fix = f"Build it again: hvdkit install --like {shlex.quote(str(facts.manifest.folder))} --upgrade"
        return replace(found, seen=seen, cause=cause, fix=fix)
    if others := [
        name for name in facts.modules if re.search("mpi|mvapich|hpcx", name, re.I) and _is_foreign(name, facts)
    ]:
        fix = f"Delete the script's `module load {shlex.join(others)}`. Horovod's module brings its own MPI."
        return replace(found, seen=f"{seen} The script also loads {', '.join(others)}.", fix=fix)
    return replace(found, seen=f"{seen} That file is unchanged.")


def features(found: Finding, facts: Facts) -> Finding | None:
    if not facts.manifest:
        return _removed_build(found, facts)
    built, gpu = facts.manifest.audit.extensions, facts.manifest.plan.gpu
    seen = f"{facts.build} is for {' and '.join(built)}, {'on CPUs only' if gpu == 'none' else 'with GPUs'}."
    named = re.search(rf"horovod[./]({'|'.join(_FRAMEWORKS)})", found.evidence)
    wants_gpus = re.search("GPU|_cuda_", found.evidence)
    if (gpu == "none") if wants_gpus else (named and _FRAMEWORKS[named[1]] not in built):
        return replace(found, seen=seen, fix="Load a module that has what the job needs; to list them: hvdkit list")
    fix = "That isn't the Horovod that failed. To see which one the job's Python loads: hvdkit doctor"
    return replace(found, seen=seen, fix=fix if named or wants_gpus else found.fix)


def gpu_buffers(found: Finding, facts: Facts) -> Finding | None:
    if not facts.manifest:
        return None
    plan = facts.manifest.plan
    if plan.gpu != "mpi":
        cause = "MPI was given a pointer that it can't read. This build gives MPI no GPU memory, so other code did."
        fix = "If the script calls MPI itself, as through mpi4py, pass it host memory. To check the rest: hvdkit doctor"
        return replace(found, seen=f"{facts.build} was made with --gpu {plan.gpu}.", cause=cause, fix=fix)
    seen = f"{facts.build} gives GPU memory to {plan.mpi.title}"
    if plan.mpi.cuda_aware is False:
        fix = f"Let NCCL move it: hvdkit install --like {shlex.quote(str(facts.manifest.folder))} --gpu nccl"
        return replace(
            found, seen=f"{seen}, which was built without CUDA.", cause="This MPI isn't CUDA-aware.", fix=fix
        )
    return replace(found, seen=f"{seen}.")


def _removed_build(found: Finding, facts: Facts) -> Finding | None:
    """A prefix that is here, without that build, is proof even with no job and no module."""
    for folder in filter(None, [facts.build_in_script, *map(Path, _IN_A_BUILD.findall(found.evidence))]):
        if os.path.isdir(folder.parent) and not os.path.exists(folder):
            fix = "Load today's horovod module, and write the job's script again: hvdkit job -- python train.py"
            if facts.environment:
                fix = f"Move it to today's build: hvdkit extend {shlex.quote(str(facts.environment))} --move"
            cause = f"The job's build, horovod/{folder.name}, has been removed."
            return replace(found, kind="worker-environment", seen=f"{folder} doesn't exist.", cause=cause, fix=fix)
    return None


def _has_module(folder: Path, name: str) -> bool:
    return os.path.isdir(folder / name) or os.path.exists(folder / f"{name}.py")


def _is_foreign(module: str, facts: Facts) -> bool:
    own = facts.manifest.plan.modules if facts.manifest else []
    return not module.startswith("horovod") and not any(module in (each, each.partition("/")[0]) for each in own)
