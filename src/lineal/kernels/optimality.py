"""Tests of optimality: the penalty's share of a duality gap, and violations by zero columns."""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel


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


@kernel
def exceeding(gradients: Floats, thresholds: Floats, found: Array) -> int:
    """List the columns in which any gradient passes its threshold."""
    count = 0
    for j in range(len(thresholds)):
        passed = False
        for gradient in range(len(gradients)):
            passed |= abs(gradients[gradient, j]) > thresholds[j]
        found[count] = j
        count += passed
    return count
