"""Finds the faulty nodes among many by testing them in pairs, a round at a time.

A good result clears both nodes of a pair. A bad one counts against a node only if its partner was cleared, so each
doubtful node is paired anew with a cleared one. As long as there are too few of those, each round at least doubles the
number of pairs that can decide, so the rounds grow with log N at most.

A good result is close to the usual one, and reaches the bandwidth that the partition or the ports promise. If no node
reaches that, all are suspects: a cluster can be slow everywhere.
"""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

from hvdkit.results.nodes import Fault, NodeCheck, combined

Pair = tuple[str, str]

ALL_PAIRS_UP_TO = 4  # with so few nodes, one round can't show what is usual
BAD_RESULTS_TO_SUSPECT = 3  # other jobs can slow a pair once or twice
MIN_BANDWIDTH = 0.5  # as a share of the usual; pairs on different switches differ by less
MAX_JOBS_NOT_RUN = 2
TOO_FEW_PARTNERS = "it had too few healthy partners to be judged"


@dataclass(frozen=True)
class PairResult:
    nodes: Pair
    bandwidth: float = 0  # bytes a second
    speeds: dict[str, float] = field(default_factory=dict)  # of each node, with no communication
    checks: dict[str, list[NodeCheck]] = field(default_factory=dict)  # of each node
    failure: str | None = None
    not_run: str | None = None  # why its job never started, which is no evidence of anything

    def partner_of(self, node: str) -> str:
        return self.nodes[self.nodes[0] == node]


@dataclass(frozen=True)
class NodeFinding:
    state: Literal["healthy", "suspect", "undecided"]
    fault: Fault | None = None
    reason: str = ""


