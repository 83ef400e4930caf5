"""The table of networks that NCCL needs a plug-in for, `recipes/fabrics.yml`, whose header explains the columns."""

import functools
import re
from pathlib import Path

from hvdkit.record import Record
from hvdkit.resources import RECIPES, read_table
from hvdkit.settings import Setting, default

SYS = Path("/sys")
_ONLY_TCP = re.compile(r"\b(ip|tcp) over\b")


class _Variable(Record):
    value: str
    why: str


class Fabric(Record):
    title: str
    names: str
    devices: str
    source: str
    env: dict[str, _Variable]
    option: str | None = None
    with_option: dict[str, _Variable] = {}

    def settings(self, has_option: bool = False) -> list[Setting]:
        variables = self.env | (self.with_option if has_option else {})
        return [default(name, each.value, f"for {self.title}: {each.why}") for name, each in variables.items()]


@functools.cache
def fabrics() -> list[Fabric]:
    return [Fabric(**row) for row in read_table(RECIPES / "fabrics.yml").values()]


def fabric_named(network: str | None) -> Fabric | None:
    words = (network or "").lower().replace("_", " ")
    return next((each for each in fabrics() if re.search(each.names, words) and not _ONLY_TCP.search(words)), None)


def fabric_of_this_host() -> Fabric | None:
    return next((each for each in fabrics() if any(SYS.glob(each.devices))), None)
