"""How far SGD ended above the minimum: what one Newton step promises, from an exact gradient."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.block import Typical
from lineal.data.caching import cached_property
from lineal.data.rows import run_task, spread_evenly
from lineal.kernels.stochastic.columns import separate_steps
from lineal.passes.design import Centring, Predictor, design_gram
from lineal.solvers.stochastic.columns import Columns
from lineal.solvers.stochastic.epochs import Course, Learner
from lineal.solvers.stochastic.plan import Objective

_MOST_CORRELATED = 300  # columns; more are taken to be uncorrelated
_SAMPLE = 10_000  # rows from which the correlations are found
_SERIOUS = 0.05  # of the loss without features
_LENGTHS = 2.0 ** np.arange(-5, 3)  # of a step, at which to look for a better point


class Shortfall(NamedTuple):
    """How far a model's objective is above the minimum."""

    value: float
    excess: float
    limit: float  # an excess above this is worth a warning
    serious: bool
    doubtful: bool  # it may be serious all the same
    separations: tuple[str, ...] = ()  # warnings that there is no minimum

    @property
    def gap(self) -> float:
        return self.excess / self.value if self.value else 0.0

    def given(self, minimum: float, separations: list[str]) -> "Shortfall":
        excess = max(0.0, self.value - minimum)
        return Shortfall(
            self.value, excess, self.limit, excess > self.limit, False, (*separations,)
        )


class Judge:
    """Measures the models of one fit. Those that weigh the rows alike share their correlations."""

    def __init__(
        self, course: Course, objective: Objective, columns: Columns, rows: Rows, centred: bool
    ) -> None:
        self.course, self.objective, self.moments, self.rows = (
            course,
            objective,
            columns.moments,
            rows,
        )
        centre = columns.mean if centred else np.zeros(len(columns.mean))
        far = columns.far and Centring.at(centre, Typical(centre, np.sqrt(columns.variance))).far
        self.centring = Centring(centre, far)

    def shortfall(self, learner: Learner, rows: Rows, baseline: float) -> Shortfall:
        """``baseline`` is the mean loss without features."""
        objective, plan, x = self.objective, self.course.plan, learner.x
        limit, centre = _SERIOUS * baseline, self.centring.centre
        if objective.loss == "log_loss":  # With a rare class, the intercept alone removes most.
            share = float((rows.weights * (rows.y > 0)).sum() / rows.weights.sum())
            limit *= -sum(part * math.log2(part) for part in (share, 1 - share) if part > 0) or 1.0

        point = x.copy()
        point[-1] += centre @ x[:-1]
        task = partial(_loss_and_gradient, objective, Predictor(point[None, None], self.centring))
        loss, gradient = run_task(task, rows, rows.block.product_cost)
        gradient /= plan.length
        step, free = (
            np.empty(len(x)),
            np.empty((3, len(centre) * (len(centre) <= _MOST_CORRELATED))),
        )
        penalty, held, gained = separate_steps(
            plan,
            learner.run,
            self.moments,
            centre,
            objective.penalty.table,
            x,
            gradient,
            step,
            free,
        )
        value, doubtful = loss / plan.length + penalty, False
        if free.size and gained:
            gained, doubtful = self._joint_step(rows, free, step)
        excess = max(0.0, min(held + gained, value))
        serious = excess > limit
        if objective.loss != "squared_error" and excess > limit / 2:
            # Other losses' curvature is a guess, so an alarm needs a better point to show for it.
            step[-1] -= centre @ step[:-1]
            serious = value > limit and value - self._least_along(rows, x, step) > limit
            doubtful = True
        return Shortfall(value, excess, limit, serious, doubtful and not serious)

    def _joint_step(self, rows: Rows, free: Floats, step: Floats) -> tuple[float, bool]:
        """Let the free columns move together, along a narrow valley, and put that in ``step``.

        Returns the gain, and whether they are so nearly dependent that it may miss the valley.
        """
        roots, slopes, shares = free
        shared = rows.weight is self.rows.weight
        correlations = self._shared if shared else _correlations(rows, self.centring.centre)
        hessian = correlations * shares
        hessian *= shares[:, None]
        hessian.ravel()[:: len(roots) + 1] = 1.0
        # Pivoting leaves out the dependent columns.
        factor, order, rank, _ = lapack.dpstrf(hessian.T, 1e-13, lower=True, overwrite_a=True)
        kept, solved = order[:rank] - 1, np.zeros(len(roots))
        solved[kept] = lapack.dpotrs(factor[:rank, :rank], slopes[kept], lower=True)[0]
        np.multiply(solved, -roots, out=step[:-1], where=roots > 0)
        return float(slopes @ solved) / 2, rank < len(roots)

    @cached_property
    def _shared(self) -> Floats:
        return _correlations(self.rows, self.centring.centre)

    def _least_along(self, rows: Rows, x: Floats, step: Floats) -> float:
        """The least objective met at several lengths of a step. The minimum is no higher."""
        objective, penalty = self.objective, self.objective.penalty
        points, losses = x + _LENGTHS[:, None] * step, np.zeros(len(_LENGTHS))
        if penalty.restricted:
            points[:, :-1] = penalty.clip(points[:, :-1])
        for tile in Predictor(points[:, None], Centring(np.zeros(len(x) - 1))).tiles(rows):
            losses += [objective.total_loss(margins[0], tile.rows) for margins in tile.margins]
        values = losses / self.course.plan.length + objective.alpha * penalty.value(points[:, :-1])
        return float(values.min())


def _correlations(rows: Rows, centre: Floats) -> Floats:
    counted = rows.counted()
    sample = counted[spread_evenly(_SAMPLE, len(counted))]
    gram = design_gram(rows.block, sample, rows.weights[sample], centre)[:-1, :-1]
    squares = gram.diagonal()
    factors = np.where(squares > 0, squares, 1.0) ** -0.5
    gram *= factors
    gram *= factors[:, None]
    return gram


def _loss_and_gradient(
    objective: Objective, predictor: Predictor, rows: Rows
) -> tuple[float, Floats]:
    loss, gradient = 0.0, np.zeros(rows.block.n_columns + 1)
    for tile in predictor.tiles(rows):
        loss += objective.total_loss(tile.margins[0, 0], tile.rows)
        total = tile.margins.sum()
        gradient[:-1] += tile.block.transposed_times(tile.margins[0])[0] - total * tile.rest
        gradient[-1] += total
    return loss, gradient
