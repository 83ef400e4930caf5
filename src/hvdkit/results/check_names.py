"""The names by which `--only` and `--require` refer to checks."""

from hvdkit.errors import InputError
from hvdkit.probe.interpreter import FRAMEWORKS
from hvdkit.results.nodes import FAULT_BY_CHECK
from hvdkit.results.runs import Check
from hvdkit.site.values import squashed, suggestion

# Each group is a ReFrame tag in checks/. Its job gives a result for each of the checks listed here.
GROUPS = {
    "correctness": [
        *("extension", "mpi-library", "ranks", "binding", "collectives", "training"),
        *("allreduce-sweep", "network", "ddp", "clean-exit"),
    ],
    "gpu": ["gpu-placement", "gpu-collectives", "nccl-network", "gpu-ddp"],
    "synthetic": ["synthetic", "synthetic-scaling"],
    "tf_cnn_benchmarks": ["tf_cnn_benchmarks", "tf_cnn_benchmarks-scaling"],
    "spark": ["spark-training", "spark-security"],
    "ray": ["ray-training", "ray-security"],
    "compile": ["compile"],
}
KINDS = [*(kind for kinds in GROUPS.values() for kind in kinds), "history"]
SPEED_CHECKS = {"history", "binding", "network", "nccl-network", *GROUPS["synthetic"], *GROUPS["tf_cnn_benchmarks"]}


def _known_name(word: str, names: list[str], option: str) -> str:
    if name := next((name for name in names if squashed(name) == squashed(word)), None):
        return name
    raise InputError(f"{option}: no check is called '{word}'; {suggestion(word, names)}")


def tags(only: list[str]) -> list[str]:
    """The ReFrame options that select the checks of any group named in `--only`, for any framework named there."""
    names = [_known_name(word, [*GROUPS, *FRAMEWORKS], "--only") for word in only]
    chosen = ([name for name in names if name in table] for table in (GROUPS, FRAMEWORKS))
    return [f"--tag=^({'|'.join(group)})$" for group in chosen if group]


def required_names(require: list[str]) -> list[str]:
    names = [*GROUPS, *KINDS, *FAULT_BY_CHECK, *(f"{kind}:{framework}" for kind in KINDS for framework in FRAMEWORKS)]
    return [_known_name(word, names, "--require") for word in require]


def with_requirements(checks: list[Check], required: list[str], across_nodes: bool = False) -> list[Check]:
    """Turns each required check that was skipped or undecided, or didn't run, into a failure.

    With `across_nodes`, requiring a benchmark also requires its scaling check. What a faulty node or the
    scheduler kept from being judged is no failure of the module, although the run doesn't pass.
    """
    required = [name for name in required if name not in FAULT_BY_CHECK]  # a node's checks never fail the module
    not_judged = [check for check in checks if check.suspects or check.untested]
    logs_of_their_jobs = {check.log for check in not_judged}

    def covers(name: str, check: Check) -> bool:
        # A module from before the back end for torch.distributed skips these, and has still passed their groups.
        whole_group = (across_nodes or name not in KINDS) and check.kind not in ("ddp", "gpu-ddp")
        return name in (check.name, check.kind) or (whole_group and check.kind in GROUPS.get(name, []))

    def enforced(check: Check) -> Check:
        is_required = any(covers(name, check) for name in required)
        if check.result == "skip" and is_required and check.log not in logs_of_their_jobs:
            reason = f"required, but {'undecided' if check.undecided else 'skipped'}: {check.reason}"
            return check.model_copy(update={"result": "fail", "reason": reason})
        return check

    absent = [name for name in dict.fromkeys(required) if not any(covers(name, check) for check in checks)]
    if any(check.kind == "job" for check in not_judged):  # such a job doesn't even say which checks it had
        absent = [name for name in absent if name == "compile"]
    missing = [Check(name=name, result="fail", reason="required, but it didn't run") for name in absent]
    return [*map(enforced, checks), *missing]


def asked_for_but_not_run(checks: list[Check], asked: list[str]) -> list[Check]:
    """For each group or framework that the command line names, and of which no check gave a result."""
    found = []
    for name in dict.fromkeys(_known_name(word, [*GROUPS, *FRAMEWORKS], "--only") for word in asked):
        own = [check for check in checks if check.kind in GROUPS.get(name, []) or check.name.endswith(f":{name}")]
        if all(check.verdict == "skip" for check in own):
            why = own[0].reason if own else "none of its checks fits this build and the rest of --only"
            found.append(Check.that_tested_nothing(f"verify:{name}", f"asked for, but not run: {why}"))
    return found
