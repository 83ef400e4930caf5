"""What one launch left behind, and what went wrong with it, if anything did."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .claims import Broken, counted, some

Report = dict[str, Any]  # all that one process recorded

TIMED_OUT = 124
# How srun, Open MPI and Hydra name the first rank that died.
_DEATHS = (
    r"srun: error: (?P<host>\S+): tasks? (?P<rank>\d+)\S*: (?P<how>(?!Exited)[A-Z].*)",
    r"process rank (?P<rank>\d+) with PID \d+ on node (?P<host>\S+) exited on\s+(?P<how>signal \d+ \(.*\))",
    r"RANK (?P<rank>\d+) PID \d+ RUNNING AT (?P<host>\S+)\s+=\s+KILLED BY (?P<how>SIGNAL: .*)",
)
# What the survivors raise when another rank has gone.
_AFTERMATH = re.compile(r"Horovod has been shut down|see MPI output|Connection (closed|reset)")
_TELLING = re.compile(r"error|fatal|abort|fail|not found|no such|unable|cannot|invalid|not enough", re.IGNORECASE)
_CHATTER = re.compile(r"^(WARNING: All log|[IWE]\d{4} |\d{4}-\d\d-\d\d .*: [IWE] )")


def who(report: Report) -> str:
    return f"rank {report['rank']} on {report['host']}" if "rank" in report else f"a rank on {report['host']}"


@dataclass(frozen=True)
class Launch:
    options: dict[str, Any]  # what was asked for
    reports: list[Report]
    output: str = ""
    exit_code: int | None = 0  # None: the job ended before the launcher did

    @classmethod
    def read(cls, folder: Path) -> "Launch":
        reports = sorted(map(_read_report, folder.glob("*.jsonl")), key=lambda report: report.get("rank", 0))
        output, code = folder / "output.txt", folder / "exit"
        # Without the first, the job never came as far as this launch; its own log says why.
        log = output if output.exists() else folder.parent / "rfm_job.err"
        return cls(
            options=json.loads((folder / "options.json").read_text()),
            reports=[report for report in reports if "host" in report],
            output=log.read_text(errors="replace") if log.exists() else "",
            exit_code=int(code.read_text()) if code.exists() else None,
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

    def having(self, fact: str) -> list[Report]:
        """Every rank's report, provided that they formed the job that was asked for and all came this far."""
        if fault := self._misplaced():
            raise Broken(fault)
        if len(self.reports) != self.ranks or any(fact not in report for report in self.reports):
            raise Broken(self.trouble())
        return self.reports

    def completed(self) -> list[Report]:
        """Every rank's report, provided that all went well to the very end."""
        reports = self.having("finished")
        if self.exit_code != 0:
            raise Broken(self.trouble())
        return reports

    def _misplaced(self) -> str | None:
        sizes = {report["size"] for report in self.reports if "size" in report}
        if sizes == {1} and self.ranks > 1:
            return (
                f"each rank ran alone, as 0 of 1, where {self.ranks} should have joined: "
                "the launcher or its PMI doesn't belong to this MPI"
            )
        if sizes - {self.ranks}:
            return f"{self.ranks} ranks were asked for, but the ranks count {some(map(str, sorted(sizes)))}"
        if len(self.reports) == self.ranks and len(self.hosts) != self.nodes:
            return (
                f"the ranks ran on {counted(len(self.hosts), 'host')} ({some(self.hosts)}), not on {self.nodes}: "
                "the launcher doesn't spread them over the job's nodes"
            )
        return None

    def trouble(self) -> str:
        """Why the launch didn't end well; the root cause, where one rank's end brought down the others."""
        unfinished = [report for report in self.reports if not report.get("finished")]
        raised = [report for report in self.reports if "error" in report]
        own_fault = [report for report in raised if not _AFTERMATH.search(report["error"])]
        if own_fault:
            return _raised(own_fault[0])
        if any(report.get("hung") for report in self.reports) or "stalled for longer than" in self.output:
            return self._hang()
        if self.exit_code in (TIMED_OUT, None):
            doing = some(report.get("doing", "starting") for report in unfinished)
            if self.exit_code is None:
                when = f"while {doing}" if doing else "before any rank ran"
                return f"the job ended {when}{self._said() or ', cancelled or after too long in the queue'}"
            return f"the launch hung or is too slow: the job's time limit ended it while {doing or 'launching'}"
        if not self.reports:
            return f"no rank started{self._said()}"
        if unfinished and all("rank" not in report and report.get("doing") == "starting MPI" for report in unfinished):
            return f"MPI failed to start, often because the launcher or its PMI doesn't belong to it{self._said()}"
        if death := next(filter(None, (re.search(pattern, self.output) for pattern in _DEATHS)), None):
            doing = some(report.get("doing", "") for report in self.reports if report["host"] == death["host"])
            return f"rank {death['rank']} on {death['host']} died while {doing or 'running'}: {death['how'].strip()}"
        if silent := [report for report in unfinished if "error" not in report]:
            return f"a rank died while {silent[0].get('doing')}; unfinished: {some(map(who, silent))}{self._said()}"
        if raised:
            return _raised(raised[0])
        if len(self.reports) != self.ranks:
            return f"{len(self.reports)} ranks started in place of {self.ranks}{self._said()}"
        return f"the launcher exited with code {self.exit_code}{self._said()}"

    def _hang(self) -> str:
        furthest = max(self.reports, key=lambda report: report.get("stages", 0))
        # A rank that never joined is behind the others, or so stuck that its own watchdog didn't fire.
        behind = [report for report in self.reports if report.get("stages", 0) < furthest.get("stages", 0)]
        waiting = [report for report in self.reports if report.get("hung")]
        culprit = f"; {some(map(who, behind))} never got there" if behind else f"; waiting: {some(map(who, waiting))}"
        hang = f"the ranks hung for {self.options['stall_seconds']} s while {furthest.get('doing')}"
        if furthest.get("doing") == "starting MPI" and not behind:
            return f"{hang}: the launcher or its PMI doesn't belong to this MPI, or the nodes can't reach each other"
        return hang + (culprit if behind or waiting else "")

    def _said(self) -> str:
        lines = [line.strip() for line in self.output.splitlines() if line.strip("-=* \t") and not _CHATTER.match(line)]
        telling = [line for line in lines if _TELLING.search(line)][:2] or lines[-2:]
        return f" ({' / '.join(telling):.400})" if telling else ""


def _raised(report: Report) -> str:
    return f"{who(report)} failed while {report['doing']}: {' '.join(report['error'].split()):.400}"


def _read_report(path: Path) -> Report:
    report: Report = {}
    for line in path.read_text().splitlines():
        with contextlib.suppress(json.JSONDecodeError):  # cut short by a kill
            report.update(json.loads(line))
    hang = path.with_suffix(".hang")
    return report | {"hung": hang.exists() and hang.stat().st_size > 0}
