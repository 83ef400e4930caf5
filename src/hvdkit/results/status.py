"""The status of each module on each partition, with its measurements: all that a format of `hvdkit report` shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from hvdkit.errors import InputError
from hvdkit.jobs.saved_tuning import Tuning, Tunings
from hvdkit.publish.build_folders import Build
from hvdkit.publish.manifest import Manifest
from hvdkit.publish.prefix import Prefix
from hvdkit.publish.render import summary
from hvdkit.results.nodes import NodeStatus, node_statuses, suspects_among
from hvdkit.results.runs import PartitionVerdict, Run, Series, State, Sweep
from hvdkit.results.store import Results, results_name
from hvdkit.results.verdict import as_of_today, verdict_after
from hvdkit.site.schedulers.table import LOCAL
from hvdkit.site.values import suggestion

RUNS_SHOWN = 30  # the files of older runs are not read


@dataclass(frozen=True)
class ModuleStatus:
    """Of one build on one partition: the build that users load, or a candidate to replace it."""

    module: str
    build: str
    partition: str | None = None  # None for a module with no results at all
    verdict: PartitionVerdict = field(default_factory=PartitionVerdict)
    runs: list[Run] = field(default_factory=list)  # newest first; the live build has its predecessors' too
    is_candidate: bool = False
    is_removed: bool = False  # hvdkit built the module, and the prefix now holds only others
    built_with: str | None = None  # None for a build that isn't in the prefix
    tuning: Tuning | None = None
    suspects: list[NodeStatus] = field(default_factory=list)  # among the partition's nodes

    @property
    def state(self) -> State:
        return self.verdict.state

    @property
    def is_live(self) -> bool:
        return not (self.is_candidate or self.is_removed)

    @property
    def title(self) -> str:
        return (self.build if self.is_candidate else self.module) + (f" on {self.partition}" if self.partition else "")

    @property
    def series(self) -> list[Series]:
        """The build's latest throughput and efficiency for each workload."""
        return list({each.title: each for run in self._own_runs() for each in run.series if each.points}.values())

    @property
    def sweeps(self) -> list[Sweep]:
        """The build's latest latency and bandwidth for each framework and device."""
        return list({(each.framework, each.device): each for run in self._own_runs() for each in run.sweeps}.values())

    def _own_runs(self) -> list[Run]:
        return [run for run in reversed(self.runs) if run.build == self.build]


def module_statuses(prefix: Prefix, builds: list[Build], results: Results, module: str | None) -> list[ModuleStatus]:
    """For each module that is installed or has results, or only for `module`. A candidate follows its live build."""
    histories = results.histories()
    names = {*(build.module for build in builds), *(f"horovod/{name}" for name, _ in histories)}
    if module:
        wanted = f"horovod/{results_name(module)}"
        if wanted not in names and not builds:
            raise InputError(f"There are no results for '{module}'; {suggestion(wanted, names)}")
        names = {wanted if wanted in names else prefix.identify(module).module}
    suspects = suspects_among(node_statuses(results))
    found = []
    for name in sorted(names):
        own = [build for build in builds if build.module == name]
        own_histories = [paths for (short_name, _), paths in histories.items() if f"horovod/{short_name}" == name]
        statuses = [
            each for paths in own_histories for each in _on_one_partition(prefix, own, results, paths, suspects)
        ]
        if any(status.partition != LOCAL for status in statuses):  # `verify --local` isn't expected of each build
            statuses = [status for status in statuses if status.partition != LOCAL or status.verdict.last_run]
        if own and not statuses:
            live = _live_build(prefix, own)
            statuses = [ModuleStatus(name, live.build, built_with=_built_with(live))]
        elif builds and not own:  # a module that the site wrote has no builds: its runs bear its own name
            statuses = [replace(status, is_removed=status.build != status.module) for status in statuses]
        found += statuses
    if not found:
        raise InputError(f"There are no results in {results.folders[0]}. Run `hvdkit verify`, or pass --results.")
    return found


def _on_one_partition(
    prefix: Prefix, builds: list[Build], results: Results, paths: list[Path], suspects: list[NodeStatus]
) -> Iterator[ModuleStatus]:
    recent = list(islice(results.read(paths), RUNS_SHOWN))
    if not recent:
        return
    module, partition = recent[0].module, recent[0].partition

    def status(name: str, build: Build | None, runs: list[Run], is_candidate: bool = False) -> ModuleStatus:
        return ModuleStatus(
            module=module,
            build=name,
            partition=partition,
            verdict=as_of_today(verdict_after(results.read(paths, name)), results, build),
            runs=runs or list(islice(results.read(paths, name), 1)),
            is_candidate=is_candidate,
            built_with=_built_with(build),
            tuning=_tuning(prefix, build, partition),
            suspects=[suspect for suspect in suspects if suspect.partition == partition],
        )

    if not builds:
        yield status(recent[0].build, None, recent)
        return
    live = _live_build(prefix, builds)
    candidates = {build.build: build for build in builds if build is not live and not prefix.was_live(build)}
    yield status(live.build, live, [run for run in recent if run.build not in candidates])
    for name, build in candidates.items():
        if runs := [run for run in recent if run.build == name]:
            yield status(name, build, runs, is_candidate=True)


def _live_build(prefix: Prefix, builds: list[Build]) -> Build:
    return next(filter(prefix.is_live, builds), builds[-1])


def _built_with(build: Build | None) -> str | None:
    if isinstance(build, Manifest):
        return summary(build.plan)
    return build.problem if build else None


def _tuning(prefix: Prefix, build: Build | None, partition: str) -> Tuning | None:
    if not isinstance(build, Manifest):
        return None
    return Tunings(prefix, build.module).by_partition(build.plan.event_loop).get(partition)
