"""Quasi-Newton steps (L-BFGS) for a smooth penalty on more columns than a Hessian can hold.

It needs only gradient passes, so it runs on every executor.
"""

import numpy as np

from lineal.arrays import Floats
from lineal.kernels.quasi_newton import direction
from lineal.solvers.newton import Engine, Step
from lineal.solvers.preconditioner import Preconditioner
from lineal.solvers.problem import Evaluation, Problem

# Where no duality gap can be reached, the model's own expected gain must be this far within the
# goal: it knows nothing of directions that it has not yet travelled.
_GUARD = 1e6


class NeedsHessian(Exception):
    """The columns are too nearly dependent for a sample of rows to tell them apart."""


class MatrixFreeEngine(Engine):
    name = "matrix-free"
    max_iter = 10_000
    least_resolved = 0.0  # the scaled eigenvalue below which Newton should take over

    def __init__(self, problem: Problem, gram_after: float, least_norm: bool = False) -> None:
        """The preconditioner takes in the columns' Gram matrix after so many steps."""
        super().__init__(problem)
        self.preconditioner = Preconditioner(problem, gram_after == 0, least_norm)
        self.until_gram = gram_after or np.inf
        # A pair costs as much to apply as eight dense rows do to read.
        ring = int(np.clip(min(2e6, problem.pass_cost() / 8 + 1e5) // problem.size, 6, 40)) + 1
        self.moves, self.changes = np.empty((2, ring, problem.size))
        self.curvatures, self.state = np.empty(ring), np.array([0.0, 1.0])
        self.alpha, self.last = np.nan, np.zeros((2, problem.size))

    def step(self, x: Floats, at: Evaluation, alphas: Floats, enough: Floats) -> Step:
        alpha, back = float(alphas[0]), np.empty(x.shape)
        same, self.until_gram = alpha == self.alpha, self.until_gram - 1
        if self.until_gram <= 0:
            self.preconditioner, self.until_gram = Preconditioner(self.problem, True), np.inf
        if not same:
            self._change_alpha(alpha)
        inverse = self.preconditioner.tuned(float(at.bend[0]), alpha)
        if self.preconditioner.single and self.preconditioner.least_eigenvalue < 3e-5:
            self.preconditioner = Preconditioner(self.problem, True, single=False)
            inverse = self.preconditioner.tuned(float(at.bend[0]), alpha)
        if self.preconditioner.least_eigenvalue < self.least_resolved:
            raise NeedsHessian
        pairs = (self.moves, self.changes, self.curvatures, self.state)
        gain, gap, doubt = direction(
            inverse, x[0], at.gradient[0], self.last, same, *pairs, back[0]
        )
        gap = min(gap if self.preconditioner.bounds_gap else np.inf, _GUARD * gain + doubt)
        return Step(x if gap <= enough[0] else x - back, at.gradient, *np.array([[gain], [gap]]))

    def _change_alpha(self, alpha: float) -> None:
        """What the pairs have learnt of the loss still holds."""
        used = min(int(self.state[0]), len(self.moves))
        moves, changes = self.moves[:used], self.changes[:used]
        changes += (alpha - self.alpha) * self.problem.penalty.l2 * moves
        self.alpha, self.curvatures[:used] = alpha, np.einsum("ij,ij->i", moves, changes)
        spare = int(self.state[0]) % len(self.moves)
        if np.count_nonzero(~(self.curvatures[:used] > 0) & (np.arange(used) != spare)):
            self.state[0] = 0
