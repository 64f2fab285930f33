"""How long each step is: the learning-rate schedules, and the preconditioner.

Preconditioning is SGD on centred, standardised columns with the penalty converted to match, so the
objective is unchanged and the columns' units stop mattering.
"""

import numpy as np

from lineal.arrays import Floats
from lineal.kernels.compiling import helper
from lineal.kernels.stochastic.losses import HINGE, HUBER, INSENSITIVE
from lineal.kernels.stochastic.state import (
    DENSE,
    ENTRIES,
    L1,
    L2,
    MEAN,
    VARIANCE,
    Facts,
    Plan,
    Run,
    clip,
    spread_about,
    term,
)

# SGD's noise grows with the rate times the number of columns. Past this many, the rate is shared.
_MOST_COLUMNS = 40
# A 1/t rate is quick only in directions whose curvature is at least what it assumes, and the noise
# is inversely proportional to that. It assumes this share of a standardised column's curvature.
_WEAKEST = 0.03
_PATIENCE = 1000  # rows a column, after which it assumes ever less, so that no direction stalls
# Where the rows bend the loss evenly, centring keeps the intercept apart from the columns, and
# this many times more curvature can be assumed for it.
_LEVEL = 10
_MEMORY = 200  # rows over which the running loss and error forget


@helper
def renewal(count: int) -> float:
    """The share of a running mean that so many rows replace."""
    return -np.expm1(-count / _MEMORY)  # type: ignore[no-any-return]


@helper
def terrain(plan: Plan, run: Run) -> tuple[float, float, float]:
    """Near the current model: an upper estimate of a row's curvature, its usual curvature, and an
    evenness that is near 1 if all rows bend the loss alike and near 0 if a few do.
    """
    weight, steepest = run.weight / run.rows, plan.curvature
    if plan.loss >= HINGE:
        # Only the rows near the boundary bend the loss, and their share falls with the loss.
        share = clip(run.loss, 1e-4, 1.0)
        return weight * steepest, weight * np.sqrt(steepest) * share, share * share
    # A loss of bounded slope bends, on average, by that slope over the residuals' width.
    width = max(run.error + plan.epsilon, 1e-9 * run.unit) or 1.0
    if plan.loss == HUBER:
        steepest = plan.epsilon / width or 1.0
    elif plan.loss == INSENSITIVE:
        steepest = 1 / width
    return weight * steepest, weight * steepest, 1.0


@helper
def size_steps(plan: Plan, run: Run, facts: Facts, sizes: Floats) -> None:
    """Make each column's step inversely proportional to the objective's curvature along it."""
    _, counts, moments, centre, penalty = facts
    steepest, typical, evenness = terrain(plan, run)
    weakest = _WEAKEST / np.sqrt(1 + run.seen / (_PATIENCE * (run.width + 1)))
    assumed = weakest * typical if plan.optimal else steepest
    level = 1 / (assumed * (1 + plan.optimal * _LEVEL * evenness)) if plan.fit_intercept else 0.0
    sizes[len(centre)] = total = level
    rows, pull = float(run.rows), 0.3 * plan.alpha / (run.unit or 1.0)
    for j in range(len(centre)):
        spread = spread_about(centre[j], moments[MEAN, j], moments[VARIANCE, j])
        # Sparse columns are centred by a difference of two terms.
        blur = 0.0 if counts[j] == DENSE else 1e-6 * centre[j] * centre[j]
        stiffness = assumed * (spread + blur) + plan.alpha * term(plan, penalty, L2, j)
        if plan.has_l1:  # It holds most rare columns at zero, so they need no long steps.
            entry = np.sqrt(spread * rows / clip(moments[ENTRIES, j], 1.0, np.inf))
            stiffness += pull * term(plan, penalty, L1, j) * entry
        sizes[j] = size = 1 / stiffness if stiffness > 0.0 else 0.0
        total += size * spread
    run.row_bend = max(1.0, steepest * total)


@helper
def set_rates(plan: Plan, run: Run, penalty: Floats, sizes: Floats, rates: Floats) -> None:
    """Each batch's rate. Every schedule is ``min(most, scale / (t + delay) ** power)``."""
    size, scale, delay, most = plan.batch_size, plan.eta0, 0.0, np.inf
    if plan.preconditioned:
        row = bend = run.row_bend
        if plan.crowded:
            shrinking = 0.0
            for j in range(len(sizes) - 1):
                shrinking = max(shrinking, plan.alpha * term(plan, penalty, L2, j) * sizes[j])
            bend += (size - 1) * (terrain(plan, run)[0] * run.crowding + shrinking)
        # With few rows for each column the fit is nearly perfect, and has little noise to fear.
        fullness = min(1.0, run.rows / (4 * row))
        shares = max(1.0, row / _MOST_COLUMNS * fullness * fullness)
        scale, delay = (1.0, row) if plan.optimal else (scale / shares, 0.0)
        most = (
            1 / bend
        )  # A batch goes as far as its rows would one by one, but not past the minimum.
    elif plan.optimal:  # Bottou's schedule, which starts at alpha ** -0.25.
        scale, delay = scale / size, scale**0.75 - 1
    else:
        scale /= size
    power, start, slowing, total = plan.power, run.seen + 1.0 + delay, run.slowing, 0.0
    if power == 0.25:  # The usual powers vectorise, which the general one does not.
        for batch in range(len(rates)):
            rates[batch] = np.sqrt(np.sqrt(start + batch * size))
    elif power == 1.0 or power == 0.0:
        for batch in range(len(rates)):
            rates[batch] = start + batch * size if power else 1.0
    else:
        for batch in range(len(rates)):
            rates[batch] = (start + batch * size) ** power
    for batch in range(len(rates)):
        rates[batch] = slowing * clip(scale / rates[batch], 0.0, most)
        total += rates[batch]
    run.elapsed = total / len(rates) * plan.length
