"""Epochs of SGD on one model: where to start, when to stop, and how near the optimum that is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.rows import spread_evenly
from lineal.errors import InputError
from lineal.passes.design import Centring, Predictor
from lineal.solvers.stochastic.gap import estimate_excess, least_along
from lineal.solvers.stochastic.layout import Layout
from lineal.solvers.stochastic.learner import LOSSES, Learner, Objective, Steps
from lineal.solvers.stochastic.pacing import Columns, Schedule, Terrain

_MEMORY = 200  # rows over which the running loss and error forget
_SERIOUS = 0.05  # of the loss without features
_SMALLEST_RATE = 1e-6  # where the adaptive schedule ends


class Stopping(NamedTuple):
    max_iter: int = 1
    tol: float | None = None
    patience: int = 5
    score: Callable[[Floats], float] | None = None  # of a model, on rows that are held out
    report: Callable[[int, float, float | None], None] | None = None  # epoch, objective, score


class Batch(NamedTuple):
    """The rows of one call, with this model's targets and weights."""

    layout: Layout
    rows: Rows
    columns: Columns  # of every batch so far
    centred: bool  # the model is of centred columns, even without an intercept


class Shortfall(NamedTuple):
    """How far a model's objective is above the minimum."""

    value: float = np.nan
    excess: float = np.nan
    limit: float = np.nan  # an excess above this is worth a warning
    serious: bool = False
    doubtful: bool = False  # it may be serious all the same

    @property
    def gap(self) -> float:
        return self.excess / self.value if self.value else 0.0

    def given(self, minimum: float) -> "Shortfall":
        excess = max(0.0, self.value - minimum)
        return self._replace(excess=excess, serious=excess > self.limit, doubtful=False)


