"""Quasi-Newton steps (L-BFGS) for a smooth penalty on more columns than a Hessian can hold.

It needs only gradient passes, so it runs on every executor.
"""

import numpy as np

from lineal.arrays import Floats
from lineal.passes.gradient import SampledGram
from lineal.solvers.newton import Engine, Step
from lineal.solvers.problem import Evaluation, Problem

_MEMORY = 12
# Where no duality gap can be reached, the model's own expected gain must be this far within the
# goal: it knows nothing of directions that it has not yet travelled.
_GUARD = 1e6


class Preconditioner:
    """The Hessian as it would be if every row had the same curvature, or that one's diagonal.

    Slopes are taken about the column means, which parts them from the intercept.
    """

    def __init__(self, problem: Problem, use_gram: bool, keep_row_space: bool) -> None:
        self.problem, self.gram = problem, None
        if use_gram:
            self.means, self.gram = _sampled_covariance(problem)
            self.variances = self.gram.diagonal().copy()
        else:
            means, self.variances = problem.spread
            self.means = means - problem.centring.centre
        if not problem.fit_intercept:
            self.variances, self.means = self.variances + self.means**2, 0 * self.means
        self.live = problem.column_penalty.movable & (self.variances > 0)
        self.scales = self.variances
        if keep_row_space and self.live.any():
            # Equal scaling keeps the steps in the span of the rows, where the least norm is.
            usual = np.median(self.variances[self.live])
            ordinary = (self.variances < 1e5 * usual) & (self.variances > 1e-5 * usual)
            self.scales = np.where(ordinary, usual, self.variances)
        shares = problem.totals.average * (1 - problem.totals.average)
        self.shares = (shares / shares.sum() if problem.outputs > 1 else np.ones(1))[:, None]
        self.bend = self.alpha = 0.0

    def tune(self, bend: float, alpha: float) -> None:
        if 0.6 * self.bend < bend < 1.6 * self.bend and 0.6 * self.alpha <= alpha <= self.alpha:
            return
        self.bend, self.alpha = max(bend, 1e-300), alpha
        ridge, live = alpha * self.problem.column_penalty.l2, self.live
        if self.gram is None:
            total = self.bend * self.shares * self.scales + ridge
            self.inverse = live / np.where(live, total, 1.0)
            return
        total = self.bend * self.shares.mean() * self.gram[np.ix_(live, live)] + np.diag(
            ridge[live]
        )
        roots = np.sqrt(total.diagonal())
        self.inverse = np.zeros(self.gram.shape)
        unit = np.linalg.inv(total / roots / roots[:, None] + 1e-8 * np.eye(len(roots)))
        self.inverse[np.ix_(live, live)] = unit / roots / roots[:, None]

    def split(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The gradient for slopes about the means, and for the intercepts."""
        shaped = self.problem.shaped(gradient)
        return shaped[:, :-1] - shaped[:, -1:] * self.means, shaped[
            :, -1:
        ] * self.problem.fit_intercept

    def __call__(self, gradient: Floats) -> Floats:
        slopes, intercepts = self.split(gradient)
        out = np.empty((len(slopes), slopes.shape[1] + 1))
        if self.gram is None:
            np.multiply(slopes, self.inverse, out=out[:, :-1])
        else:
            out[:, :-1] = slopes @ self.inverse * (self.shares.mean() / self.shares)
        out[:, -1:] = intercepts / (self.bend * self.shares) - out[:, :-1] @ self.means[:, None]
        if len(out) > 1:
            out -= out.mean(axis=0)  # The softmax ignores a shift that all classes share.
        return out.ravel()


def _sampled_covariance(problem: Problem) -> tuple[Floats, Floats]:
    def gram(threshold: float) -> Floats:
        task = SampledGram(problem.centring.centre, threshold)
        sums = problem.data.reduce(task, problem.data.size.gram_cost)
        return np.asarray(sums / sums[-1, -1])

    matrix = gram(problem.totals.weight / (40 * problem.data.n_columns + 2000))
    if not matrix.diagonal().all():  # The sample may have missed a rare column.
        matrix = gram(0.0)
    means = matrix[-1, :-1]
    if not problem.fit_intercept:
        return 0 * means, matrix[:-1, :-1]
    return means, matrix[:-1, :-1] - np.outer(means, means)


class MatrixFreeEngine(Engine):
    name = "matrix-free"
    max_iter = 10_000

    def __init__(self, problem: Problem, use_gram: bool = False, least_norm: bool = False) -> None:
        super().__init__(problem)
        self.preconditioner = Preconditioner(problem, use_gram, least_norm)
        memory = int(np.clip(2e6 // problem.size, _MEMORY // 2, 2 * _MEMORY))
        self.moves, self.changes = np.empty((2, memory, problem.size))
        self.products = np.zeros((memory, memory))  # moves @ changes.T
        self.order: list[int] = []  # the rows in use, oldest first
        self.alpha, self.stretch = 0.0, 1.0
        self.last: tuple[Floats, Floats] | None = None

    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        penalty, alpha = self.problem.penalty, float(alphas[0])
        self.preconditioner.tune(float(at.bend[0]), alpha)
        gradient = at.gradient[0] + alpha * penalty.l2 * x[0]
        if alpha != self.alpha:
            used = len(self.order)
            self.changes[:used] += (alpha - self.alpha) * penalty.l2 * self.moves[:used]
            self.products[:used, :used] = self.moves[:used] @ self.changes[:used].T
            self.alpha, self.last = alpha, None
            if (self.products.diagonal()[:used] <= 0).any():
                self.order = []
        if self.last is not None:
            self._remember(x[0] - self.last[0], gradient - self.last[1])
        self.last = x[0].copy(), gradient
        direction = self._direction(gradient)
        gain = abs(float(gradient @ direction)) / 2
        gap = min(self._duality_gap(gradient, alpha), _GUARD * gain)
        proposal = x if gap <= enough[0] else x - direction
        return Step(proposal, at.gradient, np.array([gain]), np.array([gap]))

    def _remember(self, move: Floats, change: Floats) -> None:
        curvature = move @ change
        if not curvature > 0:
            return
        self.stretch = float(curvature / (change @ self.preconditioner(change)))
        row = self.order.pop(0) if len(self.order) == len(self.moves) else len(self.order)
        self.order.append(row)
        used = len(self.order)
        self.moves[row], self.changes[row] = move, change
        self.products[:used, row] = self.moves[:used] @ change

    def _direction(self, gradient: Floats) -> Floats:
        """The two-loop recursion, in the matrix form of Byrd, Nocedal and Schnabel (1994)."""
        if not self.order:
            return self.preconditioner(gradient)
        used, order = len(self.order), self.order
        moves, changes = self.moves[:used], self.changes[:used]
        age = np.argsort(order)
        products = self.products[:used, :used] * (age[:, None] <= age)
        unit = 1 / np.sqrt(products.diagonal())
        inverse = np.linalg.inv(products * unit * unit[:, None]) * unit * unit[:, None]
        first = inverse @ (moves @ gradient)
        direction = self.preconditioner(gradient - first @ changes)
        direction *= self.stretch
        direction += (products.diagonal() * first - changes @ direction) @ inverse @ moves
        return direction

    def _duality_gap(self, gradient: Floats, alpha: float) -> float:
        """``|gradient|**2 / (2 * ridge)``, with a second-order term for the free intercepts."""
        preconditioner = self.preconditioner
        ridge = alpha * self.problem.column_penalty.l2
        if not (ridge > 0)[preconditioner.live].all():
            return np.inf
        slopes, intercepts = preconditioner.split(gradient)
        inverse = preconditioner.live / np.where(ridge > 0, ridge, 1.0)
        free = (intercepts**2 / (preconditioner.bend * preconditioner.shares)).sum()
        return float(((slopes * slopes) @ inverse).sum() / 2 + 10 * free)
