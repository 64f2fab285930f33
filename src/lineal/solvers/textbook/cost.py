"""The cost function that the textbook methods descend: the engine's objective, on scaled columns.

Its parameters, theta, are flat: for each output, the slopes of the scaled columns and then the
intercept. Scaling changes the coordinates only, so only a small X is copied.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset, Rows
from lineal.data.dense import DenseBlock
from lineal.objective import Penalty
from lineal.passes.design import Centring, Predictor
from lineal.passes.gradient import HessianRequest, SampledGram
from lineal.solvers.fitter import Fitter
from lineal.solvers.problem import Problem
from lineal.solvers.settings import Settings
from lineal.solvers.stochastic.eigenvalue import largest_eigenvalue
from lineal.solvers.textbook.compiled import MOST_ENTRIES, SmallCost

SCALES = ("standard", "minmax", "mean")

# The most that one row's loss bends along its margins (for the softmax: Böhning, 1992).
_STEEPEST = {"gaussian": 1.0, "binomial": 0.25, "multinomial": 0.5}
_FEW_COLUMNS = 100  # whose Gram matrix takes less time than the passes of a power iteration


class Optimum(NamedTuple):
    theta: Floats
    cost: float
    problems: list[str]  # why the engine could not vouch for it


class Cost:
    mean: Floats
    variance: Floats
    shift: Floats
    spread: Floats

    def __init__(self, data: Dataset, settings: Settings, alpha: float, scale: str | None) -> None:
        self.data, self.settings, self.alpha, self.scale = data, settings, alpha, scale
        self._fitter = Fitter(data, settings)
        problem = self._fitter.problem
        self.mean, self.variance = problem.spread
        self.shift, self.spread = self._scaling(scale)
        self.penalty: Penalty = problem.penalty  # on theta
        self.outputs, self.size = problem.outputs, problem.size
        self.units: Floats = np.tile(np.append(self.spread, 1.0), self.outputs)
        self.problem: Problem = replace(problem, centring=Centring.at(self.shift, data.typical))
        self.strengths: Floats = alpha * self.penalty.table[:2]  # of the L1 and L2 penalties
        self._small, rows = None, data.resident
        if rows is not None and data.n_rows * (data.n_columns + 1) <= MOST_ENTRIES:
            arguments = self.shift, self.spread, settings.fit_intercept, self.strengths
            self._small = SmallCost.of(rows, *arguments)

    def _scaling(self, scale: str | None) -> tuple[Floats, Floats]:
        """A column becomes (x - shift) / spread. Without an intercept a shift would add one."""
        if scale is None:
            return np.zeros(self.data.n_columns), np.ones(self.data.n_columns)
        shift, spread = self.mean, np.sqrt(self.variance)
        if scale != "standard":
            extremes = np.vstack(self.data.reduce(_extremes))
            shift = extremes.min(axis=0) if scale == "minmax" else shift
            spread = np.ptp(extremes, axis=0)
        return shift * self.settings.fit_intercept, np.where(spread > 0, spread, 1.0)

    def rescaled(self, scale: str | None) -> "Cost":
        return Cost(self.data, self.settings, self.alpha, scale)

    def to_raw(self, theta: Floats) -> Floats:
        """Parameters in the data's units, as (..., outputs, columns + 1)."""
        x = self.problem.shaped(theta / self.units)
        x[..., -1] -= x[..., :-1] @ self.shift
        return x

    def from_raw(self, x: Floats) -> Floats:
        x = np.array(x, np.float64)
        x[..., -1] += x[..., :-1] @ self.shift
        return np.asarray(x.reshape(*x.shape[:-2], -1) * self.units)

    def values(self, thetas: Floats) -> Floats:
        """The cost at each of several points."""
        losses = self.problem.evaluate(thetas / self.units).loss
        return losses + self.alpha * self.penalty.value(thetas)

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The cost, and the gradient of the loss alone."""
        if self._small is not None:
            return self._small.evaluate(self.problem.loss, theta)
        found = self.problem.evaluate((theta / self.units)[None])
        value = found.loss[0] + self.alpha * self.penalty.value(theta)
        return float(value), found.gradient[0] / self.units * self.penalty.movable

    def smooth(self, theta: Floats) -> tuple[float, Floats]:
        """The cost, and the gradient of all but its L1 part."""
        value, gradient = self.evaluate(theta)
        return value, gradient + self.strengths[1] * theta if self.alpha else gradient

    def hessian(self, theta: Floats) -> Floats:
        ridge: Floats = np.diag(self.strengths[1])
        if self._small is not None and self.outputs == 1:
            return np.add(self._small.hessian(self.problem.loss, theta), ridge)
        matrix = self.problem.evaluate((theta / self.units)[None], HessianRequest(0)).hessian
        assert matrix is not None
        factors = self.penalty.movable / self.units
        return np.add(matrix * np.outer(factors, factors), ridge)

    @cached_property
    def steepest(self) -> float:
        """The loss's largest curvature, anywhere and in any direction."""
        count = self.data.n_columns + 1
        factors = (self.penalty.movable / self.units)[:count]

        def product(vector: Floats) -> Floats:
            predictor = Predictor((vector * factors)[None, None], self.problem.centring)
            return np.asarray(factors * self.data.reduce(partial(_second_moments, predictor)))

        if count <= _FEW_COLUMNS:
            gram = self.data.reduce(SampledGram(self.shift), self.data.size.gram_cost)
            value = float(np.linalg.eigvalsh(gram * factors * factors[:, None])[-1])
        else:
            value = largest_eigenvalue(product, count, tolerance=1e-4)
        return _STEEPEST[self.settings.family] * value / self.problem.totals.weight

    def batch_curvature(self, batch_size: int | None) -> float:
        """The curvature that a step must respect, on a batch of so many random rows or on all.

        A small batch can be as steep as a single row (Gower and others, 2019).
        """
        bend = self.steepest
        if batch_size is not None and batch_size < self.data.n_rows:
            norm = ((self.variance + (self.mean - self.shift) ** 2) / self.spread**2).sum() + 1
            bend += (3 * _STEEPEST[self.settings.family] * norm - bend) / batch_size
        return float(bend + self.alpha * self.penalty.l2.max()) or 1.0

    @cached_property
    def raw_penalty(self) -> Penalty:
        """The same penalty, on one output's slopes in the data's units."""
        table = self.problem.column_penalty.table.copy()
        table[:2] *= self.spread, self.spread**2
        return Penalty(table)

    @cached_property
    def optimum(self) -> Optimum:
        """The engine's solution."""
        self._fitter.problem = replace(self._fitter.problem, column_penalty=self.raw_penalty)
        path = self._fitter.path([self.alpha])
        theta = self.from_raw(np.column_stack([np.atleast_2d(path.coef(0)), path.levels[0]]))
        return Optimum(theta, self.evaluate(theta)[0], path.problems)

    @cached_property
    def _floor(self) -> float:
        return 1e-12 * self.evaluate(np.zeros(self.size))[0] or 1.0

    def is_least(self, value: float) -> bool:
        """Whether only rounding tells a cost from the minimum."""
        return abs(value - self.optimum.cost) <= 2e-15 * value

    def gap(self, value: float) -> float:
        """A cost's excess over the minimum, relative to it unless the fit is perfect."""
        return max(0.0, value - self.optimum.cost) / max(self.optimum.cost, self._floor)


def _second_moments(predictor: Predictor, rows: Rows) -> Floats:
    """The design's Gram matrix times one vector."""
    total = np.zeros(rows.block.n_columns + 1)
    for tile in predictor.tiles(rows):
        total += Centring(tile.rest).pull_back(tile.block, tile.margins[0] * tile.rows.weights)[0]
    return total


def _extremes(rows: Rows) -> list[Floats]:
    found = []
    for tile in rows.tiles():
        block = tile.block if tile.weight is None else tile.block.take(tile.counted())
        if block.n_rows and isinstance(block, DenseBlock):
            found += [block.to_array().min(axis=0), block.to_array().max(axis=0)]
        elif block.n_rows:
            matrix = block.to_csc()
            found += [matrix.min(axis=0).toarray(), matrix.max(axis=0).toarray()]
    return [np.asarray(one, np.float64) for one in found]
