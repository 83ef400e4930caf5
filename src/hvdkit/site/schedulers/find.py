"""Which scheduler a site or a machine has. The names of commands don't tell: four schedulers have a qsub."""

import functools
import os
import re
import shutil

from hvdkit.process import capture
from hvdkit.site.model import Site
from hvdkit.site.schedulers.pbs import Pbs, Torque
from hvdkit.site.schedulers.scheduler import Scheduler
from hvdkit.site.schedulers.slurm import Slurm
from hvdkit.site.schedulers.table import LOCAL, Sign, rows
from hvdkit.text import whole_words

_CLASSES: dict[str, type[Scheduler]] = {"slurm": Slurm, "pbs": Pbs, "torque": Torque}


@functools.cache
def scheduler_named(name: str) -> Scheduler:
    return _CLASSES.get(name, Scheduler)(**rows()[name])


def schedulers() -> list[Scheduler]:
    return [scheduler_named(name) for name in rows() if name != LOCAL]


def scheduler_of(site: Site, detect: bool = True) -> Scheduler:
    """The one that the site file names, even `local`. If it names none, this machine's, or without `detect` none."""
    return scheduler_named(site.scheduler.kind) if _is_named(site) or not detect else detect_scheduler()


def found_none(site: Site, scheduler: Scheduler) -> bool:
    """As opposed to a site file that says that there is none."""
    return scheduler.is_local and not _is_named(site)


def _is_named(site: Site) -> bool:
    return "kind" in site.scheduler.model_fields_set


def detect_scheduler(notes: list[str] | None = None) -> Scheduler:
    """`notes` gets what was uncertain."""
    notes, known, answer = [] if notes is None else notes, schedulers(), functools.cache(_answer)

    def shows(sign: Sign | None) -> bool:
        if sign is None or not shutil.which(sign.command[0]) or (sign.variable and sign.variable not in os.environ):
            return False
        return re.search(sign.pattern, answer(sign.command), re.M) is not None

    found = [each for each in known if shows(each.version)]
    # Inside a job, a scheduler's commands may not be on PATH. A variable that two schedulers set proves neither.
    variables = [each.job_variable for each in known]
    around = [each for each in known if each.job_variable in os.environ and variables.count(each.job_variable) == 1]
    found += [each for each in around if each.allocation and each not in found]
    if len(found) > 1:
        found.sort(key=lambda each: each.job_variable not in os.environ)
        others = " and ".join(each.title for each in found[1:])
        notes.append(f"This machine has {found[0].title}, and also {others}: check `kind` under [scheduler].")
    if found := found or [each for each in known if shows(each.without_version)]:
        return found[0]
    if unknown := submit_command():
        asked = ("bsub", "-V") if unknown.endswith("bsub") else ("qstat", "--version")
        said = whole_words(answer(asked).strip().partition("\n")[0], 0, 200)
        notes.append(
            f"hvdkit can't tell which scheduler {unknown} belongs to (`{' '.join(asked)}` says {said!r}). Set `kind` "
            f"under [scheduler] to one of {', '.join(each.name for each in known)}. Until then, checks run here."
        )
    return scheduler_named(LOCAL)


def submit_command() -> str | None:
    """Evidence of a cluster, even where its scheduler isn't recognised."""
    return shutil.which("sbatch") or shutil.which("qsub") or shutil.which("bsub")


def _answer(command: tuple[str, ...]) -> str:
    done = capture(command, timeout=10)
    return f"{done.stdout}\n{done.stderr}"
