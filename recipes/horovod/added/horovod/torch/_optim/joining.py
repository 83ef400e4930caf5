"""What join() does to optimizers: a rank hands in its gradients before it, and catches up after it."""

from __future__ import annotations

import gc
from collections.abc import Callable

import torch
from horovod.torch import _lifecycle, functions
from horovod.torch._broadcast.tensors import broadcast_dense
from horovod.torch.mpi_ops import ProcessSet, _basics, rank, size

from .reducer import Reducer, State
from .rounds import Meeting, Member, meeting_of, now


def _in_each_set(action: Callable[[Meeting], None]) -> None:
    """The global set comes last, so that no rank leaves join(), and perhaps the job, while others are busy."""
    for number, ranks in sorted(_basics._get_process_set_ids_and_ranks().items(), reverse=True):
        if rank() in ranks and len(ranks) > 1:
            process_set = ProcessSet(ranks)
            process_set.process_set_id = number
            action(meeting_of(process_set))


def _hand_in(meeting: Meeting) -> None:
    """The gradients of an accumulation that this rank's data has cut short count in the others' next round."""
    meeting.finish_postponed()

    def unfinished() -> list[Reducer]:
        return [each for each in meeting.members() if isinstance(each, Reducer) and each.is_unfinished()]

    if unfinished():
        gc.collect()  # the others may have let go of an optimizer that was dropped
    if reducers := unfinished():
        meeting.hold(reducers)


@torch.no_grad()
def _catch_up(meeting: Meeting) -> None:
    progress = [meeting.progress, meeting.rounds]
    everyone, _ = meeting.peers.compare("joined", progress)
    if len(everyone) > 1:
        leaders, _ = meeting.peers.compare("joined", rank() if progress == max(everyone) else size())
        meeting.progress, meeting.rounds = max(everyone)
        _follow_leader(meeting, min(leaders))
    for member in meeting.members():
        member.was_used = False


def _follow_leader(meeting: Meeting, leader: int) -> None:
    gc.collect()  # or a dropped optimizer could still count on some ranks
    # A rank that has missed an optimizer's every round has no key for it, so all take new ones.
    for member in meeting.members():
        member.follow()
        member.use_key("")
    members = meeting.give_keys({member.family() for member in meeting.members()})
    used = [key for key, member in members.items() if member.was_used and rank() == leader]
    lists, _ = meeting.peers.compare("joined", {"known": sorted(members), "used": used})
    for key in sorted({key for each in lists for key in each["used"]}):
        if all(key in each["known"] for each in lists):
            _take_over(members[key], leader)


def _take_over(member: Member, leader: int) -> None:
    peers, scaler = member.settings.process_set, member.scaler()
    functions.broadcast_parameters({member.names[each]: each for each in member.parameters}, leader, peers)
    functions.broadcast_optimizer_state(member.optimizer(), leader, process_set=peers)
    counters = member.steps, scaler and scaler.state_dict()
    member.steps, scale = functions.broadcast_object(counters, leader, "horovod.steps", peers)
    if scaler and scale:
        scaler.load_state_dict(scale)
    member.guard.restart()
    if isinstance(member, Reducer):
        _take_over_gradients(member, leader)


def _take_over_gradients(reducer: Reducer, leader: int) -> None:
    """Later passes may add to them. What a pass inside skip_synchronize() has left stays each rank's own."""
    peers = reducer.settings.process_set
    shared = reducer.gradients.not_from_a_pass()
    held = {index: gradient for index in shared if (gradient := reducer.parameters[index].grad) is not None}
    sparse = {index: gradient.cpu() for index, gradient in held.items() if gradient.is_sparse}
    outline = sorted(held), sparse, reducer.state is State.IDLE
    indices, sparse, are_used_up = functions.broadcast_object(outline, leader, "horovod.gradients", peers)
    results = {index: sparse[index].to(reducer.parameters[index].device) for index in sparse}
    for index in set(indices) - sparse.keys():
        is_dense = index in held and not held[index].is_sparse
        results[index] = held[index] if is_dense else torch.empty_like(reducer.parameters[index])
    dense = [(f"horovod.gradient.{index}", results[index]) for index in indices if index not in sparse]
    broadcast_dense(dense, leader, peers)
    for index in shared:
        reducer.parameters[index].grad = results.get(index)
    reducer.gradients.settle(shared)
    reducer.state = State.IDLE
    if are_used_up:
        reducer.gradients.stepped_at = now()


_lifecycle.before_join.append(lambda: _in_each_set(_hand_in))
_lifecycle.after_join.append(lambda: _in_each_set(_catch_up))
