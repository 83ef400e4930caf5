"""What DistributedGradientTape returns: the plain tape under another class, which reduces what it computes."""

import functools
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, Any

import tensorflow as tf
from horovod.tensorflow import share
from horovod.tensorflow.mpi_ops import Sum
from horovod.tensorflow.reduction.channel import Channel
from horovod.tensorflow.reduction.missing import missing, shape_of
from horovod.tensorflow.reduction.reducer import Reducer
from horovod.tensorflow.variables import is_variable, key, scaled_for, tf_variable
from horovod.tensorflow.view import view_as

if TYPE_CHECKING:
    from tensorflow import GradientTape
else:
    GradientTape = object  # the user's own class, which `distributed_tape` puts next in line

UNCONNECTED_NONE = tf.UnconnectedGradients.NONE


class DistributedTape(GradientTape):
    # All other attributes are shared with the plain tape, so either can record, stop or reset.
    __slots__ = ()
    OWN_ATTRIBUTES = ("_plain", "_reducer", "_groups", "_local_sources", "process_set", "scale_local_gradients")

    def register_local_source(self, source: Any) -> None:
        """Register a source as worker local: its gradient is returned without being reduced."""
        self._local_sources.add(key(source))

    @tf.autograph.experimental.do_not_convert
    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        use_generic_names: Any = False,
        unconnected_gradients: Any = UNCONNECTED_NONE,
    ) -> Any:
        """As tf.GradientTape.gradient. Names are always generic, except in a TensorFlow 1 graph and under XLA."""
        if isinstance(use_generic_names, str | tf.UnconnectedGradients):  # the plain tape's fourth argument
            use_generic_names, unconnected_gradients = False, use_generic_names
        sources = _as_structure(sources)
        flat = tf.nest.flatten(sources)
        gradients = self._plain.gradient(target, _unwrapped(flat), output_gradients, unconnected_gradients)
        return tf.nest.pack_sequence_as(sources, self._reduced(gradients, flat, use_generic_names))

    @tf.autograph.experimental.do_not_convert
    def jacobian(self, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        """As tf.GradientTape.jacobian, and reduced like a gradient."""
        flat = tf.nest.flatten(sources)
        jacobians = self._plain.jacobian(target, _unwrapped(flat), *args, **kwargs)
        for at, source in enumerate(flat):
            if jacobians[at] is None and key(source) not in self._local_sources:
                jacobians[at] = missing(source, leading_shape=shape_of(target))
        return tf.nest.pack_sequence_as(sources, self._reduced(jacobians, flat))

    def batch_jacobian(self, *args: Any, **kwargs: Any) -> Any:
        """As tf.GradientTape.batch_jacobian. Its rows are this rank's own examples, so it is not reduced."""
        return self._plain.batch_jacobian(*args, **kwargs)

    def get_local_and_global_gradients(
        self, target: Any, sources: Any, *args: Any, **kwargs: Any
    ) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        """Pairs of source and gradient: those of the local sources, and those that were reduced."""
        flat = tf.nest.flatten(_as_structure(sources))
        pairs = list(zip(flat, self.gradient(target, flat, *args, **kwargs), strict=True))
        local = [pair for pair in pairs if key(pair[0]) in self._local_sources]
        return local, [pair for pair in pairs if key(pair[0]) not in self._local_sources]

    def _reduced(self, gradients: list[Any], sources: list[Any], use_generic_names: bool = False) -> list[Any]:
        gradients = share.weighed(gradients, self._reducer.channel.op == Sum, by_tape=True)
        shared = [at for at, source in enumerate(sources) if key(source) not in self._local_sources]
        inputs = [gradients[at] for at in shared], [sources[at] for at in shared]
        reduced = dict(zip(shared, self._reducer.reduce(*inputs, self._groups, use_generic_names), strict=True))
        return [reduced[at] if at in reduced else self._local(gradient) for at, gradient in enumerate(gradients)]

    def _local(self, gradient: Any) -> Any:
        return scaled_for(self.process_set, gradient) if self.scale_local_gradients else gradient


def distributed_tape(tape: Any, channel: Channel, groups: Any, scale_local_gradients: bool) -> Any:
    plain = tape._plain if isinstance(tape, DistributedTape) else tape
    distributed = view_as(_distributed_class(type(plain)), plain)  # type: ignore[arg-type]
    distributed._plain = plain
    distributed._reducer = _reducer(channel)
    distributed._groups = groups
    distributed._local_sources = set()
    distributed.process_set = channel.process_set
    distributed.scale_local_gradients = scale_local_gradients
    return distributed


@functools.cache
def _distributed_class(plain: type) -> type:
    return type(plain.__name__, (DistributedTape, plain), {"__slots__": DistributedTape.OWN_ATTRIBUTES})


@functools.cache
def _reducer(channel: Channel) -> Reducer:
    return Reducer(channel, for_tape=True)


def _as_structure(sources: Any) -> Any:
    return list(sources) if isinstance(sources, Iterator | Set) else sources


def _unwrapped(sources: list[Any]) -> list[Any]:
    for source in sources:
        if not (is_variable(source) or isinstance(source, tf.Tensor)):
            raise TypeError(
                f"Horovod can reduce gradients for variables and tensors, not for a {type(source).__name__}."
            )
    return [tf_variable(source) for source in sources]
