"""Tells ranks that each say "0 of 1" from one process that says it again, and from runs that follow each other."""

import re

from hvdkit.diagnose.patterns import Pattern
from hvdkit.diagnose.scan import Occurrences
from hvdkit.diagnose.table import any_of

_WITHIN_A_NODE = re.compile(r"(?i)(?:local|cross|node)[ _-]?rank(?:\(\))?[ :=#]*0 ?(?:of|out of|/) ?(?:size )?1\b")
_TIME = re.compile(r"\d\d:\d\d:\d\d[.,\d]*|^#\d+ [\d.]+")
_PROCESS = re.compile(r"(?i)\b(?:pid|host(?:name)?|node|processor|on)\b[ :=]*\S*\d\S*|\b(?:host(?:name)?)[ :=]+\S+")
_PROGRESS = re.compile(r"(?i)\b(?:epoch|step|iter\w*|batch)[ :=#\[]*\d+")
_NEXT_RUN = re.compile(r"\b(?:srun|mpirun|mpiexec|horovodrun|jsrun|aprun)\b.* -|\+ python|total im(?:ages|g)/sec")


def ran_alone(found: Occurrences) -> bool:
    line = found.text.decode(errors="ignore")
    if Pattern(any_of(found.row.match)).find(_WITHIN_A_NODE.sub("", line).encode()) is None:
        return False
    if found.ranks - {0} or "launched-many" in found.open_marks:  # the launcher knows better
        return True
    after = [each.decode(errors="ignore") for each in found.after]
    for at, later in enumerate(after):
        if _NEXT_RUN.search(later):
            break
        if _statement(later) == _statement(line):
            is_another_process = _PROCESS.findall(later) != _PROCESS.findall(line)
            return is_another_process or _first_progress(after[:at]) in (None, _first_progress(after[at:]))
    return False


def _statement(line: str) -> str:
    return _PROCESS.sub("", _TIME.sub("", line)).strip()


def _first_progress(lines: list[str]) -> str | None:
    return next((found[0] for line in lines if (found := _PROGRESS.search(line))), None)
