"""How the ranks meet: in a round, each reports on its optimizers, and then all act on everyone's reports.

One round serves all the optimizers of a process set, so ranks whose backward passes reached different ones still meet.
Equal reports cost one sum of 40 bytes, on the host.
"""

from __future__ import annotations

import functools
import gc
import hashlib
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from horovod.torch import _lifecycle, mpi_ops
from horovod.torch._beside_ddp import refuse_what_ddp_reduces
from horovod.torch._consensus import Consensus, Vote

from .guard import Guard, checksums
from .settings import Settings, name_the_rest, parameters_of

Report = dict[str, Any]
now = mpi_ops.mpi_lib.horovod_torch_now  # puts this rank's gradients, rounds and steps in order

DIFFERENT_PARAMETERS = (
    "Horovod's ranks have wrapped different optimizers: their parameters' names, shapes or numbers differ, or one "
    "exists on some ranks only. Every rank must call DistributedOptimizer and add_param_group alike."
)
DIFFERENT_STEPS = (
    "Horovod's ranks are out of step: some have called optimizer.step() {} times and some {} times. Either a rank "
    "skipped a step, or it ran more backward passes than the others and than backward_passes_per_step. "
    "A rank that has run out of data should call hvd.join()."
)
CHANGED_WHILE_POSTPONED = (
    "Gradients were changed before Horovod had reduced them. backward() could not reduce them, because other ranks had "
    "run no backward pass and were waiting in another collective. Call optimizer.synchronize() on every rank first."
)

_members: weakref.WeakValueDictionary[int, Member] = weakref.WeakValueDictionary()  # in the order of their making
_meetings: dict[tuple[int, ...], Meeting] = {}


class Member:
    """One optimizer, as the other ranks know it. A subclass says what it reports and reduces."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, names: dict[torch.Tensor, str], settings: Settings, is_copy: bool
    ) -> None:
        self.optimizer, self.names, self.settings = weakref.ref(optimizer), names, settings
        self.is_copy = is_copy  # made by pickle or deepcopy, perhaps on one rank only
        self.scaler: Callable[[], Any] = lambda: None
        self.guard = Guard()
        self.listed: list[torch.Tensor] = []
        self.parameters: list[torch.Tensor] = []  # by name, since ranks may list them in different orders
        self.gradients = mpi_ops.mpi_lib.Gradients()  # in that order; see torch/gradients.h
        self.steps = 0  # those that used reduced gradients
        self.was_used = False  # since the last join()
        self.trained: set[int] = set()  # the parameters that have been reduced since the guard last looked
        self.use_key("")
        _members[now()] = self

    @property
    def meeting(self) -> Meeting:
        return meeting_of(self.settings.process_set)

    def follow(self) -> None:
        """Catches up with a postponed round, and with param_groups, which scripts also edit directly."""
        mpi_ops.mpi_lib.horovod_torch_set_training_thread()
        self.meeting.finish_postponed()
        self.gradients.kind = self.settings.op, self.settings.process_set.process_set_id or 0
        listed = parameters_of(self.optimizer())
        if len(listed) != len(self.listed) or not all(map(operator.is_, listed, self.listed)):
            refuse_what_ddp_reduces(self.optimizer())
            name_the_rest(self.optimizer(), self.names)
            self.listed, self.parameters = listed, sorted(set(listed), key=self.names.__getitem__)
            self.watch_parameters()
            self.use_key("")

    def family(self) -> str:
        """Optimizers such as a GAN's two can have the same."""
        description = repr([self.is_copy, *((self.names[each], tuple(each.shape)) for each in self.parameters)])
        return hashlib.blake2b(description.encode(), digest_size=4).hexdigest()

    def use_key(self, key: str) -> None:
        """A key is the same on every rank, and given when first needed. What was agreed under the last is dropped."""
        self.key = key
        self.trained.clear()

    def restart(self) -> None:
        """After a failure or a shutdown. A worker that joins an elastic job starts from nothing, so all do."""
        self.use_key("")
        self.guard.restart()
        self.steps = 0

    def note_use(self) -> None:
        self.was_used = True
        self.meeting.progress += 1

    def after_step(self) -> None:
        self.steps += 1
        self.note_use()
        self.guard.note_rates(self.optimizer())
        if self.guard.to_mend:
            self.guard.mend(self.optimizer(), self.settings.process_set)

    def full_report(self) -> Report:
        guard = self.guard.report(self.steps + 1, lambda: self.gradients.at(self.gradients.offer()[0]))
        return {**self.report(), "steps": self.steps, "guard": guard}

    def judge(self, reports: Sequence[Report], voters: int) -> None:
        for fault in filter(None, (report.get("fault") for report in reports)):
            raise RuntimeError(fault)
        if len(steps := {report["steps"] for report in reports}) > 1:
            raise RuntimeError(DIFFERENT_STEPS.format(min(steps), max(steps)))
        step, peers = self.steps + 1, self.settings.process_set
        if self.guard.judge_reports([report["guard"] for report in reports], step, voters, peers) and self.trained:
            trained, self.trained = [self.parameters[index] for index in sorted(self.trained)], set()
            self.guard.compare_weights({self.names[each]: each for each in trained}, step, peers)

    def watch_parameters(self) -> None:
        """For a subclass that follows backward passes."""

    def report(self) -> Report:
        raise NotImplementedError

    def reduce(self, reports: Sequence[Report], has_everyone: bool, began_at: int) -> None:
        raise NotImplementedError


