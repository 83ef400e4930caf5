from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.findings import for_each
from hvdkit.cli.output import say, show, show_json
from hvdkit.errors import HvdkitError, InputError

if TYPE_CHECKING:
    from hvdkit.publish.manifest import Manifest
    from hvdkit.publish.prefix import Prefix
    from hvdkit.site.model import Site


def default(
    module: Annotated[
        str | None, Argument(metavar="MODULE", help="A build or a module. Default: the newest build.")
    ] = None,
    all_modules: Annotated[bool, Option("--all", help="Switch every module to the new build that is waiting.")] = False,
    previous: Annotated[bool, Option("--previous", help="Go back to the build that the module loaded before.")] = False,
    force: Annotated[bool, Option("--force", help="Switch to a build that has not passed verify.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Choose a module's live build, or the default module.

    Given a build's name, switch its module to that build. Given a module's name, make that module the default.
    Either brings back what was retired.

    \b
    Examples:
      hvdkit default horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
      hvdkit default horovod/0.28.1-tensorflow-openmpi --previous
      hvdkit default --all
    """
    if all_modules and (module or previous):
        raise InputError("--all switches every module to its new build, so it takes neither a name nor --previous.")
    loaded_site, store = options.open_prefix(site, prefix)
    store.identify(module)  # a wrong name or prefix is refused before anything is created

    def switch(build: "Manifest") -> dict[str, object]:
        live = store.live_build(build.module)
        if not store.is_live(build):
            _check_that_it_is_fit(loaded_site, store, build, force)
        store.switch(build, rolling_back=previous)
        if not json:
            show(f"{build.module} now loads {build.build}.")
            if live and live.build != build.build:
                show(f"To go back: hvdkit default {live.build}")
        return {"module": build.module, "build": build.build, "previous": live and live.build}

    with store.locked():
        if all_modules:
            if not (waiting := store.waiting_builds()):
                say("No module has a new build waiting.")
            return for_each(waiting, switch, json, "switched", "module")
        named = store.identify(module)
        if module is None:
            taken = f"{named.module}: the module of" if previous else f"{named.build}:"
            say(f"Using {taken} {store.why_it_was_taken(named)}.")
        if previous or module is None or store.names_a_build(module):
            result = switch(store.previous(named.module) if previous else store.find(module))
        else:
            store.bring_back(named)
            store.set_default(named.module)
            result = {"module": named.module, "build": named.build, "previous": named.build}
            if new := store.waiting_build(named.module):
                say(f"A newer build is waiting. To switch to it: hvdkit default {new.build}")
            if not json:
                show(f"`module load horovod` now loads {named.module}.")
    return show_json(result) if json else None


def _check_that_it_is_fit(site: "Site", store: "Prefix", manifest: "Manifest", force: bool) -> None:
    """A build that users have had needs no new `verify`, so that going back is always quick."""
    from hvdkit.cli.verdict_text import problem_lines, rerun_commands
    from hvdkit.publish.build_folders import damage
    from hvdkit.publish.own_environment import outgrown_by
    from hvdkit.results.store import Results
    from hvdkit.results.verdict import build_verdict

    is_allowed = force or store.was_live(manifest)
    if found := damage(manifest) or outgrown_by(manifest):
        if not is_allowed:
            raise HvdkitError(f"{manifest.build} is damaged: {found}. To switch to it anyway, add --force.")
        say(f"warning: {manifest.build} is damaged: {found}.")
    verdict = build_verdict(Results(site, store, of=[manifest]), manifest)
    problems = "".join(f"\n  {line}" for line in problem_lines(verdict))
    if not (is_allowed or verdict.verified):
        commands = " and ".join(f"`{command}`" for command in rerun_commands(verdict))
        raise HvdkitError(f"{manifest.build} has not passed its checks.{problems}\nRun {commands}, or add --force.")
    if verdict.state == "fail":
        say(f"warning: {manifest.build} has failed its checks.{problems}")
