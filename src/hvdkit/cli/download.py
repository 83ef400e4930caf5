from pathlib import Path
from typing import Annotated

from typer import Argument

from hvdkit.cli import options
from hvdkit.cli.build_options import Fresh, Like, requests, with_build_options
from hvdkit.cli.output import show, show_json
from hvdkit.errors import InputError
from hvdkit.spec.options import BuildOptions


@with_build_options(leave_out=["python", "partition", "cuda", "cuda_arch", "nccl", "gloo", "via"])
def download(
    build: BuildOptions,
    folder: Annotated[
        Path | None, Argument(metavar="DIR", help="Where to put the packages. One folder can hold several stacks.")
    ] = None,
    like: Like = None,
    fresh: Fresh = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    cache_dir: options.CacheDir = None,
    build_dir: options.BuildDir = None,
    json: options.Json = False,
) -> None:
    """Download all that `install --offline` needs.

    This is for a cluster without internet. Its own MPI, compiler and CUDA need not be on this machine.

    \b
    Example:
      hvdkit download tensorflow bundle
      hvdkit install tensorflow --offline bundle    # on the cluster
    """
    import shlex
    from dataclasses import replace

    from hvdkit.install.download import download
    from hvdkit.site.values import absolute

    if like and build.stack and not folder:  # the only argument is then the folder
        folder, build = Path(build.stack), replace(build, stack=None)
    if folder is None:
        raise InputError("Give a stack (or --like) and a folder, as in: hvdkit download tensorflow bundle")
    download(requests(build, like, site, prefix, cache_dir, build_dir, publishes=True, fresh=fresh), absolute(folder))
    if json:
        show_json({"folder": absolute(folder)})
    else:
        show(f"Copy {folder} and hvdkit to the cluster, and there run:")
        what = [*([build.stack] if build.stack else []), *(["--like", like] if like else [])]
        show("  " + shlex.join(["scripts/hvdkit", "install", *what, "--offline", str(folder)]))
