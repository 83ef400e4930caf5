"""What can be looked up about a failed job: its script, build and cluster. Nothing is asked until it is needed."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hvdkit.errors import InputError
from hvdkit.process import user_name

if TYPE_CHECKING:
    from hvdkit.publish.manifest import Manifest
    from hvdkit.site.schedulers.job_record import JobRecord, JobResources
    from hvdkit.site.schedulers.scheduler import Scheduler
    from hvdkit.site.schedulers.survey import Availability

_LAUNCHERS = ("srun", "mpirun", "mpiexec", "horovodrun")
_PROGRAM = re.compile(r"python[\d.]*$|\.py$|(?:^|/)(?:ba)?sh$|\[@\]")
_FROM_NCCL = re.compile(r"(NCCL_\w+) set by environment to (\S*[^\s.])")


@dataclass(frozen=True)
class Facts:
    """With neither `job` nor `loaded`, the log may be from anywhere, so this machine says nothing about it."""

    job: "JobRecord | None" = None
    loaded: Path | None = None  # the build that this shell has loaded
    log_settings: list[str] = field(default_factory=list)  # a script's lines, where the logs hold any
    seen: Collection[str] = ()  # the table's rows and marks that the logs match

    @property
    def on_the_cluster(self) -> bool:
        return bool(self.job or self.loaded)

    @cached_property
    def scheduler(self) -> "Scheduler | None":
        if not self.on_the_cluster:
            return None
        from hvdkit.site.schedulers.find import detect_scheduler, scheduler_named

        return scheduler_named(self.job.scheduler) if self.job else detect_scheduler()

    @cached_property
    def available(self) -> "Availability | None":
        with suppress(InputError):
            return self.scheduler.availability() if self.scheduler else None
        return None

    @cached_property
    def request(self) -> "JobResources | None":
        with suppress(InputError):
            return self.scheduler.request_of(self.job) if self.job and self.scheduler else None
        return None

    @cached_property
    def script_text(self) -> str:
        if self.request:
            return self.request.script
        return self.scheduler.script_of(self.job) if self.job and self.scheduler else ""

    @cached_property
    def script(self) -> list[list[str]]:
        """Each line of the job's script as words, and then what the logs show of it."""
        text = self.script_text.replace("\\\n", " ")
        lines = [*text.splitlines(), *(line.lstrip("+$ ") for line in self.log_settings)]
        return [words for line in lines for words in _commands(line) if words]

    @property
    def directives(self) -> list[str]:
        return [word for words in self.script if words[0] == "SBATCH" for word in words[1:]]

    @cached_property
    def launch(self) -> list[str]:
        """The script's last launcher with its own options, up to the program. Empty if none was found."""
        for words in reversed(self.script):
            start = next((at for at, word in enumerate(words) if Path(word).name in _LAUNCHERS), None)
            if start is not None and all("=" in word or word in ("exec", "time") for word in words[:start]):
                end = (at for at, word in enumerate(words) if at > start and _PROGRAM.search(word))
                return words[start : next(end, None)]
        return []

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those that the script sets, also as Open MPI's options, and those that NCCL says it has read."""
        found: dict[str, str] = {}
        for words in self.script:
            if words[0] == "unset":
                found = {name: value for name, value in found.items() if name not in words}
            found |= {given[1]: given[2] for word in words if (given := re.fullmatch(r"([A-Z]\w*)=([^$]*)", word))}
        options = zip(self.launch, self.launch[1:], self.launch[2:], strict=False)
        found |= {f"OMPI_MCA_{name}": value for option, name, value in options if option.lstrip("-") == "mca"}
        return found | dict(_FROM_NCCL.findall("\n".join(self.log_settings)))

    @cached_property
    def environment(self) -> Path | None:
        """The virtual environment that the script activates."""
        return next((path.parents[1] for path in self._sourced() if path.match("bin/activate")), None)

    @cached_property
    def build_in_script(self) -> Path | None:
        """The folder of the build that the script loads, even if that is gone."""
        from hvdkit.probe.virtual_environment import build_under

        with suppress(InputError, OSError):
            if self.environment and (under := build_under(self.environment)):
                return under
        folders = [Path(words[-1]) for words in self.script if words[:2] == ["module", "use"]]
        folders += map(Path, filter(None, os.environ.get("MODULEPATH", "").split(":")))
        for name in self.modules:
            for folder in folders if name.startswith("horovod/") else ():
                if os.path.islink(folder / name):
                    return (folder / name).resolve().parent
                if re.search(r"-\d{8}\.\w{4}$", name) and os.path.isdir(folder.parent / "builds"):
                    return folder.parent / "builds" / name.removeprefix("horovod/")
        return next((path.parent for path in self._sourced() if path.match("builds/*/activate.sh")), None)

    @property
    def modules(self) -> list[str]:
        loads = (words[words.index("module") :] for words in self.script if "module" in words[:2])
        return [name for words in loads if words[1:2] in (["load"], ["add"]) for name in words[2:]]

    @cached_property
    def manifest(self) -> "Manifest | None":
        if not self.on_the_cluster or not (folder := self.build_in_script or self.loaded):
            return None
        from hvdkit.publish.manifest import read_manifest

        with suppress(InputError, OSError):
            return read_manifest(folder / "manifest.json")
        return None

    @property
    def may_run_its_programs(self) -> bool:
        """Someone else's script or log could name any folder as its build."""
        is_own_job = self.job is not None and self.job.owner == user_name(os.getuid())
        return is_own_job or self.build_in_script in (None, self.loaded)

    @property
    def build(self) -> str:
        """The subject of a sentence about the manifest."""
        name = self.manifest.build if self.manifest else ""
        return f"The job's build, {name}," if self.build_in_script else f"The module loaded here, {name},"

    def _sourced(self) -> Iterator[Path]:
        folder = (self.job and self.job.folder) or Path()
        names = (words[1] for words in reversed(self.script) if words[0] in (".", "source") and words[1:])
        return (folder / os.path.expanduser(name) for name in names)


def loaded_build() -> Path | None:
    return Path(folder) if (folder := os.environ.get("HVDKIT_BUILD")) else None


def option(words: list[str], *names: str) -> str | None:
    """The last value of an option, written as `--name=value`, `--name value`, `-n value` or `-n4`."""
    value = None
    for word, following in zip(words, [*words[1:], None], strict=False):
        for name in names:
            if word == name:
                value = following
            elif given := re.fullmatch(rf"{name}(?:=(.*)|(\d+))" if len(name) == 2 else rf"{name}=(.*)", word):
                value = given[given.lastindex or 0]
    return value


def _commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(
        line.removeprefix("#") if line.startswith("#SBATCH") else line, posix=True, punctuation_chars=True
    )
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):  # a quotation that goes on in the next line
        for word in lexer:
            if word in (";", "&&", "||", "|", "&"):
                yield words
                words = []
            else:
                words.append(word)
    yield words
