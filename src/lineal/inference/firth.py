"""Firth's (1993) logistic regression, whose estimates are finite even under separation.

It adds half the log determinant of the Fisher information to the log likelihood. The score is then
that of rows which each gain half their leverage as a success and half as a failure (Heinze and
Schemper 2002). A weight counts identical rows.
"""

from functools import partial
from typing import Any

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.inference.basis import Basis, Derivatives, RowReader
from lineal.inference.estimate import inverse_root
from lineal.inference.sandwich import unit_leverage
from lineal.solvers import Fitter, Path
from lineal.solvers.fitter import Start

_MOST_STEPS = 300
_MEMORY = 8  # earlier steps from which the curvature is corrected


def _adjustment(reader: RowReader, root: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """The penalty's share of the summed score, and the Hessian of the added half rows."""
    score, hessian = np.zeros(len(root)), np.zeros((len(root), len(root)))
    for terms in reader(rows):
        leverage = unit_leverage(terms, root) * terms.rows.weights
        score += terms.design @ (leverage * (0.5 - terms.rows.y + terms.residuals[0]))
        scaled = terms.design * np.sqrt(leverage * terms.curvature)
        hessian += scaled @ scaled.T
    return score, hessian


class FirthFitter(Fitter):
    """A Fitter for which alpha 0 means Firth's penalty in place of none."""

    def path(self, alphas: Any, start: Start | None = None) -> Path:
        if np.any(alphas):
            return super().path(alphas, start)
        if self.settings.family != "binomial":
            raise InputError("Firth's correction is for two classes; use a ridge penalty instead")
        penalty = self.problem.column_penalty
        if penalty.bounded.any() or penalty.lower[~penalty.movable].any():
            raise InputError("Firth's correction takes no bounds; leave out one or the other")
        with quiet_blas, np.errstate(all="ignore"):
            basis = Basis(self.data, self.settings)
            point, gap, steps = self._minimise(basis)
        raw, converged = basis.to_raw(point)[None, ..., 0], gap <= self.goal.tol
        problem = f"Firth's fit stopped with a relative gap of {gap:.2g}; raise max_iter"
        return Path(
            np.zeros(1),
            np.array([gap]),
            np.array([converged]),
            np.array([steps]),
            np.arange(self.data.n_columns),
            raw[..., :-1],
            raw[..., -1],
            self.data.n_columns,
            False,
            "Firth",
            rank=basis.frame.basis.shape[1],
            problems=[] if converged else [problem],
            polynomial=self.data.polynomial,
            stable={0: basis.to_model(point)},
        )

    def _objective(self, at: Derivatives) -> float:
        sign, logarithm = np.linalg.slogdet(at.hessian)
        return float(at.loss - logarithm / 2 / self.totals.weight) if sign > 0 else np.inf

    def _minimise(self, basis: Basis) -> tuple[Floats, float, int]:
        """L-BFGS from the Hessian of the augmented rows, which alone converges only linearly."""
        point, weight = np.zeros(basis.size), self.totals.weight
        at, gap, steps = basis.evaluate(point), np.inf, 0
        history: list[tuple[Floats, Floats]] = []
        while steps < (self.settings.max_iter or _MOST_STEPS):
            root = inverse_root(at.hessian * weight)
            task = partial(_adjustment, basis.reader(point), root)
            score, extra = basis.base.data.reduce(task, basis.row_cost)
            gradient, steps = at.gradient - score / weight, steps + 1
            history = [*history[-_MEMORY:], (point, gradient)]
            step = _direction(inverse_root(at.hessian + extra / weight), history)
            fall, value = -float(step @ gradient), self._objective(at)
            gap = fall / 2 / max(at.loss, 1e-300)
            if gap < 1e-20:
                break
            step /= max(1.0, float(np.linalg.norm(step)) / 5)  # in standard deviations of margin
            for _ in range(40):
                at = basis.evaluate(point + step)
                if self._objective(at) <= value + 1e-13 * abs(value):
                    break
                step /= 2
            point = point + step
            if gap < 1e-17:
                break
        return point, gap, steps


def _direction(root: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    """The two-loop recursion over the (point, gradient) pairs."""
    moves, changes = np.diff(np.array(history), axis=0).transpose(1, 0, 2)
    pairs = [(s, y, s @ y) for s, y in zip(moves, changes, strict=True) if s @ y > 0]
    step, shares = -history[-1][1], []
    for move, change, bend in reversed(pairs):
        shares.append(move @ step / bend)
        step = step - shares[-1] * change
    step = root @ (step @ root)
    for (move, change, bend), share in zip(pairs, reversed(shares), strict=True):
        step = step + (share - change @ step / bend) * move
    return np.asarray(step)