@dataclass
class Trainer:
    """A learner, and what its steps are sized by. It lasts from one batch to the next."""

    learner: Learner
    preconditioned: bool
    seed: int
    shuffle: bool = True
    weight: float = 0.0
    rows: int = 0
    loss: float = 1.0  # a running mean, for each unit of weight
    error: float = 0.0  # a running typical residual
    unit: float = 0.0  # the largest that it has been

    def start(self, batch: Batch, objective: Objective, choose_level: bool) -> None:
        """Begin a regression at the target's level, which small steps could take ages to reach."""
        self.learner.x[:-1] = objective.penalty.clip(self.learner.x[:-1])
        fitted = choose_level and self.preconditioned and objective.fit_intercept
        if fitted and not objective.classifies:
            level = _constant_fit(batch.rows, objective)
            self.learner.x[-1] = level - batch.columns.mean @ self.learner.x[:-1]

    def train(
        self, batch: Batch, objective: Objective, schedule: Schedule, stopping: Stopping
    ) -> tuple[int, bool]:
        """Returns the number of epochs, and whether they ended because they stopped helping."""
        if not batch.rows.weights.any():
            raise InputError("class_weight leaves these rows no weight; give a class some")
        self.weight += float(batch.rows.weights.sum())
        self.rows += len(batch.layout.chosen)
        tol = stopping.tol
        if tol is not None and stopping.score is None and self.preconditioned:
            tol *= _baseline(batch, objective)
        best, stalled, slowing = np.inf, 0, 1.0
        for epoch in range(1, stopping.max_iter + 1):
            value = self._epoch(batch, objective, schedule, slowing)
            score = None if stopping.score is None else stopping.score(self.learner.model)
            if stopping.report is not None:
                stopping.report(epoch, value, score)
            value = value if score is None else -score
            stalled = stalled + 1 if tol is not None and not value <= best - tol else 0
            best = min(best, value)
            if stalled >= stopping.patience:
                if (
                    schedule.learning_rate != "adaptive"
                    or schedule.eta0 * slowing <= _SMALLEST_RATE
                ):
                    return epoch, True
                stalled, slowing = 0, slowing / 5
        return stopping.max_iter, False

    def _epoch(
        self, batch: Batch, objective: Objective, schedule: Schedule, slowing: float
    ) -> float:
        learner, steps = self.learner, self._steps(batch, objective, schedule)
        random = np.random.default_rng([self.seed, learner.seen]) if self.shuffle else None
        np.multiply(steps.rates, slowing, out=steps.rates)
        loss = learner.epoch(batch.layout, batch.rows, objective, steps, random)
        # Plain steps that are too long multiply the loss each time, and overflow only much later.
        exploded = schedule.precondition is False and loss > 1e12 * _baseline(batch, objective)
        if exploded or not (np.isfinite(learner.x).all() and np.isfinite(loss)):
            raise InputError(
                "the steps diverged or overflowed; leave precondition='auto', lower eta0, "
                "or rescale X and y"
            )
        self.loss += _renewal(batch) * (loss * self.rows / self.weight - self.loss)
        return loss + objective.alpha * float(objective.penalty.value(learner.x[:-1]))

    def _centre(self, batch: Batch, objective: Objective) -> Floats:
        centred = self.preconditioned if objective.fit_intercept else batch.centred
        return batch.columns.mean * centred

    def _steps(self, batch: Batch, objective: Objective, schedule: Schedule) -> Steps:
        common = objective, batch.layout, self.learner.seen, self._centre(batch, objective)
        if not self.preconditioned:
            return schedule.plain_steps(*common)
        if not objective.classifies:
            error = _typical_error(batch, self.learner.x)
            self.error += (_renewal(batch) if self.error else 1.0) * (error - self.error)
            self.unit = max(self.unit, self.error)
        return schedule.preconditioned_steps(*common, batch.columns, self._terrain(objective))

    def _terrain(self, objective: Objective) -> Terrain:
        weight, steepest = self.weight / self.rows, LOSSES[objective.loss][1]
        if objective.classifies:
            # Only the rows near the boundary bend the loss, and their share falls with the loss.
            share = min(1.0, max(self.loss, 1e-4))
            return Terrain(weight, steepest, steepest**0.5 * share, 1.0, share**2)
        # A loss of bounded slope bends, on average, by that slope over the residuals' width.
        width = max(self.error + objective.epsilon, 1e-9 * self.unit) or 1.0
        if objective.loss == "huber":
            steepest = objective.epsilon / width or 1.0
        elif objective.loss == "epsilon_insensitive":
            steepest = 1 / width
        return Terrain(weight, steepest, steepest, self.unit or 1.0)

    def shortfall(self, batch: Batch, objective: Objective) -> Shortfall:
        terrain = self._terrain(objective)
        bend = terrain.mean_weight * min(terrain.steepest, terrain.typical)
        centre = batch.columns.mean * (objective.fit_intercept or batch.centred)
        count, spread = len(batch.layout.chosen), batch.columns.about(centre)
        x, limit = self.learner.model, _SERIOUS * _baseline(batch, objective)
        if objective.loss == "log_loss":  # With a rare class, the intercept alone removes most.
            share = np.average(batch.rows.y > 0, weights=batch.rows.weights)
            limit *= float(entr([share, 1 - share]).sum()) / np.log(2) or 1.0
        found = estimate_excess(batch.rows, count, objective, x, centre, spread, bend)
        serious, doubtful = found.excess > limit, found.dependent
        if objective.loss != "squared_error" and found.excess > limit / 2:
            # Other losses' curvature is a guess, so an alarm needs a better point to show for it.
            least = least_along(batch.rows, count, objective, x, found.step)
            serious, doubtful = found.value - least > limit, True
        return Shortfall(found.value, found.excess, limit, serious, doubtful and not serious)


def _renewal(batch: Batch) -> float:
    """The share of a running mean that this batch replaces."""
    return -float(np.expm1(-len(batch.layout.chosen) / _MEMORY))


def _constant_fit(rows: Rows, objective: Objective) -> float:
    y = rows.y if rows.offset is None else rows.y - rows.offset
    if objective.loss in ("huber", "epsilon_insensitive"):
        return float(np.median(y[rows.weights > 0]))
    return float(np.average(y, weights=rows.weights))


def _baseline(batch: Batch, objective: Objective) -> float:
    """The loss without features. Measuring ``tol`` against it frees stopping from y's units."""
    rows = batch.rows
    margins = np.full(len(rows.y), 0.0 if objective.classifies else _constant_fit(rows, objective))
    margins += 0.0 if rows.offset is None else rows.offset
    return objective.total_loss(margins, rows.y, rows.weights) / len(batch.layout.chosen) or 1.0


def _typical_error(batch: Batch, x: Floats) -> float:
    """The mean absolute residual of a few rows, with outliers cut down."""
    chosen = batch.layout.chosen
    if batch.rows.weight is not None:
        chosen = np.flatnonzero(batch.rows.weight)
    rows = batch.rows.take(chosen[spread_evenly(256, len(chosen))])
    margins = Predictor(x[None, None], Centring(np.zeros(len(x) - 1))).margins(rows)[0, 0]
    errors = np.sort(np.abs(margins - rows.y))
    return float(np.minimum(errors, 3 * errors[len(errors) * 3 // 4]).mean() or errors.mean())
