"""Slow and lasting losses of speed, on generated histories."""

import random
from types import SimpleNamespace

from hvdkit.results.history import against_history
from hvdkit.results.store import Results
from hvdkit.site.model import Site
from support.stored import night

BUILD = SimpleNamespace(module="horovod/0.28.1-full-openmpi", build="horovod/0.28.1-full-openmpi-20260101.aaaa")
NOISE = 0.05


def nightly(speeds):
    """Yields each night's verdict on history, and keeps it with the run as `verify` does."""
    newest_first = []
    for day, speed in enumerate(speeds):
        run = night(BUILD, day, speed=speed)
        (verdict,) = against_history(run, newest_first, 0.1)
        newest_first.insert(0, run.model_copy(update={"checks": [*run.checks, verdict]}))
        yield verdict


def noisy(levels, seed):
    noise = random.Random(seed)
    return [100 * level * noise.gauss(1, NOISE) for level in levels]


def test_a_decay_of_one_and_a_half_percent_a_night_is_caught_before_it_reaches_20():
    levels = [1] * 20 + [0.985**day for day in range(1, 15)]
    assert levels[-1] > 0.8
    caught = [any(verdict.result == "fail" for verdict in [*nightly(noisy(levels, seed))][20:]) for seed in range(100)]
    assert sum(caught) >= 99


def test_noise_raises_less_than_one_alarm_a_year():
    years = 8  # scripts/bench-history runs a thousand
    alarms = sum(verdict.result == "fail" for seed in range(years) for verdict in nightly(noisy([1] * 365, seed)))
    assert alarms < years / 2


def test_a_drop_is_never_forgotten_and_its_first_night_is_named():
    *_, last = nightly(noisy([1] * 12 + [0.5] * 230, seed=1))
    assert last.result == "fail"
    assert f"since {night(BUILD, 12).started:%F}" in last.reason


def test_the_night_after_the_cure_passes():
    verdicts = [verdict.result for verdict in nightly([100, 101, 99, 100, 101, 99, 100, 60, 61, 60, 60, 100])]
    assert verdicts[-5:] == ["fail"] * 4 + ["pass"]


def test_what_changed_on_that_night_is_named():
    rebuilt = SimpleNamespace(module=BUILD.module, build=f"{BUILD.module}-20260109.bbbb")
    before = [night(BUILD, day, speed=100 + day % 3, conditions={"kernel": "6.1.0-17"}) for day in range(8)]
    after = [night(rebuilt, day, speed=70, conditions={"kernel": "6.1.0-18"}) for day in (8, 9)]
    tonight = night(rebuilt, 10, speed=70, conditions={"kernel": "6.1.0-19"})
    (verdict,) = against_history(tonight, [*before, *after][::-1], 0.1)
    assert f"since {night(BUILD, 8).started:%F}" in verdict.reason
    assert f"build from {BUILD.build} to {rebuilt.build}" in verdict.reason
    assert "kernel from 6.1.0-17 to 6.1.0-18" in verdict.reason


def test_the_start_of_a_decay_is_found():
    *_, last = nightly([100 + day % 2 for day in range(20)] + [100 * 0.985**day for day in range(1, 13)])
    assert any(f"falling since about {night(BUILD, day).started:%F}" in last.reason for day in range(19, 29))


def test_large_speeds_are_written_out():
    *_, last = nightly([18560, 6641])
    assert "from 18,560 to 6,641 images/s" in last.reason


def test_stored_runs_keep_the_reference_for_ever(prefix):
    results, speeds = Results(Site(), prefix), noisy([1] * 12 + [0.5] * 230, seed=1)
    for day, (speed, verdict) in enumerate(zip(speeds, nightly(speeds), strict=True)):
        results.save(night(BUILD, day, {"history": verdict.result}, speed=speed))
    (verdict,) = against_history(night(BUILD, 242, speed=50), results.history(BUILD.module, "cpu"), 0.1)
    assert verdict.result == "fail"
