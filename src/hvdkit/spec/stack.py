"""A stack: the packages that Horovod is built against, as read from a user's file and the files that it includes."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from hvdkit.journal import redact
from hvdkit.record import Record

GLOO_VARIABLE = "HOROVOD_WITH_GLOO"
_NEEDS_GLOO = re.compile(r"pyspark|ray(-core|-default|-train|-tune|-data|-all)?")

_MAY_HOLD_URLS = ("channels", "conda", "pip", "pip_options", "pip_constraints", "pip_indirect", "horovod", "warnings")


class Stack(Record):
    name: str
    path: Path
    channels: list[str]
    conda: list[str]
    pip: list[str]  # lines of a requirements file; a project on this machine has an absolute `file:` URL
    pip_options: list[str]  # words for the command line
    variables: dict[str, str]
    gloo: bool
    pip_constraints: list[str] = []
    pip_indirect: list[str] = []  # what the projects on this machine declare, and so will bring with them
    horovod: list[str] = []  # the lines that ask for Horovod, which is built and not installed
    warnings: list[str] = []  # about what the file says and the stack leaves out

    def without_passwords(self) -> "Stack":
        """With a mark in place of the credentials in any URL."""
        return self.model_copy(update={name: list(map(redact, getattr(self, name))) for name in _MAY_HOLD_URLS})

    def lacks_passwords(self) -> bool:
        return self != self.without_password_marks()

    def without_password_marks(self) -> "Stack":
        """So that the installers can take the credentials from ~/.netrc."""
        return Stack.model_validate_json(re.sub(r"(?<=://)\*{3}@|/t/\*{3}(?=/)", "", self.model_dump_json()))


def needs_gloo(packages: Iterable[str]) -> bool:
    return any(map(_NEEDS_GLOO.fullmatch, packages))


def is_switched_on(value: str) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on")


def module_word(text: str) -> str:
    """Text as it can stand in a module's name. Different words can sound alike, so a transliteration gets a hash."""
    if not text.isascii():
        from anyascii import anyascii

        text = unicodedata.normalize("NFC", text.lower())
        text = f"{anyascii(text)}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:4]}"
    return re.sub(r"[^a-z0-9_.]+", "-", text.lower()).strip("-._") or "env"
