"""What TorchEstimator settles on the driver before any data is written, and what it refuses there."""

import copy
import itertools
import math
import warnings
from collections.abc import Callable
from typing import Any

import torch
from horovod.spark.common.util import to_list
from horovod.spark.torch import columns
from horovod.spark.torch.arrow_datamodule import ArrowDataModule
from pyspark.sql import DataFrame, Row

Shapes = list[list[int]]
Types = dict[str, torch.dtype]

_EXAMPLES = {
    "model": "torch.nn.Linear(10, 1)",
    "optimizer": "torch.optim.Adam(model.parameters())",
    "store": "Store.create('/shared/folder')",
    "feature_cols": "['features']",
    "label_cols": "['label']",
    "loss": "torch.nn.MSELoss()",
}
_TRIAL_ROWS = 2
_MAX_TRIALS = 256


def check_parameters(estimator: Any) -> None:
    given = {name: estimator.getOrDefault(name) for name in _EXAMPLES}
    if estimator.getLossConstructors() or (estimator.getTrainMinibatchFn() and not estimator.getValidation()):
        del given["loss"]
    if missing := [name for name, value in given.items() if value is None or (isinstance(value, list) and not value)]:
        example = ", ".join(f"{name}={_EXAMPLES[name]}" for name in missing)
        raise ValueError(f"TorchEstimator needs {' and '.join(missing)}. For example: TorchEstimator(..., {example})")
    losses, labels = estimator.getLoss(), estimator.getLabelCols()
    if isinstance(losses, list) and len(losses) not in (1, len(labels)):
        raise ValueError(f"loss lists {len(losses)} functions. Give one, or one for each of label_cols={labels}.")
    for loss in to_list(losses, len(labels)) or []:
        if isinstance(loss, type) or not callable(loss):
            raise ValueError(
                f"loss must be a function or an instance, not {loss!r}. For example: loss={_EXAMPLES['loss']}"
            )
        if estimator.getSampleWeightCol() and isinstance(loss, torch.nn.modules.loss._Loss):
            raise ValueError(
                "With sample_weight_col, loss must take reduction='none'. "
                "For example: loss=torch.nn.functional.mse_loss"
            )


def settle(estimator: Any, df: DataFrame) -> tuple[Shapes, Types]:
    """The shape of each input, and the type in which each column is to reach the model and the loss."""
    features, given = estimator.getFeatureCols(), estimator.getInputShapes()
    names = [*features, *estimator.getLabelCols(), *filter(None, [estimator.getSampleWeightCol()])]
    names = list(dict.fromkeys(names))
    if absent := [name for name in names if name not in df.columns]:
        raise ValueError(f"The DataFrame has no column '{absent[0]}'. It has: {', '.join(df.columns)}.")
    floats = dict.fromkeys(names, _float_type(estimator.getModel()))
    if estimator.getTransformationFn() or estimator.getDataModule() is not ArrowDataModule:
        if given is None:
            raise ValueError(
                "With transformation_fn or a data_module, the columns don't settle input_shapes. Give one shape for "
                f"each of feature_cols, with -1 for the batch. For example: input_shapes={[[-1, 10]] * len(features)}"
            )
        _check_count(given, features, [[-1, 10]] * len(features))
        return given, floats
    found = columns.row_shapes(df, names)
    inferred = [[-1, *(found[name] or [1])] for name in features]
    if given is not None:
        _check_count(given, features, inferred)
        _check_sizes(given, features, inferred, estimator.getBatchSize())
    shapes = given or inferred
    if estimator.getTrainMinibatchFn():  # it alone knows how the model is called
        return shapes, floats
    try:
        return shapes, _try_out(estimator, df.select(names), shapes, floats)
    except _Refused as refusal:
        if given is None:
            raise ValueError(
                f"The columns {features} suggest input_shapes={inferred}, but the model fails on that: {refusal}\n"
                "Give input_shapes: for each column, the shape that the model takes, with -1 for the batch. "
                "For example, for 784 values that are an image: input_shapes=[[-1, 1, 28, 28]]"
            ) from refusal.__cause__
        # It may need the workers' GPUs, or a whole batch.
        warnings.warn(f"On the driver, the model fails with input_shapes={given}: {refusal}", stacklevel=2)
        return shapes, floats


