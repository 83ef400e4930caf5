from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.output import say, show, show_json, show_table

if TYPE_CHECKING:
    from hvdkit.publish.build_folders import Build
    from hvdkit.publish.prefix import Prefix
    from hvdkit.results.verdict import BuildVerdict

Package = Annotated[
    str | None, Option("--package", metavar="NAME", help="Instead, list the builds that hold this package or library.")
]


def list_modules(
    package: Package = None, site: options.SiteFile = None, prefix: options.PrefixDir = None, json: options.Json = False
) -> None:
    """List the modules and their builds, and where each stands.

    \b
    Examples:
      hvdkit list --prefix /sw/horovod
      hvdkit list --package openssl
    """
    from hvdkit.cli import verdict_text
    from hvdkit.cli.package_search import show_builds_holding
    from hvdkit.publish.build_folders import readable
    from hvdkit.results.store import Results
    from hvdkit.results.verdict import build_verdict

    found, store = options.open_prefix(site, prefix)
    if package is not None:
        return show_builds_holding(package, store, json)
    builds = sorted(store.all_builds(), key=lambda build: build.module)
    results = Results(found, store, of=readable(builds))
    verdicts = [build_verdict(results, build) for build in builds]
    described = [_describe(store, build, verdict) for build, verdict in zip(builds, verdicts, strict=True)]
    last_uses, environments = store.usage.last_uses(), store.usage.environments()
    for build in described:
        on_top = [each for each in environments if each.build == build["build"]]
        build["environments"] = [{"folder": each.folder, "user": each.user, "seen": each.seen} for each in on_top]
        use = last_uses.get(build["build"])
        build["last_use"] = use and {"time": use.time.isoformat(timespec="seconds"), "user": use.user, "job": use.job}
    if json:
        return show_json({"modulepath": store.modulepath, "builds": described})
    if not builds:
        return say(f"Nothing is installed in {store.path}.")
    rows = [["MODULE", "BUILD", "STATE", "LAST CHECKED", "LAST USED", "BUILT WITH"]]
    for build, verdict in zip(described, verdicts, strict=True):
        state = ["live" if build["live"] else "not live"]
        state += ["damaged" if build["damaged"] else verdict_text.in_a_word(verdict)]
        state += [f"retired {build['retired'][:10]}"] if build["retired"] else []
        state += ["default"] if build["default"] else []
        state += ["audit skipped the ranks"] if build["ranks"] == "skipped" else []
        use = last_uses.get(build["build"])
        last_used = f"{use.time.astimezone():%Y-%m-%d} by {use.user}" if use else "no record"
        times = [verdict_text.last_run(verdict), last_used]
        rows.append([build["module"], build["build"], ", ".join(state), *times, build["summary"]])
    show_table(rows)
    if environments:
        show()
        on_top_rows = [
            [str(each.folder), each.user, each.build, "" if each.seen else "may be gone"] for each in environments
        ]
        show_table([["ENVIRONMENT", "OWNER", "ON TOP OF", ""], *on_top_rows])
    for verdict in verdicts:
        if lines := verdict_text.problem_lines(verdict):
            show("\n  ".join([f"\n{verdict.build}:", *lines]))
    return None


def _describe(store: "Prefix", build: "Build", verdict: "BuildVerdict") -> dict[str, Any]:
    from hvdkit.cli import verdict_text
    from hvdkit.publish.manifest import Manifest
    from hvdkit.publish.render import summary

    manifest = build if isinstance(build, Manifest) else None
    retired = store.lifecycle.of(build.build).retired
    return {
        "module": build.module,
        "build": build.build,
        "live": store.is_live(build),
        "default": store.is_live(build) and build.module == store.default(),
        "retired": retired and retired.astimezone().isoformat(timespec="seconds"),
        "ranks": manifest and manifest.audit.ranks,
        "damaged": manifest is None,
        "verified": verdict.verified and manifest is not None,
        "state": verdict.state,
        "partitions": {name: verdict_text.as_json(each) for name, each in verdict.partitions.items()},
        "created": manifest and manifest.created.isoformat(timespec="seconds"),
        "summary": summary(manifest.plan) if manifest else "",
    }
