"""Least squares from moments: after one pass, a whole path never touches the rows again."""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.passes.moments import moments_of_new_columns, target_centre
from lineal.solvers.problem import IllConditioned, Problem, Solutions
from lineal.solvers.quadratic import Quadratic
from lineal.solvers.spectrum import RidgeSpectrum

LEAST_EIGENVALUE = 1e-9  # below this, a Gram matrix leaves the coefficients under 7 digits
_ROUNDING = 4e-15  # of a gradient entry, relative to the terms that it sums


def follow_quadratic(
    quadratic: Quadratic,
    cross: Floats,
    square: float,
    alphas: Floats,
    x: Floats,
    least: float,
    guesses: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Minimise ``(square - 2 cross @ x + x @ H @ x) / 2`` plus the penalty, at each alpha in turn.

    Returns the solutions and their relative gaps. Raises IllConditioned where the least scaled
    eigenvalue of H is below ``least``, or rounding in H could spoil a nearly perfect fit.
    """
    penalty, roots = quadratic.penalty, quadratic.roots
    slope, chained, slack = -cross[None], guesses is None, 2e-9 if len(alphas) > 1 else 0.0
    solutions = np.empty((len(alphas), len(x))) if guesses is None else guesses
    if chained:
        solutions[0] = penalty.clip(np.where(quadratic.dead, 0.0, x))
    gradients, _ = quadratic.minimise(
        np.zeros(slope.shape), slope, alphas, solutions, slack=slack, chained=chained
    )
    losses = np.maximum(square + ((gradients + slope) * solutions).sum(axis=1), 0.0) / 2
    objectives = losses + alphas * penalty.value(solutions)
    reach = np.abs(solutions) @ roots + np.sqrt(square)
    if (
        alphas[-1] == 0
        and not penalty.is_smooth(0.0)
        and losses[-1] <= 20 * _ROUNDING * reach[-1] ** 2 <= 1e-9 * square
    ):
        return solutions, np.zeros(1)  # A perfect fit needs no other evidence.
    eigenvalue = quadratic.conditioning(alphas[-1], solutions[-1], reach[-1])
    # What rounding in the gradient costs, to second order. The duality gap cannot see it.
    hidden = (_ROUNDING * reach) ** 2 / eigenvalue if eigenvalue > least else np.inf
    if least > 0 and square > 0 and not np.all(hidden <= 1e-9 * objectives):
        raise IllConditioned
    if alphas[-1] == 0 and losses[-1] < 0.1 * least * square and penalty.is_smooth(0.0):
        raise IllConditioned
    noise = 4 * _ROUNDING * reach[:, None] * roots
    noise[:, quadratic.dead] = np.inf
    gaps = penalty.duality_gaps(alphas, solutions, losses, gradients, noise)
    return solutions, (gaps + (hidden if square > 0 else 0)) / np.maximum(objectives, 1e-320)


class MomentSolver:
    """The least-squares problem of some moments, with the intercept eliminated."""

    @classmethod
    def of(cls, problem: Problem) -> "MomentSolver":
        """The problem's own, if it is small enough to keep."""
        solver: MomentSolver = problem.memo.get(cls) or cls(problem)
        if problem.size < 200:
            problem.memo[cls] = solver
        return solver

    def __init__(self, problem: Problem) -> None:
        moments, self.centre = problem.moments, problem.centring.centre
        self.matrix, self.pivot = moments.covariance(), moments.means
        if not problem.fit_intercept:
            # The model passes through the centre of the columns, not through the means.
            self.pivot = np.append(self.centre, 0 * moments.y_centre)
            self.matrix += np.outer(moments.means - self.pivot, moments.means - self.pivot)
        self.quadratic = Quadratic(self.matrix, problem.column_penalty)

    def solve(self, alphas: Floats, start: Floats, least: float, target: int = 0) -> Solutions:
        p, penalty = len(self.centre), self.quadratic.penalty
        cross, square = self.matrix[p + target, :p].copy(), self.matrix[p + target, p + target]
        guesses = None
        if p > 100 and len(alphas) > 40 and penalty.is_smooth(1.0) and penalty.movable.all():
            spectrum = RidgeSpectrum.of(self.matrix[:p, :p], penalty.l2, alphas)
            guesses = None if spectrum is None else spectrum.solve(cross, alphas)
        slopes, gaps = follow_quadratic(
            self.quadratic, cross, square, alphas, start[:p], least, guesses
        )
        return _with_intercepts(slopes, gaps, self.pivot[p + target], self.pivot[:p] - self.centre)

    def solve_targets(self, alpha: float, least: float) -> Solutions:
        """Every target at once, for a smooth penalty: one row of x, and the worst gap."""
        p, quadratic = len(self.centre), self.quadratic
        self.solve(np.array([alpha]), np.zeros(p), least)  # It refuses an ill-conditioned matrix.
        live = np.flatnonzero(~quadratic.dead)
        system = self.matrix[np.ix_(live, live)] + np.diag(alpha * quadratic.penalty.l2[live])
        unit = np.sqrt(system.diagonal())
        system, cross = system / unit / unit[:, None], self.matrix[p:, live] / unit
        inverse, squares = np.linalg.inv(system), self.matrix.diagonal()[p:]
        x = cross @ inverse
        x -= (x @ system - cross) @ inverse
        gradients, objectives = x @ system - cross, (squares - (x * cross).sum(axis=1)) / 2
        if (objectives < 1e-9 * squares).any():  # A perfect fit needs refining on the rows.
            raise IllConditioned
        gaps = np.abs((gradients @ inverse * gradients).sum(axis=1)) / 2 / (objectives + 1e-300)
        slopes = np.zeros((len(x), p))
        slopes[:, live] = x / unit
        each = _with_intercepts(slopes, gaps, self.pivot[p:], self.pivot[:p] - self.centre)
        return Solutions(each.x.reshape(1, -1), gaps.max(keepdims=True), np.ones(1, int))


def _with_intercepts(
    slopes: Floats, gaps: Floats, level: Floats | float, pivot: Floats
) -> Solutions:
    x = np.concatenate([slopes, (level - slopes @ pivot)[:, None]], axis=1)
    return Solutions(x, gaps, np.ones(len(x), int))


class GrowingMoments:
    """Least squares on a working set. Its Gram matrix and factor outlive changes to the set."""

    def __init__(self, whole: Problem) -> None:
        self.y_centre = target_centre(whole.data)
        self.columns: Array = np.empty(0, np.intp)
        self.matrix = np.empty((0, 0))
        self.quadratic = Quadratic(self.matrix, whole.column_penalty[:0])

    def update(self, problem: Problem, columns: Array, kept: Array) -> None:
        """Move to ``columns``: the old ones that are ``kept`` come first, in their old order."""
        first, n = int(np.count_nonzero(kept)), len(columns)
        if first < len(kept) or n > len(self.matrix):
            room = (n + n // 4) // 16 * 16 + 24
            old, self.matrix = self.matrix, np.empty((room, room))
            at = np.flatnonzero(kept)
            self.matrix[:first, :first] = (
                old[:first, :first] if kept.all() else old[at].take(at, axis=1)
            )
        sums = moments_of_new_columns(problem.data, self.y_centre, first) / problem.totals.weight
        centres = np.append(problem.data.typical.centre, self.y_centre)
        means = centres + sums[-1, :-1]
        self.pivot = np.append(problem.centring.centre, 0.0) if not problem.fit_intercept else means
        fresh = sums[:-1, :-1] - np.outer(sums[-1, first:-1], sums[-1, :-1])
        if not problem.fit_intercept:
            fresh += np.outer((means - self.pivot)[first:], means - self.pivot)
        self.matrix[first:n, :n], self.matrix[:first, first:n] = (
            fresh[:-1, :n],
            fresh[:-1, :first].T,
        )
        self.cross, self.square = fresh[-1, :n].copy(), float(fresh[-1, n])
        renumbered = np.where(kept, kept.cumsum() - 1, -1)
        self.quadratic.extend(self.matrix, problem.column_penalty, renumbered)
        self.columns, self.centre = columns, problem.centring.centre

    def solve(self, alphas: Floats, start: Floats, least: float) -> Solutions:
        terms = (self.quadratic, self.cross, self.square)
        slopes, gaps = follow_quadratic(*terms, alphas, start[:-1], least)
        return _with_intercepts(slopes, gaps, self.pivot[-1], self.pivot[:-1] - self.centre)
