"""Says from a job's profile where its time goes: to a straggler, to the network, or outside Horovod."""

from collections import defaultdict
from pathlib import Path
from statistics import mean, median_high

from hvdkit.diagnose.finding import Finding, Severity, rank_ranges
from hvdkit.diagnose.job import words
from hvdkit.diagnose.job.profile import RankProfile, read_profile

_SHORTEST_SECONDS = 1
# Shares of a rank's time from which on they are reported.
_LOST_TO_A_STRAGGLER = 0.2
_WAITING = 0.3
_COMMUNICATING = 0.3
_LOADING = 0.3
# Tensors this large that move this slowly have less than Gigabit Ethernet under them.
_LARGE_TENSOR_BYTES = 64_000
_SLOW_BYTES_PER_SECOND = 50e6


def explain_profile(folder: Path, not_before: float = 0) -> list[Finding]:
    ranks, unreadable = read_profile(folder, not_before)
    findings = judge_profile(ranks)
    if unreadable:
        cause = (
            f"{len(unreadable)} of the profile's files can't be read, or are from a newer Horovod, and are left out."
        )
        findings.append(Finding("not-inspected", "warning", str(unreadable[0]), cause, ""))
    return findings


def judge_profile(ranks: list[RankProfile]) -> list[Finding]:
    ranks = [each for each in ranks if each.seconds.total >= _SHORTEST_SECONDS]
    if not ranks:
        cause = "The profile is too short to judge. It counts from the job's first allreduce to its latest collective."
        return [Finding("not-inspected", "note", "", cause, "")]
    found = (_straggler(ranks) or _all_wait(ranks), _network(ranks), _data_loading(ranks))
    return [finding for finding in found if finding] or [_outside_horovod(ranks)]


def _straggler(ranks: list[RankProfile]) -> Finding | None:
    """The rank that arrives last is the one that never waits."""
    usual, least = (
        median_high(_share([each], "waiting") for each in ranks),
        min(_share([each], "waiting") for each in ranks),
    )
    if usual - least < _LOST_TO_A_STRAGGLER:
        return None
    limit = (usual + least) / 2
    slow = [each for each in ranks if _share([each], "waiting") < limit]
    others = [each for each in ranks if _share([each], "waiting") >= limit]
    several = len(slow) > 1
    cause = (
        f"{_name(slow)} {'hold' if several else 'holds'} up the job: {'they spend' if several else 'it spends'} "
        f"{_seconds(slow, 'outside'):.1f} s outside Horovod where the others spend "
        f"{_seconds(others, 'outside'):.1f} s, so the others wait for {_share(others, 'waiting'):.0%} of their time"
    )
    theirs = _places(others)
    extra = {place: share - theirs.get(place, 0) for place, share in _places(slow).items()}
    if extra and extra[place := max(extra, key=extra.__getitem__)] > (usual - least) / 2:
        cause += f". Most of the extra time goes at {place}"
    hosts = {each.host for each in slow}
    fix = "If that is extra work, such as checkpoints, logging or a larger shard, share it out or do it less often."
    if hosts.isdisjoint(each.host for each in others):
        fix += (
            f"\nIf all ranks do the same work, leave {words.host_list(hosts)} out of the next job, and tell an admin."
        )
    else:
        fix += "\nIf all ranks do the same work, check whether it shares its cores or its GPU with another process."
    numbers = rank_ranges(each.rank for each in slow)
    return Finding("straggler", "error", _figures(slow, others), words.sentence(cause), fix, ranks=numbers)


def _all_wait(ranks: list[RankProfile]) -> Finding | None:
    if (share := _share(ranks, "waiting")) < _WAITING:
        return None
    cause = (
        f"The ranks wait for each other for {share:.0%} of their time, and none is always the last. "
        "Either their steps vary in length, or the steps are so short that agreeing on each collective takes this long."
    )
    fix = "Give each rank's batch the same amount of work, use larger batches, and leave HOROVOD_CYCLE_TIME unset."
    if not any(each.bytes for each in ranks):
        cause += " Or the network is slow: with PyTorch's own back ends, communicating counts as waiting."
    return Finding("straggler", "warning", _figures(ranks), cause, fix)


