"""The penalty, as arrays: ridge, lasso, factors, standardisation and bounds are all one case."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.optimality import duality_gaps


@dataclass(frozen=True)
class Penalty:
    """``alpha * sum(l1 * |x| + l2 / 2 * x**2)``, for x between ``lower`` and ``upper``."""

    table: Floats  # rows l1, l2, lower and upper; one column for each coordinate

    @classmethod
    def ridge(cls, l2: Floats) -> "Penalty":
        table = np.empty((4, len(l2)))
        table[0], table[1], table[2], table[3] = 0.0, l2, -np.inf, np.inf
        return cls(table)

    @property
    def l1(self) -> Floats:
        return np.asarray(self.table[0])

    @property
    def l2(self) -> Floats:
        return np.asarray(self.table[1])

    @property
    def lower(self) -> Floats:
        return np.asarray(self.table[2])

    @property
    def upper(self) -> Floats:
        return np.asarray(self.table[3])

    def __getitem__(self, coordinates: Array | slice) -> "Penalty":
        return Penalty(np.ascontiguousarray(self.table[:, coordinates]))

    @cached_property
    def movable(self) -> Array:
        """The coordinates that the bounds do not pin."""
        return self.lower < self.upper

    @cached_property
    def bounded(self) -> Array:
        """The movable coordinates that have a bound."""
        return self.movable & ((self.lower > -np.inf) | (self.upper < np.inf))

    @cached_property
    def restricted(self) -> bool:
        """Whether any coordinate is bounded or pinned."""
        return bool(np.isfinite(self.table[2:]).any())

    @cached_property
    def has_l1(self) -> bool:
        return bool(np.count_nonzero(self.l1))

    @cached_property
    def has_l2(self) -> bool:
        return bool(np.count_nonzero(self.l2))

    @cached_property
    def half_l2(self) -> Floats:
        return self.l2 / 2

    def unpenalised(self, alpha: float) -> Array:
        """The movable coordinates that cost nothing at this alpha."""
        return np.asarray(self.movable & (alpha * (self.l1 + self.l2) == 0))

    def is_smooth(self, alpha: float) -> bool:
        """Whether there is no kink and no bound to run into."""
        return not (alpha > 0 and self.has_l1) and not (self.restricted and self.bounded.any())

    def value(self, x: Floats) -> Floats:
        """The penalty at alpha = 1, for each row of x."""
        if not self.has_l1:
            return np.asarray(np.vecdot(x * self.half_l2, x))
        lasso = np.abs(x) @ self.table[0]
        return np.asarray(lasso + np.vecdot(x * self.half_l2, x) if self.has_l2 else lasso)

    def clip(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def pull(self, x: Floats, gradient: Floats) -> Floats:
        """How hard the loss pulls each coordinate in a direction that its bounds allow."""
        up = np.where(x < self.upper, -gradient, 0.0)
        return np.maximum(np.maximum(up, np.where(x > self.lower, gradient, 0.0)), 0.0)

    def duality_gaps(
        self, alphas: Floats, x: Floats, losses: Floats, gradients: Floats, noise: Floats
    ) -> Floats:
        """For each row of x, a bound on the squared-error objective's excess over its minimum."""
        gaps = np.empty(len(alphas))
        duality_gaps(x, gradients, noise, alphas, losses, self.table, gaps)
        return gaps
