"""The work on each column that comes before and after the epochs."""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import kernel
from lineal.kernels.stochastic.pacing import terrain
from lineal.kernels.stochastic.state import (
    ENTRIES,
    L1,
    L2,
    LEAST,
    MEAN,
    MOST,
    VARIANCE,
    Plan,
    Run,
    clip,
    spread_about,
    term,
)


@kernel
def merge_moments(
    earlier: Floats,
    share: float,
    places: Array,
    centre: Floats,
    means: Floats,
    counts: Floats,
    out: Floats,
) -> bool:
    """Join earlier moments, which may be empty, to those of rows with this share of the weight.

    The rows have columns at ``places``, with ``means`` of x - centre and of its square. Returns
    whether one of those is now far from zero for its spread.
    """
    known, far = earlier.shape[1] > 0, False
    for j in range(out.shape[1]):
        mean, variance = (earlier[MEAN, j], earlier[VARIANCE, j]) if known else (0.0, 0.0)
        out[MEAN, j] = (1 - share) * mean
        out[VARIANCE, j] = (1 - share) * (variance + share * mean * mean)
        out[ENTRIES, j] = earlier[ENTRIES, j] if known else 0.0
    for c in range(len(places)):
        j, own = places[c], means[1, c] - means[0, c] * means[0, c]
        own = own if own > 1e-14 * means[1, c] else 0.0  # A constant column's is exactly zero.
        mean, variance = (earlier[MEAN, j], earlier[VARIANCE, j]) if known else (0.0, 0.0)
        shift = centre[c] + means[0, c] - mean
        out[MEAN, j] = mean = mean + share * shift
        out[VARIANCE, j] = variance = (1 - share) * (variance + share * shift * shift) + share * own
        out[ENTRIES, j] += counts[c]
        far |= mean * mean > 100 * variance and (variance > 0.0 or mean != 1.0)
    return far


@kernel
def separate_steps(
    plan: Plan,
    run: Run,
    moments: Floats,
    centre: Floats,
    penalty: Floats,
    x: Floats,
    gradient: Floats,
    step: Floats,
    free: Floats,
) -> tuple[float, float, float]:
    """Newton's ``step`` for each parameter alone, from the mean loss's gradient on centred columns.

    Returns the penalty at x, then what the steps gain: where a kink or a bound holds a column
    (with the intercept's gain), and where it is free. The rows of ``free`` get, for a free column,
    the root of its step size, its slope times that, and the root of the loss's share of its
    curvature; for another, zeros.
    """
    steepest, typical, _ = terrain(plan, run)
    bend, last, value, gained = min(steepest, typical), len(centre), 0.0, 0.0
    step[last] = -gradient[last] / bend if plan.fit_intercept else 0.0
    held = -step[last] * gradient[last] / 2
    for j in range(last):
        l1, l2 = plan.alpha * term(plan, penalty, L1, j), plan.alpha * term(plan, penalty, L2, j)
        lower, upper = term(plan, penalty, LEAST, j), term(plan, penalty, MOST, j)
        spread = spread_about(centre[j], moments[MEAN, j], moments[VARIANCE, j])
        pull, curvature = gradient[j] + l2 * x[j], bend * spread + l2
        size = 1 / curvature if curvature > 0.0 else 0.0
        best = x[j] - size * pull
        best = clip(best - clip(best, -size * l1, size * l1), lower, upper)
        step[j] = move = best - x[j]
        gain = l1 * (abs(x[j]) - abs(best)) - move * (pull + curvature * move / 2)
        value += abs(x[j]) * (l1 + l2 * abs(x[j]) / 2)
        moves = (lower < best) & (best < upper) & (spread > 0.0) & ((l1 == 0.0) | (best * x[j] > 0))
        gained, held = gained + (gain if moves else 0.0), held + (0.0 if moves else gain)
        if free.shape[1]:
            free[0, j] = root = np.sqrt(size) if moves else 0.0
            free[1, j] = root * (pull + (l1 if x[j] > 0.0 else -l1))
            free[2, j] = root * np.sqrt(bend * spread)
    return value, held, gained
