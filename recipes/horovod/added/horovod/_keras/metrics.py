"""Turns each rank's metrics into those of one process that saw all the data."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from horovod._keras.ranks import Ranks
from horovod._keras.versions import is_a, is_kerass, output_losses
from horovod.tensorflow.variables import key

Logs = dict[str, Any]


def variables_of(metrics: Sequence[Any]) -> list[Any]:
    return list({key(variable): variable for metric in metrics for variable in metric.variables}.values())


def read(variables: Sequence[Any]) -> list[Any]:
    return [np.array(variable.numpy()) for variable in variables]


def write(variables: Sequence[Any], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def averaged(ranks: Ranks, logs: Logs, weight: float = 1) -> Logs:
    """By name, over the ranks that have the name."""
    everyones = ranks.values((tf.nest.map_structure(_plain, dict(logs)), weight))
    result = {}
    for name in dict.fromkeys(name for theirs, _ in everyones for name in theirs):
        values, weights = zip(*[(theirs[name], weight) for theirs, weight in everyones if name in theirs], strict=True)
        result[name] = tf.nest.map_structure(lambda *parts, weights=weights: _mean(parts, weights), *values)
    return result


def _plain(value: Any) -> Any:
    value = value.numpy() if hasattr(value, "numpy") else value
    return value.item() if isinstance(value, np.ndarray | np.generic) and not value.ndim else value


def _mean(values: Sequence[Any], weights: Sequence[float]) -> Any:
    counted = [(value, weight) for value, weight in zip(values, weights, strict=True) if weight]
    values, weights = zip(*counted, strict=True) if counted else (values, [1] * len(values))
    if np.asarray(values[0]).dtype.kind not in "biuf" or all(np.array_equal(values[0], each) for each in values):
        return values[0]
    return _plain(np.average(values, 0, weights))


def running_average(ranks: Ranks) -> Callable[[Logs, int], Logs]:
    """For the logs of one epoch's batches, in one small collective each. It is exact for the metrics that are means."""
    names = None

    def average(logs: Logs, rows: int) -> Logs:
        nonlocal names
        if names is None:
            numbers = {name for name, value in logs.items() if tf.is_tensor(value) and value.dtype != tf.string}
            names = sorted(numbers.intersection(*ranks.values(numbers)))
        means = ranks.means([np.asarray(logs[name]) for name in names], rows)
        return logs | dict(zip(names, map(_plain, means), strict=True))

    return average


