"""A check makes several claims about one job. Each is a function that returns what it found, or raises."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

Claims = Mapping[str, Callable[[], str]]


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


class Broken(Failed):
    """The launch went wrong. This fails the first claim that it touches; later ones can't be judged."""


def decide(claims: Claims) -> list[dict[str, Any]]:
    """`broken` marks the failure about which the launch's output may say more."""
    verdicts = []
    broken: dict[str, str] = {}
    for name, claim in claims.items():
        try:
            result, reason = "pass", claim()
        except Skipped as why:
            result, reason = "skip", str(why)
        except Failed as why:
            first = broken.setdefault(str(why), name) if isinstance(why, Broken) else name
            result, reason = ("fail", str(why)) if first == name else ("skip", f"not judged, because {first} failed")
        verdicts.append({"name": name, "result": result, "reason": reason, "broken": name in broken.values()})
    return verdicts


def some(names: Iterable[str], limit: int = 4) -> str:
    """A list that stays readable with a thousand nodes."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:limit]) + (f" and {len(distinct) - limit} more" if len(distinct) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
