"""What one call of an SGD estimator leaves for the next."""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.solvers.stochastic.columns import Columns
from lineal.solvers.stochastic.epochs import Learner, spread_out


class Progress(NamedTuple):
    """The models, and what their steps are sized by."""

    learners: list[Learner]
    columns: Columns
    preconditioned: bool
    width: int
    kept: Array | None = None  # they leave out the other columns, which have been empty

    def widened(self) -> "Progress":
        if self.kept is None:
            return self
        learners = [learner.widened(self.kept, self.width) for learner in self.learners]
        moments = spread_out(self.columns.moments, self.kept, self.width)
        return Progress(learners, self.columns._replace(moments=moments), *self[2:4])

    def models(self, precision: type, fit_intercept: bool) -> tuple[Array, Floats]:
        """The slopes and the intercepts."""
        slopes: Array = np.empty((len(self.learners), len(self.columns.mean)), precision)
        intercepts = np.empty(len(slopes))
        for k, learner in enumerate(self.learners):
            x = learner.x
            slopes[k], intercepts[k] = x[:-1], x[-1]
            if fit_intercept and precision is not np.float64:  # It makes up for their rounding.
                intercepts[k] += np.einsum("i,i", x[:-1] - slopes[k], self.columns.mean)
        return slopes if self.kept is None else spread_out(
            slopes, self.kept, self.width
        ), intercepts

    def has_slopes(self, slopes: Array, precision: type) -> bool:
        learners = self.widened().learners
        return len(slopes) == len(learners) and all(
            np.array_equal(given, learner.x[:-1].astype(precision, copy=False))
            for given, learner in zip(slopes, learners, strict=True)
        )
