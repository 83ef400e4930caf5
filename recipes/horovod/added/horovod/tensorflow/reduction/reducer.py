"""Runs one step's collectives, eagerly or in the function that is being traced, and acts on the census."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from horovod.common.replica_guard import ReplicaError
from horovod.tensorflow import tracing
from horovod.tensorflow.reduction import replicas
from horovod.tensorflow.reduction.buckets import Bucket, divide
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.reduction.missing import Missing, Supplied, missing, own, resolved, shape_of
from horovod.tensorflow.reduction.protocol import exchange
from horovod.tensorflow.variables import is_variable, name_of, tf_variable


class Reducer:
    def __init__(self, channel: Channel, for_tape: bool = False) -> None:
        self.channel = channel
        self._for_tape = for_tape
        self._checks: dict[int, replicas.ReplicaCheck] = {}

    def reduce(
        self, gradients: Sequence[Any], sources: Sequence[Any], groups: Any = None, use_generic_names: bool = False
    ) -> list[Any]:
        """Ordinary gradients. In a traced function, one that is None here must be None on every rank."""
        if not tracing.is_eager_or_function():
            return self._reduce_without_census(gradients, sources, groups, use_generic_names)
        return own(self._reduce(list(gradients), list(sources), groups, accepts_supplied=False))

    def reduce_for_update(self, gradients: Sequence[Any], variables: Sequence[Any], groups: Any = None) -> list[Any]:
        """In a traced function, the result has a Supplied for each gradient that is None here: see `update_with`."""
        return list(self._reduce(list(gradients), list(variables), groups, accepts_supplied=True))

    def anyone(self, flag: Any) -> Any:
        """Whether `flag` is true on any rank."""
        if not tracing.is_eager_or_function():
            options = {"name": "HorovodAllreduce_flag", "process_set": self.channel.process_set}
            return hvd._allreduce_cond(tf.cast(flag, tf.float32), **options) > 0
        if tf.executing_eagerly():
            return _as_function(_anyone, self.channel)(flag)
        with tracing.in_program_order(self.channel.process_set) as results:
            results.append(_anyone(self.channel, flag))
        return results[0]

    @tf.autograph.experimental.do_not_convert
    def _reduce(self, gradients: list[Any], sources: list[Any], groups: Any, accepts_supplied: bool) -> Any:
        if len(gradients) != len(sources):
            raise ValueError(f"Got {len(gradients)} gradients for {len(sources)} variables.")
        if not gradients:
            return []
        alone = self.channel.is_alone() and not any(isinstance(gradient, Missing) for gradient in gradients)
        if alone or not tracing.is_eager_or_function():
            return self._reduce_without_census(gradients, sources, groups)

        gradients = [_as_input(gradient, source) for gradient, source in zip(gradients, sources, strict=True)]
        buckets = divide(self.channel, sources, [at for at, each in enumerate(gradients) if each is not None], groups)
        if self._for_tape:
            replicas.note_sums(self.channel, sources)
        summed = () if self._for_tape else replicas.perhaps_summed(self.channel, sources)
        check = self._check_of(sources)
        step = (gradients, buckets, summed, check.steps, check.due)
        if tf.executing_eagerly():
            # In a function, all the collectives start at once.
            reduced, conflicts, needs_attention = _as_function(_step, self.channel)(*step, True)
            if needs_attention:
                self._attend(conflicts, check.compare(self.channel, sources), check, sources)
            return [resolved(gradient) for gradient in reduced]

        def attend(conflicts: Any, differing: Any, *stand_ins: Any) -> None:
            try:
                self._attend(conflicts, differing, check, sources)
            except ReplicaError as error:  # would become an UnknownError, after which an elastic job tries again
                raise ValueError(str(error)) from None

        def look_closer() -> bool:
            findings = [conflicts, check.compare(self.channel, sources)]
            # TensorFlow would drop a conditional collective whose result goes unused.
            used = [*findings, *(each.values for each in reduced if isinstance(each, Supplied))]
            mended = list(replicas.guarded(sources).values())
            found = tf.reduce_any(tf.concat(findings, 0))
            tf.cond(found, lambda: tracing.call_python(attend, used, mended), lambda: None)
            return True

        with tracing.in_program_order(self.channel.process_set) as results:
            reduced, conflicts, needs_attention = _step(self.channel, *step, accepts_supplied)
            # Only after all the collectives: if it raises, another rank would wait for ever for one that is left out.
            with tf.control_dependencies(tracing.tensors_in(reduced)):
                results += [reduced, tf.cond(needs_attention, look_closer, lambda: False)]
        return reduced

    def _reduce_without_census(
        self, gradients: Sequence[Any], sources: Sequence[Any], groups: Any, use_generic_names: bool = False
    ) -> list[Any]:
        ordinary = [None if isinstance(gradient, Missing) else gradient for gradient in gradients]
        allreduce = hvd._make_allreduce_grads_fn(**vars(self.channel), groups=groups)
        return list(allreduce(ordinary, sources, use_generic_names))

    def _check_of(self, sources: list[Any]) -> replicas.ReplicaCheck:
        """Tapes last for one step, so the steps are counted for each list of variables, known by its first."""
        owner = next((tf_variable(source) for source in sources if is_variable(source)), self)
        if id(owner) not in self._checks:
            self._checks[id(owner)] = replicas.ReplicaCheck(self._for_tape)
            weakref.finalize(owner, dict.pop, self._checks, id(owner))
        return self._checks[id(owner)]

    def _attend(self, conflicts: Any, differing: Any, check: replicas.ReplicaCheck, sources: list[Any]) -> None:
        for position in np.flatnonzero(conflicts).tolist():
            raise ValueError(
                f"The gradient of {name_of(sources[position], position)!r} is None on some ranks only, and inside a "
                "tf.function Horovod can't return a tensor where the trace has None. Pass unconnected_gradients='zero' "
                "to the tape's gradient(), or give a plain tape's gradients to a DistributedOptimizer."
            )
        check.judge(self.channel, sources, differing)


@functools.cache
def _as_function(body: Callable[..., Any], channel: Channel) -> Any:
    return tf.function(lambda *arguments: body(channel, *arguments), autograph=False, reduce_retracing=True)


def _anyone(channel: Channel, flag: Any) -> Any:
    return channel.mean(tf.cast(flag, tf.float32), "flag") > 0


def _step(
    channel: Channel,
    gradients: list[Any],
    buckets: tuple[Bucket, ...],
    summed: tuple[int, ...],
    steps: Any,
    due: Any,
    accepts_supplied: bool,
) -> tuple[list[Any], Any, Any]:
    gradients = replicas.counted_once(channel, gradients, summed)
    reduced, census = exchange(channel, gradients, buckets, steps.assign_add(1) >= due, accepts_supplied)
    conflicts = census.conflicts()
    return reduced, conflicts, tf.logical_or(census.checking_replicas > 0, tf.reduce_any(conflicts))


def _as_input(gradient: Any, source: Any) -> Any:
    if gradient is None:
        return missing(source)
    if isinstance(gradient, tf.IndexedSlices) and gradient.dense_shape is None:  # needed if another rank's is dense
        return tf.IndexedSlices(gradient.values, gradient.indices, shape_of(tf_variable(source)))
    return gradient if isinstance(gradient, Missing | tf.IndexedSlices) else tf.convert_to_tensor(gradient)
