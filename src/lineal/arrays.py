"""Array types shared by every layer. Importing this costs NumPy alone."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class CodedMatrix:
    """Numeric columns followed by one indicator column for each level of each category.

    The indicators are never built. ``codes[i, c]`` is row i's level of category c, from 0 to
    ``levels[c] - 1``, or -1 where none of that category's indicators is set.
    """

    numeric: Array
    codes: NDArray[np.int32]
    levels: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.numeric.shape[1] + sum(self.levels)


def is_lazy(value: Any) -> bool:
    """Whether this is a Dask collection. Dask is not imported to find out."""
    return hasattr(type(value), "__dask_graph__")
