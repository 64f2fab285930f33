"""The Hessian as it would be if every row had the same curvature, simplified until it is cheap.

It is diagonal, but for one block of dense columns and for each set of indicators that sum to one.
It only guides steps, so a poor one costs iterations, not accuracy.
"""

from functools import partial

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.kernels import cholesky
from lineal.kernels.active_set import SINGLE_JITTER
from lineal.kernels.quasi_newton import DOUBT, INVERSE, MEAN, RIDGE, SLACK, Approximation
from lineal.passes.design import design_gram
from lineal.passes.gradient import thin
from lineal.passes.summaries import require_finite
from lineal.solvers.problem import Problem
from lineal.solvers.quadratic import Quadratic
from lineal.solvers.walls import usual_curvature

_MOST_BESIDE_SPARSE = 300  # dense columns


class Preconditioner:
    approximation: Approximation

    def __init__(
        self, problem: Problem, use_gram: bool, keep_row_space: bool = False, single: bool = True
    ) -> None:
        p, penalty = problem.data.n_columns, problem.column_penalty
        self.problem, block, self.gram = problem, np.arange(p * use_gram), np.empty((0, 0))
        groups = np.empty((0, 2), np.uint64)
        self.single = single and use_gram and problem.data.is_dense
        if use_gram:
            means, self.gram = _sampled_covariance(problem, block, self.single)
            variances = self.gram.diagonal().copy()
        else:
            means, variances = problem.spread
            means = means - problem.centring.centre
            if not problem.fit_intercept:
                variances, means = variances + means**2, 0 * means
            elif not keep_row_space:
                groups = _indicator_groups(problem)
            if not (problem.data.is_dense or keep_row_space):
                block = np.flatnonzero(problem.data.typical.spread)  # Sparse columns report none.
                block = block if 1 < len(block) <= _MOST_BESIDE_SPARSE else block[:0]
                self.gram = _sampled_covariance(problem, block)[1] if len(block) else self.gram
        self.live, self.scales = penalty.movable & (variances > 0), variances
        if keep_row_space and self.live.any():
            # Equal scaling keeps the steps in the span of the rows, where the least norm is.
            usual = np.median(variances[self.live])
            ordinary = (variances < 1e5 * usual) & (variances > 1e-5 * usual)
            self.scales = np.where(ordinary, usual, variances)
        kept = self.live[block] & (self.gram.diagonal() > 0)
        self.gram = self.gram if kept.all() else self.gram[np.ix_(kept, kept)]
        # A variance that comes from a few extreme rows says nothing of curvature; see walls.py.
        self.doubtful = not problem.loss.quadratic and variances > 40 * problem.usual_squares
        shares = problem.totals.average * (1 - problem.totals.average)
        self.shares = shares / shares.sum() if problem.outputs > 1 else np.ones(1)
        self.columns = np.zeros((INVERSE + problem.outputs, p))
        self.columns[MEAN], self.block, self.groups = means, block[kept], groups
        self.bend = self.alpha = self.factored_ridge = np.nan
        self.factor, self.least_eigenvalue = self.gram, 1.0

    def without_constants(self, x: Floats) -> Floats:
        """The point with the same margins that has no slope on a constant column.

        Steps leave those columns alone, and a start from other rows may have used them.
        """
        dead = self.problem.column_penalty.movable & ~self.live
        shaped = self.problem.shaped(x.copy())
        shaped[:, -1] += shaped[:, :-1] @ (self.columns[MEAN] * dead)
        shaped[:, :-1] *= ~dead
        return shaped.ravel()

    def tuned(self, bend: float, alpha: float) -> Approximation:
        """For the rows' mean curvature, and a penalty."""
        if alpha == self.alpha and 0.5 * self.bend < bend < 2 * self.bend:
            return self.approximation
        columns, live, l2 = self.columns, self.live, self.problem.column_penalty.l2
        self.bend, self.alpha, columns[RIDGE] = max(bend, 1e-300), alpha, alpha * l2
        bends, held = self.bend * self.shares, columns[RIDGE] > 0
        self.bounds_gap = bool(held[live].all())
        columns[SLACK] = live / np.where(held, columns[RIDGE], 1.0)
        columns[INVERSE:] = live / np.where(live, bends[:, None] * self.scales + columns[RIDGE], 1)
        ridge = alpha / bends.mean()
        if len(self.block) and not self.factored_ridge / 5 <= ridge <= 5 * self.factored_ridge:
            found = Quadratic.factored(
                self.gram, l2[self.block], ridge, SINGLE_JITTER if self.single else 1e-9
            )
            self.factor, self.factored_ridge = found.factor, ridge
            self.least_eigenvalue = found.least_eigenvalue()
        free = self.problem.fit_intercept / bends
        # Extreme rows may have no curvature, and then the intercept does not act about the means.
        if np.any(self.doubtful):
            usual = np.where(held, columns[RIDGE], usual_curvature(self.problem, self.bend))
            columns[DOUBT] = np.where(self.doubtful & live, 1 / usual, 0.0)
        doubt = self.problem.fit_intercept * (np.square(columns[MEAN]) @ columns[DOUBT])
        outputs = np.column_stack([1 / bends, free, 10 * free + 4 * doubt])
        solve = cholesky.SOLVE.address(cholesky.solve) if len(self.block) else 0
        self.approximation = Approximation(
            columns, self.block, solve, self.factor, outputs, self.groups
        )
        return self.approximation


