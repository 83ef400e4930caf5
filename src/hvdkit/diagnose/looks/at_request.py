"""What the job or its launcher asked for, beside what the job, the partition and the nodes have."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ClusterShell.NodeSet import NodeSet

from hvdkit.diagnose.facts import Facts, option
from hvdkit.diagnose.finding import Finding

if TYPE_CHECKING:
    from hvdkit.site.schedulers.survey import Queue

Sizes = dict[str, int]  # by what is counted
_SIZE_OPTION = re.compile(
    r" (?:-np|-[Nnc]|--np|--num-proc|--nodes|--ntasks(?:-per-node)?|--cpus-per-task|--mem|--gres|--gpus-per-node)"
    r"(?:[ =]\S+|\d+)"
)
_NODE_AT_FAULT = re.compile(r"(?:failed on node|[Rr]emote (?:daemon|host)\b.*?(?:node|:)|connect to host) +([\w.-]*\w)")


def sizes(found: Finding, facts: Facts) -> Finding | None:
    if facts.request and facts.launch[:1] == ["srun"]:
        has = {"nodes": facts.request.nodes, "CPUs": facts.request.cpus}
        has["GPUs a node"] = facts.request.gpus // max(1, facts.request.nodes)
        if facts.job and facts.job.memory_limit_mib:
            has["MiB a node"] = facts.job.memory_limit_mib // max(1, facts.request.nodes)
        if excess := "; ".join(_excess(_asked(facts.launch), has, "the job")):
            fix = f"Without sizes, it takes the job's: {_without_sizes(facts.launch)} ...\nOr ask for a larger job."
            return replace(found, seen=f"srun asks for {excess}.", cause="The step is larger than its job.", fix=fix)
    if not (facts.available and (queues := facts.available.survey.queues)):
        return None
    queue, asked = facts.available.survey.queue(_partition(facts)), _asked(facts.directives)
    if queue and (excess := "; ".join(_excess(asked, _limits(queue), queue.name))):
        others = [each.name for each in queues if not each.closed and not any(_excess(asked, _limits(each), ""))]
        fix = f"Take a partition that has that much: #SBATCH --partition={others[0]}" if others else "Ask for less."
        cause = f"The job is larger than the partition {queue.name} allows."
        return replace(found, seen=f"The script asks for {excess}.", cause=cause, fix=fix)
    shown = [queue] if queue and asked else queues[:8]
    seen = " ".join(f"{each.name} has {_in_words(_limits(each))}." for each in shown)
    if asked:
        return replace(found, seen=f"The script asks for {_in_words(asked)}. {seen}")
    if not (facts.scheduler and facts.scheduler.compares_requests):
        return replace(found, seen=seen)
    return replace(found, seen=seen, fix=f"To have it compared, add the script: hvdkit explain LOG job.sh\n{found.fix}")


def slots(found: Finding, facts: Facts) -> Finding | None:
    ranks = _number(option(facts.launch, "-n", "-np", "--np", "--num-proc"))
    if not (facts.request and ranks and (tasks := facts.request.tasks) and ranks > tasks):
        return None
    name = _without_sizes(facts.launch)
    return replace(
        found,
        seen=f"The script starts {ranks} ranks, and the job has {tasks} tasks.",
        cause="The launcher was told to start more ranks than the job has tasks.",
        fix=f"Start a rank for each task: {name} -np {tasks} ...\nOr ask for more: #SBATCH --ntasks={ranks}",
    )


def gpus(found: Finding, facts: Facts) -> Finding | None:
    words, request = [*facts.directives, *facts.launch], facts.request
    queues = facts.available.survey.queues if facts.available else []
    # Where the scheduler hands out no GPUs at all, nodes may still have some.
    with_gpus = [queue.name for queue in queues if any(kind.gpus for kind in queue.kinds)]
    if request and with_gpus and not request.gpus:
        elsewhere = "" if request.partition in with_gpus else f" --partition={with_gpus[0]}"
        seen = f"The job got no GPU, in the partition {request.partition}. These have GPUs: {', '.join(with_gpus)}."
        fix = f"Ask for one for each rank: #SBATCH --gpus-per-node={max(1, request.tasks // request.nodes)}{elsewhere}"
        return replace(found, seen=seen, cause="The job didn't ask for GPUs.", fix=fix)
    ranks = _number(option(facts.launch, "-n", "-np", "--ntasks")) or (request.tasks if request else 0)
    if request and 0 < request.gpus < ranks:
        seen = f"The job has {request.gpus} GPUs for {ranks} ranks."
        fix = f"Start one rank for each GPU: #SBATCH --ntasks-per-node={max(1, request.gpus // request.nodes)}"
        return replace(found, seen=seen, cause="The job has more ranks than GPUs.", fix=fix)
    if "--gpu-bind=none" not in words and option(words, "--gpus-per-task") and found.kind == "not-enough-slots":
        cause = "Slurm shows each rank only its own GPU, as number 0, so picking one by local rank fails."
        fix = "Let each rank see all of the node's GPUs: srun --gpu-bind=none ..."
        return replace(found, seen="The job has --gpus-per-task.", cause=cause, fix=fix)
    if (visible := facts.variables.get("CUDA_VISIBLE_DEVICES")) is not None:
        fix = f"Leave that to the scheduler, and delete it from the script.\n{found.fix}"
        return replace(found, seen=f"The job sets CUDA_VISIBLE_DEVICES={visible}.", fix=fix)
    return replace(found, seen=f"The job has {request.gpus} GPUs for {ranks} ranks.") if request and with_gpus else None


def node(found: Finding, facts: Facts) -> Finding | None:
    named = _NODE_AT_FAULT.findall(found.evidence) or list(NodeSet(facts.job.last.nodes if facts.job else ""))
    known = facts.scheduler.node_states(None) if facts.scheduler and named else {}
    if not (states := {name: known[name] for name in named if name in known}):
        return None
    if not (faulty := {name: state for name, state in states.items() if not state.takes_jobs}):
        return replace(found, seen=f"Slurm has {NodeSet.fromlist(list(states))} in service now.")
    (name, state), *_ = faulty.items()
    return replace(
        found,
        seen=f"{name}: {state}.",
        cause=f"The job's tasks couldn't be started, and {name} is out of service now.",
        fix=f"Submit it again without that node: sbatch --exclude={NodeSet.fromlist(list(faulty))} ...",
    )


def _without_sizes(launch: list[str]) -> str:
    return _SIZE_OPTION.sub("", " ".join(word if "$" in word else shlex.quote(word) for word in launch))


def _partition(facts: Facts) -> str | None:
    return facts.request.partition if facts.request else option(facts.directives, "-p", "--partition")


def _number(text: str | None) -> int:
    """Also the last part of `gpu:a100:4`. It is 0 for a shell's variable, a range, or nothing."""
    last = (text or "").rpartition(":")[2]
    return int(last) if re.fullmatch(r"[0-9]{1,9}", last) else 0


