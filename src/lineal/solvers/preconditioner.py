"""The Hessian as it would be if every row had the same curvature, simplified until it is cheap.

It is diagonal, but for one block of dense columns and for each set of indicators that sum to one.
It only guides steps, so a poor one costs iterations, not accuracy.
"""

from functools import partial

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.kernels.quasi_newton import INVERSE, MEAN, RIDGE, SLACK, Approximation
from lineal.passes.design import design_gram
from lineal.passes.gradient import thin
from lineal.solvers.problem import Problem

_MOST_BESIDE_SPARSE = 300  # dense columns


class Preconditioner:
    def __init__(self, problem: Problem, use_gram: bool, keep_row_space: bool) -> None:
        p, penalty = problem.data.n_columns, problem.column_penalty
        self.problem, block, self.gram = problem, np.arange(p * use_gram), np.empty((0, 0))
        groups = np.empty((0, 2), np.uint64)
        if use_gram:
            means, self.gram = _sampled_covariance(problem, block)
            variances = self.gram.diagonal().copy()
        else:
            means, variances = problem.spread
            if problem.fit_intercept and not keep_row_space:
                groups = _indicator_groups(problem)
            means = means - problem.centring.centre
            if not (problem.data.is_dense or keep_row_space):
                block = np.flatnonzero(problem.data.typical.spread)  # Sparse columns report none.
                block = block if 1 < len(block) <= _MOST_BESIDE_SPARSE else block[:0]
                self.gram = _sampled_covariance(problem, block)[1] if len(block) else self.gram
        if not problem.fit_intercept:
            variances, means = variances + means**2, 0 * means
        self.live, self.scales = penalty.movable & (variances > 0), variances
        if keep_row_space and self.live.any():
            # Equal scaling keeps the steps in the span of the rows, where the least norm is.
            usual = np.median(variances[self.live])
            ordinary = (variances < 1e5 * usual) & (variances > 1e-5 * usual)
            self.scales = np.where(ordinary, usual, variances)
        kept = self.live[block] & (self.gram.diagonal() > 0)
        self.gram = self.gram if kept.all() else self.gram[np.ix_(kept, kept)]
        shares = problem.totals.average * (1 - problem.totals.average)
        self.shares = shares / shares.sum() if problem.outputs > 1 else np.ones(1)
        self.columns = np.zeros((INVERSE + problem.outputs, p))
        self.columns[MEAN] = means
        self.block, self.groups, self.bend, self.alpha = block[kept], groups, 0.0, np.nan

    def tuned(self, bend: float, alpha: float) -> Approximation:
        """For the rows' mean curvature, and a penalty."""
        columns, live, bend = self.columns, self.live, max(bend, 1e-300)
        if alpha != self.alpha:
            self.alpha, columns[RIDGE] = alpha, alpha * self.problem.column_penalty.l2
            held = columns[RIDGE] > 0
            self.bounds_gap = bool(held[live].all())
            columns[SLACK] = live / np.where(held, columns[RIDGE], 1.0)
        if 0.5 * self.bend < bend < 2 * self.bend and alpha >= 0.6 * self.tuned_alpha:
            return self.approximation
        total = bend * self.shares[:, None] * self.scales + columns[RIDGE]
        columns[INVERSE:] = live / np.where(live, total, 1.0)
        inverse = self.gram
        if len(self.block):
            total = bend * self.shares.mean() * self.gram + np.diag(columns[RIDGE, self.block])
            unit = 1 / np.sqrt(total.diagonal())
            unit = unit * unit[:, None]
            inverse = np.linalg.inv(total * unit + 1e-8 * np.eye(len(unit))) * unit
        free = self.problem.fit_intercept / (bend * self.shares)
        outputs = np.column_stack([self.shares.mean() / self.shares, free])
        self.bend: float = bend
        self.tuned_alpha: float = alpha
        self.approximation: Approximation = Approximation(
            columns, self.block, np.ascontiguousarray(inverse), outputs, self.groups
        )
        return self.approximation


def _sample_gram(centre: Floats, chosen: Array, threshold: float, rows: Rows) -> Floats:
    block, (kept, weights) = rows.block, thin(rows.weights, threshold)
    if len(chosen) < block.n_columns:
        block, kept = block.take(kept).columns(chosen), np.arange(len(kept))
    return design_gram(block, kept, weights, centre[chosen])


def _sampled_covariance(problem: Problem, chosen: Array) -> tuple[Floats, Floats]:
    def gram(threshold: float) -> Floats:
        task = partial(_sample_gram, problem.centring.centre, chosen, threshold)
        sums = problem.data.reduce(task, problem.data.size.gram_cost * whole + 1)
        return np.asarray(sums / sums[-1, -1])

    whole = len(chosen) == problem.data.n_columns
    matrix = gram(problem.totals.weight / (40 * len(chosen) + 2000))
    if whole and not matrix.diagonal().all():  # The sample may have missed a rare column.
        matrix = gram(0.0)
    means = matrix[-1, :-1] * problem.fit_intercept
    return means, matrix[:-1, :-1] - np.outer(means, means)


def _spread_of_sums(vector: Floats, rows: Rows) -> list[float]:
    sums = rows.block.times(vector[None])[0][rows.weights > 0]
    return [sums.min(), sums.max()] if len(sums) else []


def _indicator_groups(problem: Problem) -> Array:
    """The runs of penalised columns of which each row has exactly one, as a category's levels."""
    (means, variances), penalty = problem.spread, problem.column_penalty
    indicator = np.abs(means * (1 - means) - variances) <= 1e-9 * means
    groups = []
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
