"""A ridge penalty on wide data, restated on as many columns as there are rows.

The optimum's slopes lie in the span of the rows. With X inv(L) X' = Z Z', a ridge fit to Z has the
same margins and penalty (Hastie and Tibshirani, "Efficient quadratic regularization for expression
arrays", 2004). Z carries the rounding of a Gram matrix, so its fit is only a start for one to X.
"""

from dataclasses import replace

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset
from lineal.data.dense import DenseBlock
from lineal.data.threads import interruptibly
from lineal.objective import Penalty
from lineal.passes.design import Centring
from lineal.solvers.problem import Problem

_MOST_IN_DOUBLE = 400  # rows


class RowBasis:
    @classmethod
    def if_it_pays(cls, problem: Problem, alphas: Floats) -> "RowBasis | None":
        """The problem's own, built once however many alphas are tried."""
        data, penalty = problem.data, problem.column_penalty
        n, p = data.n_rows, data.n_columns
        if not (data.in_memory and data.is_dense and p > 2 * n and alphas[0] > 0):
            return None
        # Out of cache, a pass reads such long rows twice.
        passes_saved = (
            (120 if n * p > 4e6 else 50) * (1 - n / p) * (len(alphas) * problem.outputs) ** 0.6
        )
        if cls not in problem.memo and n / 40 + n * n / (30 * p) < passes_saved:
            plain = penalty.l2.all() and not penalty.restricted
            try:
                problem.memo[cls] = cls(problem) if plain else None
            except np.linalg.LinAlgError:
                problem.memo[cls] = None
        return problem.memo.get(cls)

    def __init__(self, problem: Problem) -> None:
        assert problem.data.resident is not None
        self.rows, self.centring = problem.data.resident, problem.centring
        self.inverse_norm, n = 1 / problem.column_penalty.l2, problem.data.n_rows
        scale, size = None, float(np.mean(problem.data.typical.spread**2 * self.inverse_norm))
        if n > _MOST_IN_DOUBLE and 0 < size < np.inf:
            scale = size**-0.5
        kernel = self.rows.block.row_gram(self.centring.centre, self.inverse_norm, scale)
        kernel.flat[:: n + 1] *= 1 + (1e-12 if scale is None else 2e-6)  # Rows may repeat.
        self.columns = interruptibly(np.linalg.cholesky, kernel)
        if not np.isfinite(self.columns.diagonal()).all():
            raise np.linalg.LinAlgError
        self.problem = replace(
            problem,
            data=Dataset.of_rows(self.rows._replace(block=DenseBlock.of(self.columns))),
            column_penalty=Penalty.ridge(np.ones(n)),
            centring=Centring(np.zeros(n)),
            known_spread=None,
            known_moments=None,
        )

    def lift(self, x: Floats) -> Floats:
        """The points on X's columns that give the same margins."""
        from scipy.linalg.lapack import dtrtrs

        each = x.reshape(-1, len(self.columns) + 1)
        duals = dtrtrs(self.columns.T, each[:, :-1].T)[0]
        lifted = sum(
            self.centring.pull_back(tile.block, tile.y.T)
            for tile in self.rows._replace(y=duals).tiles()
        )
        assert isinstance(lifted, np.ndarray)
        lifted[:, :-1] *= self.inverse_norm
        lifted[:, -1] = each[:, -1]
        return lifted.reshape(len(x), -1)
