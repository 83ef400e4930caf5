"""Works out a Slurm job's output files. Accounting stores their names only from Slurm 24.05 on."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from ClusterShell.NodeSet import NodeSet

from hvdkit.site.schedulers.job_record import JobRecord, script_as_it_is_today

_NO_ARRAY_INDEX = "4294967294"  # what Slurm puts for %a in a job that isn't part of an array


def output_files(job: JobRecord, output: str | None, error: str | None, submit_line: str) -> list[Path]:
    """Without the names from accounting, sbatch's command line outranks the script, as it is today."""
    if not output:
        words = submit_line.partition(" --wrap")[0].split()
        if words and Path(words[0]).name != "sbatch":  # srun and salloc write to the terminal
            return []
        words = _sbatch_options(job, words[1:])
        output, error = _last_value(words, "-o", "--output"), _last_value(words, "-e", "--error")
    default = "slurm-%A_%a.out" if "_" in job.id else "slurm-%j.out"
    return list(dict.fromkeys(expand_pattern(name, job) for name in (output or default, error) if name))


def expand_pattern(name: str, job: JobRecord) -> Path:
    """By the rules of "filename pattern" in sbatch's manual."""
    array, _, index = job.id.partition("_")
    values = {
        "A": array,
        "a": index or _NO_ARRAY_INDEX,
        "b": (index or _NO_ARRAY_INDEX)[-1],
        "j": job.id_in_job,
        "J": job.id_in_job,
        "n": "0",
        "t": "0",
        "N": next(iter(NodeSet(job.last.nodes)), ""),
        "r": str(job.restarts),
        "S": job.unique_id or "%S",
        "s": "batch",
        "u": job.owner,
        "x": job.name,
        "%": "%",
    }

    def value(code: re.Match[str]) -> str:
        width, letter = code.groups()
        return values[letter].zfill(min(int(width or 0), 10)) if letter in "AabjJnrt" else values[letter]

    text = name.replace("\\", "") if "\\" in name else re.sub(r"%(\d{0,4})([AabjJNnrSstux%])", value, name)
    return (job.folder or Path()) / text


def _sbatch_options(job: JobRecord, words: list[str]) -> list[str]:
    """The batch script's directives, then the words before its name. The words after it are the script's own."""
    for position, word in enumerate(words):
        if text := script_as_it_is_today(job, word):
            header = re.split(r"(?m)^[ \t]*[^#\s]", text, maxsplit=1)[0]  # sbatch stops at the first command
            lines = re.findall(r"(?m)^#SBATCH(.*)", header)
            with suppress(ValueError):  # an unclosed quotation mark
                return [option for line in lines for option in shlex.split(line, comments=True)] + words[:position]
    return words


def _last_value(words: list[str], short: str, long: str) -> str | None:
    value = None
    for word, following in zip(words, [*words[1:], None], strict=False):
        if word in (short, long):
            value = following
        elif word.startswith((short, f"{long}=")):
            value = word.removeprefix(f"{long}=").removeprefix(short)
    return value
