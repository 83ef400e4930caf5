"""The HTML page of `hvdkit report`. It has no script and loads no other file, so it can be sent by mail."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timezone
from statistics import median

from hvdkit.report.chart import Chart, Dot, Line, number, pages
from hvdkit.results.check_names import KINDS
from hvdkit.results.nodes import NodeStatus, checks_by_result, commands_to_avoid, folded
from hvdkit.results.runs import Run, Series, Sweep
from hvdkit.results.status import RUNS_SHOWN, ModuleStatus
from hvdkit.results.verdict import age
from hvdkit.site.model import Site
from hvdkit.site.schedulers.find import scheduler_of

WORST_FIRST = ("fail", "undecided", "stale", "pass", "skip")
MAX_OPEN_SECTIONS = 6  # with more modules than this, only the sections of failed ones start expanded
WIDE_RANGE = 16  # the axes are logarithmic if the largest node count is more than this many times the smallest


def render_report(statuses: list[ModuleStatus], site: Site, nodes: Sequence[NodeStatus] = ()) -> str:
    seen = dict.fromkeys(latest.check.kind for status in statuses for latest in status.verdict.checks)
    template = pages().get_template("report.html.j2")
    page = template.render(
        statuses=statuses,
        kinds=[*(kind for kind in seen if kind not in KINDS), *(kind for kind in KINDS if kind in seen)],
        cells=cells,
        nodes=nodes,
        node_note=_node_note,
        folded=folded,
        checks_by_result=checks_by_result,
        commands_to_avoid=lambda names: commands_to_avoid(names, scheduler_of(site).name),
        age=age,
        charts=lambda status: charts(status, site.verify.min_efficiency),
        median=median,
        all_open=len(statuses) <= MAX_OPEN_SECTIONS,
        runs_shown=RUNS_SHOWN,
        now=datetime.now(timezone.utc),
    )
    return page.encode(errors="replace").decode()  # a path need not be UTF-8


def cells(status: ModuleStatus) -> dict[str, tuple[str, str]]:
    """One row of the table of modules and checks: for each kind of check, its worst result and all its reasons."""
    found: dict[str, tuple[str, str]] = {}
    for verdict in WORST_FIRST:
        for latest in status.verdict.with_verdict(verdict):
            check = latest.check
            worst, reasons = found.get(check.kind, (verdict, ""))
            found[check.kind] = worst, f"{reasons}\n{check.name}, {age(latest.time)}: {check.reason}".strip()
    return found


def _node_note(node: NodeStatus) -> str:
    figures = [f"{number(node.bandwidth / 1e6)} MB/s"] if node.bandwidth else []
    figures += [f"{number(node.speed)} images/s"] if node.speed else []
    return ", ".join([f"{node.node}: {node.fault or node.state}", *figures, age(node.time)])


def charts(status: ModuleStatus, min_efficiency: float) -> Iterator[Chart]:
    titles = dict.fromkeys(series.title for run in status.runs for series in run.series)
    colours = {title: colour for colour, title in enumerate(titles)}
    if series := status.series:
        yield _throughput(series, colours)
    if scaled := [each for each in series if len(each.points) > 1]:
        yield _efficiency(scaled, colours, min_efficiency)
    yield _bandwidth(status.sweeps)
    if sum(bool(run.series) for run in status.runs) > 1:
        yield _history(status.runs[::-1], colours)


def _node_ticks(series: list[Series]) -> dict[float, str]:
    return {point.nodes: f"{point.nodes:,}" for each in series for point in each.points}


def _throughput(series: list[Series], colours: dict[str, int]) -> Chart:
    lines, ticks = [], _node_ticks(series)
    for each in series:
        measured = []
        for point in each.points:
            speed, spread = median(point.samples), (min(point.samples), max(point.samples))
            measured.append(Dot(point.nodes, speed, f"{number(speed)} images/s, {point.ranks:,} ranks", spread))
        ideal = [Dot(dot.x, measured[0].y * dot.x / measured[0].x) for dot in measured]
        lines += [Line("", ideal, colours[each.title], dashed=True), Line(each.title, measured, colours[each.title])]
    wide = max(ticks) > WIDE_RANGE * min(ticks)
    return Chart("Images per second (dashed: ideal scaling)", "nodes", lines, ticks, log_x=wide, log_y=wide)


def _efficiency(series: list[Series], colours: dict[str, int], threshold: float) -> Chart:
    lines, ticks = [], _node_ticks(series)
    for each in series:
        base, *points = each.points
        dots = [Dot(base.nodes, 100, "the baseline")]
        for point in points:
            spread, poor = (100 * point.low, 100 * point.high), point.efficiency < threshold
            dots.append(Dot(point.nodes, 100 * point.efficiency, f"{point.efficiency:.0%}", spread, poor))
        lines.append(Line(each.title, dots, colours[each.title]))
    required = Line(f"required: {threshold:.0%}", [Dot(nodes, 100 * threshold) for nodes in sorted(ticks)], dashed=True)
    return Chart("Scaling efficiency, %", "nodes", [*lines, required], ticks, log_x=True)


def _bandwidth(sweeps: list[Sweep]) -> Chart:
    lines = []
    ticks: dict[float, str] = {}
    for colour, sweep in enumerate(sweeps):
        dots = []
        for message in sweep.messages:
            size, speed = message.bytes, message.bus_bandwidth / 1e6
            ticks[size] = f"{size / 2**20:g} MiB" if size >= 2**20 else f"{size / 2**10:g} KiB"
            note = f"{ticks[size]}: {number(speed)} MB/s, {number(median(message.seconds) * 1e3)} ms"
            dots.append(Dot(size, speed, note))
        where = "one node" if sweep.nodes == 1 else f"{sweep.nodes:,} nodes"
        lines.append(Line(f"{sweep.framework}, {sweep.device}, {sweep.ranks:,} ranks on {where}", dots, colour))
    return Chart("Allreduce bus bandwidth, MB/s", "message size", lines, ticks, log_x=True, log_y=True)


def _history(oldest_first: list[Run], colours: dict[str, int]) -> Chart:
    """Each benchmark's speed over time, at the largest rank count of its latest run, so that the points compare."""
    runs = [run for run in oldest_first if run.series]
    ranks = {series.title: series.points[-1].ranks for run in runs for series in run.series if series.points}
    dots: dict[str, list[Dot]] = {title: [] for title in ranks}
    for place, run in enumerate(runs):
        failed = run.state == "fail"
        for series in run.series:
            for speed in (median(point.samples) for point in series.points if point.ranks == ranks[series.title]):
                note = f"{run.started:%Y-%m-%d %H:%M}: {number(speed)} images/s"
                dots[series.title].append(Dot(place, speed, note, alarming=failed))
    lines = [Line(f"{title}, {ranks[title]:,} ranks", dots[title], colours[title]) for title in ranks]
    ticks: dict[float, str] = {place: f"{run.started:%d %b}" for place, run in enumerate(runs)}
    return Chart("Images per second in each run", "runs; a red ring marks a failed run", lines, ticks)
