"""The records, output and exit code of one run of the MPI launcher, and the reason why it failed, if it did."""

import contextlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..programs.evidence import shortened
from .claims import Broken, counted, short_list

Report = dict[str, Any]  # all that one process recorded

TIMED_OUT = 124
# How srun, Open MPI and Hydra name the first rank that died.
_RANK_DIED = (
    r"srun: error: (?P<host>\S+): tasks? (?P<rank>\d+)\S*: (?P<how>(?!Exited)[A-Z].*)",
    r"process rank (?P<rank>\d+) with PID \d+ on node (?P<host>\S+) exited on\s+(?P<how>signal \d+ \(.*\))",
    r"RANK (?P<rank>\d+) PID \d+ RUNNING AT (?P<host>\S+)\s+=\s+KILLED BY (?P<how>SIGNAL: .*)",
)
# What the other ranks raise when one rank has died.
_FOLLOW_ON_ERROR = re.compile(r"Horovod has been shut down|see MPI output|Connection (closed|reset)")
_ERROR_LINE = re.compile(r"error|fatal|abort|fail|not found|no such|unable|cannot|invalid|not enough", re.IGNORECASE)
_FRAMEWORK_LOG_LINE = re.compile(r"^(WARNING: All log|[IWE]\d{4} |\d{4}-\d\d-\d\d .*: [IWE] )")


def rank_and_host(report: Report) -> str:
    return f"rank {report['rank']} on {report['host']}" if "rank" in report else f"a rank on {report['host']}"


def node_names(report: Report) -> list[str]:
    """What a scheduler may call its node. Slurm's variable is last: some launchers give all ranks the first node's."""
    return list(filter(None, (report["host"], report["host"].partition(".")[0], report.get("slurm_node"))))


