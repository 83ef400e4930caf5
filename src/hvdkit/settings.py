"""Environment variables as data: each with its value, how it is applied, and the reason for it."""

from collections.abc import Iterable
from typing import Literal

from hvdkit.process import Environ
from hvdkit.record import Record


class Setting(Record):
    name: str
    value: str
    why: str
    how: Literal["set", "prepend"] = "set"


def assign(name: str, value: object, why: str) -> Setting:
    return Setting(name=name, value=str(value), why=why)


def prepend(name: str, value: object, why: str) -> Setting:
    return Setting(name=name, value=str(value), why=why, how="prepend")


def merged(settings: Iterable[Setting]) -> list[Setting]:
    """Drop what a later setting repeats or overrides."""
    kept: list[Setting] = []
    for new in settings:
        kept = [old for old in kept if old.name != new.name or (new.how == "prepend" and old.value != new.value)]
        kept.append(new)
    return kept


def applied(settings: Iterable[Setting], base: Environ | None = None) -> dict[str, str]:
    env = dict(base or {})
    for setting in settings:
        rest = env.get(setting.name) if setting.how == "prepend" else None
        env[setting.name] = f"{setting.value}:{rest}" if rest else setting.value
    return env


def changes(before: Environ, after: Environ, why: str) -> list[Setting]:
    """The settings that turn one environment into another, with search paths kept open for the user's entries."""
    found = []
    for name, value in sorted(after.items()):
        if value == before.get(name):
            continue
        if name.endswith("PATH"):
            old = before.get(name, "").split(":")
            found += [prepend(name, entry, why) for entry in reversed(value.split(":")) if entry and entry not in old]
        else:
            found.append(assign(name, value, why))
    return found
