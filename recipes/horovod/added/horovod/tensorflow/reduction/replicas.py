"""What the ranks should have in common, and what they shouldn't: their weights, and their gradients."""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import horovod.tensorflow as hvd
import ml_dtypes
import numpy as np
import tensorflow as tf
from horovod.common.replica_guard import FIRST_CHECK, STEPS_PER_CHECK, ReplicaGuard, is_rounding
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.reduction.missing import Missing
from horovod.tensorflow.tracing import own_variable, value_of
from horovod.tensorflow.variables import is_variable, name_of, scaled, tf_variable

NEVER = 2**62

_summed_by_a_tape: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()


class ReplicaCheck:
    """The guard of one list of variables. Each rank counts its own steps, and the census tells all when one is due."""

    def __init__(self, for_tape: bool) -> None:
        self.guard = ReplicaGuard(default="stop")
        # A script may take any number of gradients before its first update and its broadcast.
        first = STEPS_PER_CHECK if for_tape else FIRST_CHECK
        self.steps = own_variable(tf.int64, "horovod_steps")
        self.due = own_variable(tf.int64, "horovod_next_check", first if self.guard.is_due(first) else NEVER)

    def compare(self, channel: Channel, sources: Sequence[Any]) -> Any:
        """Whether each of the `guarded` variables differs between ranks. In a graph, it calls no Python."""
        steps = self.steps.read_value()
        self.due.assign(tf.maximum(self.due, tf.where(steps > FIRST_CHECK, steps, 0) + STEPS_PER_CHECK))
        sums = tf.cast([checksum(value_of(variable)) for variable in guarded(sources).values()], tf.int64)
        highest = channel.combine(tf.stack([sums, -sums]), hvd.Max, "replicas")
        return tf.not_equal(highest[0], -highest[1])

    def judge(self, channel: Channel, sources: Sequence[Any], differing: Any) -> None:
        """Mends what rounding explains. Otherwise warns, or raises ReplicaError on every rank. Runs eagerly."""
        if not np.any(differing):
            return
        variables = guarded(sources)
        votes = channel.combine(tf.constant(self.guard.ballot([]), tf.int64), hvd.Sum, "replicas_votes").numpy()
        # A bias near zero is rounded as its updates are, so it is measured against all the weights.
        sizes = [(_root_mean_square(values), values.size) for values in map(_numbers, variables.values())]
        usual_size = (sum(size**2 * count for size, count in sizes) / sum(count for _, count in sizes)) ** 0.5
        for at in itertools.compress(variables, differing.numpy()):
            if not _mend(channel, variables[at], usual_size, votes[0]):
                self.guard.object_to_weights(name_of(sources[at], at), int(self.steps), votes, channel.process_set)
                break


def checksum(values: Any) -> Any:
    """Adds the bits as integers, which gives the same result in any order and with any number of threads."""
    words = tf.bitcast(values, {1: tf.int8, 2: tf.int16}.get(values.dtype.size, tf.int32))
    return tf.reduce_sum(tf.cast(words, tf.int32))


def guarded(sources: Sequence[Any]) -> dict[int, Any]:
    """By position, the variables that gradients can train."""
    variables = {at: tf_variable(source) for at, source in enumerate(sources) if is_variable(source)}
    return {at: each for at, each in variables.items() if each.dtype.is_floating or each.dtype.is_complex}


def _mend(channel: Channel, variable: Any, usual_size: float, voters: int) -> bool:
    """Gives every rank the mean, if all are within rounding of it. Unlike a root's value, that needs no joined rank."""
    values = _numbers(variable)
    wide = values.astype(np.complex128 if variable.dtype.is_complex else np.float64)
    mean = channel.combine(tf.constant(wide), hvd.Sum, "replicas_mean").numpy() / voters
    size, epsilon = max(_root_mean_square(wide), usual_size), float(ml_dtypes.finfo(values.dtype).eps)
    has_drifted = not is_rounding(_root_mean_square(mean - wide), size, epsilon)
    if channel.combine(tf.constant(int(has_drifted), tf.int64), hvd.Sum, "replicas_drift") > 0:
        return False
    variable.assign(mean.astype(values.dtype))
    return True


def _numbers(variable: Any) -> Any:
    return value_of(variable).numpy()


def _root_mean_square(values: Any) -> float:
    return float(np.linalg.norm(np.abs(values).astype(np.float64).ravel()) / max(values.size, 1) ** 0.5)


def note_sums(channel: Channel, sources: Sequence[Any]) -> None:
    """A tape is about to reduce these sources' gradients, which may then reach a distributed optimizer."""
    for variable in guarded(sources).values() if channel.op == hvd.Sum else ():
        _summed_by_a_tape[channel.process_set.process_set_id, id(variable)] = variable


def perhaps_summed(channel: Channel, sources: Sequence[Any]) -> tuple[int, ...]:
    """Only a second sum does harm. An average, minimum or maximum of equal gradients changes nothing."""
    variables = guarded(sources) if channel.op == hvd.Sum else {}
    set_id = channel.process_set.process_set_id
    return tuple(at for at, variable in variables.items() if (set_id, id(variable)) in _summed_by_a_tape)


def counted_once(channel: Channel, gradients: list[Any], positions: tuple[int, ...]) -> list[Any]:
    """Divides those that are equal on all ranks. That tells a tape's sum, clipped or not, from a rank's own."""
    if not positions:
        return gradients
    mine = tf.cast([checksum(_values(gradients[at])) for at in positions], tf.int64)
    everyones = channel.gather(mine[None], "summed_already")
    shares = tf.where(tf.reduce_all(tf.equal(everyones, mine), 0), 1 / tf.shape(everyones)[0], 1)
    gradients = list(gradients)
    for at, share in zip(positions, tf.unstack(shares, len(positions)), strict=True):
        each = gradients[at]
        is_missing = isinstance(each, Missing)
        gradients[at] = each._replace(stand_in=scaled(each.stand_in, share)) if is_missing else scaled(each, share)
    return gradients


def _values(gradient: Any) -> Any:
    return gradient.stand_in if isinstance(gradient, Missing) else getattr(gradient, "values", gradient)
