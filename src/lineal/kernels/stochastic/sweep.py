"""Stochastic gradient steps over rows that have a dense part, a sparse part, or both.

Each column has its own step size and centre. The sparse part's coefficients are held as
``multiplier * (stored + drift * size * centre)``, so that a step costs only the row's entries: the
decay that they share changes ``multiplier``, and the step's centring changes ``drift`` (Bottou,
"Stochastic gradient descent tricks", 2012). The rest of a column's penalty comes in instalments,
larger as it is rarer (Niu, Recht, Ré and Wright, "Hogwild!", 2011).
"""

import numpy as np
from numba import uintp

from lineal.arrays import Array
from lineal.kernels.compiling import helper
from lineal.kernels.stochastic.losses import loss_and_slope
from lineal.kernels.stochastic.rows import Stored, prefetch
from lineal.kernels.stochastic.state import (
    CAPPED,
    CENTRE,
    COEF,
    DECAY,
    DOWN,
    LOWER,
    PASSIVE_1,
    PASSIVE_2,
    PULL,
    SIZE,
    UP,
    UPPER,
    Plan,
    Run,
    Tables,
    clip,
)

# Unsigned offsets into the flat sparse table, which spare a check for each entry.
_COEF, _SIZE, _DECAY, _CENTRE, _FIELDS = map(np.uint64, (COEF, SIZE, DECAY, CENTRE, 4))

_AHEAD = 4  # rows between asking for a row's memory and using it
_LINE = 64  # bytes
_CACHED = 50_000  # entries that stay in cache, so need not be asked for
_CACHED_TABLE = 500_000  # likewise, numbers in the sparse table


@helper
def _move(reach: int, rate: float, weight: float, norm: float, value: float, slope: float) -> float:
    """What multiplies the row in its step. The row's own margin changes by this times ``norm``."""
    if slope == 0.0:
        return 0.0
    if reach == PASSIVE_1:
        return -slope * weight * min(rate, value / norm) if norm > 0.0 else 0.0
    if reach == PASSIVE_2:
        return -slope * weight * value / (norm + 0.5 / rate)
    length = rate * weight
    # Twice Polyak's step ends at the minimum of a squared loss. A row of high leverage that went
    # further would come back with a larger error, which is how SGD diverges.
    if reach == CAPPED and length * norm * slope * slope > 2 * value:
        length = 2 * value / (norm * slope * slope)
    return -slope * length


