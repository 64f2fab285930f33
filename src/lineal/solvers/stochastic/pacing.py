"""How long each step is: the learning-rate schedules, and the preconditioner.

Preconditioning is SGD on centred, standardised columns with the penalty converted to match, so the
objective is unchanged and the columns' units stop mattering.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset
from lineal.data.rows import spread_evenly
from lineal.kernels import stochastic as kernels
from lineal.passes.design import Centring
from lineal.passes.summaries import column_spread, require_sane_scale, totals
from lineal.solvers.stochastic.layout import Layout
from lineal.solvers.stochastic.learner import LOSSES, Objective, Steps

# SGD's noise grows with the rate times the number of columns. Past this many, the rate is shared.
_MOST_COLUMNS = 40
# A 1/t rate is quick only in directions whose curvature is at least what it assumes, and the noise
# is inversely proportional to that. It assumes this share of a standardised column's curvature.
_WEAKEST = 0.03
_PATIENCE = 1000  # rows a column, after which it assumes ever less, so that no direction stalls
# Where the rows bend the loss evenly, centring keeps the intercept apart from the columns, and
# this many times more curvature can be assumed for it.
_LEVEL = 10


class Columns(NamedTuple):
    """The columns' moments over all the rows so far."""

    rows: int
    weight: float
    mean: Floats
    variance: Floats
    entries: Floats  # how many are stored

    @classmethod
    def of(cls, data: Dataset, layout: Layout) -> "Columns":
        require_sane_scale(data)
        weight = totals(data, categorical=False).weight
        return cls(len(layout.chosen), weight, *column_spread(data, weight), layout.counts)

    def merged(self, other: "Columns") -> "Columns":
        weight = self.weight + other.weight
        share, shift = other.weight / weight, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * other.variance
        mean, entries = self.mean + share * shift, self.entries + other.entries
        return Columns(self.rows + other.rows, weight, mean, variance, entries)

    def about(self, centre: Floats) -> Floats:
        """The mean squared distance from ``centre``."""
        return np.asarray(self.variance + (self.mean - centre) ** 2)


class Terrain(NamedTuple):
    """What is known of the loss near the current model."""

    mean_weight: float
    steepest: float  # an upper estimate of a row's curvature
    typical: float  # a row's usual curvature
    unit: float  # the size of the margins to be learnt
    evenness: float = 1.0  # near 1 if all rows bend the loss alike; near 0 if a few do


