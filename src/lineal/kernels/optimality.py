"""Tests of optimality: margins of safety, the duality gap, and violations by zero columns."""

from typing import Any

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel

PROMISE = 1e-7  # every fit is this close to the optimal objective, relatively, or says why not
# The gain expected by a Hessian that is c times too stiff is at most c times too small. Stale
# Hessians are renewed long before they are this wrong, and a sample of 1 row in c cannot be.
# Along a fine path, a full Hessian is always from a nearby point, so less will do.
GUARD, WIDE_GUARD = 4.0, 10.0
# Newton's gain falls fast near an optimum. A slow fall means that the curvature is fading, as it
# does while one extreme row is being fitted, and that more may lie beyond.
CAUTION = 1e3


def fragility(curvature: Any, usual: Any) -> Any:
    """What the square of the slope that a step removes adds to the gap; see solvers/walls.py."""
    return (curvature > 4 * usual) * 2 / (usual + 1e-12 * curvature + 1e-300)


@helper
def _penalty_gap(
    x: Floats,
    gradient: Floats,
    noise: Floats,
    alpha: float,
    table: Floats,
) -> tuple[float, float]:
    """Scale the residuals by the largest s <= 1 that makes them dual feasible.

    Returns s and P(x) + P*(v) - v @ x at v = -s * gradient. Each gradient entry is known only to
    within its ``noise``, and is given that much benefit of the doubt.
    """
    l1, l2, lower, upper = table[0], table[1], table[2], table[3]
    shrink, total = 1.0, 0.0
    for summing in range(2):
        for j in range(len(x)):
            value, kink, bend = x[j], alpha * l1[j], alpha * l2[j]
            least = -np.inf if value <= lower[j] else bend * value + (kink if value > 0 else -kink)
            most = np.inf if value >= upper[j] else bend * value + (-kink if value < 0 else kink)
            v = -gradient[j]
            v = max(v - noise[j], most) if v > most else min(v + noise[j], max(v, least))
            if not summing:
                unbounded = upper[j] == np.inf if v > 0 else lower[j] == -np.inf
                if bend == 0.0 and unbounded and abs(v) * shrink > kink:
                    shrink = kink / abs(v)
                continue
            v *= shrink
            best = 0.0  # the maximiser in the conjugate P*(v)
            if abs(v) > kink * (1 + 1e-15):
                best = np.copysign((abs(v) - kink) / bend, v)
            best = min(max(best, lower[j]), upper[j])
            total += kink * (abs(value) - abs(best)) + (value - best) * (
                bend * (value + best) / 2 - v
            )
    return shrink, total


@kernel
def duality_gaps(
    x: Floats,
    gradients: Floats,
    noise: Floats,
    alphas: Floats,
    losses: Floats,
    table: Floats,
    out: Floats,
) -> None:
    """The dual point is the residuals times s <= 1, which costs (1 - s)**2 times the loss."""
    for k in range(len(out)):
        shrink, gap = _penalty_gap(x[k], gradients[k], noise[k], alphas[k], table)
        out[k] = (0.0 if gap < 0.0 else gap) + (1 - shrink) * (1 - shrink) * losses[k]


@helper
def _pressure(gradient: float, alpha: float, limits: Floats, floors: Floats, j: int) -> float:
    """A zero column's pull as a multiple of what holds it: above 1, it should move."""
    pull = -gradient if gradient < 0.0 and limits[3, j] > 0.0 else 0.0
    pull = gradient if gradient > 0.0 and limits[2, j] < 0.0 else pull
    held = alpha * limits[0, j]
    return float(pull / (held if held > floors[j] else floors[j]))


@kernel
def raise_pressures(
    gradient: Floats,
    earlier: Floats,
    onward: float,
    alpha: float,
    limits: Floats,
    floors: Floats,
    out: Floats,
) -> None:
    """Raise ``out`` to each column's pressure at a gradient, carried ``onward`` from ``earlier``.

    ``limits`` is the penalty's table, and ``floors`` the pull that is only rounding.
    """
    for output in range(len(gradient)):
        for j in range(len(out)):
            value = gradient[output, j] + onward * (gradient[output, j] - earlier[output, j])
            pressure = _pressure(value, alpha, limits, floors, j)
            out[j] = pressure if pressure > out[j] else out[j]


@kernel
def count_good(
    gradients: Floats, alphas: Floats, limits: Floats, floors: Floats, packed: Array
) -> int:
    """How many of the first solutions no column outside the ``packed`` ones would improve."""
    good, outputs = len(alphas), len(gradients) // len(alphas)
    for j in range(gradients.shape[1]):
        largest = 0.0
        for v in range(len(gradients)):
            size = abs(gradients[v, j])
            largest = size if size > largest else largest
        if largest > alphas[len(alphas) - 1] * limits[0, j] and not packed[j]:
            for v in range(good * outputs):
                if _pressure(gradients[v, j], alphas[v // outputs], limits, floors, j) > 1 + 1e-9:
                    good = v // outputs
                    break
    return good
