import os
import re
import shlex
import sys
from typing import Annotated

from typer import Argument, Option

from hvdkit.cli import options
from hvdkit.cli.options import parsed, seconds
from hvdkit.cli.output import show, show_json
from hvdkit.errors import InputError

_SIGNAL_BEFORE = "2m"


def job(
    words: Annotated[list[str] | None, Argument(metavar="[MODULE] -- COMMAND", help="What each rank runs.")] = None,
    nodes: Annotated[int | None, Option(min=1, metavar="N", help="How many nodes. Default: one.")] = None,
    time: Annotated[str, Option(metavar="90m|2h|H:MM:SS", help="The job's time limit.")] = "1h",
    partition: options.OnePartition = None,
    name: Annotated[str, Option("--name", metavar="NAME", help="The job's name.")] = "horovod",
    account: Annotated[str | None, Option(metavar="NAME", help="Who is charged. Default: the site's account.")] = None,
    mem: Annotated[str | None, Option(metavar="64G", help="Memory on each node.")] = None,
    gpus_per_node: Annotated[int | None, Option(min=0, metavar="N", help="GPUs to ask for. Default: all.")] = None,
    ranks_per_node: Annotated[
        int | None, Option(min=1, metavar="N", help="Ranks to start. Default: the site's, or one a GPU.")
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE", help="The job's log.")] = None,
    constraint: Annotated[str | None, Option(metavar="FEATURES", help="Only nodes that have these.")] = None,
    array: Annotated[str | None, Option(metavar="0-9", help="A job array. {index} in the command is the task.")] = None,
    signal_before: Annotated[
        str | None, Option(metavar="5m", help="Send the ranks SIGUSR1 this long before the time limit.")
    ] = None,
    requeue: Annotated[
        bool, Option("--requeue", help=f"Queue the job again after that signal, by default {_SIGNAL_BEFORE} before.")
    ] = False,
    directive: Annotated[
        list[str] | None, Option(metavar="OPTION", help="Any other option of the scheduler; can be repeated.")
    ] = None,
    label: Annotated[bool, Option(help="Start each line of the log with the rank that wrote it.")] = True,
    profile: Annotated[
        bool, Option("--profile", help="Record where each rank's time goes, for `hvdkit explain --job`.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="slurm|pbs", help="Whose script. Default: the site's, or this host's.")
    ] = None,
    stage: Annotated[bool, Option("--stage", help="Run from a copy of the build on each node's local disk.")] = False,
    site: options.SiteFile = None,
    prefix: options.PrefixDir = None,
    json: options.Json = False,
) -> None:
    """Print a Slurm or PBS script that launches your command.

    MODULE is a module or a build. The default is the active environment, else the loaded module, else the live build.

    \b
    Examples:
      hvdkit job --nodes 4 --time 2h -- python train.py --epochs 90 > train.sh
      hvdkit job --array 0-4 --requeue --directive=--qos=long -- python train.py --seed {index}
      hvdkit job --nodes 2 -- torchrun --nproc-per-node 4 train.py
    """
    from dataclasses import replace

    from hvdkit.jobs.option_words import split_into_options
    from hvdkit.jobs.rank_command import rank_command
    from hvdkit.jobs.request import JobRequest
    from hvdkit.jobs.script import job_script
    from hvdkit.jobs.selected_build import SelectedBuild
    from hvdkit.jobs.staging import archive_of
    from hvdkit.publish.usage import JOB_SCRIPT
    from hvdkit.site.folders import Folders
    from hvdkit.site.schedulers.find import scheduler_of
    from hvdkit.site.schedulers.table import usual_name
    from hvdkit.site.values import memory_mib

    module, command = _module_and_command(words or [])
    nodes, ranks_per_node = rank_command(command).size(nodes, ranks_per_node)
    limit = seconds(time, "--time")
    signal_before = signal_before or (_SIGNAL_BEFORE if requeue else None)
    request = JobRequest(
        name=name,
        account=account,
        memory_mib=None if mem is None else parsed(memory_mib, mem, "--mem"),
        gpus_per_node=gpus_per_node,
        ranks_per_node=ranks_per_node,
        output=output and os.path.expanduser(output),
        constraint=constraint,
        array=array,
        signal_seconds=seconds(signal_before, "--signal-before") if signal_before else None,
        requeue=requeue,
        directives=[option for text in directive or [] for option in split_into_options(_directive_words(text))],
        label=label,
        profile=profile,
    )
    scheduler = scheduler and parsed(usual_name, scheduler, "--scheduler")
    found_site, in_use = options.open_build_in_use(site, prefix, module)
    build = replace(SelectedBuild.of(found_site, in_use.prefix, in_use.manifest), request=request)
    if scheduler:
        chosen = build.site.scheduler.model_copy(update={"kind": scheduler})
        build = replace(build, site=build.site.model_copy(update={"scheduler": chosen}))
    # Unlike a check, a job script is meant for the batch system even on one node.
    plan = build.job(partition, across_nodes=nodes > 1 or not scheduler_of(build.site).is_local)
    archive = archive_of(build.prefix, build.manifest, Folders.choose(build.site).cache) if stage else None
    script = job_script(
        *(build.prefix, build.manifest, plan, nodes, limit, command, archive),
        environment=in_use.environment,
        pinned=in_use.from_shell,
    )
    build.prefix.usage.note(build.manifest.build, JOB_SCRIPT)
    if in_use.environment:
        build.prefix.usage.note_environment(build.manifest.build, in_use.environment)
    if json:
        runs = {"build": build.manifest.build, "environment": in_use.environment}
        where = {"scheduler": plan.scheduler.name, "partition": plan.partition, **runs}
        show_json({"script": script, **where, "launcher": plan.launch_command(nodes), "settings": plan.defaults})
    else:
        show(script.removesuffix("\n"))


def _directive_words(text: str) -> list[str]:
    """As it would stand in a script, where quotes group words. A backslash or a `#` is only text."""
    lexer = shlex.shlex(re.sub(r"^\s*#[A-Z]+\s", "", text), posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return parsed(lambda _: list(lexer), text, f"--directive {text!r}")


def _module_and_command(words: list[str]) -> tuple[str | None, list[str]]:
    """The module and the command. Typer drops the `--` between them, so look for it in the raw arguments."""
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    before = words[: len(words) - len(command)]
    if not command or len(before) > 1:
        raise InputError("Give the command after `--`, as in: hvdkit job --nodes 2 -- python train.py")
    return (before[0] if before else None), command
