"""`hvdkit job --stage`: the build travels to each node's local disk as one archive, and the ranks run from there.

Each rank makes tens of thousands of file calls to import its framework, which a parallel file system serves slowly.
"""

import logging
import os
import shlex
from pathlib import Path

from hvdkit.errors import HvdkitError, InputError
from hvdkit.files import make_folder, replacing
from hvdkit.jobs.job import Job
from hvdkit.jobs.launch import as_shell_line, with_sizes
from hvdkit.probe.virtual_environment import is_python_script
from hvdkit.process import capture
from hvdkit.publish import quoting
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import render

log = logging.getLogger(__name__)

_TEMPLATE = Path(__file__).parent / "templates" / "job-stage.sh.j2"
_STAGED_FOLDERS = ("env", "mpi")
_UNPACKED_PER_ARCHIVED_BYTE = 1.2  # small files fill whole blocks


def archive_of(prefix: Prefix, manifest: Manifest, cache: Path) -> Path:
    """Made on first use: in the prefix for everyone, or else in the cache of a user who can't write there."""
    if manifest.plan.environment.users_own:
        raise InputError(
            f"--stage copies an environment that hvdkit made, but {manifest.build} was built with --python."
        )
    shared = prefix.archive(manifest)
    own = cache / "archives" / shared.relative_to(shared.anchor)
    if found := next(filter(os.path.isfile, (shared, own)), None):
        return found
    archive = shared if os.access(shared.parent if shared.parent.exists() else prefix.path, os.W_OK) else own
    for earlier in own.parent.glob("*.tar"):
        if not (prefix.builds / earlier.stem).exists():
            earlier.unlink()
    log.info(f"Packing {manifest.build} into {archive}; later jobs use the same archive", extra={"step": True})
    folders = [name for name in _STAGED_FOLDERS if (manifest.folder / name).is_dir()]
    if archive == shared:
        make_folder(shared.parent)
    with replacing(archive) as draft:
        done = capture(["tar", "--create", "--file", draft, "--directory", manifest.folder, *folders], timeout=3600)
        if done.returncode:
            raise HvdkitError(f"tar could not write {archive}: {done.stderr.strip()}")
        draft.chmod(0o644)
    return archive


def staging_commands(manifest: Manifest, job: Job, nodes: int, archive: Path) -> str:
    """They leave the folder from which to run in `$build`: the local copy, or else the one in the prefix."""
    tools = job.scheduler.staging
    once_on_each_node = job.sizes(nodes) | {"ranks": nodes, "ranks_per_node": 1}
    copies_on_disk = _UNPACKED_PER_ARCHIVED_BYTE + (1 if tools else 0)
    settings = manifest.plan.run_env
    return render(
        _TEMPLATE,
        folder=manifest.folder,
        archive=archive,
        launcher=as_shell_line(with_sizes(job.launcher, **once_on_each_node)),
        tools=tools,
        nodes=nodes,
        needed_kib=int(archive.stat().st_size * copies_on_disk) >> 10,
        variables=sorted({each.name for each in settings if each.value.startswith(f"{manifest.folder}/")}),
    ).strip()


def staged_program(manifest: Manifest, program: str, environment: Path | None) -> str | None:
    """As words of the script, or None if the program isn't the build's.

    It is a full path, because some launchers put the prefix first on the ranks' PATH.
    """
    in_build = manifest.folder / "env/bin" / program
    if "/" in program or not in_build.exists():
        return None
    staged = f'"$build"/env/bin/{quoting.bash(program)}'
    if is_python_script(in_build):
        staged = f'"$build"/env/bin/python {staged}'
    if environment is None:
        return staged
    own = environment / "bin" / program
    # Its links are its Python, and `extend` gives it programs that only start the build's.
    if own.exists() and not own.is_symlink() and os.fsencode(shlex.quote(str(in_build))) not in own.read_bytes():
        return None
    # A virtual environment's own Python leads to the prefix. It is laid out like a user's folder of packages, though.
    variables = ["PYTHONNOUSERSITE=", f"PYTHONUSERBASE={quoting.bash(str(environment))}"]
    if (mpi := manifest.plan.mpi.library).is_relative_to(manifest.folder):
        # Otherwise its mpi4py would load the prefix's MPI beside the copy that Horovod loads.
        variables.append(f'MPI4PY_LIBMPI="$build"/{quoting.bash(str(mpi.relative_to(manifest.folder)))}')
    return " ".join(["env", *variables, staged])
