"""Makes a Keras model and its optimizers equal on all ranks, also if only the root has loaded a checkpoint."""

from collections.abc import Collection
from typing import Any

from horovod.tensorflow import keras_state
from horovod.tensorflow.functions import allgather_object, broadcast_variables
from horovod.tensorflow.keras_state import build_optimizer, is_built, optimizer_variables, optimizers_of, unwrapped
from horovod.tensorflow.mpi_ops import global_process_set
from horovod.tensorflow.variables import is_variable, key


def broadcast_before_training(model: Any, optimizer: Any, root_rank: int, local: Collection[Any]) -> None:
    """Does nothing unless every rank has built its model by now."""
    if all(allgather_object(len(model.weights) if model.built else 0)):
        variables = _shared(model, optimizer, local, global_process_set)
        if len(set(allgather_object(len(variables)))) == 1:
            broadcast_variables(variables, root_rank)


def broadcast_model(
    model: Any, optimizer: Any, root_rank: int, local: Collection[Any] = (), process_set: Any = global_process_set
) -> None:
    variables = _shared(model, optimizer, local, process_set)
    counts = allgather_object(len(variables), process_set=process_set)
    if len(set(counts)) > 1:
        raise ValueError(
            f"Can't broadcast the model and its optimizer: the ranks have {counts} variables. "
            "Every rank must build the same model and compile it with the same optimizer."
        )
    broadcast_variables(variables, root_rank, process_set)


def _shared(model: Any, optimizer: Any, local: Collection[Any], process_set: Any) -> list[Any]:
    local = {*local, *keras_state.local_variables(model, optimizer)}
    return _shared_weights(model, local) + _optimizer_state(model, optimizer, local, process_set)


def _shared_weights(model: Any, local: Collection[Any]) -> list[Any]:
    """What ranks have in common. Metrics stay their own, and so do seeds, or all would draw the same dropout masks."""
    own = {*local, *(key(variable) for metric in getattr(model, "metrics", []) for variable in metric.variables)}
    return [weight for weight in _weights(model) if key(weight) not in own]


def _weights(model: Any) -> list[Any]:
    return list(model.weights if hasattr(model, "weights") else model.variables)


def _optimizer_state(model: Any, optimizer: Any, local: Collection[Any], process_set: Any) -> list[Any]:
    """The variables of the optimizers that all ranks have. One that another rank has built is built here too."""
    weights, optimizers = _weights(model), optimizers_of(model, optimizer)
    built_for = {place: _built_for(each, weights) for place, each in optimizers.items()}
    by_rank = allgather_object(built_for, process_set=process_set)
    variables = []
    for place in sorted(optimizers):
        if place and not all(place in theirs for theirs in by_rank):
            continue  # such as that of a part of the model which the root loaded from a file
        positions = max((theirs.get(place, []) for theirs in by_rank), key=len)
        if positions and max(positions) < len(weights):
            build_optimizer(optimizers[place], [weights[position] for position in positions])
        own = _moments(optimizers[place], weights, local) if local else set()
        variables += [each for each in optimizer_variables(optimizers[place]) if key(each) not in own]
    return variables


def _moments(optimizer: Any, weights: list[Any], local: Collection[Any]) -> set[Any]:
    """The keys of what an optimizer keeps for the local weights, in lists that have an entry for each of its own."""
    inner, built_for = unwrapped(optimizer), [weights[at] for at in _built_for(optimizer, weights)]
    if hasattr(inner, "_slots"):  # Keras 2's optimizers.legacy
        slots = [inner._slots[each._unique_id] for each in built_for if key(each) in local]
        return {key(moment) for each in slots for moment in each.values()}
    lists = [each for each in vars(inner).values() if isinstance(each, list) and len(each) == len(built_for)]
    pairs = [pair for each in lists if each is not inner._variables for pair in zip(built_for, each, strict=True)]
    return {key(moment) for weight, moment in pairs if key(weight) in local and is_variable(moment)}


def _built_for(optimizer: Any, weights: list[Any]) -> list[int]:
    """Which of the weights the optimizer has state for, in its own order."""
    inner = unwrapped(optimizer)
    if not is_built(inner):
        return []
    own = vars(inner)
    if "_slots" in own:  # Keras 2's optimizers.legacy
        keys, positions = list(own["_slots"]), {weight._unique_id: at for at, weight in enumerate(weights)}
    else:
        indices = own["_index_dict"] if "_index_dict" in own else own["_trainable_variables_indices"]
        keys, positions = (
            sorted(indices, key=indices.get),
            {inner._var_key(each): at for at, each in enumerate(weights)},
        )
    return [positions[each] for each in keys if each in positions]
