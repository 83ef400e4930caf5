import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.build_options import Like, folder_for, for_each_mpi, requests, with_build_options
from hvdkit.cli.output import say, show, show_json
from hvdkit.errors import InputError
from hvdkit.spec.options import BuildOptions

if TYPE_CHECKING:
    from hvdkit.install.request import Request
    from hvdkit.install.routes.easybuild.easyconfig import Written


@with_build_options(leave_out=["via"])
def easybuild(
    build: BuildOptions,
    on: Annotated[
        str | None, Option(metavar="EASYCONFIG", help="Build on this PyTorch or TensorFlow, with its toolchain.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="A new folder. Default: ./easybuild-NAME.")
    ] = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    like: Like = None,
    cache_dir: options.CacheDir = None,
    json: options.Json = False,
) -> None:
    """Write an easyconfig with its patches, for your own `eb`.

    Without --on, the stack or Python and the site's MPI become external modules in the same folder.

    \b
    Examples:
      hvdkit easybuild --on PyTorch-2.9.1-foss-2024a-CUDA-12.6.0.eb -o horovod-easyconfig
      hvdkit easybuild tensorflow --site site.toml --mpi intelmpi -o /sw/horovod-easybuild
    """
    from hvdkit.install.routes.easybuild.route import write_for_request, write_for_toolchain

    if on == "":  # as from an unset variable in a script
        raise InputError("--on needs the name of a PyTorch's or a TensorFlow's easyconfig.")
    if on:
        if like or site:
            raise InputError("With --on, the framework's easyconfig describes the site: leave out --like and --site.")
        result = _announce(write_for_toolchain(on, build, output), json)
        if json:
            show_json(result)
        return

    def write(request: "Request") -> dict[str, object]:
        plan, written = write_for_request(request, folder_for(request, wanted, output))
        if not written.easyconfig.launcher:
            say(f"warning: the sanity check starts no ranks, because {plan.mpi.why_no_launcher}.")
        return _announce(written, json)

    wanted = requests(build, like, site, prefix, cache_dir)
    for_each_mpi(wanted, write, json, "easyconfigs", build.mpi)


def _announce(written: "Written", json: bool) -> dict[str, object]:
    import shlex

    module = written.easyconfig.module
    if not json:
        show(f"\nWrote {written.path}: {written.easyconfig.built_with}.\nNext:")
        if written.modulepath:
            show(f"  module use {written.modulepath}")
        show(f"  eb {shlex.quote(str(written.path))}{'' if written.modulepath else ' --robot'}")
        show(f"  {os.environ.get('HVDKIT_COMMAND', 'hvdkit')} verify {module}")
    return {"easyconfig": written.path, "module": module, "modulepath": written.modulepath}
