from typing import TYPE_CHECKING, Annotated

from typer import Option

from hvdkit.cli import options
from hvdkit.cli.output import show, show_json, show_table
from hvdkit.cli.verify import Module, ResultsDir, Variables, assignments
from hvdkit.errors import InputError

if TYPE_CHECKING:
    from hvdkit.verify.tune import Outcome


def tune(
    module: Module = None,
    apply: Annotated[bool, Option("--apply", help="Save faster settings for later jobs on this partition.")] = False,
    forget: Annotated[bool, Option("--forget", help="Delete the saved settings, and search for none.")] = False,
    budget: Annotated[
        str, Option(metavar="20m|1h", help="The time for the search, without the wait in the queue.")
    ] = "20m",
    nodes: Annotated[
        int | None, Option(min=1, metavar="N", help="Nodes to use. Default: 2 with a scheduler, else 1.")
    ] = None,
    partition: options.OnePartition = None,
    local: options.Local = False,
    framework: Annotated[
        str | None, Option(metavar="NAME", help="tensorflow or pytorch. Default: the module's first.")
    ] = None,
    variables: Variables = None,
    results: ResultsDir = None,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Search for settings that are faster than Horovod's defaults.

    One job runs a benchmark with one setting after another. docs/run.md lists the settings.

    \b
    Examples:
      hvdkit tune --partition cpu --apply
      hvdkit tune --nodes 8 --budget 1h -S model=vgg16
    """
    from hvdkit.jobs.saved_tuning import Tunings
    from hvdkit.jobs.selected_build import SelectedBuild
    from hvdkit.results.store import Results
    from hvdkit.verify import tune as tuning

    if apply and forget:
        raise InputError("Give --apply or --forget, not both.")
    limit, given = options.seconds(budget, "--budget"), assignments(variables)
    build = SelectedBuild.find(*options.open_prefix(site, prefix), module)
    job = build.job(partition, across_nodes=(nodes or 1) > 1, local=local, tuned=False)
    where = {"module": build.manifest.module, "partition": job.partition}
    target = "{module} on {partition}".format_map(where)
    if forget:
        deleted = Tunings(build.prefix, build.manifest.module).forget(job.partition)
        message = f"Deleted the saved tuning of {target}." if deleted else f"You have saved no tuning for {target}."
        return show_json({**where, "forgotten": deleted}) if json else show(message)
    nodes = nodes or (1 if job.scheduler.is_local else 2)
    store = Results(build.site, build.prefix, results)
    outcome = tuning.tune(build, job, store, nodes=nodes, seconds=limit, framework=framework, variables=given)
    kept = None
    if apply and outcome.confirmed:
        build.prefix.tidy()  # the module files of an earlier release look for the tuning elsewhere
        kept = tuning.keep(build, job, outcome)
    if json:
        return show_json({**where, "applied": kept is not None, "file": kept, **outcome.model_dump()})
    _summarize(outcome)
    if kept:
        show(f"Saved for {target}, in {kept}")
    elif outcome.confirmed:
        show(f"Nothing was changed. Export these in your jobs, or save them for {target} with --apply.")
    else:
        show("Nothing was changed.")
    return show(f"Logs: {outcome.logs}")


def _summarize(outcome: "Outcome") -> None:
    show(f"\n{outcome.ranks} ranks; {outcome.workload}")
    rows = [("RUN", "IMAGES/S", "SETTINGS")]
    for trial in outcome.trials:
        settings = " ".join(map("=".join, trial.settings.items())) or "Horovod's defaults"
        speed, trouble = (f"{trial.speed:.4g}", "") if trial.speed else ("failed", f": {trial.trouble}")
        rows.append((trial.role, speed, settings + trouble))
    show_table(rows, "  ")
    show(f"\n{outcome.reason[0].upper()}{outcome.reason[1:]}{':' if outcome.confirmed else '.'}")
    for name, value in outcome.settings.items() if outcome.confirmed else ():
        show(f"  export {name}={value}")
