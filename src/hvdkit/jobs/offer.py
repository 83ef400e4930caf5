"""Asks the scheduler what it can give a job today. Planning a job is a pure function of this and the site file."""

from dataclasses import dataclass, field
from pathlib import Path

from hvdkit.jobs.allocation import Allocation, current_allocation
from hvdkit.jobs.pmi import offered_pmis, slurms_pmi2_library
from hvdkit.site.schedulers.find import survey_queues
from hvdkit.site.schedulers.survey import Survey
from hvdkit.site.schedulers.table import schedulers


@dataclass(frozen=True)
class Offer:
    survey: Survey = field(default_factory=Survey)
    pmis: list[str] | None = None
    pmi2_library: Path | None = None
    allocation: Allocation | None = None


UNKNOWN = Offer()  # as for a job script that is written away from its cluster


def ask_scheduler(kind: str) -> Offer:
    row = schedulers().get(kind)
    pmis = offered_pmis() if row and row.launcher_needs_a_pmi else None
    return Offer(survey_queues(kind), pmis, slurms_pmi2_library() if pmis else None, current_allocation(kind))
