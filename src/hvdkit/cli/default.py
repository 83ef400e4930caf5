from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json
from hvdkit.errors import HvdkitError

if TYPE_CHECKING:
    from hvdkit.publish.manifest import Manifest
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.model import Site


def default(
    module: Annotated[
        str | None, Argument(metavar="MODULE", help="A build or a module. Default: the newest build.")
    ] = None,
    previous: Annotated[bool, Option("--previous", help="Go back to the build that the module loaded before.")] = False,
    force: Annotated[bool, Option("--force", help="Switch to a build that has not passed verify.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Choose a module's live build, or the default module.

    Given a build's name, switch its module to that build. Given a module's name, make that module the default.

    \b
    Examples:
      hvdkit default horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
      hvdkit default horovod/0.28.1-tensorflow-openmpi --previous
    """
    loaded_site, store = options.open_prefix(site, prefix)
    store.identify(module)  # a wrong name or prefix is refused before anything is created
    with store.locked():
        build = store.identify(module)
        live = next(
            (other for other in store.all_builds() if other.module == build.module and store.is_live(other)), None
        )
        if previous or module is None or build.build.endswith(module):
            build = store.previous(build.module) if previous else store.find(module)
            if not (force or store.is_live(build)):
                _refuse_unless_fit(loaded_site, store, build)
            store.switch(build)
            outcome = f"{build.module} now loads {build.build}."
            if live and live.build != build.build:
                outcome += f"\nTo go back: hvdkit default {live.build}"
        else:
            store.set_default(build.module)
            outcome = f"`module load horovod` now loads {build.module}."
            siblings = [other for other in store.manifests() if other.module == build.module]
            if siblings and siblings[-1].build != build.build and not store.was_live(siblings[-1]):
                say(f"A newer build is waiting. To switch to it: hvdkit default {siblings[-1].build}")
    if json:
        show_json({"module": build.module, "build": build.build, "previous": live and live.build})
    else:
        show(outcome)


def _refuse_unless_fit(site: "Site", store: "Prefix", manifest: "Manifest") -> None:
    """A build that users have had needs no new `verify`, so that going back is always quick."""
    from hvdkit.cli.verdict_text import problem_lines, rerun_commands
    from hvdkit.publish.integrity import damage
    from hvdkit.results.store import Results
    from hvdkit.results.verdict import build_verdict as build_standing

    if found := damage(manifest):
        if not store.was_live(manifest):
            raise HvdkitError(f"{manifest.build} is damaged: {found}. To switch to it anyway, add --force.")
        say(f"warning: {manifest.build} is damaged: {found}.")
    standing = build_standing(Results(site, store, of=[manifest]), manifest)
    if not (store.was_live(manifest) or standing.verified):
        problems = "".join(f"\n  {line}" for line in problem_lines(standing))
        commands = " and ".join(f"`{command}`" for command in rerun_commands(standing))
        raise HvdkitError(f"{manifest.build} has not passed its checks.{problems}\nRun {commands}, or add --force.")
