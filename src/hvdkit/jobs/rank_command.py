"""What each rank runs. `torchrun` and `accelerate launch` give way to the job's own launcher.

Under it they would run once for each rank. And as plain ranks, their workers get MPI, cores and the job's signals.
"""

import logging
import os
import re
from dataclasses import dataclass, field

from hvdkit.errors import InputError

log = logging.getLogger(__name__)

_TORCHRUN, _ACCELERATE, _OLD_LAUNCHER = "torchrun", "accelerate launch", "torch.distributed.launch"
_SPELLINGS = {
    _TORCHRUN: r"torchrun|python[\d.]*( -u)? -m torch\.distributed\.run",
    _OLD_LAUNCHER: r"python[\d.]*( -u)? -m torch\.distributed\.launch",
    _ACCELERATE: r"accelerate[ -]launch|python[\d.]*( -u)? -m accelerate\.commands\.(accelerate_cli )?launch",
}
# The options of either launcher, without their leading dashes and with underscores for the others.
_TAKES_NO_VALUE = re.compile(
    r"m|module|no_python|run_path|standalone|virtual_local_rank|q|quiet|debug|cpu|tpu|multi_gpu|same_network"
    r"|use_\w+|dynamo_use_\w+|enable_cpu_affinity|downcast_bf16|fp8_use_autocast_during_eval"
)
_SIZES = {
    "nnodes": "nodes",
    "num_machines": "nodes",
    "nproc_per_node": "ranks_per_node",
    "num_processes": "ranks",
}
_OFTEN_SHORTENED = ("nnodes", "nproc_per_node", "standalone", "module", "no_python")  # torchrun takes any beginning
_DECIDED_BY_THE_JOB = re.compile(
    r"rdzv_\w+|(master|local)_(addr|port)|main_process_(ip|port)|(node|machine)_rank|standalone|same_network|multi_gpu"
    r"|m|module|no_python|run_path|use_env"
)
_NEEDS_THE_LAUNCHER = re.compile(
    r"max_restarts|monitor_interval|r|role|t|tee|log_dir|gpu_ids|mpirun_\w+|num_cpu_threads_per_process"
)


@dataclass(frozen=True)
class RankCommand:
    words: list[str]
    program_at: int = 0  # after `env` and its variables
    local_rank_at: int = 0  # where the script is to get `--local-rank=N`, if it is
    launcher: str = ""  # that was taken out
    sizes: dict[str, int] = field(default_factory=dict)  # that its options name
    left_out: list[str] = field(default_factory=list)
    accelerate: list[str] = field(default_factory=list)  # with those options that it hands to a script as variables

    def size(self, nodes: int | None, ranks_per_node: int | None) -> tuple[int, int | None]:
        """The flags of `hvdkit job`, or else what the launcher was told."""
        nodes = nodes or self.sizes.get("nodes", 1)
        if not ranks_per_node and (ranks := self.sizes.get("ranks")):
            ranks_per_node, left_over = divmod(ranks, nodes)
            if left_over:
                raise InputError(f"--num_processes counts the ranks of all nodes, and {nodes} can't share {ranks}.")
        return nodes, ranks_per_node or self.sizes.get("ranks_per_node")

    def warn_of_what_is_left_out(self, nodes: int, ranks_per_node: int) -> None:
        actual = {"nodes": nodes, "ranks_per_node": ranks_per_node, "ranks": nodes * ranks_per_node}
        if not self.sizes.items() <= actual.items():
            log.warning(f"The job has {nodes} × {ranks_per_node} ranks, whatever {self.launcher} was told.")
        if self.left_out:
            log.warning(f"The job starts the ranks in place of {self.launcher}, without {', '.join(self.left_out)}.")


def rank_command(words: list[str]) -> RankCommand:
    start = 0
    if os.path.basename(words[0]) == "env":
        start = next((at for at, word in enumerate(words) if at and not re.match(r"\w+=", word)), 0)
    folder, program = os.path.split(words[start])
    for launcher, spelling in _SPELLINGS.items():
        for end in range(start + 1, min(start + 5, len(words)) + 1):
            if re.fullmatch(spelling, " ".join([program, *words[start + 1 : end]])):
                python = os.path.join(folder, program if program.startswith("python") else "python")
                if os.path.exists(words[start]) and not os.path.exists(python):  # as in ~/.local/bin
                    python = "python"
                return _without_launcher(launcher, words[:start], words[start:end], words[end:], python)
    return RankCommand(words, start)


def _without_launcher(launcher: str, before: list[str], own: list[str], after: list[str], python: str) -> RankCommand:
    options, script = _options_and_script(after)
    if not script:
        raise InputError(f"{launcher} is given no script to run.")
    interpreter = (
        [] if "no_python" in options else [python, "-u", *(["-m"] if options.keys() & {"m", "module"} else [])]
    )
    # What isn't a number, such as `gpu` or a range, is left to the job.
    counts = {
        kind: re.fullmatch(r".*[= ]([1-9][0-9]*)", " ".join(options.get(name, [])))
        for name, kind in _SIZES.items()
        if name in options
    }
    others = {
        name: each for name, each in options.items() if not (name in _SIZES or _DECIDED_BY_THE_JOB.fullmatch(name))
    }
    kept = [
        each for name, each in others.items() if launcher == _ACCELERATE and not _NEEDS_THE_LAUNCHER.fullmatch(name)
    ]
    return RankCommand(
        words=[*before, *interpreter, *script],
        program_at=len(before),
        local_rank_at=len(before + interpreter) + 1 if launcher == _OLD_LAUNCHER and "use_env" not in options else 0,
        launcher=launcher,
        sizes={kind: int(count[1]) for kind, count in counts.items() if count},
        left_out=[each[0].partition("=")[0] for each in others.values() if each not in kept],
        accelerate=[*before, *own, *(word for each in kept for word in each)] if launcher == _ACCELERATE else [],
    )


def _options_and_script(words: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's words by its name; and the script with its arguments."""
    options = {}
    while words and words[0].startswith("-") and words[0] != "--":
        name, has_value, _ = words[0].lstrip("-").partition("=")
        name = name.replace("-", "_")
        name = next((each for each in _OFTEN_SHORTENED if len(name) > 2 and each.startswith(name)), name)
        # A later release may have further options without a value, and an unset variable leaves one without.
        next_is_no_value = re.fullmatch(r"-\D.*|.*\.py", "".join(words[1:2]))
        stands_alone = has_value or _TAKES_NO_VALUE.fullmatch(name) or re.match(r"-\w.", words[0]) or next_is_no_value
        length = 1 if stands_alone else 2
        options[name], words = words[:length], words[length:]
    return options, words[1:] if words[:1] == ["--"] else words
