"""The few steps of reading a data frame that pandas and Polars spell differently.

Narwhals could spell them once, but its cost for each column is that of a whole small fit.
"""

from typing import Any, TypeAlias

import numpy as np

from lineal.arrays import Array
from lineal.errors import InputError

_HEAD = 8


class Pandas:
    @staticmethod
    def is_plain(kind: Any) -> bool:
        """Whether columns of this type can be read together, as numbers."""
        return kind.kind in "biuf"

    is_numeric = is_plain

    @staticmethod
    def is_text(kind: Any) -> bool:
        return kind.kind in "OU"

    @staticmethod
    def matrix(frame: Any, kinds: set[Any]) -> Any:
        """A frame of plain columns, without a copy where it can be."""
        if all(isinstance(kind, np.dtype) for kind in kinds):
            return frame.to_numpy(None if len(kinds) == 1 else np.float64)
        if all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
            return frame.sparse.to_coo()
        return Pandas.as_floats(frame)

    @staticmethod
    def floats(frame: Any, columns: list[int]) -> Array:
        chosen = frame.take(columns, axis=1)
        if all(isinstance(kind, np.dtype) for kind in set(chosen.dtypes)):
            return np.asarray(chosen.to_numpy(np.float64))
        return Pandas.as_floats(chosen)

    @staticmethod
    def as_floats(values: Any) -> Array:
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))

    @staticmethod
    def column(frame: Any, position: int) -> Any:
        return frame.iloc[:, position]

    @staticmethod
    def head(column: Any) -> Any:
        return np.asarray(column.array[:_HEAD])

    @staticmethod
    def first_missing(column: Any) -> int | None:
        missing = column.array.isna()
        return int(missing.argmax()) if missing.any() else None

    @staticmethod
    def factorise(column: Any) -> tuple[Any, Array]:
        """The distinct values, and each row's place among them."""
        try:
            places, distinct = column.array.factorize()
        except (TypeError, NotImplementedError):
            raise InputError(
                f"column {column.name!r} holds lists or the like; turn it into numbers or text"
            ) from None
        return distinct, places


class Polars:
    """The same steps as `Pandas`. Polars is imported already by whoever has such a frame."""

    @staticmethod
    def is_plain(kind: Any) -> bool:
        return kind.base_type().__name__ in _PLAIN

    @staticmethod
    def is_numeric(kind: Any) -> bool:
        return bool(kind.is_numeric())

    @staticmethod
    def is_text(kind: Any) -> bool:
        return kind.base_type().__name__ in ("String", "Categorical", "Enum", "Object", "Null")

    @staticmethod
    def matrix(frame: Any, kinds: set[Any]) -> Any:
        return frame.to_numpy()

    @staticmethod
    def floats(frame: Any, columns: list[int]) -> Array:
        return np.asarray(frame[:, columns].to_numpy(), np.float64)

    @staticmethod
    def as_floats(column: Any) -> Array:
        return np.asarray(column.cast(float).to_numpy())

    @staticmethod
    def column(frame: Any, position: int) -> Any:
        return frame.to_series(position)

    @staticmethod
    def head(column: Any) -> Any:
        return column.slice(0, _HEAD).to_list()

    @staticmethod
    def first_missing(column: Any) -> int | None:
        return int(column.is_null().arg_max()) if column.has_nulls() else None

    @staticmethod
    def factorise(column: Any) -> tuple[Any, Array]:
        import polars as pl

        if column.dtype == pl.Object:
            column = pl.Series(list(map(str, column)))
        text = column.cast(pl.String)
        distinct = text.unique()
        return distinct, text.cast(pl.Enum(distinct)).to_physical().to_numpy()


_PLAIN = {"Boolean", "Float32", "Float64"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}
Library: TypeAlias = type[Pandas] | type[Polars]
