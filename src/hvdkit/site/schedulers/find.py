"""Tells which batch system this machine has. The names of commands don't: four of them have a qsub."""

import os
import re
import shutil

from hvdkit.process import capture
from hvdkit.site.model import Partition
from hvdkit.site.schedulers.entries import partition_entries
from hvdkit.site.schedulers.pbs_queues import survey_pbs, survey_torque
from hvdkit.site.schedulers.slurm_partitions import survey_slurm
from hvdkit.site.schedulers.survey import Survey
from hvdkit.site.schedulers.table import LOCAL, schedulers
from hvdkit.text import whole_words

_QUEUE_READERS = {"slurm": survey_slurm, "pbs": survey_pbs, "torque": survey_torque}
# The heading of `qstat -Q`, for a qstat behind a site's wrapper that hides its version.
_QUEUE_HEADINGS = {"pbs": r"^Queue .* Ext +Type", "torque": r"^Queue .* Ext +T\b"}


def detect_scheduler(notes: list[str] | None = None) -> str:
    """`notes` gets what was uncertain."""
    notes, rows = [] if notes is None else notes, schedulers()
    answers = {command: _answer(command) for command in {row.version.command for row in rows.values()}}
    found = [kind for kind, row in rows.items() if re.search(row.version.pattern, answers[row.version.command], re.M)]
    found += [kind for kind in _allocations_around() if kind not in found]
    if len(found) > 1:
        found.sort(key=lambda kind: rows[kind].job_variable not in os.environ)
        first, *others = (rows[kind].title for kind in found)
        notes.append(f"This machine has {first}, and also {' and '.join(others)}: check `kind` under [scheduler].")
    if kind := found[0] if found else _without_a_version():
        return kind
    if unknown := submit_command():
        asked = rows["lsf" if unknown.endswith("bsub") else "pbs"].version.command
        said = whole_words(answers[asked].strip().partition("\n")[0], 0, 200)
        notes.append(
            f"hvdkit can't tell which scheduler {unknown} belongs to (`{' '.join(asked)}` says {said!r}). "
            f"Set `kind` under [scheduler] to one of {', '.join(rows)}; until then, checks run on this host."
        )
    return LOCAL


def _allocations_around() -> list[str]:
    """Inside a job, a scheduler's commands may not be on PATH. A variable that two schedulers set proves neither."""
    variables = [row.job_variable for row in schedulers().values()]
    return [
        kind
        for kind, row in schedulers().items()
        if row.allocation and row.job_variable in os.environ and variables.count(row.job_variable) == 1
    ]


def _without_a_version() -> str | None:
    if shutil.which("sbatch"):  # without its configuration, Slurm doesn't even tell its version
        return "slurm"
    if shutil.which("bsub") and "LSF_ENVDIR" in os.environ:
        return "lsf"
    table = _answer(("qstat", "-Q"))
    return next((kind for kind, heading in _QUEUE_HEADINGS.items() if re.search(heading, table, re.M)), None)


def submit_command() -> str | None:
    """Evidence of a cluster, even where its scheduler isn't recognised."""
    return shutil.which("sbatch") or shutil.which("qsub") or shutil.which("bsub")


def _answer(command: tuple[str, ...]) -> str:
    done = capture(command, timeout=10)
    return f"{done.stdout}\n{done.stderr}"


def survey_queues(kind: str) -> Survey:
    return _QUEUE_READERS.get(kind, Survey)()


def how_to_verify(kind: str) -> str | None:
    """For a scheduler that hvdkit submits no jobs to."""
    row = schedulers().get(kind)
    if row is None or row.allocation is None:
        return None
    return (
        f"hvdkit doesn't submit jobs to {row.title}. There are two ways to check a build across nodes:\n"
        f"  - Get whole nodes (`{row.allocation.example}`, or a batch job), and run `hvdkit verify --nodes 1,2`.\n"
        f"  - Run `reframe -c checks/` with your own ReFrame configuration (scheduler `{row.reframe}`).\n"
        "docs/schedulers.md describes both. `hvdkit verify --local` checks it on this host alone."
    )


def draft_scheduler(notes: list[str]) -> tuple[str, dict[str, Partition]]:
    kind = detect_scheduler(notes)
    survey = survey_queues(kind)
    partitions = partition_entries(survey)
    if kind != LOCAL:
        notes += [f"Found {schedulers()[kind].title}", *survey.notes]
    if advice := how_to_verify(kind):
        notes += [advice, "Add `cores_per_node` and `gpus_per_node` under [partition.QUEUE] yourself."]
    return kind, partitions
