"""Joins the flags of `hvdkit job` with the scheduler options of the site file, as the scheduler table says."""

import logging
import re
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.jobs.option_words import Option, filled_in, split_into_options
from hvdkit.jobs.request import INDEX, JobRequest
from hvdkit.site.schedulers.table import JobOption, Submitting

log = logging.getLogger(__name__)


def with_request(site_options: list[str], request: JobRequest, row: Submitting | None) -> list[Option]:
    """The site's options, less those that a flag replaces, and then the user's."""
    options = split_into_options(site_options)
    if row is None:
        _refuse_flags_for_a_scheduler(request)
        return options
    if request.memory_mib is not None:
        options = _without(options, row.memory)
    if request.gpus_per_node is not None:
        options = _with_gpu_count(options, request.gpus_per_node, row)
    flags = {
        "--account": (row.account, request.account),
        "--output": (row.output, _checked_output(request, row)),
        "--constraint": (row.constraint, request.constraint and _with_sites_features(request.constraint, options, row)),
        "--array": (row.array, request.array),
    }
    for flag, (option, value) in flags.items():
        if value is not None:
            words = filled_in(option.words, {flag.removeprefix("--"): option.checked(value, flag)})
            options = [*_without(options, option), *split_into_options(words)]
    if request.signal_seconds:
        options += split_into_options(filled_in(row.time_limit.signal, {"seconds": request.signal_seconds}))
    if request.requeue:
        options += split_into_options(row.time_limit.requeue)
    return [*options, *_checked_directives(request.directives, row)]


def _refuse_flags_for_a_scheduler(request: JobRequest) -> None:
    flags = {
        "--account": request.account,
        "--mem": request.memory_mib,
        "--output": request.output,
        "--constraint": request.constraint,
        "--array": request.array,
        "--requeue": request.requeue,
        "--signal-before": request.signal_seconds,
        "--directive": request.directives,
    }
    if given := [flag for flag, value in flags.items() if value]:
        raise InputError(f"{given[0]} is for Slurm and PBS, and this script is for neither. Choose with --scheduler.")


def _without(options: list[Option], replaced: JobOption) -> list[Option]:
    return [option for option in options if replaced.is_needed(" ".join(option))]


def _with_gpu_count(options: list[Option], count: int, row: Submitting) -> list[Option]:
    """A site's own request for GPUs keeps its spelling, which may name their model."""
    if count == 0:
        return _without(options, row.gpus)
    number = re.compile(rf"({row.before_gpu_count})\d+(?=$|[,:])")
    return [
        option if row.gpus.is_needed(" ".join(option)) else number.sub(rf"\g<1>{count}", " ".join(option)).split()
        for option in options
    ]


def _with_sites_features(constraint: str, options: list[Option], row: Submitting) -> str:
    """The site's constraint may be what keeps a job on the fast network, so both must hold."""
    pattern = row.constraint.unless
    of_site = [text[found.end() :] for text in map(" ".join, options) if pattern and (found := re.match(pattern, text))]
    if not of_site:
        return constraint
    return row.both_constraints.join(map(_as_one_operand, (of_site[-1], constraint)))


def _as_one_operand(constraint: str) -> str:
    """Slurm's square brackets group their alternatives already, and can't stand inside parentheses."""
    return f"({constraint})" if "|" in constraint and "[" not in constraint else constraint


def _checked_output(request: JobRequest, row: Submitting) -> str | None:
    output, pattern = request.output, request.output_pattern(row)
    if not (output and pattern):
        return output
    folder = Path(output).parent
    if not re.search(r"[%{^:]", str(folder)) and not folder.is_dir():
        log.warning(f"Make the folder {folder} before you submit the job; the scheduler may not, and the log is lost.")
    if request.array and not re.search(row.output_differs_by_task, pattern):
        log.warning(f"All tasks of the array will write to {output}. Put {INDEX} in the name to give each its own.")
    return pattern


def _checked_directives(options: list[Option], row: Submitting) -> list[Option]:
    """The launch line depends on a job's size, and the signal on its time limit, so these have only their flags."""
    for text in map(" ".join, options):
        for flag, pattern in row.set_by_flags.items():
            if re.match(pattern, text):
                raise InputError(f"--directive: the script's other lines depend on `{text}`. Set it with {flag}.")
        if not re.match(row.any_option, text):
            raise InputError(f"--directive: `{text}` is no option. Write it as it would stand after {row.directive}.")
    return options