@dataclass(frozen=True)
class Launch:
    options: dict[str, Any]  # what was asked for
    reports: list[Report]
    output: str = ""
    exit_code: int | None = 0  # None: the job ended before the launcher did
    nccl_log: str = ""

    @classmethod
    def read(cls, folder: Path) -> "Launch":
        reports = sorted(map(_read_report, folder.glob("*.jsonl")), key=lambda report: report.get("rank", 0))
        output, code = folder / "output.txt", folder / "exit"
        # If there is no output file, the job ended before this launch began, and the job's own log says why.
        log = output if output.exists() else folder.parent / "rfm_job.err"
        return cls(
            options=json.loads((folder / "options.json").read_text()),
            reports=[report for report in reports if "host" in report],
            output=log.read_text(errors="replace") if log.exists() else "",
            exit_code=int(code.read_text()) if code.exists() else None,
            nccl_log="\n".join(path.read_text(errors="replace") for path in folder.glob("*.nccl")),
        )

    @property
    def nodes(self) -> int:
        return int(self.options["nodes"])

    @property
    def ranks(self) -> int:
        return int(self.options["ranks"])

    @property
    def hosts(self) -> list[str]:
        return sorted({report["host"] for report in self.reports})

    @property
    def conditions(self) -> dict[str, str]:
        """The nodes' kernel, drivers and MPI. Where the nodes differ, all of their values."""
        seen: dict[str, set[str]] = {}
        for report in self.reports:
            for name, value in {**report.get("system", {}), "MPI": report.get("mpi", {}).get("text")}.items():
                if value:
                    seen.setdefault(name, set()).add(value)
        return {name: short_list(sorted(values)) for name, values in seen.items()}

    @cached_property
    def exchanges(self) -> list[list[dict[str, Any]]]:
        """For each message that was to fill the link, every rank's timing of it."""
        by_rank = [report["exchanges"] for report in self.reports_with("exchanges")]
        return [list(timings) for timings in zip(*by_rank, strict=True)]

    @cached_property
    def best_bandwidth(self) -> float:
        """The best repeat counts, as timed by its slowest rank: other jobs slow some of them, but a fault slows all."""
        best: float = max(
            timings[0]["bytes"] / max(repeat)
            for timings in self.exchanges
            for repeat in zip(*(timing["seconds"] for timing in timings), strict=True)
        )
        return best * 2 * (self.ranks - 1) / self.ranks

    def reports_with(self, fact: str) -> list[Report]:
        """Every rank's report. Raises Broken unless the ranks were placed as asked and all recorded this fact."""
        if fault := self._layout_fault():
            raise Broken(fault)
        if len(self.reports) != self.ranks or any(fact not in report for report in self.reports):
            raise Broken(self.failure_reason())
        return self.reports

    def completed(self) -> list[Report]:
        """Every rank's report. Raises Broken unless all ranks finished and the launcher exited with 0."""
        reports = self.reports_with("finished")
        if self.exit_code != 0:
            raise Broken(self.failure_reason())
        return reports

    def _layout_fault(self) -> str | None:
        sizes = {report["size"] for report in self.reports if "size" in report}
        if sizes == {1} and self.ranks > 1:
            return (
                f"each rank ran alone, as 0 of 1, where {self.ranks} should have joined: "
                "the launcher or its PMI doesn't belong to this MPI"
            )
        if sizes - {self.ranks}:
            return f"{self.ranks} ranks were asked for, but they report a size of {short_list(map(str, sorted(sizes)))}"
        if len(self.reports) == self.ranks and len(self.hosts) != self.nodes:
            return (
                f"the ranks ran on {counted(len(self.hosts), 'host')} ({short_list(self.hosts)}), not on {self.nodes}: "
                "the launcher doesn't spread them over the job's nodes"
            )
        return None

    def failure_reason(self) -> str:
        """Why the launch failed. Where one rank brought down the others, this describes that rank's failure."""
        unfinished = [report for report in self.reports if not report.get("finished")]
        raised = [report for report in self.reports if "error" in report]
        raised_first = [report for report in raised if not _FOLLOW_ON_ERROR.search(report["error"])]
        output = self._output_in_brackets()
        if raised_first:
            return _describe_exception(raised_first[0])
        if any(report.get("hung") for report in self.reports) or "stalled for longer than" in self.output:
            return self._describe_hang()
        if self.exit_code in (TIMED_OUT, None):
            doing = short_list(report.get("doing", "starting") for report in unfinished)
            if self.exit_code is None:
                when = f"while {doing}" if doing else "before any rank ran"
                return f"the job ended {when}{output or ', cancelled or after too long in the queue'}"
            return f"the launch hung or is too slow: the job's time limit ended it while {doing or 'launching'}"
        if not self.reports:
            return f"no rank started{output}"
        if unfinished and all("rank" not in report and report.get("doing") == "starting MPI" for report in unfinished):
            return f"MPI failed to start, often because the launcher or its PMI doesn't belong to it{output}"
        if death := next(filter(None, (re.search(pattern, self.output) for pattern in _RANK_DIED)), None):
            doing = short_list(report.get("doing", "") for report in self.reports if report["host"] == death["host"])
            return f"rank {death['rank']} on {death['host']} died while {doing or 'running'}: {death['how'].strip()}"
        if silent := [report for report in unfinished if "error" not in report]:
            ranks = short_list(map(rank_and_host, silent))
            return f"a rank died while {silent[0].get('doing')}; unfinished: {ranks}{output}"
        if raised:
            return _describe_exception(raised[0])
        if len(self.reports) != self.ranks:
            return f"{len(self.reports)} ranks started in place of {self.ranks}{output}"
        return f"the launcher exited with code {self.exit_code}{output}"

    def _describe_hang(self) -> str:
        furthest = max(self.reports, key=lambda report: report.get("stages", 0))
        # The rank that the others wait for is at an earlier stage, or is so stuck that its own watchdog didn't fire.
        behind = [report for report in self.reports if report.get("stages", 0) < furthest.get("stages", 0)]
        waiting = [report for report in self.reports if report.get("hung")]
        culprit = (
            f"; {short_list(map(rank_and_host, behind))} never got there"
            if behind
            else f"; waiting: {short_list(map(rank_and_host, waiting))}"
        )
        hang = f"the ranks hung for {self.options['stall_seconds']} s while {furthest.get('doing')}"
        if furthest.get("doing") == "starting MPI" and not behind:
            return f"{hang}: the launcher or its PMI doesn't belong to this MPI, or the nodes can't reach each other"
        return hang + (culprit if behind or waiting else "")

    def _output_in_brackets(self) -> str:
        lines = [
            line.strip()
            for line in self.output.splitlines()
            if line.strip("-=* \t") and not _FRAMEWORK_LOG_LINE.match(line)
        ]
        quoted = [line for line in lines if _ERROR_LINE.search(line)][:2] or lines[-2:]
        return f" ({shortened(' / '.join(quoted), 400)})" if quoted else ""


def _describe_exception(report: Report) -> str:
    error = shortened(" ".join(report["error"].split()), 400)
    return f"{rank_and_host(report)} failed while {report['doing']}: {error}"


def _read_report(path: Path) -> Report:
    report: Report = {}
    for line in path.read_text().splitlines():
        with contextlib.suppress(json.JSONDecodeError):  # the rank was killed while it wrote this line
            report.update(json.loads(line))
    hang = path.with_suffix(".hang")
    return report | {"hung": hang.exists() and hang.stat().st_size > 0}