@dataclass(frozen=True)
class Schedule:
    """scikit-learn's learning-rate parameters, and the two that lineal adds."""

    learning_rate: str
    eta0: float
    power_t: float
    batch_size: int = 1
    precondition: bool | Literal["auto"] = "auto"

    @property
    def passive(self) -> bool:
        return self.learning_rate in ("pa1", "pa2")

    def preconditions(self, objective: Objective, columns: Columns) -> bool:
        """A constant rate is taken at its word where that is stable."""
        if self.precondition != "auto" or self.passive:
            return self.precondition is True and not self.passive
        norm = (columns.about(np.zeros(1)).sum() + 1) * columns.weight / columns.rows
        stable = self.eta0 * LOSSES[objective.loss][1] * norm < 1
        return not (self.learning_rate == "constant" and stable)

    def _clock(self, layout: Layout, seen: int) -> tuple[Floats, int]:
        """The row count at which each batch starts, from 1, and the batch size."""
        size = min(self.batch_size, len(layout.chosen))
        return np.arange(seen + 1.0, seen + 1.0 + len(layout.chosen), size), size

    def _rates(self, t: Floats) -> Floats:
        if self.learning_rate == "invscaling":
            return np.asarray(self.eta0 * t**-self.power_t)
        return np.full(len(t), float(self.eta0))

    def _reach(self, objective: Objective) -> int:
        if self.passive:
            return kernels.PASSIVE_1 if self.learning_rate == "pa1" else kernels.PASSIVE_2
        # The perceptron's loss is zero on its boundary, so a capped step could not leave it.
        plain = self.precondition is False or objective.loss == "perceptron"
        return kernels.PLAIN if plain else kernels.CAPPED

    def plain_steps(self, objective: Objective, layout: Layout, seen: int, centre: Floats) -> Steps:
        """The rate as given, times each batch's mean gradient in the data's own units."""
        (t, size), alpha = self._clock(layout, seen), objective.alpha
        # Bottou's schedule, which starts at alpha ** -0.25.
        optimal = self.learning_rate == "optimal"
        rates = 1 / (alpha * (t - 1) + alpha**0.25) if optimal else self._rates(t)
        return Steps(rates / size, np.ones(len(centre) + 1), centre, size, self._reach(objective))

    def preconditioned_steps(
        self,
        objective: Objective,
        layout: Layout,
        seen: int,
        centre: Floats,
        columns: Columns,
        terrain: Terrain,
    ) -> Steps:
        """Each column's step is inversely proportional to the objective's curvature along it."""
        (t, size), optimal = self._clock(layout, seen), self.learning_rate == "optimal"
        spread = np.append(columns.about(centre), 1.0 * objective.fit_intercept)
        weakest = _WEAKEST / np.sqrt(1 + seen / (_PATIENCE * len(spread)))
        assumed = weakest * terrain.typical if optimal else terrain.steepest
        stiffness = terrain.mean_weight * assumed * spread
        stiffness[-1] *= 1 + optimal * _LEVEL * terrain.evenness
        stiffness[:-1] += objective.alpha * objective.penalty.l2
        if layout.sparse is not None:  # Sparse columns are centred by a difference of two terms.
            near = layout.sparse_columns
            stiffness[:-1][near] += 1e-6 * terrain.mean_weight * assumed * centre[near] ** 2
        if objective.penalty.has_l1:
            # The L1 penalty holds most rare columns at zero, so they need no long steps.
            entry = np.sqrt(spread[:-1] * columns.rows / np.maximum(columns.entries, 1))
            stiffness[:-1] += objective.alpha * objective.penalty.l1 * entry / terrain.unit * 0.3
        sizes = np.divide(1.0, stiffness, out=np.zeros(len(spread)), where=stiffness > 0)
        steepest = terrain.mean_weight * terrain.steepest
        row = bend = max(1.0, steepest * float(sizes @ spread))
        if size > 1:
            shrinking = objective.alpha * float((objective.penalty.l2 * sizes[:-1]).max())
            bend += (size - 1) * (steepest * _crowding(layout, centre, sizes) + shrinking)
        # With few rows for each column the fit is nearly perfect, and has little noise to fear.
        shares = max(1.0, row / _MOST_COLUMNS * min(1.0, columns.rows / (4 * row)) ** 2)
        rates = 1 / (t + row) if optimal else self._rates(t) / shares
        # A batch goes as far as its rows would one by one, but never past the minimum.
        return Steps(np.minimum(rates, 1 / bend), sizes, centre, size, self._reach(objective))


def _crowding(layout: Layout, centre: Floats, sizes: Floats) -> float:
    """The largest eigenvalue of the preconditioned second moments, from a sample of the rows."""
    block = layout.block.take(layout.chosen[spread_evenly(512, len(layout.chosen))]).materialise()
    roots, centring = np.sqrt(sizes), Centring(centre)

    def product(vector: Floats) -> Floats:
        x = roots * vector
        margins = block.times(x[None, :-1], x[-1:] - x[:-1] @ centre)
        return np.asarray(roots * centring.pull_back(block, margins)[0] / block.n_rows)

    return largest_eigenvalue(product, len(sizes), tolerance=0.02)


def largest_eigenvalue(product: Callable[[Floats], Array], size: int, tolerance: float) -> float:
    """Power iteration on a positive semi-definite matrix. The estimate rises towards the value."""
    vector, value = np.random.default_rng(0).standard_normal(size), 0.0
    for step in range(200):
        vector = product(vector / np.linalg.norm(vector))
        peak = float(np.abs(vector).max())
        if peak == 0:
            return 0.0
        vector = vector / peak  # Its squares could overflow.
        previous, value = value, peak * float(np.linalg.norm(vector))
        if step >= 5 and value - previous <= tolerance * value:
            break
    return value
