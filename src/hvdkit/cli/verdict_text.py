"""Where a build stands, in the words of `list` and `default`."""

from hvdkit.results.runs import PartitionVerdict
from hvdkit.results.verdict import BuildVerdict, age, describe, rerun_command


def in_a_word(verdict: BuildVerdict) -> str:
    if verdict.state == "pass":
        return "verified" if verdict.verified else "verified in part"
    return {"fail": "FAILED", "unverified": "not verified"}.get(verdict.state, verdict.state)


def problem_lines(verdict: BuildVerdict) -> list[str]:
    if verdict.state == "stale":
        return [f"it last passed {last_run(verdict)}, which says nothing of today"]
    return [describe(partition, latest) for partition, latest in verdict.problems]


def rerun_commands(verdict: BuildVerdict) -> list[str]:
    commands = [rerun_command(verdict.build, partition, latest) for partition, latest in verdict.problems]
    return list(dict.fromkeys(commands)) or [f"hvdkit verify {verdict.build}"]


def last_run(verdict: BuildVerdict) -> str:
    return age(verdict.last_run) if verdict.last_run else "never"


def as_json(verdict: PartitionVerdict) -> dict[str, object]:
    checks = [
        {"name": latest.check.name, "result": verdict.counts_as(latest), "reason": latest.check.reason}
        | {"time": latest.time.isoformat(timespec="seconds")}
        for latest in verdict.checks
    ]
    ran = verdict.last_run and verdict.last_run.isoformat(timespec="seconds")
    return {"state": verdict.state, "complete": verdict.complete, "last_run": ran, "checks": checks}
