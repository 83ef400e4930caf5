"""What a Horovod extension reports once it is loaded, alone or in running ranks."""

from dataclasses import dataclass
from pathlib import Path

from hvdkit.probe.run import ask
from hvdkit.process import Environ, Words
from hvdkit.record import Record


class Rank(Record):
    rank: int
    size: int
    sum: float
    host: str
    cores: list[int]
    thread_multiple: bool


class Extension(Record):
    path: Path
    features: list[str]
    mpi_text: str
    libraries: list[Path]
    rank: Rank | None = None

    def loaded(self, *stems: str) -> list[Path]:
        return [library for library in self.libraries if library.name.startswith(stems)]


@dataclass(frozen=True)
class Loaded:
    reports: list[Extension]  # one for each process that got as far as answering
    exit_code: int
    output: str


def probe_extension(python: Path, framework: str, env: Environ, launch: Words = (), timeout: float = 300) -> Loaded:
    """Load the extension; under `launch`, a launcher with its rank count, also sum `rank + 1` over the ranks."""
    reply = ask([*launch, python], "extensions", framework, *(["--ranks"] if launch else []), env=env, timeout=timeout)
    return Loaded([Extension(**answer) for answer in reply.answers], reply.exit_code, reply.output)
