"""Results as metrics, for the textfile collector of Prometheus's node exporter. docs/verify.md lists them.

The build's name is a label of one metric only, so that the others keep their history when a module is rebuilt.
"""

from collections.abc import Sequence
from statistics import median
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from hvdkit.results.nodes import NodeStatus, suspects_among
from hvdkit.results.runs import Verdict
from hvdkit.results.status import ModuleStatus
from hvdkit.site.model import Site
from hvdkit.site.schedulers.table import LOCAL

_PLACE = ["module", "partition"]


def render_report(statuses: list[ModuleStatus], site: Site, nodes: Sequence[NodeStatus] = ()) -> str:
    # Only what users can load: a failed candidate needs no alert, and a removed module would be overdue for ever.
    live = [status for status in statuses if status.is_live]
    registry = CollectorRegistry()
    _add_modules(registry, live)
    _add_checks(registry, live)
    _add_training_speeds(registry, live)
    _add_allreduce_speeds(registry, live)
    _add_nodes(registry, nodes)
    return generate_latest(registry).decode()


def _gauge(registry: CollectorRegistry, name: str, meaning: str, labels: list[str]) -> Gauge:
    return Gauge(name, meaning, labels, namespace="hvdkit", registry=registry)


def _place(status: ModuleStatus) -> tuple[str, str]:
    return status.module, status.partition or ""


def _add_modules(registry: CollectorRegistry, statuses: list[ModuleStatus]) -> None:
    info = _gauge(registry, "module_info", "The build that a module loads.", ["module", "build"])
    last_run = _gauge(registry, "last_run_timestamp_seconds", "When that build was last checked; 0 if never.", _PLACE)
    slower = _gauge(registry, "slower_than_reference", "1 if the check `history` found a drop in speed.", _PLACE)
    on_a_cluster = {status.module for status in statuses if status.partition != LOCAL}
    for status in statuses:
        info.labels(status.module, status.build).set(1)
        if status.partition != LOCAL or status.module not in on_a_cluster:  # no night repeats a `verify --local`
            ran = status.verdict.last_run
            last_run.labels(*_place(status)).set(ran.timestamp() if ran else 0)
        failed = (latest.check for latest in status.verdict.with_verdict("fail"))
        slower.labels(*_place(status)).set(any(check.kind == "history" and not check.is_unmet for check in failed))


def _add_checks(registry: CollectorRegistry, statuses: list[ModuleStatus]) -> None:
    labels = [*_PLACE, "check"]
    verdicts = _gauge(registry, "check_verdict", "1 for the verdict that stands, else 0.", [*labels, "verdict"])
    times = _gauge(registry, "check_timestamp_seconds", "When the run that gave that verdict started.", labels)
    for status in statuses:
        for latest in status.verdict.checks:
            times.labels(*_place(status), latest.check.name).set(latest.time.timestamp())
            for verdict in (*get_args(Verdict), "stale"):
                holds = verdict == status.verdict.counts_as(latest)
                verdicts.labels(*_place(status), latest.check.name, verdict).set(holds)


def _add_training_speeds(registry: CollectorRegistry, statuses: list[ModuleStatus]) -> None:
    labels = [*_PLACE, "benchmark", "framework", "workload", "nodes"]
    throughput = _gauge(
        registry, "throughput_images_per_second", "The median throughput of all ranks together.", labels
    )
    efficiency = _gauge(registry, "scaling_efficiency_ratio", "Throughput a rank, over the smallest job's.", labels)
    for status in statuses:
        for series in status.series:
            for point in series.points:
                values = (*_place(status), series.benchmark, series.framework, series.workload, point.nodes)
                throughput.labels(*values).set(median(point.samples))
                efficiency.labels(*values).set(point.efficiency)


def _add_allreduce_speeds(registry: CollectorRegistry, statuses: list[ModuleStatus]) -> None:
    labels = [*_PLACE, "framework", "device", "nodes"]
    latency = _gauge(registry, "allreduce_latency_seconds", "The median time for the smallest message.", labels)
    bandwidth = _gauge(registry, "allreduce_bus_bandwidth_bytes_per_second", "The best of all message sizes.", labels)
    for status in statuses:
        for sweep in (sweep for sweep in status.sweeps if sweep.messages):
            values = (*_place(status), sweep.framework, sweep.device, sweep.nodes)
            latency.labels(*values).set(median(sweep.messages[0].seconds))
            bandwidth.labels(*values).set(max(message.bus_bandwidth for message in sweep.messages))


def _add_nodes(registry: CollectorRegistry, nodes: Sequence[NodeStatus]) -> None:
    count = _gauge(registry, "suspect_nodes", "How many of the tested nodes are suspect.", ["partition"])
    info = _gauge(registry, "suspect_node_info", "A suspect node and its fault.", ["partition", "node", "fault"])
    labels = ["partition", "node", "check", "verdict"]
    checks = _gauge(registry, "node_check_info", "The verdict of a check of a node's hardware.", labels)
    for node in nodes:
        count.labels(node.partition).inc(node.state == "suspect")
        for check in node.checks:
            checks.labels(node.partition, node.node, check.name, check.result).set(1)
    for node in suspects_among(nodes):
        for fault in node.faults or [""]:
            info.labels(node.partition, node.node, fault).set(1)
