import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json
from hvdkit.errors import HvdkitError, InputError

if TYPE_CHECKING:
    from hvdkit.jobs.removal import Decision, Removal


def remove(
    module: Annotated[
        str | None, Argument(metavar="MODULE", help="A module or a build, as `hvdkit list` shows it.")
    ] = None,
    unused: Annotated[
        bool, Option("--unused", help="Delete the retired and superseded builds that nobody needs, and old logs.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would happen.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Don't ask first.")] = False,
    force: Annotated[bool, Option("--force", help="Delete the named build, even if it is needed.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Delete or retire a build, or a whole module.

    What may be in use is retired: it leaves `module avail`, and still loads, with a warning.

    \b
    Examples:
      hvdkit remove horovod/0.28.1-tensorflow-openmpi-20260131.4f2a
      hvdkit remove --unused --dry-run
    """
    from hvdkit.jobs.removal import Removal
    from hvdkit.results.store import Results

    if unused == (module is not None):
        raise InputError("Name a module or a build, or give --unused; not both.")
    if unused and force:
        raise InputError("--force deletes only what you name, so it can't be given with --unused.")
    found, store = options.open_prefix(site, prefix)
    named = store.identify(module)  # a wrong name or prefix is refused before anything is created
    found = options.site_for(found, named)
    removal = Removal(store, found)

    def decide() -> list["Decision"]:
        decisions = removal.of_unused() if module is None else removal.of_named(module, force)
        if needs := [reason for each in decisions if each.action == "refuse" for reason in each.reasons]:
            lines = "".join(f"\n  {need}" for need in needs)
            raise HvdkitError(f"It is needed:{lines}\nNothing was removed. Try again later, or add --force.")
        return decisions

    if not dry_run:
        store.tidy()
    decisions = decide()
    logs = removal.old_logs(Results(found, store).folders[0]) if unused else []
    freed = _announce(decisions, logs, removal, force)
    if not dry_run:
        if not yes and (logs or any(each.action != "keep" for each in decisions)):
            print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise HvdkitError("Nothing was removed. In a script, pass --yes.")
        removal.carry_out(decisions, decide, logs, "unused" if unused else "forced" if force else "not needed")
    outcome = {key: [each.build.build for each in decisions if each.action == action] for key, action in _KEYS.items()}
    if json:
        reasons = {each.build.build: each.reasons for each in decisions if each.reasons}
        show_json({**outcome, "reasons": reasons, "logs": logs, "freed_bytes": freed, "dry_run": dry_run})
    elif dry_run:
        show("This was a dry run, so nothing was changed.")
    else:
        done = [f"{key.capitalize()} {', '.join(outcome[key])}." for key in ("removed", "retired") if outcome[key]]
        show("\n".join(done) or "No build was removed.")
        if outcome["retired"]:
            show("`hvdkit remove --unused` deletes it when its time is up, and `hvdkit default NAME` brings it back.")


_KEYS = {"removed": "delete", "retired": "retire", "kept": "keep"}


def _announce(decisions: list["Decision"], logs: list[Path], removal: "Removal", force: bool) -> int:
    """Returns the bytes that this frees."""
    from rich.filesize import decimal

    from hvdkit.files import size_on_disk
    from hvdkit.publish.manifest import Manifest

    freed = sum(map(size_on_disk, logs))
    if logs:
        say(f"To delete: {len(logs)} old logs, {decimal(freed)}")
    for each in decisions:
        build, remarks = each.build, [*each.reasons]
        if each.action != "delete":
            say(f"To {each.action}: {build.build}")
        else:
            freed += (size := removal.size(build))
            say(f"To delete: {build.folder}, {decimal(size)}")
            remarks += ["jobs that are running from there will fail"] if force else []
            if isinstance(build, Manifest) and build.plan.environment.users_own:
                remarks.append(f"not your environment, {build.plan.environment.python}")
            if isinstance(build, Manifest) and build.spack:
                remarks.append(
                    f"Spack's store keeps its package. To delete that: spack uninstall /{build.spack.hash[:7]}"
                )
        for remark in remarks:
            say(f"  {remark}")
    if freed:
        say(f"That frees {decimal(freed)}.")
    return freed
