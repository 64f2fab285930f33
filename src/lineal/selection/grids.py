"""When an automatic grid of alphas must grow to hold the best one."""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.solvers import Fitter

_MAX_SPAN = 1e45  # of a grid's largest alpha to its smallest
_WORTHWHILE = 1e-4  # the share of the loss that a decade must gain for the grid to grow further
_PERFECT = 1e-8  # a gain below this share of the whole curve's fall means a fit without noise
_PLATEAU = 0.02  # a loss this near the best may fall again once columns in small units come in


class Reach(NamedTuple):
    """Below ``low`` the penalty shuts out no column; above ``high`` it bites on them all."""

    low: float
    high: float

    @classmethod
    def of(cls, fitter: Fitter) -> "Reach":
        problem = fitter.problem
        penalty, variances = problem.column_penalty, problem.spread[1]
        bend = noise = 1.0
        if problem.loss.categorical:
            bend = noise = float(1 - problem.totals.average @ problem.totals.average) / 2
        elif penalty.has_l1 and problem.known_moments is not None:
            noise = problem.known_moments.variances[len(variances) :].max()
        elif penalty.has_l1:
            noise = fitter.each_target()[0].problem.target_variance
        with np.errstate(all="ignore"):
            bites = 1 / (penalty.l1 / np.sqrt(noise * variances) + penalty.l2 / (bend * variances))
        bites = bites[penalty.movable & (bites > 0) & (bites < np.inf)]
        # With more columns than rows the loss ends on a plateau anyway: the exact fit.
        wide = problem.totals.rows <= len(variances) and len(bites)
        smallest = np.quantile(bites, 0.5 if penalty.has_l1 else 0) if wide else None
        return cls(0.03 * (smallest or bites.min(initial=np.inf)), bites.max(initial=0.0))


def growth(alphas: Floats, losses: Floats, reach: Reach, upward: bool) -> Floats | None:
    """Factors that carry a falling grid past its last alpha (below 1) or its first (above 1).

    It grows while its edge is best and still gaining. It also crosses a plateau, where the loss is
    flat only because the grid has not yet met the units of some column. ``upward`` is False for a
    grid that starts where nothing is selected.
    """
    if len(alphas) < 2 or alphas[0] > _MAX_SPAN * alphas[-1]:
        return None
    spacing = min(alphas[1] / alphas[0], 0.97)
    count = max(1, round(np.log(0.1) / np.log(spacing)))
    steps, back = spacing ** np.arange(1, max(count, 2) + 1), min(count, len(alphas) - 1)
    best = losses.min()
    enough = max(_WORTHWHILE * abs(best), _PERFECT * (losses[0] - best))
    if losses[-1] == best and losses[-1 - back] - best > enough:
        return np.asarray(steps)
    if losses[-1] - best <= _PLATEAU * abs(best) and alphas[-1] > reach.low:
        return np.asarray(steps)
    rising = losses[back] - best > enough or alphas[0] < reach.high
    if upward and losses[0] - best <= 1e-9 * abs(best) and rising:
        return np.asarray(1 / steps[::-1])
    return None