class NodeSearch:
    def __init__(self, nodes: list[str], min_speed: float) -> None:
        """A node is slow if it computes at less than the share `min_speed` of the usual speed."""
        self.rounds = 0
        self._results: dict[str, list[PairResult]] = {node: [] for node in nodes}
        self._min_speed = min_speed
        self._max_rounds = 1 + BAD_RESULTS_TO_SUSPECT + math.ceil(math.log2(max(len(nodes), 1)))
        self._withdrawn: dict[str, NodeFinding] = {}

    def add(self, results: Iterable[PairResult]) -> None:
        self.rounds += 1
        for result in results:
            for node in result.nodes:
                self._results[node].append(result)

    def withdraw(self, node: str, finding: NodeFinding) -> None:
        """For a node that can't be tested any more."""
        self._withdrawn[node] = finding

    def best_bandwidth(self, node: str) -> float | None:
        return max((result.bandwidth for result in self._measured(node)), default=None)

    def best_speed(self, node: str) -> float | None:
        return max((result.speeds[node] for result in self._measured(node) if node in result.speeds), default=None)

    def checks(self, node: str, finding: NodeFinding) -> list[NodeCheck]:
        """A failure that it shared with its partners counts only if the search has blamed it."""
        unproved = {"result": "skip", "shared": False, "reason": TOO_FEW_PARTNERS}
        return [
            check.model_copy(update=unproved) if check.shared and finding.state != "suspect" else check
            for check in self._checks(node)
        ]

    def _checks(self, node: str) -> list[NodeCheck]:
        return combined(check for result in self._results[node] for check in result.checks.get(node, []))

    @property
    def common_failure(self) -> str | None:
        """If no pair has worked, the fault is the module's or the whole network's."""
        if any(map(self._measured, self._results)):
            return None
        return next((each.failure for results in self._results.values() for each in results if each.failure), None)

    def next_round(self) -> list[Pair]:
        """Pairs that share no node. Empty when the search is over."""
        present = [node for node in self._results if node not in self._withdrawn]
        if self.rounds >= self._max_rounds:
            return []
        if len(present) <= ALL_PAIRS_UP_TO and (pairs := self._untried_pairs(present)):
            return pairs
        if self.rounds >= 2 and self.common_failure:
            return []
        findings = self.findings()
        cleared = [node for node in present if findings[node].state == "healthy"]
        doubtful = [node for node in present if findings[node].state == "undecided" and self._can_start(node)]
        if self.rounds:
            random.Random(self.rounds).shuffle(doubtful)
        pairs = []
        while doubtful and cleared:
            node = doubtful.pop()
            earlier = [result.partner_of(node) for result in self._results[node]]
            pairs.append((node, partner := min(cleared, key=earlier.count)))
            cleared.remove(partner)
        return pairs + list(zip(doubtful[::2], doubtful[1::2], strict=False))

    def findings(self) -> dict[str, NodeFinding]:
        bandwidths = {node: best for node in self._results if (best := self.best_bandwidth(node))}
        speeds = {node: best for node in self._results if (best := self.best_speed(node))}
        links, processors = _as_shares_of_the_usual(bandwidths), _as_shares_of_the_usual(speeds)
        as_usual = {
            node for node, link in links.items() if link >= MIN_BANDWIDTH and processors.get(node, 1) >= self._min_speed
        }
        shortfalls = {node: check.reason for node in bandwidths for check in self._checks(node) if check.shared}
        cleared = as_usual - shortfalls.keys()
        found = {
            node: NodeFinding("healthy")
            if node in as_usual
            else self._doubt(node, cleared or as_usual, links, processors)
            for node in self._results
        }
        for node in as_usual & shortfalls.keys():
            against_it = [result for result in self._measured(node) if result.partner_of(node) in cleared]
            if (len(against_it) if cleared else self.rounds) >= BAD_RESULTS_TO_SUSPECT:
                found[node] = NodeFinding("suspect", "low bandwidth", shortfalls[node])
            else:
                found[node] = NodeFinding("undecided", reason=TOO_FEW_PARTNERS)
        return found | self._withdrawn

    def _doubt(
        self, node: str, cleared: set[str], links: dict[str, float], processors: dict[str, float]
    ) -> NodeFinding:
        ran = [result for result in self._results[node] if not result.not_run]
        against_it = [result for result in ran if result.partner_of(node) in cleared]
        if len(against_it) < BAD_RESULTS_TO_SUSPECT:
            if self._results[node] and not ran:
                return NodeFinding("undecided", reason=f"its jobs didn't run: {self._results[node][-1].not_run}")
            return NodeFinding("undecided", reason=TOO_FEW_PARTNERS)
        partners = ", ".join(dict.fromkeys(result.partner_of(node) for result in against_it))
        if node not in links:
            return NodeFinding("suspect", "failing", f"it failed with each of {partners}: {against_it[-1].failure}")
        if processors.get(node, 1) < self._min_speed:
            reason = f"with no communication at all, it computes at {processors[node]:.0%} of the other nodes' speed"
            return NodeFinding("suspect", "slow processor", reason)
        # A slow link is a ceiling, which each result comes close to. Other jobs' traffic scatters them.
        bandwidths = [result.bandwidth for result in against_it if result.bandwidth] or [1]
        at_best = f"at best {(self.best_bandwidth(node) or 0) / 1e6:,.1f} MB/s, {links[node]:.1%} of the usual"
        if links[node] * max(bandwidths) / min(bandwidths) >= MIN_BANDWIDTH:
            return NodeFinding("undecided", reason=f"{at_best}, but its results vary too much to blame its link")
        return NodeFinding("suspect", "slow link", f"{at_best}, with {partners}")

    def _untried_pairs(self, nodes: list[str]) -> list[Pair]:
        pairs: list[Pair] = []
        for first, second in combinations(nodes, 2):
            is_free = not any({first, second} & set(pair) for pair in pairs)
            if is_free and not any(second in result.nodes for result in self._results[first]):
                pairs.append((first, second))
        return pairs

    def _measured(self, node: str) -> list[PairResult]:
        return [result for result in self._results[node] if result.bandwidth]

    def _can_start(self, node: str) -> bool:
        return sum(bool(result.not_run) for result in self._results[node]) < MAX_JOBS_NOT_RUN


def _as_shares_of_the_usual(values: dict[str, float]) -> dict[str, float]:
    """The usual value is the upper quartile, since each slow node also slows its partner."""
    usual = sorted(values.values())[len(values) * 3 // 4] if values else 1
    return {node: value / usual for node, value in values.items()}