@helper
def sweep(plan: Plan, run: Run, rows: Stored, order: Array, tables: Tables) -> None:
    """Step through ``order`` in batches, each with its rate.

    It is one function because Numba counts references on every array passed to a helper.
    """
    X, starts, indices, values, y, weights, offsets = rows
    sizes, rates, _, dense, sparse, dense_limits, limits, sums = tables
    width, count, has_sparse = X.shape[1], len(order), len(starts) > 0
    moves, overlaps = np.empty(plan.batch_size), np.empty(plan.batch_size)
    uncached = X.size + len(values) > _CACHED
    first_batch, waiting = run.done // plan.batch_size, run.waiting - run.done
    total, intercept, intercept_size = 0.0, run.intercept, sizes[len(sizes) - 1]
    multiplier, drift, shared_decay = run.multiplier, run.drift, run.shared_decay
    at_centre, centre_norm = run.at_centre, run.centre_norm
    for batch in range((count + plan.batch_size - 1) // plan.batch_size):
        top = batch * plan.batch_size
        stop, rate = min(count, top + plan.batch_size), rates[uintp(first_batch + batch)]

        # Each row's slope, with the model as the batch found it. Many have none, so a sparse
        # column's instalment is paid on this first visit, which may spare a second.
        lateness = max(0, top - waiting)
        for position in range(top, stop):
            if uncached:  # Shuffled rows defeat the hardware's prefetcher.
                soon = order[min(position + _AHEAD, count - 1)]
                prefetch(y, soon)
                prefetch(weights, soon if len(weights) else 0)
                for j in range(0, min(width, 512) + 7, _LINE // X.itemsize):
                    prefetch(X, soon * width + j)
                if has_sparse:
                    prefetch(starts, order[min(position + 2 * _AHEAD, count - 1)])
                    for k in range(np.intp(starts[soon]), np.intp(starts[soon + 1]) + 7, 8):
                        prefetch(values, k)
                        prefetch(indices, k)
                if len(sparse) > _CACHED_TABLE:
                    soon = order[min(position + 1, count - 1)]
                    for entry_at in range(starts[soon], starts[soon + 1]):
                        prefetch(sparse, np.intp(indices[entry_at] * _FIELDS))

            i = uintp(order[uintp(position)])
            margin, norm = 0.0, centre_norm
            for j in range(width):
                entry = X[i, j] - dense[CENTRE, j]
                margin += entry * dense[COEF, j]
                norm += entry * entry * dense[SIZE, j]
            if has_sparse:
                product = overlap = paid_centre = 0.0
                for k in range(starts[i], starts[i + uintp(1)]):
                    entry, at = np.float64(values[k]), indices[k] * _FIELDS
                    stored, size = sparse[at + _COEF], sparse[at + _SIZE]
                    centre, lost = sparse[at + _CENTRE], rate * sparse[at + _DECAY]
                    paid = (lost if lost < 1.0 else 1.0) * (stored + drift * (size * centre))
                    sparse[at + _COEF] = stored - paid
                    product += entry * stored
                    overlap += entry * (size * centre)
                    norm += entry * entry * size
                    paid_centre += centre * paid
                    if lateness:  # The sum starts from the last value, which these rows never saw.
                        sums[uintp(width) + indices[k]] += lateness * paid
                margin += multiplier * (product - at_centre + drift * (overlap - centre_norm))
                at_centre -= paid_centre
                norm -= 2 * overlap
                overlaps[uintp(position - top)] = overlap
            margin += intercept + (offsets[i] if len(offsets) else 0.0)
            norm += intercept_size if plan.reach == CAPPED else 0.0
            weight = weights[i] if len(weights) else 1.0
            value, slope = loss_and_slope(plan.loss, plan.epsilon, margin, y[i])
            total += weight * value
            moves[uintp(position - top)] = _move(plan.reach, rate, weight, norm, value, slope)

        # The steps, with the rest of the L2 penalty.
        multiplier *= 1.0 - rate * (stop - top) * shared_decay
        if multiplier < 1e-100:
            factor, multiplier = max(multiplier, 0.0), 1.0
            for at in range(COEF, len(sparse), 4):
                sparse[at] *= factor
            drift, at_centre = drift * factor, at_centre * factor
            run.rescaled *= factor
        for position in range(top, stop):
            i, move = uintp(order[uintp(position)]), moves[uintp(position - top)]
            due = rate * (stop - top) if position == top else 0.0  # the batch shrinks once
            for j in range(width):
                kept = 1.0 - due * dense[DECAY, j]
                shrunk = dense[COEF, j] * (kept if kept > 0.0 else 0.0)
                dense[COEF, j] = shrunk + move * dense[SIZE, j] * (X[i, j] - dense[CENTRE, j])
            intercept += move * intercept_size
            if not has_sparse or (move == 0.0 and not plan.limited):
                continue
            move /= multiplier
            drift, at_centre = drift - move, at_centre + move * overlaps[uintp(position - top)]
            for k in range(starts[i], starts[i + uintp(1)]):
                column, at = indices[k], indices[k] * _FIELDS
                stored, size, centre = sparse[at + _COEF], sparse[at + _SIZE], sparse[at + _CENTRE]
                change = size * move * values[k]
                if plan.limited:
                    coef = stored + change + drift * size * centre
                    pull = rate * limits[column, PULL]
                    down, up = limits[column, DOWN] + pull, limits[column, UP] + pull
                    paid = clip(coef, -up, down)
                    limits[column, DOWN], limits[column, UP] = down - paid, up + paid
                    held = clip(coef - paid, limits[column, LOWER], limits[column, UPPER]) - coef
                    change += held
                    at_centre += centre * held
                sparse[at + _COEF] = stored + change
                if lateness:
                    sums[uintp(width) + column] -= lateness * change

        if plan.limited:
            for j in range(width):
                coef, pull = dense[COEF, j], rate * (stop - top) * dense_limits[PULL, j]
                down, up = dense_limits[DOWN, j] + pull, dense_limits[UP, j] + pull
                paid = clip(coef, -up, down)
                dense_limits[DOWN, j], dense_limits[UP, j] = down - paid, up + paid
                dense[COEF, j] = clip(coef - paid, dense_limits[LOWER, j], dense_limits[UPPER, j])
        if stop > waiting:
            averaged = stop - max(top, waiting)
            run.drift_sum += averaged * drift
            run.intercept_sum += averaged * intercept
            for j in range(width):
                sums[j] += averaged * dense[COEF, j]

    run.multiplier, run.drift, run.at_centre, run.intercept = (
        multiplier,
        drift,
        at_centre,
        intercept,
    )
    run.value += total
    run.done += count
