"""From the model to the tables that a sweep works on, and back.

The tables hold only the columns that the rows have. The others move only with the decay and the
centring, so they are brought up to date once an epoch.
"""

import numpy as np
from numba import uintp

from lineal.kernels.compiling import helper
from lineal.kernels.elementary import exp_nonpositive
from lineal.kernels.stochastic.state import (
    ABSENT,
    CENTRE,
    COEF,
    DECAY,
    DENSE,
    DOWN,
    L1,
    L2,
    LEAST,
    LOWER,
    MOST,
    PULL,
    SIZE,
    UP,
    UPPER,
    Facts,
    Model,
    Plan,
    Run,
    Tables,
    clip,
    term,
)

# The L1 penalty's unpaid part keeps noise from reviving a zero. It fades over so many rows, or a
# coefficient that set off with the wrong sign could not cross zero again.
_DEBT_MEMORY = 1000
_MOST_REGROWTH = 0.05  # what one instalment may give back of a shared decay that was too strong
_ENDLESS = int(np.float64(np.inf).view(np.int64))


@helper
def _bits(value: float) -> int:
    """Numbers of zero or more are ordered as their bits, whose minimum vectorises."""
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@helper
def load(plan: Plan, run: Run, width: int, facts: Facts, model: Model, tables: Tables) -> None:
    """Fill the tables, for rows with ``width`` dense columns."""
    places, counts, _, centre, penalty = facts
    x, _, debts = model
    sizes, rates, _, dense, sparse, dense_limits, sparse_limits, sums = tables
    run.waiting = max(0, plan.average_from - 1 - run.seen) if plan.average_from else plan.length
    # Instalments are noisy, so share all the decay that they can safely make up for.
    spare = _MOST_REGROWTH / max(rates[0], rates[len(rates) - 1]) / plan.length
    level = at_centre = centre_norm = 0.0
    safe, strongest, absent = _ENDLESS, 0, 0
    for j in range(len(centre)):
        count, decay = np.float64(counts[j]), plan.alpha * sizes[j] * term(plan, penalty, L2, j)
        level += centre[j] * x[j]
        near = 0.0 if count == DENSE else centre[j]
        at_centre += near * x[j]
        centre_norm += near * sizes[j] * near
        bearable = _bits(decay + spare * (count if count > 1.0 else 1.0))
        safe = min(safe, _ENDLESS if count == DENSE else bearable)
        strongest = max(strongest, _bits(decay) if count > 0.0 else 0)
        absent += count == ABSENT
    sharing = not plan.limited and run.waiting >= plan.length
    run.shared_decay = shared = np.int64(min(safe, strongest) * sharing).view(np.float64)
    run.intercept = x[len(centre)] + level if plan.fit_intercept else 0.0
    run.at_centre, run.centre_norm, run.absent = at_centre, centre_norm, absent
    run.multiplier = run.rescaled = 1.0
    run.value = run.intercept_sum = run.drift = run.drift_sum = 0.0
    for c in range(len(sums)):
        sums[c] = 0.0

    for c in range(width):
        place = places[c]
        dense[COEF, c], dense[SIZE, c], dense[CENTRE, c] = x[place], sizes[place], centre[place]
        dense[DECAY, c] = plan.alpha * sizes[place] * term(plan, penalty, L2, place)
    for c in range(len(places) - width):
        place, at = places[uintp(width + c)], uintp(4 * c)
        coef, size, middle = x[place], sizes[place], centre[place]
        decay = (
            (plan.alpha * size * term(plan, penalty, L2, place) - shared)
            * plan.length
            / counts[place]
        )
        sparse[at + uintp(COEF)], sparse[at + uintp(SIZE)] = coef, size
        sparse[at + uintp(DECAY)], sparse[at + uintp(CENTRE)] = decay, middle

    if not plan.limited:
        return
    fading = np.exp(-plan.length / _DEBT_MEMORY)
    for j in range(len(centre)):
        debts[DOWN, j] *= fading
        debts[UP, j] *= fading
    for c in range(len(places)):
        place = places[c]
        down, up, pull = (
            debts[DOWN, place],
            debts[UP, place],
            plan.alpha * sizes[place] * term(plan, penalty, L1, place),
        )
        lower, upper = term(plan, penalty, LEAST, place), term(plan, penalty, MOST, place)
        if c < width:
            dense_limits[DOWN, c], dense_limits[UP, c], dense_limits[PULL, c] = down, up, pull
            dense_limits[LOWER, c], dense_limits[UPPER, c] = lower, upper
        else:
            at = uintp(c - width)
            sparse_limits[at, DOWN], sparse_limits[at, UP] = down, up
            sparse_limits[at, PULL] = pull * plan.length / counts[place]
            sparse_limits[at, LOWER], sparse_limits[at, UPPER] = lower, upper