class MeansOfBatches:
    """Gives their right weights to the values of a Mean that gets one for each batch.

    An output's loss should count for its rows, which Keras 3 knows in some traces only. The user's Mean should count as
    if one process had got the value of all ranks' rows, but only the whole epoch shows which kind it is.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.batches = model, 0
        self.corrections: dict[int, Any] = {}  # of each one's total and count

    @contextlib.contextmanager
    def step(self, rows: int, share: float) -> Iterator[None]:
        self.batches += rows > 0
        before = {id(mean): _sums(mean) for mean in self._weighed_in(share)}
        yield
        for mean in self._weighed_in(share):
            added = _sums(mean) - before.get(id(mean), 0)
            if id(mean) not in map(id, output_losses(self.model)):
                self.corrections[id(mean)] = self.corrections.get(id(mean), 0) + (share - 1) * added
            elif added[1] not in (0, rows):
                _add(mean, (rows / added[1] - 1) * added)

    def weigh(self, ranks: Ranks, rows: int) -> None:
        """Those that have counted batches on every rank. With one row in each batch, any Mean seems to."""
        means = self._means()
        votes = {label: mean.count.numpy() == self.batches for label, mean in means.items()}
        everyones = ranks.values((votes, rows > self.batches))
        for label, mean in means.items():
            voters = [(theirs[label], can_tell) for theirs, can_tell in everyones if label in theirs]
            if all(vote for vote, _ in voters) and any(can_tell for _, can_tell in voters):
                _add(mean, self.corrections.get(id(mean), 0))

    def _weighed_in(self, share: float) -> list[Any]:
        return [] if share == 0 else output_losses(self.model) if share == 1 else list(self._means().values())

    def _means(self) -> dict[tuple[str, int], Any]:
        """By name and number, since Keras and the user may each have a "loss"."""
        means = {id(mean): (leaf.name, mean) for leaf in _leaves(self.model.metrics) for mean in _means_in(leaf)}
        names = [name for name, _ in means.values()]
        return {(name, names[:at].count(name)): mean for at, (name, mean) in enumerate(means.values())}


def _means_in(metric: Any) -> list[Any]:
    return [each for each in (metric, *vars(metric).values()) if is_a(each, "Mean")]


def _sums(mean: Any) -> Any:
    return np.array(read([mean.total, mean.count]))


def _add(mean: Any, amounts: Any) -> None:
    write([mean.total, mean.count], (_sums(mean) + amounts).astype(mean.dtype))


def pooled(
    ranks: Ranks, model: Any, logs: Logs, rows: int, means: MeansOfBatches, repeat_batch: Callable[[], Any]
) -> Logs:
    """From the last step's logs. The metrics' variables are combined; what comes from none of them is averaged."""
    own = model.get_metrics_result()
    whole = logs.keys() == own.keys()  # then Keras too takes the metrics' word over that of train_step
    from_metrics = [name for name in own if whole or (name in logs and np.array_equal(logs[name], own[name]))]
    means.weigh(ranks, rows)
    _combine_variables(ranks, model, repeat_batch)
    results = model.get_metrics_result()
    return averaged(ranks, (own if whole else logs) | {name: results[name] for name in from_metrics}, rows)


def _combine_variables(ranks: Ranks, model: Any, repeat_batch: Callable[[], Any]) -> None:
    """Keras's own metrics keep sums that start at zero. The user's may keep something else."""
    leaves = _leaves(model.metrics)
    named = {key(each): (leaf.name, at) for leaf in leaves for at, each in enumerate(leaf.variables)}
    variables = variables_of(leaves)
    states = read(variables)
    kinds = _observe(list(filter(_has_own_state, leaves)), repeat_batch)
    parts = [_Part(state, *kinds.get(key(each), (0, 0))) for each, state in zip(variables, states, strict=True)]
    classes = [(type(leaf).__name__, len(leaf.variables)) for leaf in leaves]
    everyones = ranks.values((classes, dict(zip(named.values(), parts, strict=True)), parts))
    for at, variable in enumerate(variables):
        # A rank may have metrics that others lack. Otherwise go by position: automatic names can differ.
        found = [
            alike[at] if theirs == classes else by_name.get(named[key(variable)])
            for theirs, by_name, alike in everyones
        ]
        variable.assign(_combined([part for part in found if part and part.state.shape == states[at].shape]))


class _Part(NamedTuple):
    """One rank's variable of a metric."""

    state: Any
    start: Any
    direction: int  # 1 if it keeps a maximum, -1 for a minimum, and 0 for a sum


def _combined(parts: Sequence[_Part]) -> Any:
    states, start = np.array([part.state for part in parts]), parts[0].start
    if direction := next((part.direction for part in parts if part.direction), 0):
        return states.max(0) if direction > 0 else states.min(0)
    return (states.sum(0) - (len(parts) - 1) * np.where(np.isfinite(start), start, 0)).astype(states.dtype)


def _leaves(metrics: Sequence[Any]) -> list[Any]:
    return [leaf for each in metrics for leaf in (each.metrics if type(each).__name__ == "CompileMetrics" else [each])]


def _has_own_state(metric: Any) -> bool:
    """Beyond the total and count of a Mean."""
    return len(metric.variables) > 2 * len(_means_in(metric)) and not is_kerass(type(metric).update_state)


def _observe(metrics: Sequence[Any], repeat_batch: Callable[[], Any]) -> dict[Any, tuple[Any, int]]:
    """For each variable, its start and its direction.

    Seeing a batch for the second time moves a sum as far again, and an extreme not at all.
    """
    variables = variables_of(metrics)
    for metric in metrics:
        metric.reset_state()
    start = once = twice = read(variables)
    if variables:
        with contextlib.suppress(Exception):  # a model with its own train_step may have no test_step that works
            once, twice = [(repeat_batch(), read(variables))[1] for _ in range(2)]
    kinds = {}
    for variable, *values in zip(variables, start, once, twice, strict=True):
        with np.errstate(invalid="ignore"):
            first, second = np.nan_to_num(np.diff(np.array(values, np.float64), axis=0))
        is_extreme = np.abs(second).max(initial=0) < np.abs(first).max(initial=0) / 2
        kinds[key(variable)] = values[0], (1 if (first > 0).any() else -1) if is_extreme else 0
    return kinds
