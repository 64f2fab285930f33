"""Ridge and minimum-norm least squares on wide data, through the rows-by-rows system.

With K = X inv(L) X', the slopes are inv(L) X' a, where (K + alpha I) a is the target less the fit
of the columns *set aside*: the intercept, unpenalised columns, and columns so large that they
would drown the others in K.
"""

import numpy as np

from lineal.arrays import Floats
from lineal.passes.moments import targets
from lineal.solvers.problem import IllConditioned, Problem, Solutions


class RowSpace:
    def __init__(self, problem: Problem, norm: Floats) -> None:
        """``norm`` weighs each squared slope: the L2 penalty, or the norm to be least."""
        assert problem.data.resident is not None
        self.problem, rows = problem, problem.data.resident
        counted = rows.counted()
        self.rows = rows
        self.counted, self.roots = counted, np.sqrt(rows.weights[counted] / problem.totals.weight)
        (means, variances), centre = problem.spread, problem.centring.centre
        sizes = variances + (0 if problem.fit_intercept else (means - centre) ** 2)
        live = problem.column_penalty.movable & (sizes > 0)
        leverage = np.divide(sizes, norm, out=np.full(len(norm), np.inf), where=norm > 0)
        usual = np.median(leverage[live]) if live.any() else 0.0
        aside = live & ((leverage > 1e6 * usual) | (norm == 0))
        if aside.sum() >= len(counted):
            raise IllConditioned
        self.inverse_norm = np.divide(1.0, norm, out=np.zeros(len(norm)), where=live & ~aside)
        kernel = rows.block.row_gram(centre, self.inverse_norm)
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

    def diagonalise(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(self.kernel)
        return np.where(values > 1e-14 * len(values) ** 0.5 * values[-1], values, 0.0), vectors

    def eliminate(self, solved: Floats, columns: Floats) -> Floats:
        """The matrix that takes targets to the fit set aside, given inv(K + alpha I) columns."""
        normal = columns.T @ solved + np.diag(self.aside_norm)
        unit = 1 / np.sqrt(normal.diagonal())[:, None]
        normal = normal * unit * unit.T + 1e-15 * np.eye(len(unit))
        return np.asarray(unit * np.linalg.solve(normal, unit * solved.T))

    def solve(self, alphas: Floats) -> tuple[Solutions, int]:
        """The solutions for one target, and the rank of the centred columns if alpha is 0."""
        duals, aside, rank = self._by_cholesky(alphas) or self._by_spectrum(alphas)
        problem = self.problem
        spread_out = np.zeros((len(alphas), self.rows.block.n_rows))
        spread_out[:, self.counted] = duals * self.roots
        x = sum(
            problem.centring.pull_back(tile.block, np.ascontiguousarray(tile.y.T))
            for tile in self.rows._replace(y=spread_out.T).tiles()
        ) * np.append(self.inverse_norm, 0.0)
        x[:, self.aside] = aside
        # The gap is measured on the rows. Any dual vector a with alpha * a as residuals bounds it.
        residuals = (
            self.y[:, 0]
            - self.roots
            * problem.predictor(x).margins(self.rows._replace(offset=None))[:, 0, self.counted]
        )
        objectives = (residuals**2).sum(axis=1) / 2 + alphas * problem.penalty.value(x)
        misfit = residuals - alphas[:, None] * duals - self.unreachable * (alphas == 0)[:, None]
        gaps = (
            (misfit**2).sum(axis=1)
            / 2
            / np.maximum(objectives, 1e-14 * problem.target_variance + 1e-300)
        )
        return Solutions(x, gaps, np.ones(len(alphas), int)), rank - problem.fit_intercept

    unreachable: Floats | float = 0.0  # the part of y that no coefficients can fit

    def _by_cholesky(self, alphas: Floats) -> tuple[Floats, Floats, int] | None:
        from scipy.linalg.lapack import dpotrf, dpotrs

        if len(alphas) > 8:
            return None
        duals, aside, n = [], [], len(self.kernel)
        for alpha in alphas:
            matrix = self.kernel.copy()
            matrix.flat[:: n + 1] += alpha
            factor, failed = dpotrf(matrix.T, overwrite_a=True, clean=False)
            if failed or (factor.diagonal() ** 2 < 1e-8 * self.kernel.diagonal()).any():
                return None
            solved = dpotrs(factor, np.c_[self.columns, self.y])[0]
            aside.append(self.eliminate(solved[:, :-1], self.columns) @ self.y[:, 0])
            duals.append(solved[:, -1] - solved[:, :-1] @ aside[-1])
        return np.array(duals), np.array(aside), n

    def _by_spectrum(self, alphas: Floats) -> tuple[Floats, Floats, int]:
        values, vectors = self.diagonalise()
        if values.any() and values[values > 0].min() + alphas[-1] < 1e-10 * values[-1]:
            raise IllConditioned
        columns, y = vectors.T @ self.columns, vectors.T @ self.y[:, 0]
        # What K cannot reach is weighted without limit as alpha falls, so clear it of rounding.
        beyond = columns[values == 0] / np.linalg.norm(columns, axis=0)
        beyond[:, np.linalg.norm(beyond, axis=0) < 1e-9] = 0.0
        columns[values == 0] *= beyond.any(axis=0)
        duals, aside = [], []
        for alpha in alphas:
            inverse = 1 / (values + (alpha or (values == 0) * (1e-16 * values[-1] or 1.0)))
            aside.append(self.eliminate(columns * inverse[:, None], columns) @ y)
            left = y - columns @ aside[-1]
            duals.append(left * inverse * ((values > 0) | (alpha > 0)))
        self.unreachable = vectors @ (left * (values == 0))
        extra = np.linalg.matrix_rank(beyond, tol=1e-7) if beyond.size else 0
        return np.array(duals) @ vectors.T, np.array(aside), int(np.count_nonzero(values) + extra)
