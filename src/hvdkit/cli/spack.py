from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.build_options import Like, folder_for, for_each_mpi, requests, with_build_options
from hvdkit.cli.output import show
from hvdkit.spec.options import BuildOptions

if TYPE_CHECKING:
    from hvdkit.install.request import Request


@with_build_options(leave_out=["via"])
def spack(
    build: BuildOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="A new folder. Default: ./spack-STACK-MPI.")
    ] = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    like: Like = None,
    cache_dir: options.CacheDir = None,
    json: options.Json = False,
) -> None:
    """Write a Spack environment for this site.

    The stack's packages are installed into the same folder, so that Spack has to compile only Horovod.

    \b
    Examples:
      hvdkit spack tensorflow-cuda12 --site site.toml --mpi intelmpi -o /sw/horovod-spack
      hvdkit spack --python /sw/envs/pytorch
    """
    from hvdkit.install.routes.spack.route import write_folder
    from hvdkit.publish.render import summary

    def write(request: "Request") -> dict[str, object]:
        plan, folder = write_folder(request, folder_for(request, wanted, output))
        if not json:
            show(f"\nWrote {folder / 'spack.yaml'}: {summary(plan)}.\nNext:")
            for command in (f"spack -e {folder} install", f"module use {folder}/modules", f"module load {plan.module}"):
                show(f"  {command}")
        return {"environment": folder, "module": plan.module, "modulepath": folder / "modules"}

    wanted = requests(build, like, site, prefix, cache_dir)
    for_each_mpi(wanted, write, json, "environments", build.mpi)
