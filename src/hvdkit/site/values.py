"""Values as people type them, in a site file or on the command line, brought to one form."""

import difflib
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

NO_REQUEST = "none"  # in place of a memory size or a GPU request: jobs don't ask for it
_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_COUNT_AND_UNIT = r"(\d{1,9}(?:\.\d+)?)(d|h|m|s)(?:ays?|(?:ou)?rs?|in(?:ute)?s?|ec(?:ond)?s?)?"


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"known: {', '.join(choices) or 'none'}"


def squashed(name: str) -> str:
    """`Open MPI`, `OpenMPI` and `open-mpi` are one name."""
    return re.sub(r"[\s_-]", "", name).lower()


def cuda_architectures(value: Any) -> list[int]:
    """`80`, `8.0`, `sm_80` and `compute_80` are one architecture; lists may be written with commas."""
    words = re.findall(r"[^\s,;]+", ",".join(map(str, value)) if isinstance(value, list) else str(value))
    found = set()
    for word in words:
        match = re.fullmatch(r"(?:sm|compute|cc)?[_-]?(\d{1,2})\.?(\d)[af]?", word.lower())
        if not match:
            raise ValueError(f"'{word}' is not a GPU architecture; write it as 80, 8.0 or sm_80")
        found.add(int(match[1] + match[2]))
    return sorted(found)


def cpu_target(value: str) -> str:
    import archspec.cpu

    name = value.strip().lower().replace("-", "_")
    if name not in archspec.cpu.TARGETS:
        raise ValueError(f"'{value}' is not a CPU that archspec knows; {suggestion(name, archspec.cpu.TARGETS)}")
    return name


def absolute(path: str | Path, base: Path | None = None) -> Path:
    """Symbolic links stay: a site's stable paths, and a venv's python, are links on purpose."""
    return Path(os.path.abspath((base or Path()) / os.path.expanduser(path)))


def _folder(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("expected a path in quotes")
    expanded = os.path.expandvars(str(value).strip())
    if unset := re.search(r"(?:^|/)\$\{?([A-Z_][A-Z0-9_]*)\}?(?:/|$)", expanded):
        raise ValueError(f"${unset[1]} is not set")
    return absolute(expanded, (info.context or {}).get("folder"))


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _options(value: Any) -> Any:
    """`["--qos gpu"]` is an option and its value, as `["--qos", "gpu"]` is."""
    if not isinstance(value, list):
        return _words(value)
    pairs = (re.fullmatch(r"\s*--?[\w-]+\s.*", word) if isinstance(word, str) else None for word in value)
    return [part for word, pair in zip(value, pairs, strict=True) for part in (shlex.split(word) if pair else [word])]


def _module_names(names: list[str]) -> list[str]:
    words = [word for name in names for word in name.replace(",", " ").split()]
    if bad := [word for word in words if not re.fullmatch(r"[\w.][\w.+@/=:-]*", word)]:
        raise ValueError(f"'{bad[0]}' is not a module name")
    return words


def checked_variables(table: Any) -> dict[str, str]:
    if not isinstance(table, dict):
        raise ValueError('expected a table, such as { NCCL_IB_HCA = "mlx5" }')
    variables = {}
    for name, value in table.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)):
            raise ValueError(f"'{name}' is not a variable name")
        if not isinstance(value, str | int | float):
            raise ValueError(f"the value of {name} must be text or a number")
        if re.search(r"[\x00-\x1f\x7f]", str(value)):
            raise ValueError(f"the value of {name} holds a line break or control character, which modules can't carry")
        if name.endswith("PATH") and re.search(rf"\$\{{?{name}\}}?:", str(value)):
            raise ValueError(f'folders can only be added in front of {name}; write {name} = "/folder:${name}"')
        if name in ("PATH", "LD_LIBRARY_PATH") and not str(value).endswith((f":${name}", f":${{{name}}}")):
            raise ValueError(f'this would drop all else from {name}; write {name} = "{value}:${name}"')
        variables[name] = str(int(value) if isinstance(value, bool) else value)
    return variables


