"""What a DataFrame's columns are, as tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import Vector, VectorUDT
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as f
from pyspark.sql.types import ArrayType, BooleanType, DataType, IntegralType, NumericType


def as_tensor(rows: Sequence[Row], name: str, dtype: torch.dtype) -> torch.Tensor:
    values = [row[name].toArray() if isinstance(row[name], Vector) else row[name] for row in rows]
    if any(value is None for value in values):
        raise ValueError(f"Column '{name}' holds nulls. Drop or fill them.")
    return torch.tensor(np.array(values, np.float64 if dtype.is_floating_point else np.int64)).to(dtype)


def holds_integers(df: DataFrame, name: str) -> bool:
    return isinstance(_innermost(df.schema[name].dataType)[0], IntegralType)


def row_shapes(df: DataFrame, names: list[str]) -> dict[str, list[int]]:
    """The shape that every row has in each column, from one pass over the data. A number's is []."""
    measures = {name: _measures(df, name) for name in names}
    found = iter(df.agg(f.count("*"), *(measure for some in measures.values() for measure in some)).first())
    if not next(found):
        raise ValueError("The DataFrame has no rows.")
    shapes = {}
    for name, some in measures.items():
        nulls, *bounds = (next(found) for _ in some)
        if nulls:
            raise ValueError(f"Column '{name}' holds nulls. Drop or fill them, as in df.dropna(subset=[{name!r}]).")
        for least, most in zip(bounds[::2], bounds[1::2], strict=True):
            if least != most or not most:
                raise ValueError(
                    f"No input_shapes can fit column '{name}': its rows hold from {least} to {most} values. Pad them "
                    f"to one length, in the DataFrame or with transformation_fn and input_shapes=[[-1, {most or 1}]]."
                )
        shapes[name] = bounds[::2]
    return shapes


def _innermost(kind: DataType) -> tuple[DataType, int]:
    depth = 0
    while isinstance(kind, ArrayType):
        kind, depth = kind.elementType, depth + 1
    return kind, depth


def _measures(df: DataFrame, name: str) -> list[Column]:
    """Whether there are nulls; then the least and the greatest length at each depth."""
    column, whole = df[name], df.schema[name].dataType
    kind, depth = _innermost(whole)
    if isinstance(whole, VectorUDT):
        column, depth = f.when(column.isNotNull(), vector_to_array(column)), 1
    elif not isinstance(kind, (NumericType, BooleanType)):
        raise ValueError(
            f"Column '{name}' is of type {whole.simpleString()}, which has no tensor shape. Turn it into numbers, "
            "in the DataFrame or with transformation_fn and, say, input_shapes=[[-1, 10]]."
        )
    values, bounds = f.array(column), []
    nulls: Any = column.isNull()
    for _ in range(depth):
        lengths, values = f.transform(values, f.size), f.flatten(values)
        bounds += [f.min(f.array_min(lengths)), f.max(f.array_max(lengths))]
        nulls |= f.exists(values, f.isnull)
    return [f.max(nulls), *bounds]