class Meeting:
    """The rounds of one process set."""

    def __init__(self, process_set: mpi_ops.ProcessSet) -> None:
        self.peers = Consensus(process_set)
        self.rounds = 0
        self.progress = 0  # counts all that a rank misses by joining
        self._postponed: Callable[[], None] | None = None

    def members(self) -> list[Member]:
        return [member for member in _members.values() if member.meeting is self]

    def give_keys(self, families: set[str]) -> dict[str, Member]:
        """Needs no message. Counting from the newest, an old optimizer that one rank has kept shifts no other's key."""

        def waiting() -> list[Member]:
            return [each for each in reversed(self.members()) if not each.key and each.family() in families]

        if len(waiting()) > len(families):
            gc.collect()  # or a dropped optimizer could still count on some ranks
        counts = dict.fromkeys(families, 0)
        for member in waiting():
            counts[family := member.family()] += 1
            member.use_key(f"{family}.{self.rounds}.{counts[family]}")
        return {member.key: member for member in self.members() if member.key}

    def hold(self, members: Sequence[Member], may_postpone: bool = False) -> None:
        """If the others wait in a collective of the script's, as after an empty batch, the round can be postponed."""
        self.finish_postponed()
        if not all(member.key for member in members):
            self.give_keys({member.family() for member in members if not member.key})
        by_key = {member.key: member for member in members}
        vote = self.peers.vote("round", {key: by_key[key].full_report() for key in sorted(by_key)})
        if not may_postpone or vote.wait_unless_stuck():
            self._finish(vote, by_key)
            return
        left = [(each.gradients.snapshot(range(len(each.gradients))), _checksums_of(each)) for each in members]
        self._postponed = functools.partial(self._resume, vote, by_key, left)

    def finish_postponed(self) -> None:
        if self._postponed:
            resume, self._postponed = self._postponed, None
            resume()

    def _resume(self, vote: Vote, by_key: dict[str, Member], left: list[tuple[Any, list[int]]]) -> None:
        for (key, member), (snapshot, sums) in zip(by_key.items(), left, strict=True):
            if snapshot.has_changed() or sums != _checksums_of(member):  # a change through .data shows only in those
                vote.message[key]["fault"] = CHANGED_WHILE_POSTPONED
        self._finish(vote, by_key)

    @torch.no_grad()
    def _finish(self, vote: Vote, by_key: dict[str, Member]) -> None:
        try:
            messages, voters = self.peers.count(vote)
            if any(message.keys() != by_key.keys() for message in messages):
                messages, voters = self._report_on_all(sorted(set().union(*messages)), vote.message, by_key)
            reports = {by_key[key]: [message[key] for message in messages] for key in messages[0]}
            began_at = now()
            for member in reports:
                member.note_use()
                member.reduce(reports[member], voters == self.peers.process_set.size(), began_at)
        except BaseException:
            for member in by_key.values():
                member.restart()
            raise
        finally:
            self.rounds += 1
        for member in reports:  # only now, so that no transfer is left waiting for a rank that has raised
            member.judge(reports[member], voters)

    def _report_on_all(self, keys: list[str], own: Report, by_key: dict[str, Member]) -> tuple[list[Any], int]:
        """Adds to `by_key` the optimizers that other ranks have brought."""
        known = {member.key: member for member in self.members()}
        known |= self.give_keys({key.partition(".")[0] for key in keys if key not in known})
        by_key |= {key: known[key] for key in keys if key in known}
        message = {key: own.get(key) or by_key[key].full_report() if key in by_key else None for key in keys}
        messages, voters = self.peers.compare("round", message)
        if any(None in message.values() for message in messages):
            raise RuntimeError(DIFFERENT_PARAMETERS)
        return messages, voters


def _checksums_of(member: Member) -> list[int]:
    return checksums(each.grad for each in member.parameters if each.grad is not None)


def meeting_of(process_set: mpi_ops.ProcessSet) -> Meeting:
    """By its ranks, because the id of a set that was removed is given out again."""
    ranks = tuple(process_set.ranks or ()) if process_set.process_set_id else ()
    meeting = _meetings.get(ranks) or _meetings.setdefault(ranks, Meeting(process_set))
    meeting.peers.process_set = process_set
    return meeting


def _at_shutdown() -> None:
    _meetings.clear()
    for member in _members.values():
        member.restart()


_lifecycle.at_shutdown.append(_at_shutdown)
