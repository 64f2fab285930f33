"""What to fit, apart from the data and the strength of the penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.arrays import Floats
from lineal.errors import InputError
from lineal.kernels.optimality import PROMISE
from lineal.objective import LOSSES, Loss, Penalty


@dataclass(frozen=True)
class Settings:
    family: str = "gaussian"
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None  # multiplies each column's penalty; 0 leaves it free
    bounds: Any = None  # (lower, upper) in the data's units; each None, a number or one a column
    scaled: Any = None  # the columns that `standardize` applies to; all by default
    tol: float = PROMISE
    max_iter: int | None = None  # outer steps for each alpha; by default, as many as make progress

    def __post_init__(self) -> None:
        if self.family not in LOSSES:
            raise InputError(f"family must be one of {', '.join(LOSSES)}, not {self.family!r}")
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio must be from 0 (ridge) to 1 (lasso), not {self.l1_ratio}")

    @property
    def loss(self) -> Loss:
        return LOSSES[self.family]

    def penalty(self, n_columns: int, variances: Floats | None = None) -> Penalty:
        """The columns' penalty. Standardising a column is the same as scaling its penalty."""
        table = np.empty((4, n_columns))
        table.T[:] = self.l1_ratio, 1 - self.l1_ratio, -np.inf, np.inf
        if self.penalty_factor is not None:
            factors = _per_column(self.penalty_factor, "penalty_factor", n_columns)
            if not (np.isfinite(factors) & (factors >= 0)).all():
                raise InputError("penalty_factor must be finite and zero or more for every column")
            table[:2] *= factors
        if variances is not None:
            applies = variances > 0 if self.scaled is None else (variances > 0) & self.scaled
            table[0, applies] *= np.sqrt(variances[applies])
            table[1, applies] *= variances[applies]
        if self.bounds is not None:
            if not hasattr(self.bounds, "__len__") or len(self.bounds) != 2:
                raise InputError("bounds must be a pair (lower, upper)")
            for row, limit in zip((2, 3), self.bounds, strict=True):
                if limit is not None:
                    table[row] = _per_column(limit, "bounds", n_columns)
            valid = (table[2] <= table[3]) & (table[2] < np.inf) & (table[3] > -np.inf)
            if not valid.all():
                raise InputError(
                    f"bounds exclude column {np.argmin(valid)}; check that lower <= upper"
                )
        return Penalty(table)


def _per_column(values: Any, name: str, n_columns: int) -> Floats:
    try:
        return np.broadcast_to(np.asarray(values, np.float64), n_columns)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a number, or one for each of the {n_columns} columns"
        ) from None
