from typing import Annotated

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json
from hvdkit.cli.verify import ResultsDir
from hvdkit.errors import HvdkitError


def default(
    module: options.Module,
    force: Annotated[bool, Option("--force", help="Switch to a build that has not passed verify.")] = False,
    results: ResultsDir = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Switch a module to one of its builds, or back.

    Given a module's short name instead of a build's, make that the one which a bare `module load horovod` loads.

    \b
    Example:
      hvdkit default horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
    """
    from hvdkit.store.results import has_passed
    from hvdkit.verify.subject import Subject

    def verified() -> bool:
        """The site file that `verify` went by says where the results are."""
        return has_passed(Subject.find(found, store, module).site, store, manifest, results)

    found, store = options.open_prefix(site, prefix)
    store.find(module)  # a wrong name or prefix is refused before anything is created
    with store.locked():
        manifest = store.find(module)
        siblings = [other for other in store.manifests() if other.module == manifest.module]
        previous = next((other for other in siblings if store.is_live(other)), None)
        if manifest.build.endswith(module):
            if not (force or store.is_live(manifest) or store.was_live(manifest) or verified()):
                raise HvdkitError(
                    f"{manifest.build} has not passed its checks. Run `hvdkit verify {manifest.build}`, or add --force."
                )
            store.switch(manifest)
            outcome = f"{manifest.module} now loads {manifest.build}."
            if previous and previous.build != manifest.build:
                outcome += f"\nTo go back: hvdkit default {previous.build}"
        else:
            store.set_default(manifest.module)
            outcome = f"`module load horovod` now loads {manifest.module}."
            if siblings[-1].build != manifest.build:
                say(f"A newer build is waiting. To switch to it: hvdkit default {siblings[-1].build}")
    if json:
        show_json({"module": manifest.module, "build": manifest.build, "previous": previous and previous.build})
    else:
        show(outcome)
