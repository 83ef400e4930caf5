"""Results with just the checks and the speeds that a test needs."""

from datetime import datetime, timedelta, timezone

from hvdkit.results.runs import Check, Point, Run, Series

FIRST_NIGHT = datetime.now(timezone.utc).replace(second=0, microsecond=0) - timedelta(days=20)  # not yet stale
TOO_NOISY = "too noisy to judge against 75%: 80% (60% to 95%) on 2 nodes; use more repeats or idle nodes"


def night(build, day, results=None, *, speed=100, nodes=2, partition="cpu", workload="resnet50", **fields):
    """`results` maps the names of checks to `pass`, `fail`, `skip` or `noisy`. By default `ranks` passes."""
    checks = [
        Check(name=name, result="skip", reason=TOO_NOISY)
        if result == "noisy"
        else Check(name=name, result=result, reason=f"{name} on day {day}")
        for name, result in ({"ranks:pytorch": "pass"} | (results or {})).items()
    ]
    point = Point(nodes=nodes, ranks=nodes, samples=[speed], efficiency=1, low=1, high=1)
    return Run(
        module=build.module,
        build=build.build,
        partition=partition,
        started=FIRST_NIGHT + timedelta(days=day),
        checks=checks,
        series=[Series(benchmark="synthetic", framework="pytorch", workload=workload, points=[point])],
        **fields,
    )
