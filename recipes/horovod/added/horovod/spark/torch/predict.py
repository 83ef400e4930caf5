"""`TorchModel.transform`: runs the model on batches of rows, with inputs of the types that it was trained on."""

import copy
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from horovod._ship.parcel import Parcel
from horovod.spark.torch.columns import as_tensor
from horovod.spark.torch.user_code import parcel_for
from horovod.spark.torch.util import deserialize_fn, serialize_fn
from pyspark.ml.linalg import DenseVector, VectorUDT
from pyspark.sql import DataFrame, Row
from pyspark.sql.types import DataType, DoubleType, StructField, StructType

_BATCH_ROWS = 256


@dataclass(frozen=True)
class _Input:
    column: str
    shape: Sequence[int]
    dtype: torch.dtype


def transform(fitted: Any, df: DataFrame) -> DataFrame:
    metadata, model, names = fitted._get_metadata(), fitted.getModel(), fitted.getOutputCols()
    inputs = [
        _Input(column, shape, metadata.get(column, {}).get("dtype", torch.float32))
        for column, shape in zip(fitted.getFeatureColumns(), fitted.getInputShapes(), strict=True)
    ]
    if absent := [one.column for one in inputs if one.column not in df.columns]:
        raise ValueError(f"The DataFrame has no column '{absent[0]}'. It has: {', '.join(df.columns)}.")
    if taken := [name for name in names if name in df.columns]:
        raise ValueError(f"The DataFrame already has a column '{taken[0]}'. Choose other names with setOutputCols.")

    sample = df.select(list({one.column for one in inputs})).take(1)
    widths = [len(rows[0]) for rows in _outputs(copy.deepcopy(model), inputs, sample)] if sample else [1] * len(names)
    labels = [metadata[label]["spark_data_type"] for label in fitted.getLabelColumns()]
    kinds = [_output_type(label, width) for label, width, _ in zip(labels, widths, names, strict=False)]
    schema = StructType([*df.schema, *itertools.starmap(StructField, zip(names, kinds, strict=True))])
    predict = functools.partial(_predict, parcel_for(model), serialize_fn()(model), inputs, kinds)
    return df.sparkSession.createDataFrame(df.rdd.mapPartitions(predict), schema)


def _output_type(label: type[DataType], width: int) -> DataType:
    """A vector for a label that is one, or for several numbers, such as a score for each class."""
    is_vector = width > 1 or not issubclass(label, DataType) or label.typeName() == "array"
    return VectorUDT() if is_vector else DoubleType()


def _predict(
    parcel: Parcel, serialized: str, inputs: list[_Input], kinds: list[DataType], partition: Iterator[Row]
) -> Iterator[tuple[Any, ...]]:
    parcel.unpack()
    model, partition = deserialize_fn()(serialized), iter(partition)
    size = _BATCH_ROWS if all(-1 in one.shape for one in inputs) else 1
    while rows := list(itertools.islice(partition, size)):
        for row, *outputs in zip(rows, *_outputs(model, inputs, rows), strict=True):
            yield (*row, *map(_value, kinds, outputs))


def _outputs(model: torch.nn.Module, inputs: list[_Input], rows: list[Row]) -> list[list[list[float]]]:
    """For each of the model's outputs, the numbers of each row."""
    with torch.no_grad():
        outputs = model.cpu().eval()(*(as_tensor(rows, one.column, one.dtype).reshape(one.shape) for one in inputs))
    outputs = outputs if isinstance(outputs, (tuple, list)) else [outputs]
    return [output.reshape(len(rows), -1).tolist() for output in outputs]


def _value(kind: DataType, numbers: list[float]) -> Any:
    return DenseVector(numbers) if isinstance(kind, VectorUDT) else float(numbers[0])
