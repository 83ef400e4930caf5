"""Finds the node whose failure ended an attempt. Slurm records it with the job only from version 23.02 on."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ClusterShell.NodeSet import NodeSet

from hvdkit.errors import InputError
from hvdkit.site.schedulers.job_record import Attempt, JobRecord, scheduler_answer

# The controller ends a node's jobs as it marks the node down, but requeues them only once their processes have gone.
_SECONDS_UNTIL_THE_END = range(-2, 61)


def with_failed_nodes(job: JobRecord, attempt: Attempt) -> Attempt:
    """Looks among the nodes that are down now, and in accounting's events, for one that went down just then."""
    end = attempt.end or job.submitted  # a requeue submits the job anew
    if job.scheduler != "slurm" or attempt.state != "node-failure" or attempt.failed_nodes or not end:
        return attempt
    for command in (
        ("sinfo", "--list-reasons", "--noheader", "--format=%N|%H|%E"),
        ("sacctmgr", "-nP", "show", "event", f"start={attempt.start or end}", "format=NodeName,TimeStart,Reason"),
    ):
        with suppress(InputError):  # there is no accounting, or its events are private
            for line in scheduler_answer(*command).splitlines():
                with suppress(ValueError):
                    names, time, reason = line.split("|", 2)
                    until_the_end = datetime.fromisoformat(end) - datetime.fromisoformat(time)
                    nodes = NodeSet(names) & NodeSet(attempt.nodes or names)
                    if nodes and int(until_the_end.total_seconds()) in _SECONDS_UNTIL_THE_END:
                        return replace(attempt, failed_nodes=f"{nodes} ({reason.strip()})")
    return attempt
