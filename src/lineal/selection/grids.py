"""When an automatic grid of alphas must grow to hold the best one."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.passes.moments import Moments
from lineal.solvers import Fitter

_MAX_SPAN = 1e45  # of a grid's largest alpha to its smallest
_LONG = 300  # alphas; a grid this long is crossing dozens of decades, and takes longer steps
_COARSE = 0.1 ** (np.arange(1, 5) / 4)
_MAX_COLUMNS = 200  # past this, allowing for correlation would cost more than the fits
_WORTHWHILE = 1e-4  # the share of the loss that a decade must gain for the grid to grow further
_PERFECT = 1e-8  # a gain below this share of the whole curve's fall means a fit without noise
_PLATEAU = 0.02  # a loss this near the best may fall again once columns in small units come in


class Reach(NamedTuple):
    """Below ``low`` the penalty shuts out no column; above ``high`` it bites on them all."""

    low: float
    high: float
    cheap: bool  # more alphas cost no pass over the rows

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

        def bites(variances: Floats) -> Floats:
            with np.errstate(all="ignore"):
                grip = penalty.l1 / np.sqrt(noise * variances) + penalty.l2 / (bend * variances)
            return np.asarray(1 / grip[penalty.movable & (grip > 0) & (grip < np.inf)])

        each, known = bites(variances), problem.known_moments
        low, cheap = each.min(initial=np.inf), False
        if problem.totals.rows <= len(variances):
            # The loss ends on a plateau anyway, the exact fit, and a lasso is slow to cross it.
            low = np.median(each) if penalty.has_l1 and len(each) else low
        elif known is not None and len(variances) <= _MAX_COLUMNS:
            low, cheap = bites(variances * _own_shares(known)).min(initial=low), True
        return cls(0.03 * low, each.max(initial=0.0), cheap)


def _own_shares(moments: Moments) -> Floats:
    """The share of each column's variance that the others do not explain, exact copies aside.

    Powers of a year are all large, but differ by little, and the penalty acts on the difference.
    """
    p = len(moments.centre)
    spread = np.sqrt(np.where(moments.variances[:p] > 0, moments.variances[:p], np.inf))
    correlations = moments.covariance()[:p, :p] / spread / spread[:, None]
    with suppress(np.linalg.LinAlgError):
        inflation = np.linalg.inv(correlations).diagonal()
        if ((inflation > 0.5) & (inflation < 1e9)).all():
            return np.asarray(1 / np.maximum(inflation, 1.0))
    values, vectors = np.linalg.eigh(correlations)
    kept = values > 1e-14 * p
    return np.asarray(1 / np.maximum(np.square(vectors[:, kept]) @ (1 / values[kept]), 1.0))


def growth(
    alphas: Floats, losses: Floats, reach: Callable[[], Reach], upward: bool
) -> Floats | None:
    """Factors that carry a falling grid past its last alpha (below 1) or its first (above 1).

    It grows while its edge is best and still gaining. Until it has met the units of every column
    it also crosses a plateau in the loss, and a hump too where that is cheap. ``upward`` is False
    for a grid that starts where nothing is selected. ``reach`` may cost a pass, so it is a call.
    """
    if len(alphas) < 2 or alphas[0] > _MAX_SPAN * alphas[-1]:
        return None
    spacing = min(alphas[1] / alphas[0], 0.97)
    count = max(1, round(np.log(0.1) / np.log(spacing)))
    steps, back = spacing ** np.arange(1, max(count, 2) + 1), min(count, len(alphas) - 1)
    if len(alphas) >= _LONG and count > len(_COARSE):
        steps, back = _COARSE, len(_COARSE)
    best = losses.min()
    enough = max(_WORTHWHILE * abs(best), _PERFECT * (losses[0] - best))
    if losses[-1] == best and losses[-1 - back] - best > enough:
        return np.asarray(steps)
    flat = losses[-1] - best <= _PLATEAU * abs(best)
    if alphas[-1] > reach().low and (flat or reach().cheap):
        return np.asarray(steps)
    on_top = upward and losses[0] - best <= 1e-9 * abs(best)
    if on_top and (losses[back] - best > enough or alphas[0] < reach().high):
        return np.asarray(1 / steps[::-1])
    return None
