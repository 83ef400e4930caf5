"""Gives a command a flag for each field of `BuildOptions`, and runs it with a request for each MPI."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.findings import for_each
from hvdkit.cli.output import say, show_json
from hvdkit.errors import InputError
from hvdkit.spec.options import BuildOptions, GpuMode

if TYPE_CHECKING:
    from hvdkit.install.request import Request

Command = Callable[..., None]

Like = Annotated[
    str | None,
    Option(metavar="BUILD|MANIFEST", help="Repeat that build, with the same packages. Other options override its own."),
]
Fresh = Annotated[bool, Option("--fresh", help="Don't keep the options that the module's live build was made with.")]


def with_build_options(leave_out: Iterable[str] = ()) -> Callable[[Command], Command]:
    """The command's first parameter receives the `BuildOptions`."""
    offered = [field for field in dataclasses.fields(BuildOptions) if field.name not in leave_out]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**typed: Any) -> None:
            values = {field.name: typed.pop(field.name) for field in offered}
            command(BuildOptions(**{name: _parse(name, value) for name, value in values.items()}), **typed)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*map(_parameter, offered), *(each.replace(kind=each.KEYWORD_ONLY) for each in own)]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def _parameter(field: "dataclasses.Field[Any]") -> inspect.Parameter:
    typed_as = field.type if field.type in (Path | None, bool | None) else str | None
    described = (Argument if field.name == "stack" else Option)(**field.metadata, show_default=False)
    annotation: Any = Annotated[typed_as, described]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _parse(name: str, value: Any) -> Any:
    from hvdkit.site.values import absolute, cuda_architectures

    parsers: dict[str, Callable[[Any], Any]] = {
        "python": options.interpreter,
        "gpu": _gpu_mode,
        "cuda": absolute,
        "cuda_arch": cuda_architectures,
        "nccl": absolute,
        "via": str.lower,
    }
    if value is None or value == "":
        return None
    return options.parsed(parsers[name], value, f"--{name.replace('_', '-')}") if name in parsers else value


def _gpu_mode(text: str) -> str:
    if text.lower() not in get_args(GpuMode):
        raise ValueError(f"'{text}' is not one of {', '.join(get_args(GpuMode))}")
    return text.lower()


def requests(
    build: BuildOptions,
    like: str | None,
    site_file: Path | None,
    prefix: Path | None = None,
    cache_dir: Path | None = None,
    build_dir: Path | None = None,
    *,
    publishes: bool = False,
    fresh: bool = False,
    **how: Any,
) -> list["Request"]:
    """One request for each MPI that was asked for. `how` holds further fields of `Request`.

    A command that `publishes` in the prefix, or prepares that, keeps a module's options unless it starts `fresh`.
    """
    from hvdkit.install.like import find_earlier_build, repeat
    from hvdkit.install.pins import Pins
    from hvdkit.install.request import Request
    from hvdkit.install.upgrade import with_kept_options
    from hvdkit.plan.resolve import examine_python
    from hvdkit.probe.virtual_environment import build_of
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.file import find_site
    from hvdkit.site.folders import Folders
    from hvdkit.site.modules import loaded_modules
    from hvdkit.site.mpi_choice import mpi_choices
    from hvdkit.spec.spec import Spec

    site = find_site(site_file, prefix)
    folders = Folders.choose(site, prefix, cache_dir, build_dir)
    if publishes and build.python and not build.stack and (under := build_of(build.python.parents[1])):
        say(f"{build.python} belongs to the build {under}, which never changes. This makes a new build like it.")
        build, like = dataclasses.replace(build, python=None), like or str(under)
    earlier = find_earlier_build(like, Prefix(folders.prefix)) if like else None
    if earlier and site.file is None:
        site = earlier.site_at_hand()
    mpis = mpi_choices(site, build.mpi)
    found = []
    for mpi in mpis:
        given = dataclasses.replace(build, mpi=mpi)
        if earlier:
            spec, pins = repeat(earlier, site, given, how.get("upgrade", False))
        else:
            given = with_kept_options(site, Prefix(folders.prefix), given) if publishes and not fresh else given
            spec, pins = Spec().with_options(given), Pins()
        if (
            spec.python
            and len(mpis) > 1
            and not examine_python(spec.python, spec.loaded_modules or loaded_modules())[1]
        ):
            raise InputError("An environment holds one Horovod, so --python takes one MPI: name it with --mpi.")
        found.append(Request(site, folders, spec, pins, earlier.plan if earlier else None, **how))
    return found


def folder_for(request: "Request", requests: list["Request"], output: Path | None) -> Path | None:
    """Where there are several MPIs, each gets a folder of its own in the one that was named."""
    return output / str(request.spec.mpi) if output and len(requests) > 1 else output


def for_each_mpi(
    requests: list["Request"], work: Callable[["Request"], dict[str, object]], json: bool, key: str, mpi: str | None
) -> None:
    if (mpi or "").lower() == "all":
        for_each({str(request.spec.mpi): request for request in requests}, work, json, key, "mpi")
    elif (result := work(requests[0])) and json:
        show_json(result)
