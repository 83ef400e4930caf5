"""What one of ReFrame's test cases found, from its entry in the report and the files that its job left."""

import os
import re
from pathlib import Path
from typing import Any

from hvdkit.diagnose.explain import explain_text
from hvdkit.jobs.job import Job
from hvdkit.record import Record
from hvdkit.results.nodes import NodeCheck
from hvdkit.results.runs import Check, Series, State, Sweep, worst_state

_OUTPUTS = ("rfm_job.err", "launch-*/output.txt", "rfm_build.err", "prefix/logs/*.log")
_BYTES_READ = 1 << 20  # of each, from its end

# The scheduler's words. The first are for a submission that may well succeed another time.
_NOT_TAKEN_NOW = re.compile(r"(?i)timed out|unable to contact|cannot connect|zero bytes|temporarily|MaxSubmit")
_ENDED_FOR_A_LIMIT = re.compile(r"DUE TO TIME LIMIT|oom.kill|PBS: job killed")
_ENDED_FROM_OUTSIDE = re.compile(r"\*\*\* (JOB \S+ ON \S+ CANCELLED .*) \*\*\*")


class Case(Record):
    """One job, with a check for each of its claims."""

    name: str  # ReFrame's `display_name`
    checks: list[Check]
    nodes: set[str]  # as the scheduler names them if it can be asked for nodes, and elsewhere as the ranks do
    node_checks: dict[str, list[NodeCheck]] = {}
    conditions: dict[str, str] = {}
    pair: str = ""  # the two nodes that it was to test
    measurements: dict[str, Any] = {}  # each kind of check has its own

    @classmethod
    def from_report(cls, entry: dict[str, Any], folder: Path | None, job: Job) -> "Case":
        allocated = entry.get("job_nodelist") or [] if job.scheduler.chooses_nodes else []
        allocated = [node for node in allocated if node != "None"]  # sacct's "None assigned", if it never started
        checks = _checks(entry, folder if entry["result"] != "skip" else None, job)
        nodes = set(allocated or entry.get("hosts", []))
        node_checks: dict[str, list[NodeCheck]] = {}
        for verdict in entry.get("node_verdicts", []):
            node = next((name for name in verdict["node"] if name in nodes), verdict["node"][0])
            node_checks.setdefault(node, []).append(NodeCheck.model_validate(verdict))
        return cls(
            name=entry["display_name"],
            checks=checks,
            nodes=nodes,
            node_checks=node_checks,
            conditions=entry.get("conditions", {}),
            pair=entry.get("pair", ""),
            measurements={} if any(check.untested for check in checks) else entry.get("measurements", {}),
        )

    def after(self, earlier: "Case") -> "Case":
        """As its repeat, which may have run elsewhere: what that saw of its nodes still holds."""
        nodes = earlier.node_checks | self.node_checks
        checks = {node: [*earlier.node_checks.get(node, []), *self.node_checks.get(node, [])] for node in nodes}
        return self.model_copy(update={"node_checks": checks})

    @property
    def state(self) -> State:
        return worst_state(check.verdict for check in self.checks)

    @property
    def was_cut_short(self) -> bool:
        """By the scheduler or a person, so that it says nothing of the module."""
        return any(check.untested for check in self.checks)

    @property
    def trouble(self) -> str:
        return "; ".join(check.reason for check in self.checks if check.verdict in ("fail", "undecided"))

    @property
    def series(self) -> Series | None:
        return Series(**self.measurements) if "points" in self.measurements else None

    @property
    def sweep(self) -> Sweep | None:
        return Sweep(**self.measurements) if "messages" in self.measurements else None

    @property
    def slow_nodes(self) -> dict[str, float]:
        """Each with its speed, as a share of the other nodes'."""
        return dict(self.measurements.get("slow_nodes", {}))


def nodes_of(cases: list[Case]) -> set[str]:
    return {node for case in cases for node in case.nodes}


def _checks(entry: dict[str, Any], folder: Path | None, job: Job) -> list[Check]:
    suffix = f":{entry['framework']}" if entry.get("framework") else ""
    has_failed = entry["result"] not in ("pass", "skip")
    if has_failed and folder and job.submitting and (why := _why_cut_short(entry, folder)):
        return [Check.that_tested_nothing(f"job{suffix}", f"{entry['descr']}: {why}", folder)]
    checks = []
    for verdict in entry["verdicts"]:
        check = Check.model_validate(verdict | {"name": verdict["name"] + suffix, "log": folder})
        checks.append(_explained(check) if verdict.get("broken") else check)
    if has_failed and all(each["result"] != "fail" for each in (*entry["verdicts"], *entry.get("node_verdicts", []))):
        # The scheduler refused the job, say: there is nothing from the ranks to judge.
        checks.append(Check(name=f"job{suffix}", result="fail", reason=f"{entry['descr']}: {_why(entry)}", log=folder))
    return checks


def _why_cut_short(entry: dict[str, Any], folder: Path) -> str | None:
    """None if the job had its chance, or never can: then the module or the site file is at fault."""
    why, errors = _why(entry), folder / "rfm_job.err"
    if not entry.get("jobid"):
        is_passing = entry["fail_phase"] == "run" and _NOT_TAKEN_NOW.search(why)
        return f"the scheduler didn't take its job: {why}" if is_passing else None
    if not errors.exists():
        never_started = "its job never started: it waited for `max_pending`, was cancelled, or can't write its logs"
        return None if why.startswith("job blocked") else never_started
    if _ENDED_FOR_A_LIMIT.search(said := _end_of(errors)):
        return None
    if ended := _ENDED_FROM_OUTSIDE.search(said):
        return f"the scheduler ended its job: {ended[1]}"
    # Each launch has a time limit within the job's, and then records an exit code whatever happened.
    unfinished = any(not output.with_name("exit").exists() for output in folder.glob("launch-*/output.txt"))
    return "its job was ended from outside, or lost its node" if unfinished else None


def _why(entry: dict[str, Any]) -> str:
    reason = " ".join(re.sub(r"--- std(out|err) ---", "", str(entry["fail_reason"] or entry["result"])).split())
    if re.search(r"reason: Partition(Config|NodeLimit|TimeLimit)", reason):
        return f"{reason} (it asks for more nodes, cores or time than the partition has)"
    if re.search(r"reason: (Assoc|QOS|Account)", reason):
        return f"{reason} (it breaks a limit of the account or QOS, which `sacctmgr show association` or `qos` lists)"
    return reason


def _explained(check: Check) -> Check:
    outputs = [_end_of(path) for pattern in _OUTPUTS for path in sorted(check.log.glob(pattern))] if check.log else []
    for finding in explain_text("\n".join([*outputs, check.reason])):
        # Every failed launch ends with a rank's death, so that finding adds nothing to the check's own reason.
        if finding.severity == "error" and finding.kind != "rank-died":
            return check.model_copy(update={"cause": finding.cause, "fix": finding.fix})
    return check


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, os.path.getsize(path) - _BYTES_READ))
        return file.read().decode(errors="replace")
