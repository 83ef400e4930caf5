"""What happens to gradients between the backward pass and the update, in any version of Keras."""

from collections.abc import Callable, Iterable
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf
from horovod._keras.accumulator import Accumulator
from horovod._keras.options import Options
from horovod.tensorflow import share
from horovod.tensorflow.reduction.missing import Missing, Supplied, own, unshared, update_with
from horovod.tensorflow.reduction.reducer import Reducer
from horovod.tensorflow.variables import key, scaled, scaled_for

Update = Callable[[list[Any], list[Any]], Any]  # takes gradients and their variables


def unzip(pairs: Iterable[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    pairs = list(pairs)
    return [gradient for gradient, _ in pairs], [variable for _, variable in pairs]


class Exchange:
    """Reduces each of one optimizer's gradients exactly once, whichever way they reach it."""

    def __init__(self, options: Options, name: str) -> None:
        passes = options.backward_passes_per_step
        if passes < 1:
            raise ValueError(f"backward_passes_per_step must be at least 1, not {passes}.")
        self.options = options
        self.accumulator = Accumulator(passes, options.average_aggregated_gradients) if passes > 1 else None
        self.local: set[Any] = set()
        self.shared: set[Any] = set()  # the variables whose gradients have been reduced in any step
        self.built_for: list[Any] = []  # all the optimizer's variables, where that is known
        self._reduced: set[Any] = set()  # variables whose gradients were reduced, and are yet to be applied
        self._is_weighed = False
        self._reducer = Reducer(options.channel(name))

    def reduce_early(self, gradients: list[Any], variables: list[Any]) -> list[Any]:
        """Reduce gradients that will come back to `step`, for those who look at them in between."""
        if self.accumulator:
            return gradients
        self._reduced.update(map(key, variables))
        return self._reduce(self._reducer.reduce, gradients, variables)

    def step(self, gradients: list[Any], variables: list[Any], update: Update, wait: Callable[[], Any]) -> Any:
        """Call `update` with the reduced gradients, or `wait` if the step needs more backward passes."""
        accumulator = self.accumulator
        if accumulator is None:
            return self._reduce_once_and_update(gradients, variables, update)

        def last_pass() -> None:
            self._reduce_once_and_update(accumulator.take(gradients), variables, update)

        def earlier_pass() -> None:
            wait()

        def one_pass() -> Any:
            return tf.cond(accumulator.add(self._weighed(gradients), variables), last_pass, earlier_pass)

        if tf.executing_eagerly() or tf.inside_function():
            return one_pass()
        # A TensorFlow 1 graph keeps the order of assignments only inside a function.
        return tf.function(lambda: (one_pass(), tf.constant(0))[1], autograph=False)().op

    def step_with_loss_scale(self, gradients: list[Any], variables: list[Any], check_and_step: Update) -> Any:
        """Give a LossScaleOptimizer gradients that overflow on all ranks or on none, so that all skip together."""
        if self.accumulator:
            gradients, self._is_weighed = self.share_overflow(self._weighed(gradients)), True
            try:
                return check_and_step(gradients, variables)
            finally:
                self._is_weighed = False

        def update(reduced: list[Any], variables: list[Any]) -> Any:
            self._reduced.update(map(key, variables))
            try:
                return check_and_step(reduced, variables)
            finally:
                self._reduced.difference_update(map(key, variables))

        # They are reduced while still scaled, which is what fp16 compression needs.
        return self._reduce_once_and_update(gradients, variables, update, share_overflow=bool(self.local))

    def share_overflow(self, gradients: list[Any]) -> list[Any]:
        """Spoil one gradient if any rank has one that isn't finite."""
        present = [position for position, gradient in enumerate(own(gradients)) if gradient is not None]
        if not present:
            return gradients
        finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(_values(gradients[at]))) for at in present])
        factor = tf.where(self._reducer.anyone(tf.logical_not(finite)), float("nan"), 1.0)
        return [scaled(each, factor) if at == present[0] else each for at, each in enumerate(gradients)]

    def _weighed(self, gradients: list[Any]) -> list[Any]:
        return gradients if self._is_weighed else share.weighed(gradients, summed=self.options.op == hvd.Sum)

    def _reduce_once_and_update(
        self, gradients: list[Any], variables: list[Any], update: Update, share_overflow: bool = False
    ) -> Any:
        if len(gradients) != len(variables):
            raise ValueError(f"Got {len(gradients)} gradients for {len(variables)} variables.")
        named = set(map(key, variables))
        already_reduced = named <= self._reduced
        self._reduced -= named
        if not already_reduced:
            gradients, variables = self._for_all_variables(gradients, variables)
            gradients = self._reduce(self._reducer.reduce_for_update, gradients, variables)
        if share_overflow:
            gradients = self.share_overflow(gradients)

        def update_named_and_supplied(reduced: list[Any]) -> Any:
            pairs = zip(reduced, variables, strict=True)
            return update(*unzip(pair for pair in pairs if pair[0] is not None or key(pair[1]) in named))

        if any(isinstance(gradient, Supplied) for gradient in gradients):
            return update_with(gradients, variables, update_named_and_supplied)
        return update_named_and_supplied(gradients)

    def _for_all_variables(self, gradients: list[Any], variables: list[Any]) -> tuple[list[Any], list[Any]]:
        """Scripts often leave out the gradients that are None, and ranks may leave out different ones."""
        given = dict(zip(map(key, variables), gradients, strict=True))
        if len(given) < len(variables) or not given.keys() <= set(map(key, self.built_for)):
            return gradients, variables
        return [given.get(key(variable)) for variable in self.built_for], self.built_for

    def _reduce(self, reduce: Callable[..., list[Any]], gradients: list[Any], variables: list[Any]) -> list[Any]:
        gradients = gradients if self.accumulator else self._weighed(gradients)
        shared = [at for at, variable in enumerate(variables) if key(variable) not in self.local]
        self.shared.update(key(variables[at]) for at in shared)
        reduced = reduce([gradients[at] for at in shared], [variables[at] for at in shared], self.options.groups)
        results = dict(zip(shared, reduced, strict=True))
        return [results[at] if at in results else self._local(gradient) for at, gradient in enumerate(gradients)]

    def _local(self, gradient: Any) -> Any:
        if isinstance(gradient, Missing):
            return unshared(gradient._replace(stand_in=self._local(gradient.stand_in)))
        return scaled_for(self.options.process_set, gradient) if self.options.scale_local_gradients else gradient


def _values(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient
