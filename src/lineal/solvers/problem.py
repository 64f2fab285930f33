"""An objective over a data set, in the coordinates that the Newton solvers work in.

A point x is flat: for each output, the slopes of the centred columns and then the intercept.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset
from lineal.data.caching import cached_property
from lineal.objective import Loss, Penalty
from lineal.passes.design import Centring, Predictor
from lineal.passes.gradient import Gradient, HessianRequest
from lineal.passes.moments import Moments, moments
from lineal.passes.summaries import Totals, column_spread, usual_squares

SMALL_COST = 3e6  # a Hessian this cheap is always exact, and a single fit is polished
MAX_EXACT = 160  # coefficients that the precise route takes with an L1 penalty or bounds


class IllConditioned(Exception):
    """A Gram matrix has lost what separates the columns. The precise route takes over."""


class Evaluation(NamedTuple):
    """The mean loss and its derivatives, with one row for each point."""

    loss: Floats
    gradient: Floats
    bend: Floats  # the rows' mean curvature
    hessian: Floats | None
    margins: Floats | None = None  # (points, outputs, rows), if asked for


class Solutions(NamedTuple):
    """A point for each alpha, with its gap relative to its objective."""

    x: Floats
    gaps: Floats
    steps: Array
    columns: Array | None = None  # x leaves out the other columns, which are zero throughout
    gradients: Floats | None = None  # of the loss, from the Newton routes
    objectives: Floats | None = None  # likewise


@dataclass
class Problem:
    data: Dataset
    loss: Loss
    totals: Totals
    column_penalty: Penalty
    centring: Centring
    fit_intercept: bool
    known_spread: tuple[Floats, Floats] | None = None
    known_moments: Moments | None = None
    memo: dict[type, Any] = field(default_factory=dict, init=False)  # what routes keep for reuse

    @cached_property
    def outputs(self) -> int:
        return len(self.totals.average) if self.loss.output_per_class else 1

    @cached_property
    def size(self) -> int:
        return self.outputs * (self.data.n_columns + 1)

    @cached_property
    def penalty(self) -> Penalty:
        table = np.zeros((4, self.outputs, self.data.n_columns + 1))
        table[:, :, :-1] = self.column_penalty.table[:, None]
        if self.fit_intercept:
            table[2, :, -1], table[3, :, -1] = -np.inf, np.inf
        return Penalty(table.reshape(4, -1))

    @property
    def spread(self) -> tuple[Floats, Floats]:
        """Each column's mean and variance, which may cost a pass."""
        if self.known_moments is not None:
            p = self.data.n_columns
            return self.known_moments.means[:p], self.known_moments.variances[:p]
        if self.known_spread is None:
            self.known_spread = column_spread(self.data, self.totals.weight)
        return self.known_spread

    @property
    def moments(self) -> Moments:
        if self.known_moments is None:
            self.known_moments = moments(self.data)
        return self.known_moments

    @cached_property
    def usual_squares(self) -> Floats:
        return usual_squares(self.data, self.centring.centre)

    @property
    def is_small(self) -> bool:
        return self.hessian_cost + self.size**3 / 40 < SMALL_COST

    @cached_property
    def target_variance(self) -> float:
        if self.known_moments is not None and self.fit_intercept:
            return float(self.known_moments.variances[-1])
        return 2 * float(self.evaluate(self.origin()[None]).loss[0])

    @property
    def pairs(self) -> int:
        """The Gram matrices in a Hessian: one for each pair of classes."""
        return max(1, self.outputs * (self.outputs - 1) // 2)

    @cached_property
    def hessian_cost(self) -> float:
        return self.pairs * (self.data.size.gram_cost + 1e5)

    def pass_cost(self, points: int = 1) -> float:
        vectors = points * self.outputs
        return self.data.size.product_cost * (1.1 + vectors / 5) + 10 * vectors * self.data.n_rows

    def shaped(self, x: Floats) -> Floats:
        return x.reshape(*x.shape[:-1], self.outputs, -1)

    def predictor(self, x: Floats) -> Predictor:
        return Predictor(self.shaped(x), self.centring)

    def evaluate(
        self, x: Floats, hessian: HessianRequest | None = None, keep_margins: bool = False
    ) -> Evaluation:
        """One pass. Margins grow with the rows, so only a resident problem may keep them."""
        cost = self.pass_cost(len(x))
        if hessian is not None:
            cost += self.pairs * (self.data.size.shared_gram_cost + 1e5)
        task = Gradient(self.loss, self.predictor(x), hessian, keep_margins)
        sums, slopes, matrix, kept = self.data.reduce(task, cost)
        share, gradient = 1 / self.totals.weight, np.empty((len(slopes), slopes.shape[1] + 1))
        sums = sums * share
        np.multiply(slopes, share, out=gradient[:, :-1])
        gradient[:, -1] = sums[:, 2:].ravel()
        if matrix is not None:
            matrix = matrix * share
        margins = (kept[0] if len(kept) == 1 else np.concatenate(kept, axis=2)) if kept else None
        return Evaluation(sums[:, 0], gradient.reshape(len(x), -1), sums[:, 1], matrix, margins)

    def origin(self) -> Floats:
        """The model without features, as near as the bounds and offsets allow."""
        x = np.zeros((self.outputs, self.data.n_columns + 1))
        x[:, -1] = self.loss.constant_fit(self.totals.average)
        return self.penalty.clip(x.ravel())

    def select(self, columns: Array, earlier: tuple[Dataset, Array] | None = None) -> "Problem":
        """The problem on a packed copy of some columns; see Dataset.select."""
        data = self.data.select(columns, earlier)
        part = replace(
            self,
            data=data,
            column_penalty=self.column_penalty[columns],
            centring=Centring.at(self.centring.centre[columns], data.typical),
            known_spread=None,
            known_moments=None,
        )
        if not self.loss.quadratic:
            part.usual_squares = self.usual_squares[columns]
        return part

    def pinned(self, columns: Array) -> "Problem":
        """The problem with some columns held as near to zero as their bounds allow."""
        table = self.column_penalty.table.copy()
        table[2:, columns] = self.column_penalty.clip(np.zeros(table.shape[1]))[columns]
        return replace(self, column_penalty=Penalty(table))
