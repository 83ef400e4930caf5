"""The whole of `hvdkit verify --all`: every live module on every partition that it serves, and what has changed."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from hvdkit.errors import HvdkitError, InputError
from hvdkit.jobs.selected_build import SelectedBuild
from hvdkit.publish.build_folders import Build, UnreadableBuild
from hvdkit.publish.prefix import Prefix
from hvdkit.results.changes import Change, changes_in_nodes, changes_in_run
from hvdkit.results.nodes import NodeStatus, node_statuses
from hvdkit.results.store import Results
from hvdkit.site.model import Site
from hvdkit.verify.check_runner import CheckRunner, VerifyOptions
from hvdkit.verify.reframe_process import interrupted
from hvdkit.verify.run import Verified, new_log_folder, verify

MAX_MODULES_AT_ONCE = 32  # each has a ReFrame process on this host


@dataclass(frozen=True)
class NightlyRun:
    modules: list[Verified]
    changes: list[Change]
    logs: Path

    @property
    def suspects(self) -> list[NodeStatus]:
        return list({suspect.node: suspect for each in self.modules for suspect in each.suspects}.values())


class AllModules:
    def __init__(
        self, site: Site, prefix: Prefix, options: VerifyOptions, results_folder: Path | None, new: bool = False
    ) -> None:
        """The live builds; or, with `new`, those that are waiting to replace them."""
        builds = [build for build in prefix.all_builds() if prefix.is_live(build)]
        if not builds:
            raise InputError(f"Nothing is installed in {prefix.path}. Run `hvdkit install`, or pass --prefix.")
        if new and not (builds := [*prefix.waiting_builds().values()]):
            raise InputError("No module has a new build waiting. `hvdkit install --all --upgrade` makes them.")
        self._prefix = prefix
        self._results = Results(site, prefix, results_folder, prefix.manifests())
        self.logs = new_log_folder(self._results)
        self.runners: list[CheckRunner] = []
        self._unusable: list[Verified] = []
        refusals = []
        for build in builds:
            try:
                self.runners += self._runner(site, prefix, build, options, results_folder)
            except HvdkitError as error:
                self._unusable.append(Verified(build.module, build.build, self.logs, error=str(error)))
                refusals += [] if isinstance(build, UnreadableBuild) else [error]
        if refusals and not self.runners:  # a mistake in the options, most likely
            raise refusals[0]
        if not self.runners and not self._unusable:
            raise InputError(f"No module serves the partition {options.partition}.")

    def verify(self) -> NightlyRun:
        self._prefix.tidy()
        nodes_before = node_statuses(self._results)
        # Jobs that run on this host, or in its allocation, would slow each other.
        queued = all(runner.jobs[0].submitting for runner in self.runners)
        with ThreadPoolExecutor(MAX_MODULES_AT_ONCE if queued else 1) as pool:
            try:
                done = list(pool.map(self._verify_one, self.runners))
            except BaseException:
                interrupted.set()
                raise
        changes = [
            change
            for runner, verified in zip(self.runners, done, strict=True)
            for run in verified.runs
            for change in changes_in_run(runner.results, run)
        ]
        changes += changes_in_nodes(nodes_before, node_statuses(self._results))
        modules = sorted([*done, *self._unusable], key=lambda each: each.module)
        changes += [Change(each.module, "could not be checked", is_worse=True) for each in modules if each.error]
        changes.sort(key=lambda change: not change.is_worse)
        return NightlyRun(modules, changes, self.logs)

    def _runner(
        self, site: Site, prefix: Prefix, build: Build, options: VerifyOptions, results_folder: Path | None
    ) -> Iterator[CheckRunner]:
        """None for a module that doesn't serve the partition that was asked for."""
        selected = SelectedBuild.find(site, prefix, build.build)
        own_partition = None if options.local else selected.manifest.spec.partition
        if options.partition and not _serves(selected, options.partition):
            return
        options = replace(options, partition=options.partition or own_partition)
        results = Results(selected.site, prefix, results_folder)
        yield CheckRunner(selected, options, results, self.logs / build.module.removeprefix("horovod/"))

    def _verify_one(self, runner: CheckRunner) -> Verified:
        try:
            return verify(runner, beside_others=True)
        except (HvdkitError, OSError) as error:  # it must not cost the other modules their night
            build = runner.build.manifest
            return Verified(build.module, build.build, self.logs, error=str(error))


def _serves(build: SelectedBuild, partition: str) -> bool:
    if build.manifest.spec.partition:
        return build.manifest.spec.partition == partition
    is_known = partition in build.site.partition  # if not, planning its job says so, or asks the scheduler
    return not is_known or bool(build.site.partition[partition].gpus_per_node) == (build.manifest.plan.gpu != "none")
