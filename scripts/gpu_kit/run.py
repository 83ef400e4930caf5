"""The stages of `gpu-kit run`, the most informative first. Each runs if those that it needs have passed."""

import contextlib
import signal
import sys
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from checks.judge import correctness, network, nodes
from checks.judge.claims import Failed, Skipped, short_list
from checks.judge.launch import Launch

from . import judge
from .build import Builder
from .launches import Layout, launch
from .results import Results, Stage

_ON_CPUS = Layout("cpu", ranks=2)


@dataclass
class Trials:
    """The stages that start ranks."""

    builder: Builder
    folder: Path

    def find_gpu(self, stage: Stage) -> str:
        if not self.builder.node["gpus"]:
            raise Failed("PyTorch sees no GPU")
        return short_list(gpu["name"] for gpu in self.builder.node["gpus"])

    def plain_nccl(self, stage: Stage) -> str:
        return judge.plain_allreduce(self._launch(stage, "gpu_kit.programs.plain_nccl", self._all_gpus(), {}))

    def checks_on_cpus(self, stage: Stage) -> str:
        return self._checks(stage, _ON_CPUS, event_loop=False)

    def checks_on_gpus(self, stage: Stage) -> str:
        return self._checks(stage, self._all_gpus(), event_loop=False)

    def checks_on_one_rank(self, stage: Stage) -> str:
        return self._checks(stage, self._all_gpus().with_one_rank(), event_loop=False)

    def checks_with_event_loop(self, stage: Stage) -> str:
        if (layout := self._best_layout()).device != "gpu":
            raise Skipped("the checks didn't pass on a GPU without the event loop")
        return self._checks(stage, layout, event_loop=True)

    def node_checks(self, stage: Stage) -> str:
        layout = replace(self._all_gpus(), examine_nodes=True)
        done = self._launch(stage, "checks.programs.correctness", layout, {"NCCL_DEBUG_SUBSYS": nodes.NCCL_SUBSYSTEMS})
        done.reports_with("after")
        return judge.keep(stage, nodes.node_verdicts(done))

    def beside_ddp(self, stage: Stage, event_loop: bool) -> str:
        variables = {"HOROVOD_EVENT_LOOP": str(int(event_loop))}
        done = self._launch(stage, "gpu_kit.programs.beside_ddp", self._best_layout(), variables)
        with contextlib.suppress(Failed):
            stage.facts["median_milliseconds"] = judge.median_milliseconds(done)
        claims = {
            "same-weights": lambda: judge.same_weights(done),
            "event-loop": lambda: judge.loop_mode(done, event_loop),
            "clean-exit": lambda: correctness.clean_exit(done),
        }
        judge.record(stage, claims)
        times = stage.facts["median_milliseconds"]
        where = "on the GPU" if stage.on_gpu else "on CPUs only"
        return f"the same weights {where}; a step takes {times['horovod_step']} ms, and {times['ddp_step']} with DDP"

    def on_two_ranks(self, stage: Stage, program: str) -> str:
        layout = replace(self._all_gpus(), ranks=2)
        return judge.trial(self._launch(stage, f"gpu_kit.programs.{program}", layout, {}))

    def added_time(self, stage: Stage) -> str:
        done = self._launch(stage, "gpu_kit.programs.added_time", self._all_gpus().with_one_rank(), {})
        stage.facts["milliseconds"] = times = judge.added_milliseconds(done)
        stage.on_gpu = True
        return "; ".join(
            f"{name}: Horovod adds {each['horovod']} ms, and tuned DDP {each['tuned']}" for name, each in times.items()
        )

    def _all_gpus(self) -> Layout:
        return Layout.on_gpus(len(self.builder.node["gpus"]))

    def _best_layout(self) -> Layout:
        """The most demanding one in which the checks have passed."""
        passed = self.builder.results.passed
        if passed("gpu-checks"):
            return self._all_gpus()
        if passed("gpu-checks-one-rank"):
            return self._all_gpus().with_one_rank()
        if passed("cpu-checks"):
            return _ON_CPUS
        raise Skipped("the checks passed nowhere")

    def _checks(self, stage: Stage, layout: Layout, event_loop: bool) -> str:
        variables = {"HOROVOD_EVENT_LOOP": str(int(event_loop)), "NCCL_DEBUG_SUBSYS": "INIT,NET,ENV,COLL"}
        done = self._launch(stage, "checks.programs.correctness", layout, variables)
        log = done.nccl_log
        stage.facts["collectives"] = next((each["collectives"] for each in done.reports if "collectives" in each), {})
        stage.facts["nccl_calls"] = judge.nccl_calls(log, layout.ranks)
        with contextlib.suppress(Failed):
            stage.facts["allreduce_sweep"] = network.sweep_points(done)
        return judge.record(stage, judge.check_claims(done, str(self.builder.work), log))

    def _launch(self, stage: Stage, module: str, layout: Layout, variables: dict[str, str]) -> Launch:
        folder = self.folder / stage.name
        stage.facts["layout"] = asdict(layout)
        logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": f"{folder}/%p.nccl"}
        done = launch(self.builder, folder, module, layout, logging | variables)
        stage.on_gpu = judge.reported_on_gpu(done)
        if warnings := [line for line in done.nccl_log.splitlines() if "NCCL WARN" in line]:
            stage.facts["nccl_warnings"] = warnings[:10]
        return done


