"""Data frames as matrices. Text columns become category codes, never dense indicators."""

import warnings
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from lineal.arrays import Array, CodedMatrix
from lineal.errors import InputError

_TEXT = (nw.String, nw.Categorical, nw.Enum, nw.Object, nw.Unknown)


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and nw.dependencies.is_into_dataframe(X)


def column_names(frame: Any) -> Any:
    if nw.dependencies.is_pandas_dataframe(frame):
        return frame.columns.tolist()
    if nw.dependencies.is_polars_dataframe(frame):
        return frame.columns
    return nw.from_native(frame).columns


@dataclass(frozen=True)
class Categories:
    """The sorted levels of a frame's text columns, by the columns' positions."""

    levels: dict[int, list[str]]

    def names(self, columns: list[str]) -> list[str]:
        """The matrix's columns: the numeric ones, then ``column=level`` for each level."""
        return [name for j, name in enumerate(columns) if j not in self.levels] + [
            f"{columns[j]}={level}" for j, levels in self.levels.items() for level in levels
        ]


def read_frame(
    native: Any, known: Categories | None, learn: bool, strict: bool = False
) -> tuple[Any, Categories | None]:
    """A frame's matrix, and the categories: found afresh if ``learn``, and otherwise ``known``.

    A level that is not known is an error if ``strict``; otherwise it warns and has no effect.
    """
    if known is None and (matrix := _all_numbers(native)) is not None:
        return matrix, None
    frame = nw.from_native(native, eager_only=True)
    levels, numbers, codes = dict(known.levels) if known else {}, [], []
    for j, column in enumerate(frame.iter_columns()):
        values = None if j in levels else _as_numbers(column)
        if values is not None:
            numbers.append(values)
            continue
        text = _as_text(column)
        if learn:
            levels[j] = _levels(text)
        elif j not in levels:
            raise InputError(f"column {column.name!r} holds text, but held numbers in fit")
        codes.append(_codes(text, levels[j], strict))
    matrix = np.array(numbers, np.float64).reshape(len(numbers), len(frame)).T
    if not levels:
        return matrix, None
    counts = tuple(map(len, levels.values()))
    return CodedMatrix(matrix, np.column_stack(codes), counts), Categories(levels)


def _all_numbers(native: Any) -> Any:
    """A pandas or Polars frame of plain numbers in one call, without a copy where it can be."""
    if nw.dependencies.is_pandas_dataframe(native):
        types = set(native.dtypes.tolist())
        if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in types):
            return native.to_numpy(None if len(types) == 1 else np.float64)
        if all(getattr(kind, "fill_value", None) == 0 for kind in types):
            return native.sparse.to_coo()
    elif nw.dependencies.is_polars_dataframe(native):
        types = set(native.dtypes)
        if all(kind.is_float() or kind.is_integer() for kind in types):
            return native.to_numpy()
    return None


def _as_numbers(column: Any) -> Array | None:
    """The column as floats, with NaN where it is missing; None for text that is not numerals."""
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    if column.dtype not in _TEXT:
        raise InputError(
            f"column {column.name!r} is of type {column.dtype}; turn it into numbers or text, "
            "or use lineal.fit, which takes dates"
        )
    try:
        np.asarray(column.head(8).to_numpy(), np.float64)  # Most text fails here, cheaply.
        return np.asarray(column.to_numpy(), np.float64)
    except (TypeError, ValueError):
        return None


def _as_text(column: Any) -> Any:
    if column.null_count():
        row = int(np.argmax(column.is_null().to_numpy()))
        raise InputError(
            f"X has a missing value in column {column.name!r}, row {row}; "
            "drop the row or fill it in"
        )
    return column.cast(nw.String)


def _levels(text: Any) -> list[str]:
    levels = sorted(text.unique().to_list())
    words = [level for level in levels if not _is_numeral(level)]
    if len(levels) - len(words) > max(10, len(words)):
        raise InputError(
            f"column {text.name!r} holds numbers, but also {words[0]!r}; "
            "mend that value, or use lineal.fit"
        )
    return levels


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _codes(text: Any, levels: list[str], strict: bool) -> Array:
    found = text.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32)
    codes = np.asarray(found.to_numpy(), np.int32)
    if codes.min(initial=0) < 0:
        message = f"column {text.name!r} has the new level {text[int(codes.argmin())]!r}"
        if strict:
            raise InputError(f"{message}; the first batch must hold every level")
        warnings.warn(f"{message}; levels not seen in fit have no effect", stacklevel=6)
    return codes