def _sample_size(problem: Problem, columns: int) -> float:
    """More rows save a few passes, so they are worth it where a pass is dear beside the Gram."""
    return float(np.clip(150 * problem.totals.rows / columns, 12 * columns, 60 * columns) + 1000)


def gram_price(problem: Problem) -> float:
    """The cost of making the block of all columns, and of factoring it."""
    p, data = problem.data.n_columns, problem.data
    share = min(1.0, _sample_size(problem, p) / problem.totals.rows)
    return float(
        share * data.size.gram_cost / (1.5 if data.is_dense else 1) + p**3 / 30 + 30 * p * p
    )


def _sample_gram(
    centre: Floats, scale: Floats | None, chosen: Array, threshold: float, rows: Rows
) -> Floats:
    block, (kept, weights) = rows.block, thin(rows.weights, threshold)
    if len(chosen) < block.n_columns:
        block, kept = block.take(kept).columns(chosen), np.arange(len(kept))
    return design_gram(block, kept, weights, centre[chosen], scale)


def _sampled_covariance(
    problem: Problem, chosen: Array, single: bool = False
) -> tuple[Floats, Floats]:
    def gram(threshold: float, scale: Floats | None) -> Floats:
        task = partial(_sample_gram, problem.centring.centre, scale, chosen, threshold)
        sums = data.reduce(task, data.size.shared_gram_cost * whole + 1)
        return np.asarray(sums / sums[-1, -1])

    data, whole = problem.data, len(chosen) == problem.data.n_columns
    threshold = problem.totals.weight / _sample_size(problem, len(chosen))
    matrix = gram(threshold, data.typical.scale if single else None)
    means = matrix[-1, :-1] * problem.fit_intercept
    variances = matrix.diagonal()[:-1] - means * means
    # The sample may have missed a rare column, and float32 may have lost a far or extreme one.
    doubtful = ~(variances > 1e-3 * matrix.diagonal()[:-1]) | (variances == np.inf)
    if whole and doubtful.any() and problem.spread[1][doubtful].any():
        matrix = gram(0.0, None)
        require_finite(data, matrix.diagonal())
        means = matrix[-1, :-1] * problem.fit_intercept
    return means, matrix[:-1, :-1] - np.outer(means, means)


def _spread_of_sums(vector: Floats, rows: Rows) -> list[float]:
    sums = rows.block.times(vector[None])[0][rows.weights > 0]
    return [sums.min(), sums.max()] if len(sums) else []


def _indicator_groups(problem: Problem) -> Array:
    """The runs of penalised columns of which each row has exactly one, as a category's levels."""
    (means, variances), penalty = problem.spread, problem.column_penalty
    indicator = np.abs(means * (1 - means) - variances) <= 1e-9 * means
    groups: list[tuple[int, int]] = []
    if np.count_nonzero(indicator & (means > 0)) > 1:
        # A column that is no such indicator adds an amount that no run can get past.
        usable = indicator & penalty.movable & (penalty.l2 > 0)
        totals, start = np.append(0, np.where(usable, means, 2.0).cumsum()), 0
        while start < len(means) and len(groups) < 1000:
            stop = int(totals.searchsorted(totals[start] + 1 - 1e-9))
            if stop == len(totals):
                break
            if totals[stop] - totals[start] < 1 + 1e-9 and stop > start + 1:
                groups.append((start, stop))
            start = stop
            if not usable[min(stop, len(means) - 1)]:
                start += int(usable[stop:].argmax()) if usable[stop:].any() else len(means)
    if groups:  # Shares can add up to one by chance.
        vector = np.zeros(len(means))
        for number, (start, stop) in enumerate(groups):
            vector[start:stop] = 2 + np.cos(number)
        if np.ptp(problem.data.reduce(partial(_spread_of_sums, vector))) > 1e-9:
            groups = []
    return np.array(groups, np.uint64).reshape(-1, 2)
