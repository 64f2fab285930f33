"""Data frames as matrices. Text columns become category codes, never dense indicators."""

import warnings
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from lineal.arrays import Array, CodedMatrix
from lineal.errors import InputError
from lineal.estimators.frame_libraries import Library, Pandas, Polars

_FEW_ROWS = 500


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
    library: Library = Pandas if nw.dependencies.is_pandas_dataframe(native) else Polars
    if library is Polars and not nw.dependencies.is_polars_dataframe(native):
        native = nw.from_native(native, eager_only=True).to_polars()
    kinds = list(native.dtypes)
    plain = {kind: library.is_plain(kind) for kind in set(kinds)}
    if known is None and all(plain.values()):
        return library.matrix(native, set(plain)), None
    levels, codes = dict(known.levels) if known else {}, []
    converted: dict[int, Array] = {}
    others = [j for j, kind in enumerate(kinds) if j in levels or not plain[kind]]
    for j in others:
        column = library.column(native, j)
        if j not in levels and (values := _as_numbers(library, column)) is not None:
            converted[j] = values
            continue
        if not learn and j not in levels:
            raise InputError(f"column {column.name!r} holds text, but held numbers in fit")
        words, places = _as_words(library, column)
        if learn:
            levels[j] = _levels(column.name, words)
        codes.append(_codes(column.name, words, places, levels[j], strict))
    numeric = [j for j in range(len(kinds)) if j not in levels]
    matrix = _numbers(library, native, numeric, converted)
    if not levels:
        return matrix, None
    counts = tuple(map(len, levels.values()))
    return CodedMatrix(matrix, np.column_stack(codes), counts), Categories(levels)


def text_labels(y: Any) -> tuple[Array, Array] | None:
    """A series of text as its distinct values, and each row's place among them.

    Its own library finds them many times faster than NumPy can sort the rows.
    """
    library: Library = Pandas if nw.dependencies.is_pandas_series(y) else Polars
    if library is Polars and not nw.dependencies.is_polars_series(y):
        return None
    if len(y) < _FEW_ROWS or not library.is_text(y.dtype) or library.first_missing(y) is not None:
        return None
    distinct, places = library.factorise(y)
    return np.asarray(distinct), places


def _numbers(library: Library, frame: Any, columns: list[int], ready: dict[int, Array]) -> Array:
    """These columns as floats. Those that are not ``ready`` are plain, and read in one call."""
    plain = [j for j in columns if j not in ready]
    bulk = library.floats(frame, plain) if plain else np.empty((len(frame), 0))
    if not ready:
        return bulk
    rest = iter(bulk.T)
    return np.array([ready[j] if j in ready else next(rest) for j in columns]).T


def _as_numbers(library: Library, column: Any) -> Array | None:
    """The column as floats, with NaN where it is missing; None for text that is not numerals."""
    if library.is_numeric(column.dtype):
        return library.as_floats(column)
    if not library.is_text(column.dtype):
        raise InputError(
            f"column {column.name!r} is of type {column.dtype}; turn it into numbers or text, "
            "or use lineal.fit, which takes dates"
        )
    try:
        np.asarray(library.head(column), np.float64)  # Most text fails here, cheaply.
        return np.asarray(column.to_numpy(), np.float64)
    except (TypeError, ValueError):
        return None


def _as_words(library: Library, column: Any) -> tuple[list[str], Array]:
    if (row := library.first_missing(column)) is not None:
        raise InputError(
            f"X has a missing value in column {column.name!r}, row {row}; "
            "drop the row or fill it in"
        )
    distinct, places = library.factorise(column)
    return list(map(str, distinct)), places


def _levels(name: Any, distinct: list[str]) -> list[str]:
    levels = sorted(set(distinct))
    words = [level for level in levels if not _is_numeral(level)]
    if len(levels) - len(words) > max(10, len(words)):
        raise InputError(
            f"column {name!r} holds numbers, but also {words[0]!r}; "
            "mend that value, or use lineal.fit"
        )
    return levels


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _codes(name: Any, words: list[str], places: Array, levels: list[str], strict: bool) -> Array:
    index = {level: code for code, level in enumerate(levels)}
    codes = np.array([index.get(word, -1) for word in words], np.int32).take(places)
    if codes.min(initial=0) < 0:
        message = f"column {name!r} has the new level {words[places[codes.argmin()]]!r}"
        if strict:
            raise InputError(f"{message}; the first batch must hold every level")
        warnings.warn(f"{message}; levels not seen in fit have no effect", stacklevel=6)
    return codes