def _asked(words: list[str]) -> Sizes:
    from hvdkit.site.schedulers.job_record import duration_seconds, size_mib

    def number(*names: str) -> int:
        return _number(option(words, *names))

    memory, time, gres = (option(words, *names) or "" for names in (["--mem"], ["-t", "--time"], ["--gres"]))
    gpus, each = number("--gpus-per-node") or _number(gres) * gres.startswith("gpu"), number("-c", "--cpus-per-task")
    asked = {
        "nodes": number("-N", "--nodes"),
        "CPUs": number("-n", "--ntasks") * (each or 1),
        "CPUs a node": max(number("--ntasks-per-node") * (each or 1), each, gpus * number("--cpus-per-gpu")),
        "GPUs a node": gpus,
        "MiB a node": (int(memory) if memory.isdecimal() else size_mib(memory)) or 0,
        "minutes": int(time) if time.isdecimal() else (duration_seconds(time) or 0) // 60,
    }
    if asked["nodes"]:
        asked["CPUs"] = max(asked["CPUs"], asked["nodes"] * asked["CPUs a node"])
    return {what: count for what, count in asked.items() if count}


def _limits(queue: "Queue") -> Sizes:
    """What isn't limited, or isn't known, is left out."""
    cpus = max((kind.threads for kind in queue.kinds), default=0)
    limits = {
        "nodes": queue.limits.nodes,
        "CPUs": cpus * (queue.limits.nodes or 0) or None,
        "CPUs a node": cpus or None,
        "GPUs a node": queue.limits.gpus_per_node,
        "MiB a node": max((kind.memory_mib or 0 for kind in queue.kinds), default=0) or None,
        "minutes": queue.limits.seconds and queue.limits.seconds // 60,
    }
    return {what: count for what, count in limits.items() if count is not None}


def _excess(asked: Sizes, has: Sizes, owner: str) -> Iterator[str]:
    return (
        f"{count} {what}, and {owner} has {has[what]}" for what, count in asked.items() if count > has.get(what, count)
    )


def _in_words(counts: Sizes) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items())