def names(value: Any) -> list[str]:
    """A list, or its entries between commas or spaces."""
    return re.findall(r"[^\s,]+", ",".join(map(str, value)) if isinstance(value, list) else str(value))


def node_counts(value: Any) -> list[int]:
    if bad := [word for word in names(value) if not re.fullmatch(r"[1-9][0-9]{0,5}", word)]:
        raise ValueError(f"'{bad[0]}' is not a number of nodes; write them as 1,2,4")
    return sorted(set(map(int, names(value))))


def memory_size(mib: int) -> str:
    return NO_REQUEST if not mib else f"{mib // 1024}G" if mib % 1024 == 0 else f"{mib}M"


def memory_mib(size: Any) -> int:
    """`480G`, `480gb` and `480 GiB` are one size, in powers of 1024 as in Slurm and PBS. `none` gives 0."""
    text = str(size).strip().lower()
    if text in (NO_REQUEST, "false"):
        return 0
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([mgt])(?:i?b)?", text)
    if not match or (mib := int(float(match[1]) * 1024 ** "mgt".index(match[2]))) < 1:
        raise ValueError(f'expected a size with its unit, such as "480G", or "{NO_REQUEST}" to ask for no memory')
    return mib


def bytes_per_second(rate: Any) -> float:
    """`25 GB/s`, `200 Gb/s` and `200 Gbit/s` are one rate. `gb/s` is refused: it could be either."""
    unit = r"([KMGTkmgt])(i?)(B|b|(?i:bytes?|bits?))(?:\s*/\s*s(?:ec)?|ps)"
    match = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?)\s*{unit}", str(rate).strip())
    if not match or not float(match[1]) or (match[4] == "b" and match[2] in "mgt"):
        raise ValueError('expected a rate with its unit, such as "40 GB/s" or "320 Gbit/s"')
    size: int = (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2].lower()))
    return float(match[1]) * size / (1 if match[4] == "B" or match[4].lower().startswith("by") else 8)


def _rate(text: str) -> str:
    bytes_per_second(text)
    return text


def _gpu_request(value: Any) -> Any:
    """The options that ask for a node's GPUs; an empty list asks for none."""
    words = [] if value is False else _options(value)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise ValueError(f'expected options, such as "--gpus-per-node={{gpus}}", or "{NO_REQUEST}"')
    if unknown := [name for word in words for name in re.findall(r"\{\w*\}", word) if name != "{gpus}"]:
        raise ValueError(f"{unknown[0]} isn't filled in; write {{gpus}} for the number of GPUs on a node")
    return [] if [word.lower() for word in words] == [NO_REQUEST] else words


def is_git_url(text: str) -> bool:
    return re.match(r"[a-z+]+://|[\w.-]+@[\w.-]+:", text) is not None


def _folder_or_url(value: Any, info: ValidationInfo) -> str:
    text = str(value).strip()
    return text if text == "none" or is_git_url(text) else str(_folder(value, info))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Lower = BeforeValidator(_lower)
Architectures = Annotated[list[int], BeforeValidator(cuda_architectures)]
CpuTarget = Annotated[str, AfterValidator(cpu_target)]
Folder = Annotated[Path, BeforeValidator(_folder)]
FolderOrUrl = Annotated[str, BeforeValidator(_folder_or_url)]
GpuRequest = Annotated[list[str], BeforeValidator(_gpu_request)]
MemorySize = Annotated[str, BeforeValidator(lambda size: memory_size(memory_mib(size)))]
Names = Annotated[list[str], BeforeValidator(names)]
NodeCounts = Annotated[list[int], BeforeValidator(node_counts)]
Modules = Annotated[list[str], BeforeValidator(_words), AfterValidator(_module_names)]
Rate = Annotated[str, AfterValidator(_rate)]
Variables = Annotated[dict[str, str], BeforeValidator(checked_variables)]
Words = Annotated[list[str], BeforeValidator(_options)]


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