def _network(ranks: list[RankProfile]) -> Finding | None:
    if (share := _share(ranks, "communicating")) < _COMMUNICATING:
        return None
    if any(each.used_gpu for each in ranks):
        cause = (
            f"Collectives are under way for {share:.0%} of the time. On GPUs that includes waiting for the kernels "
            "that were queued before them, on any rank, so the profile can't tell the network from the computation."
        )
        return Finding("network", "note", _figures(ranks), cause, "To measure the network alone: hvdkit verify")
    moved = mean(each.bytes for each in ranks)
    rate = moved / _seconds(ranks, "communicating")
    is_slow = rate < _SLOW_BYTES_PER_SECOND and moved > _LARGE_TENSOR_BYTES * mean(each.operations for each in ranks)
    cause = (
        f"The network holds up the job: the ranks communicate for {share:.0%} of their time, "
        f"in which each exchanges {moved / 1e6:,.1f} MB of tensors at {rate / 1e6:,.1f} MB/s."
    )
    fix = (
        "Check that MPI uses the fast network: hvdkit verify\n"
        "If it does, communicate less: larger batches, backward_passes_per_step, or compression=hvd.Compression.fp16."
    )
    severity: Severity = "error" if is_slow else "warning"
    return Finding("network", severity, _figures(ranks), cause, fix)


def _data_loading(ranks: list[RankProfile]) -> Finding | None:
    if (share := mean(each.loading_share for each in ranks)) < _LOADING:
        return None
    cause = f"The time goes outside Horovod: the ranks spend {share:.0%} of it loading data.{_busiest_lines(ranks)}"
    fix = "Load ahead and in parallel (PyTorch's num_workers, tf.data's prefetch), or copy the data to local disks."
    return Finding("outside-horovod", "warning", _figures(ranks), cause, fix)


def _outside_horovod(ranks: list[RankProfile]) -> Finding:
    cause = (
        f"Neither a straggler nor the network holds up the job: {_share(ranks, 'outside'):.0%} of the time goes "
        f"outside Horovod, to computing or to loading data.{_busiest_lines(ranks)}"
    )
    return Finding("outside-horovod", "note", _figures(ranks), cause, "")


def _figures(*groups: list[RankProfile]) -> str:
    lines = []
    for ranks in groups:
        shares = ", ".join(f"{_share(ranks, key):.0%} {key}" for key in ("outside", "waiting", "communicating"))
        cores = [each.busy_cores for each in ranks if each.busy_cores is not None]
        busy = f"; {mean(cores):.1f} cores busy" if cores else ""
        lines.append(f"{_name(ranks)}: of {_seconds(ranks, 'total'):.1f} s, {shares}{busy}")
    if (count := sum(map(len, groups))) < (size := groups[0][0].size):
        lines.append(f"only {count} of the {size} ranks have a profile")
    return "\n".join(lines)


def _busiest_lines(ranks: list[RankProfile]) -> str:
    busiest = sorted(_places(ranks).items(), key=lambda item: -item[1])[:3]
    shares = ", ".join(f"{share:.0%} at {place}" for place, share in busiest if share >= 0.05)
    return f" By line: {shares}." if shares else ""


def _places(ranks: list[RankProfile]) -> dict[str, float]:
    shares: dict[str, float] = defaultdict(float)
    for place, share in (pair for each in ranks for pair in each.places):
        shares[place] += share / len(ranks)
    return shares


def _name(ranks: list[RankProfile]) -> str:
    return words.ranks_on_nodes({each.rank: each.host for each in ranks})


def _seconds(ranks: list[RankProfile], key: str) -> float:
    return float(mean(getattr(each.seconds, key) for each in ranks))


def _share(ranks: list[RankProfile], key: str) -> float:
    return float(mean(getattr(each.seconds, key) / each.seconds.total for each in ranks))
