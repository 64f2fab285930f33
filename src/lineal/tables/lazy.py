"""Scoring a Dask data frame where its partitions lie."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import polars as pl

from lineal.data.cluster import hold, reading_partitions
from lineal.tables.scoring import DataWarning

Result = TypeVar("Result")


def lazy_predictions(predict: Callable[..., pl.DataFrame], frame: Any, strict: bool) -> Any:
    """A Dask data frame of each partition's predictions, with the index of ``frame``."""
    blank = pl.DataFrame({str(name): [None] for name in frame.columns})
    with (
        warnings.catch_warnings()
    ):  # This row shows the result's columns, and any that are lacking.
        warnings.simplefilter("ignore", DataWarning)
        example = predict(blank, strict=False).clear().to_pandas()
    example.index = frame._meta.index
    return frame.map_partitions(partial(_predict, predict, strict, example), meta=example)


def _predict(predict: Callable[..., pl.DataFrame], strict: bool, empty: Any, partition: Any) -> Any:
    if not len(partition):
        return empty
    return predict(partition, strict=strict).to_pandas().set_axis(partition.index)


def summed(function: Callable[[Any], Result], frame: Any) -> Result | None:
    """The merged results of ``function`` on each partition that has rows."""
    with reading_partitions("the data frame"):
        results = hold(partial(_unless_empty, function), frame.to_delayed())
        total: Result | None = results.reduce(lambda result: result, doing="scoring")
    return total


def _unless_empty(function: Callable[[Any], Result], partition: Any) -> Result | None:
    return function(partition) if len(partition) else None