@dataclass(frozen=True)
class Step:
    name: str
    share: float  # of the whole run's time limit, at most
    needs: tuple[str, ...]
    work: Callable[[Stage], str]


def steps(builder: Builder, trials: Trials, python: str, install_options: dict[str, str]) -> list[Step]:
    """The stages, in order.

    `nccl-without-horovod` and `cpu-checks` show where a failure of `gpu-checks` lies. `beside-ddp` must end with DDP's
    weights, `steady-step` must never make the host wait for the GPU, and `back-end` must give GPU tensors to NCCL.
    `added-time` times the large models whose packages the node has, and `oracle` runs the tests' PyTorch cases.
    """
    return [
        Step("node", 0.15, (), partial(builder.look_at_node, python=python)),
        Step("gpu", 0.01, ("node",), trials.find_gpu),
        Step("set-up", 0.15, ("node",), builder.set_up),
        Step("build", 0.7, ("set-up",), partial(builder.build, options=install_options)),
        Step("gpu-checks", 0.16, ("gpu", "build"), trials.checks_on_gpus),
        Step("gpu-checks-one-rank", 0.1, ("gpu", "build"), trials.checks_on_one_rank),
        Step("node-checks", 0.1, ("gpu", "build"), trials.node_checks),
        Step("verify", 0.25, ("gpu", "build"), builder.verify),
        Step("nccl-without-horovod", 0.1, ("gpu", "set-up"), trials.plain_nccl),
        Step("cpu-checks", 0.1, ("build",), trials.checks_on_cpus),
        Step("beside-ddp", 0.16, ("build",), partial(trials.beside_ddp, event_loop=False)),
        Step("beside-ddp-event-loop", 0.16, ("build",), partial(trials.beside_ddp, event_loop=True)),
        Step("gpu-checks-event-loop", 0.16, ("gpu", "build"), trials.checks_with_event_loop),
        Step("steady-step", 0.1, ("gpu-checks",), partial(trials.on_two_ranks, program="steady_step")),
        Step("back-end", 0.1, ("gpu-checks",), partial(trials.on_two_ranks, program="back_end")),
        Step("added-time", 0.25, ("gpu", "build"), trials.added_time),
        Step("oracle", 0.3, ("gpu-checks",), partial(trials.on_two_ranks, program="oracle_cases")),
    ]


def only(names: list[str], planned: list[Step]) -> list[Step]:
    """With those that they need. The others stay in the record, as not run."""
    if unknown := set(names) - {step.name for step in planned}:
        sys.stderr.write(f"error: no stage is called {min(unknown)}: {', '.join(step.name for step in planned)}\n")
        raise SystemExit(2)
    wanted = set(names)
    for step in reversed(planned):
        wanted |= set(step.needs if step.name in wanted else ())

    def left_out(stage: Stage) -> str:
        raise Skipped("--only leaves it out")

    return [step if step.name in wanted or not names else replace(step, needs=(), work=left_out) for step in planned]


def run(
    kit: Path,
    python: str,
    install_options: dict[str, str],
    out: Path,
    keep: Path | None,
    seconds: int,
    names: list[str],
) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gpu-kit-") as temporary:
        work = (keep or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        results = Results(out, seconds)
        builder = Builder(kit, work, results)
        trials = Trials(builder, Path(temporary, "ranks"))
        planned = only(names, steps(builder, trials, python, install_options))
        results.announce([step.name for step in planned])
        try:
            for step in planned:
                results.attempt(step.name, step.share * seconds, step.needs, step.work)
                _archive(trials.folder, out / "ranks.tar.gz")
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            _archive(trials.folder, out / "ranks.tar.gz")
            return 1
    print(f"Ran on a GPU: {', '.join(results.ran_on_gpu) or 'nothing'}. See {results.file}.")
    return 0 if results.all_passed else 1


def _archive(folder: Path, archive: Path) -> None:
    """Every rank's own records, with NCCL's logs."""
    if folder.exists():
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(folder, folder.name)
