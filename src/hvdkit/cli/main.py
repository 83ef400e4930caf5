"""The `hvdkit` command. Commands import what they need when they run, so that `--help` is quick."""

import itertools
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hvdkit.cli import (
    default,
    detect,
    doctor,
    download,
    easybuild,
    explain,
    extend,
    imports,
    install,
    job,
    listing,
    plan,
    remove,
    report,
    spack,
    tune,
    verify,
)
from hvdkit.cli.findings import fail
from hvdkit.cli.output import drop_unwritable_output, say, show, show_progress
from hvdkit.errors import HvdkitError

_INTERRUPTED = 128 + signal.SIGINT

_GROUPS: dict[str, list[Callable[..., None]]] = {
    "Build and publish a module (admins)": [
        *(detect.detect, plan.plan, install.install, download.download, spack.spack, easybuild.easybuild),
        *(listing.list_modules, default.default, remove.remove),
    ],
    "Prove that it works, and keep it fast (admins, nightly runs)": [verify.verify, report.report, tune.tune],
    "Run your script, and find out why it failed (researchers)": [
        *(extend.extend, job.job, imports.imports, explain.explain, doctor.doctor),
    ],
}


def _name_of(command: Callable[..., None]) -> str:
    return command.__name__.removesuffix("_modules")


class _GroupedCommands(TyperGroup):
    """Typer groups commands only when it draws with rich, which is slow to load; and it cuts their lines short."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(_name_of(each).ljust(width), str(each.__doc__).splitlines()[0]) for each in commands]
                )


class _ArgumentsAsTyped(TyperCommand):
    """Typer puts a Python type beside each argument, and braces around one that is required."""

    def _arguments(self) -> list[Any]:
        return [each for each in self.params if each.param_type_name == "argument"]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = ["[OPTIONS]"]
        for each in self._arguments():
            name = each.metavar if each.required or "[" in each.metavar else f"[{each.metavar}]"
            pieces.append(name if each.nargs == 1 else f"{name}...")
        return pieces

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if arguments := self._arguments():
            with formatter.section("Arguments"):
                formatter.write_dl([(each.metavar, each.help) for each in arguments])
        with formatter.section("Options"):
            formatter.write_dl([each.get_help_record(ctx) for each in self.get_params(ctx) if each not in arguments])


app = typer.Typer(
    cls=_GroupedCommands,
    help="Build Horovod against this cluster's MPI and NCCL, publish it as a module, and prove that it works.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        show(f"hvdkit {importlib.metadata.version('hvdkit')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print hvdkit's version and exit.")
    ] = False,
) -> None:
    pass


for _commands in _GROUPS.values():
    for _command in _commands:
        app.command(_name_of(_command), cls=_ArgumentsAsTyped)(_command)


def main() -> None:
    # A batch system's SIGTERM and a closed terminal clean up just as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with show_progress():
            app(prog_name="hvdkit")
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            say("Interrupted. What was published before is untouched; run the command again to finish.")
        raise
    except (HvdkitError, OSError) as error:
        drop_unwritable_output()
        own = itertools.takewhile(lambda word: word != "--", sys.argv)  # the rest is the command of `job`
        sys.exit(fail(error, as_json="--json" in own))
