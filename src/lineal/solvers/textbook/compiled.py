"""The cost of a small problem in one compiled call. A pass would take longer to set up."""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.data.block import read_only
from lineal.kernels.compiling import kernel
from lineal.kernels.round_trip import DERIVATIVES
from lineal.objective import Loss

MOST_ENTRIES = 100_000  # of the design, which then stays in cache

_derivatives = DERIVATIVES.call


class SmallCost(NamedTuple):
    design: Floats  # a line for each scaled column, then the intercept's
    y: Floats
    weights: Floats  # they add up to 1
    penalty: Floats  # on theta, alpha included: L1 and L2

    @classmethod
    def of(
        cls, rows: Rows, shift: Floats, spread: Floats, fit_intercept: bool, penalty: Floats
    ) -> "SmallCost":
        design = np.empty((len(shift) + 1, len(rows.y)))
        np.subtract(rows.block.to_array().T, shift[:, None], out=design[:-1])
        design[:-1] /= spread[:, None]
        design[-1] = fit_intercept
        return cls(design, rows.y, read_only(rows.weights / rows.weights.sum()), penalty)

    def evaluate(self, loss: Loss, theta: Floats) -> tuple[float, Floats]:
        """The cost, and the gradient of the loss alone."""
        gradient = np.empty(len(theta))
        derivatives = DERIVATIVES.address(type(loss).derivatives)
        return _evaluate(derivatives, *self, theta, gradient), gradient

    def hessian(self, loss: Loss, theta: Floats) -> Floats:
        """That of a loss with one output."""
        bends = loss.curvature((theta @ self.design)[None], self.weights)[0]
        return self.design * bends @ self.design.T


@kernel
def _evaluate(
    derivatives: int,
    design: Floats,
    y: Floats,
    weights: Floats,
    penalty: Floats,
    theta: Floats,
    gradient: Floats,
) -> float:
    size, n = design.shape
    outputs = len(theta) // size
    margins, sums = np.zeros((1, outputs, n)), np.zeros((1, 2 + outputs))
    for j in range(size):
        for k in range(outputs):
            coef = theta[k * size + j]
            for i in range(n):
                margins[0, k, i] += coef * design[j, i]
    _derivatives(derivatives, (margins, y, weights, sums))
    for j in range(size):
        for k in range(outputs):
            total = 0.0
            for i in range(n):
                total += design[j, i] * margins[0, k, i]
            gradient[k * size + j] = total
    value: float = sums[0, 0]
    for j in range(len(theta)):
        value += abs(theta[j]) * (penalty[0, j] + penalty[1, j] * abs(theta[j]) / 2)
    return value


@kernel
def gradient_step(theta: Floats, gradient: Floats, rate: float, penalty: Floats) -> None:
    """Replace the loss's gradient by the next theta: shrink, step, then L1's proximal step."""
    for j in range(len(theta)):
        moved, pull = (
            (1 - rate * penalty[1, j]) * theta[j] - rate * gradient[j],
            rate * penalty[0, j],
        )
        gradient[j] = 0.0 if abs(moved) <= pull else moved - pull if moved > 0.0 else moved + pull