@helper
def store(plan: Plan, run: Run, width: int, facts: Facts, model: Model, tables: Tables) -> float:
    """Read the model back from the tables. Returns its penalty."""
    places, counts, _, centre, penalty = facts
    x, total, debts = model
    sizes, _, _, dense, sparse, dense_limits, sparse_limits, sums = tables
    for c in range(width):
        x[places[c]] = dense[COEF, c]
    for c in range(len(places) - width):
        place = places[uintp(width + c)]
        if counts[place] != ABSENT:  # Held-out rows alone may have it.
            x[place] = sparse[uintp(4 * c + COEF)]
    for c in range(len(places) if plan.limited else 0):
        place, at = places[c], uintp(c - width)
        debts[DOWN, place] = dense_limits[DOWN, c] if c < width else sparse_limits[at, DOWN]
        debts[UP, place] = dense_limits[UP, c] if c < width else sparse_limits[at, UP]

    averaged = plan.length - run.waiting
    if averaged > 0:
        level, drift_sum = 0.0, run.drift_sum
        for c in range(len(places)):
            total[places[c]] += sums[c]
            level += centre[places[c]] * sums[c]
        for j in range(len(centre)):
            rest = averaged * x[j] + drift_sum * sizes[j] * centre[j]
            rest = 0.0 if counts[j] == DENSE else rest
            total[j] += rest
            level += centre[j] * rest
        total[len(centre)] += run.intercept_sum - level
        run.averaged += averaged

    multiplier, drift, rescaled, some_absent = (
        run.multiplier,
        run.drift,
        run.rescaled,
        run.absent > 0,
    )
    due, shared = plan.alpha * run.elapsed, run.elapsed * run.shared_decay
    for j in range(len(centre) if width < len(centre) else 0):
        count, coef, size = counts[j], x[j], sizes[j]
        own, stored = multiplier, coef * (rescaled if count == ABSENT else 1.0)
        if some_absent:  # They have had the shared decay in place of their own, and no instalments.
            kept = exp_nonpositive(shared - due * size * term(plan, penalty, L2, j))
            own *= kept if count == ABSENT else 1.0
        moved = own * (stored + drift * size * centre[j])
        x[j] = coef if count == DENSE else moved
    # Centring has moved each sparse column a little since its last entry.
    for j in range(len(centre) if width < len(centre) and plan.limited else 0):
        pull = due * sizes[j] * term(plan, penalty, L1, j) * (counts[j] == ABSENT)
        down, up = debts[DOWN, j] + pull, debts[UP, j] + pull
        paid = clip(x[j], -up, down)
        debts[DOWN, j], debts[UP, j] = down - paid, up + paid
        x[j] = clip(x[j] - paid, term(plan, penalty, LEAST, j), term(plan, penalty, MOST, j))

    level = value = 0.0
    for j in range(len(centre)):
        level += centre[j] * x[j]
        value += abs(x[j]) * (
            term(plan, penalty, L1, j) + term(plan, penalty, L2, j) * abs(x[j]) / 2
        )
    x[len(centre)] = run.intercept - level
    return plan.alpha * value
