"""The base of hvdkit's data: immutable, validated, and storable as JSON."""

import hashlib

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def as_json_file(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def digest(*parts: object) -> str:
    """A hash of records and plain data, for telling whether anything in them changed."""
    return hashlib.sha256(to_json(parts)).hexdigest()