def _float_type(model: torch.nn.Module) -> torch.dtype:
    return next((weight.dtype for weight in model.parameters() if weight.is_floating_point()), torch.float32)


def _check_count(given: Any, features: list[str], example: Shapes) -> None:
    sequences = (list, tuple)
    if not isinstance(given, sequences) or [isinstance(shape, sequences) for shape in given] != [True] * len(features):
        raise ValueError(
            f"input_shapes={given} must list one shape for each of feature_cols={features}. "
            f"For example: input_shapes={example}"
        )


def _check_sizes(given: Shapes, features: list[str], inferred: Shapes, batch_size: int) -> None:
    for name, shape, (_, *row) in zip(features, given, inferred, strict=True):
        try:
            torch.empty(batch_size, *row, device="meta").reshape(shape)
        except RuntimeError:
            raise ValueError(
                f"input_shapes: {shape} doesn't fit batches of column '{name}', which has {math.prod(row)} values "
                f"in a row. Use -1 for the batch. For example: input_shapes={inferred}"
            ) from None


class _Refused(Exception):
    pass


def _try_out(estimator: Any, df: DataFrame, shapes: Shapes, floats: Types) -> Types:
    """Embeddings and class labels must be integers, and most else floats. Only the model and the loss know which."""
    features, labels = estimator.getFeatureCols(), estimator.getLabelCols()
    rows, model = df.take(_TRIAL_ROWS), copy.deepcopy(estimator.getModel()).cpu().eval()

    def forward(types: Types) -> Any:
        inputs = zip(features, shapes, strict=True)
        return model(*(columns.as_tensor(rows, name, types[name]).reshape(shape) for name, shape in inputs))

    # Integers first, since floats round large ids. With very many columns, all floats must still get its turn.
    options = [[torch.int64] * columns.holds_integers(df, name) + [floats[name]] for name in features]
    choices = [
        dict(zip(features, one, strict=True)) for one in itertools.islice(itertools.product(*options), _MAX_TRIALS)
    ]
    types, outputs = _first_that_works(forward, [choices[0], floats, *choices[1:]])
    outputs = outputs if isinstance(outputs, (tuple, list)) else [outputs]
    losses = to_list(estimator.getLoss(), len(labels)) or []
    label_shapes = estimator.getLabelShapes() or [None] * len(labels)
    label_types = {
        name: _label_type(rows, name, floats[name], *parts)
        for name, *parts in zip(labels, outputs, losses, label_shapes, strict=False)
    }
    return floats | label_types | {name: types[name] for name in features}


def _label_type(rows: list[Row], name: str, usual: torch.dtype, output: Any, loss: Any, shape: Any) -> torch.dtype:
    def compare(dtype: torch.dtype) -> Any:
        label = columns.as_tensor(rows, name, dtype)
        return loss(output, label.reshape(shape or (output.shape if output.numel() == label.numel() else label.shape)))

    try:
        return _first_that_works(compare, [usual, torch.int64])[0]
    except _Refused as refusal:
        warnings.warn(f"On the driver, loss fails on the model's output and column '{name}': {refusal}", stacklevel=2)
        return usual


def _first_that_works(attempt: Callable[[Any], Any], choices: list[Any]) -> tuple[Any, Any]:
    errors = []
    for choice in choices:
        try:
            with torch.no_grad():
                return choice, attempt(choice)
        except Exception as error:  # the user's code may raise anything
            errors.append(error)
    reasons = dict.fromkeys(f"{type(error).__name__}: {error}" for error in errors[:2])
    raise _Refused("; with other types, ".join(reasons)) from errors[0]
