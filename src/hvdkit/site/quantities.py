"""Lengths of time and percentages, which are spelt alike in the site file, in options and in the checks' variables."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_COUNT_AND_UNIT = r"(\d{1,9}(?:\.\d+)?)(d|h|m|s)(?:ays?|(?:ou)?rs?|in(?:ute)?s?|ec(?:ond)?s?)?"


def duration_seconds(value: Any, bare_unit: Literal["d", "m", "s"]) -> int:
    """`bare_unit` is that of a number that names none. `1:30` is refused: Slurm and people read it differently."""
    text = str(value).lower().replace(" ", "")
    text = re.sub(r"^(?:(\d+)-)?(\d+):(\d\d):(\d\d)$", r"0\1d\2h\3m\4s", text)
    text += bare_unit if text.replace(".", "", 1).isdecimal() else ""
    total = round(sum(float(count) * _SECONDS_PER_UNIT[unit] for count, unit in re.findall(_COUNT_AND_UNIT, text)))
    if not total or not re.fullmatch(f"(?:{_COUNT_AND_UNIT})+", text):
        raise ValueError(f"'{value}' is not a length of time; write it as 90m, 2h or 1:30:00")
    return total


def share(value: Any, largest_ratio: float = 1) -> float:
    """`0.75`, `75` and `"75%"` are one share. A bare number above `largest_ratio` is a percentage."""
    match = re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?) *(%?)", str(value).strip().lower())
    if not match or float(match[1]) > 100 * largest_ratio:
        raise ValueError('expected a share, such as 0.75 or "75%"')
    return float(match[1]) / (100 if match[2] or float(match[1]) > largest_ratio else 1)


def _minutes(value: Any) -> float:
    seconds = duration_seconds(value, "m")
    return seconds / 60 if seconds % 60 else seconds // 60


Minutes = Annotated[int | float, BeforeValidator(_minutes)]
Days = Annotated[float, BeforeValidator(lambda value: duration_seconds(value, "d") / 86400)]
Share = Annotated[float, BeforeValidator(lambda value: share(value))]
