"""Ridge and minimum-norm least squares on wide data, through the rows-by-rows system.

With K = X inv(L) X', the slopes are inv(L) X' a, where (K + alpha I) a is the target less the fit
of the columns *set aside*: the intercept, unpenalised columns, and columns so large that they
would drown the others in K.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.arrays import Floats
from lineal.data.caching import cached_property
from lineal.data.threads import interruptibly
from lineal.kernels.cholesky import tridiagonal_norms
from lineal.passes.moments import targets
from lineal.solvers.problem import IllConditioned, Problem, Solutions

# From targets, as columns, to the dual vectors, the fit set aside, and the residuals they imply.
_System = Callable[[Floats], tuple[Floats, ...]]
_SETTLED = 1e-18  # a gap that leaves about nine digits in the coefficients


class RowSpace:
    @classmethod
    def of_ridge(cls, problem: Problem) -> "RowSpace":
        """The problem's own, built once however many alphas are tried."""
        if cls not in problem.memo:
            problem.memo[cls] = cls(problem, problem.column_penalty.l2)
        space: RowSpace = problem.memo[cls]
        return space

    @classmethod
    def solve_roughly(cls, problem: Problem, alphas: Floats) -> Solutions | None:
        """Ridge from K in float32, at half the cost; None unless refinement makes up for it."""
        large = problem.data.is_dense and problem.data.n_rows > 300
        if cls in problem.memo or not (large and alphas[0] > 0 and len(alphas) == 1):
            return None
        space = cls(problem, problem.column_penalty.l2, single=True)
        if (systems := space._by_factors(alphas)) is None:
            return None
        solutions = space._refine(systems[0], alphas, _SETTLED)
        return solutions if solutions.gaps[0] < 1e3 * _SETTLED else None

    def __init__(self, problem: Problem, norm: Floats, single: bool = False) -> None:
        """``norm`` weighs each squared slope: the L2 penalty, or the norm to be least."""
        assert problem.data.resident is not None
        # A copy, so that the problem's memo of this object makes no cycle to keep K alive.
        self.problem, rows = replace(problem), problem.data.resident
        counted = rows.counted()
        self.rows = rows
        self.counted, self.roots = counted, np.sqrt(rows.weights[counted] / problem.totals.weight)
        (means, variances), centre = problem.spread, problem.centring.centre
        sizes = variances + (0 if problem.fit_intercept else (means - centre) ** 2)
        live = problem.column_penalty.movable & (sizes > 0)
        leverage = np.divide(sizes, norm, out=np.full(len(norm), np.inf), where=norm > 0)
        usual = np.median(leverage[live]) if live.any() else 0.0
        if np.count_nonzero(leverage[live] > 1e6 * usual) >= len(counted):
            # So many large columns span the rows by themselves, and are then the usual ones.
            usual = np.sort(leverage[live])[-len(counted)]
        aside = live & ((leverage > 1e6 * usual) | (norm == 0))
        if aside.sum() >= len(counted):
            raise IllConditioned
        self.inverse_norm = np.divide(1.0, norm, out=np.zeros(len(norm)), where=live & ~aside)
        kernel = rows.block.row_gram(
            centre, self.inverse_norm, usual**-0.5 if single and 0 < usual < np.inf else None
        )
        kernel = kernel if len(counted) == len(kernel) else kernel[np.ix_(counted, counted)]
        self.kernel = kernel * self.roots * self.roots[:, None]
        self.aside = np.flatnonzero(aside)
        columns = rows.block.columns(self.aside).to_array()[counted] - centre[self.aside]
        self.aside_norm = norm[self.aside]
        if problem.fit_intercept:
            columns, self.aside = np.c_[columns, np.ones(len(counted))], np.append(self.aside, -1)
            self.aside_norm = np.append(self.aside_norm, 0.0)
            # The free intercept absorbs this term, which keeps K regular when X is centred.
            self.kernel += self.kernel.diagonal().mean() * np.outer(self.roots, self.roots)
        self.columns = columns * self.roots[:, None]
        self.y = (targets(rows)[:, counted] * self.roots).T

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = interruptibly(np.linalg.eigh, self.kernel)
        return np.where(values > 1e-14 * len(values) ** 0.5 * values[-1], values, 0.0), vectors

    @cached_property
    def tridiagonal(self) -> tuple[Floats, Floats, Floats]:
        """K as Q T Q', at under half the cost of its spectrum: T's two diagonals, and Q'."""
        from scipy.linalg import lapack

        n, room = len(self.kernel), 64 * len(self.kernel)
        packed, diagonal, beside, scales, _ = lapack.dsytrd(self.kernel.T, lower=1, lwork=room)
        turn = np.eye(n)
        turn[1:, 1:] = lapack.dorgqr(packed[1:, :-1], scales, lwork=room)[0].T
        return diagonal, beside, turn

    def _by_tridiagonal(self, alphas: Floats) -> list[tuple[Floats, Floats]]:
        """The factors of T + alpha I; none where only the spectrum can clear K of rounding."""
        from scipy.linalg.lapack import dpttrf

        # On larger matrices these routines would keep Ctrl-C waiting.
        if not 50 < len(self.kernel) < 2500 or alphas.min() < 1e-11 * self.kernel.trace():
            return []
        diagonal, beside, _ = self.tridiagonal
        return [dpttrf(diagonal + alpha, beside)[:2] for alpha in alphas]

    def _solve_tridiagonal(self, factor: tuple[Floats, Floats], given: Floats) -> Floats:
        from scipy.linalg.lapack import dpttrs

        turn = self.tridiagonal[2]
        return np.asarray(turn.T @ dpttrs(*factor, turn @ given)[0])

    def inverses(self, alphas: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each alpha, inv(K + alpha I) times the columns set aside and y; and its diagonal."""
        given = np.hstack([self.columns, self.y])
        if not (factors := self._by_tridiagonal(alphas)):
            values, vectors = self.spectrum
            turned, squares = vectors.T @ given, np.square(vectors)
            for shrinkage in 1 / (values + alphas[:, None]):
                yield vectors @ (turned * shrinkage[:, None]), squares @ shrinkage
        for factor in factors:
            norms = np.zeros(len(given))
            tridiagonal_norms(self.tridiagonal[2], *factor, norms)
            yield self._solve_tridiagonal(factor, given), norms

    def eliminate(self, solved: Floats, columns: Floats) -> Floats:
        """The matrix that takes targets to the fit set aside, given inv(K + alpha I) columns."""
        normal = columns.T @ solved + np.diag(self.aside_norm)
        unit = 1 / np.sqrt(normal.diagonal())[:, None]
        normal = normal * unit * unit.T + 1e-15 * np.eye(len(unit))
        return np.asarray(unit * np.linalg.solve(normal, unit * solved.T))

    def solve(self, alphas: Floats) -> tuple[Solutions, int]:
        """A row of x for each alpha, holding every target; and the rank, if alpha is 0."""
        systems, rank = self._by_factors(alphas) or self._by_spectrum(alphas)
        return self._refine(systems, alphas, 1e-12), rank - self.problem.fit_intercept

    def _refine(self, systems: list[_System], alphas: Floats, enough: float) -> Solutions:
        problem, count = self.problem, self.y.shape[1]
        y, each_alpha = np.tile(self.y.T, (len(alphas), 1)), alphas.repeat(count)
        x, misfit = np.zeros((len(y), problem.size)), y
        explained = np.zeros(misfit.shape)  # what the residuals should be, by the dual solution
        for _ in range(4):  # K has squared the condition number, so refine on the rows.
            parts = zip(systems, np.split(misfit, len(alphas)), strict=True)
            solved = [system(part.T) for system, part in parts]
            duals, aside, residual = (np.hstack(part).T for part in zip(*solved, strict=True))
            x, explained = x + self._coefficients(duals, aside), explained + residual
            margins = problem.predictor(x).margins(self.rows._replace(offset=None))
            residuals = y - self.roots * margins[:, 0, self.counted]
            objectives = (residuals**2).sum(axis=1) / 2 + each_alpha * problem.penalty.value(x)
            # Half the squared misfit is the duality gap.
            misfit = residuals - explained
            gaps = (
                (misfit**2).sum(axis=1)
                / 2
                / np.maximum(objectives, 1e-14 * (y * y).sum(axis=1) + 1e-300)
            )
            if gaps.max() < enough:
                break
        x, gaps = x.reshape(len(alphas), -1), gaps.reshape(len(alphas), -1).max(axis=1)
        return Solutions(x, gaps, np.ones(len(alphas), int))

    def _coefficients(self, duals: Floats, aside: Floats) -> Floats:
        on_all_rows = np.zeros((len(duals), self.rows.block.n_rows))
        on_all_rows[:, self.counted] = duals * self.roots
        x = np.zeros((len(duals), self.problem.size))
        for tile in self.rows._replace(y=on_all_rows.T).tiles():
            x += self.problem.centring.pull_back(tile.block, tile.y.T)
        x *= np.append(self.inverse_norm, 0.0)
        x[:, self.aside] = aside
        return x

    def _by_factors(self, alphas: Floats) -> tuple[list[_System], int] | None:
        def solve(invert: Any, solved: Floats, alpha: float, y: Floats) -> tuple[Floats, ...]:
            aside = self.eliminate(solved, self.columns) @ y
            dual = invert(y - self.columns @ aside)
            return dual, aside, alpha * dual

        inverses: list[Any] | None
        if len(alphas) > 8 or "tridiagonal" in vars(self):
            inverses = [partial(self._solve_tridiagonal, f) for f in self._by_tridiagonal(alphas)]
        else:
            inverses = self._by_cholesky(alphas)
        if not inverses:
            return None
        systems: list[_System] = [
            partial(solve, invert, invert(self.columns) if self.columns.size else self.columns, a)
            for invert, a in zip(inverses, alphas, strict=True)
        ]
        return systems, len(self.kernel)

    def _by_cholesky(self, alphas: Floats) -> list[Any] | None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        n, inverses = len(self.kernel), []
        if len(alphas) * n * n > 2e8:
            return None
        for alpha in alphas:
            matrix = self.kernel.copy()
            matrix.flat[:: n + 1] += alpha
            factor, failed = dpotrf(matrix.T, overwrite_a=True, clean=False)
            if failed or (factor.diagonal() ** 2 < 1e-8 * self.kernel.diagonal()).any():
                return None
            inverses.append(lambda given, factor=factor: dpotrs(factor, given)[0])
        return inverses

    def _by_spectrum(self, alphas: Floats) -> tuple[list[_System], int]:
        values, vectors = self.spectrum
        if values.any() and values[values > 0].min() + alphas[-1] < 1e-12 * values[-1]:
            raise IllConditioned
        columns, null = vectors.T @ self.columns, values == 0
        # What K cannot reach is weighted without limit as alpha falls, so clear it of rounding.
        beyond = columns[null] / np.linalg.norm(columns, axis=0)
        beyond[:, np.linalg.norm(beyond, axis=0) < 1e-9] = 0.0
        columns[null] *= beyond.any(axis=0)

        def solve(alpha: float, y: Floats) -> tuple[Floats, ...]:
            inverse = 1 / (values + (alpha or null * (1e-16 * values[-1] or 1.0)))[:, None]
            aside = self.eliminate(columns * inverse, columns) @ (turned := vectors.T @ y)
            left = turned - columns @ aside
            residual = np.where(null[:, None], left, alpha * inverse * left)
            return vectors @ (left * inverse * ~null[:, None]), aside, vectors @ residual

        extra = np.linalg.matrix_rank(beyond, tol=1e-7) if beyond.size else 0
        return [partial(solve, alpha) for alpha in alphas], int(np.count_nonzero(values) + extra)
