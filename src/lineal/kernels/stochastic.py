"""Stochastic gradient steps over rows that have a dense part, a sparse part, or both.

Each column has its own step size and centre. The sparse part's coefficients are held as
``multiplier * (stored + drift * size * centre)``, so that a step costs only the row's entries: the
decay that they share changes ``multiplier``, and the step's centring changes ``drift`` (Bottou,
"Stochastic gradient descent tricks", 2012). The rest of a column's penalty comes in instalments,
larger as it is rarer (Niu, Recht, Ré and Wright, "Hogwild!", 2011).
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uintp
from numba.core import cgutils
from numba.extending import intrinsic

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper, kernel
from lineal.kernels.elementary import exp_nonpositive, log1p_unit

# From HINGE on, the target is -1 or +1.
SQUARED, HUBER, INSENSITIVE, SQUARED_INSENSITIVE = range(4)
HINGE, SQUARED_HINGE, PERCEPTRON, MODIFIED_HUBER, LOG = range(4, 9)

# How far a step goes: as the rate says; no further than the row needs; or as the two
# passive-aggressive rules of Crammer, Dekel, Keshet, Shalev-Shwartz and Singer (2006) say.
PLAIN, CAPPED, PASSIVE_1, PASSIVE_2 = range(4)

# A column's state. DECAY is its step size times its L2 penalty.
COEF, SIZE, DECAY, CENTRE = range(4)
# The same as unsigned offsets into a flat table, which spares a check for each entry.
_COEF, _SIZE, _DECAY, _CENTRE, _FIELDS = map(np.uint64, range(5))
# Its limits. PULL is its step size times its L1 penalty; DOWN and UP are what that penalty is
# still owed in each direction (Tsuruoka, Tsujii and Ananiadou, 2009).
PULL, DOWN, UP, LOWER, UPPER = range(5)

_AHEAD = 4  # rows between asking for a row's memory and using it
_LINE = 64  # bytes


class Stored(NamedTuple):
    """Rows to step through. An array that is empty stands for a part that is absent."""

    dense: Array
    starts: Array
    indices: Array
    values: Array
    y: Floats
    weights: Floats
    offsets: Floats


class State(NamedTuple):
    """Dense tables are (fields, columns), to vectorise; sparse ones are (columns, fields)."""

    dense: Floats  # the intercept is its last column
    dense_limits: Floats
    dense_sums: Floats  # of each coefficient, over the rows that are averaged
    sparse: Floats
    sparse_limits: Floats
    sparse_sums: Floats
    shared_decay: float  # zero if there are limits or averaging


class Rule(NamedTuple):
    loss: int
    epsilon: float
    reach: int
    batch_size: int
    limited: bool  # there is an L1 penalty or a bound
    unaveraged: int  # how many of these rows come before averaging starts


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])
        return context.get_dummy_value()

    return types.void(array, types.intp), emit


# A hint about an element of an array's flat memory. It is harmless out of bounds.
prefetch: Any = intrinsic(_prefetch)


@helper
def _loss_and_slope(loss: int, epsilon: float, margin: float, y: float) -> tuple[float, float]:
    if loss < HINGE:
        error = margin - y
        size, sign = abs(error), 1.0 if error > 0.0 else -1.0
        if loss == SQUARED or (loss == HUBER and size <= epsilon):
            return error * error / 2, error
        if loss == HUBER:
            return epsilon * (size - epsilon / 2), sign * epsilon
        if size <= epsilon:
            return 0.0, 0.0
        if loss == INSENSITIVE:
            return size - epsilon, sign
        return (size - epsilon) * (size - epsilon), 2 * sign * (size - epsilon)
    agreement = margin * y
    if loss == LOG:
        odds = exp_nonpositive(-abs(agreement))
        if agreement < 0.0:
            return log1p_unit(odds) - agreement, -y / (1 + odds)
        return log1p_unit(odds), -y * odds / (1 + odds)
    shortfall = (0.0 if loss == PERCEPTRON else 1.0) - agreement
    if shortfall < 0.0:
        return 0.0, 0.0
    if loss in (HINGE, PERCEPTRON):
        return shortfall, -y
    if loss == MODIFIED_HUBER and agreement < -1.0:
        return -4 * agreement, -4 * y
    return shortfall * shortfall, -2 * y * shortfall


@kernel
def evaluate(loss: int, epsilon: float, margins: Floats, y: Floats, weights: Floats) -> float:
    """The weighted sum of the losses. The margins are replaced by their weighted slopes."""
    total = 0.0
    for i in range(len(y)):
        value, slope = _loss_and_slope(loss, epsilon, margins[i], y[i])
        total += weights[i] * value
        margins[i] = weights[i] * slope
    return total


@helper
def _move(rule: Rule, rate: float, weight: float, norm: float, value: float, slope: float) -> float:
    """What multiplies the row in its step. The row's own margin changes by this times ``norm``."""
    if slope == 0.0:
        return 0.0
    if rule.reach == PASSIVE_1:
        return -slope * weight * min(rate, value / norm) if norm > 0.0 else 0.0
    if rule.reach == PASSIVE_2:
        return -slope * weight * value / (norm + 0.5 / rate)
    length = rate * weight
    # Twice Polyak's step ends at the minimum of a squared loss. A row of high leverage that went
    # further would come back with a larger error, which is how SGD diverges.
    if rule.reach == CAPPED and length * norm * slope * slope > 2 * value:
        length = 2 * value / (norm * slope * slope)
    return -slope * length


@helper
def _limit(coef: float, down: float, up: float, lower: float, upper: float) -> float:
    pulled = coef - down if coef > down else coef + up if coef < -up else 0.0
    return lower if pulled < lower else upper if pulled > upper else pulled


@helper
def _fold(table: Floats, multiplier: float, drift: float) -> tuple[float, float]:
    """Store the sparse coefficients plainly. Returns centre @ coef and centre @ (size * centre)."""
    at_centre = centre_norm = 0.0
    for j in range(len(table)):
        direction = table[j, SIZE] * table[j, CENTRE]
        table[j, COEF] = coef = max(multiplier, 0.0) * (table[j, COEF] + drift * direction)
        at_centre += table[j, CENTRE] * coef
        centre_norm += table[j, CENTRE] * direction
    return at_centre, centre_norm


@kernel
def sweep(rows: Stored, order: Array, rates: Floats, rule: Rule, state: State) -> float:
    """Step through ``order`` in batches, each with its rate. Returns the sum of the losses met.

    It is one function because Numba counts references on every array passed to a helper.
    """
    X, starts, indices, values, y, weights, offsets = rows
    dense, dense_limits, dense_sums, table, limits, sparse_sums, shared_decay = state
    width, count, has_sparse, sparse = X.shape[1], len(order), len(starts) > 0, table.reshape(-1)
    moves, total = np.empty(rule.batch_size), 0.0
    multiplier, drift, drift_sum = 1.0, 0.0, 0.0
    at_centre, centre_norm = _fold(table, multiplier, drift)
    for batch in range(len(rates)):
        top = batch * rule.batch_size
        stop, rate = min(count, top + rule.batch_size), rates[batch]

        # Each row's slope, with the model as the batch found it.
        for position in range(top, stop):
            # Shuffled rows defeat the hardware's prefetcher, and the wait would dominate.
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

            i = uintp(order[position])
            margin, norm = dense[COEF, width], centre_norm
            for j in range(width):
                entry = X[i, j] - dense[CENTRE, j]
                margin += entry * dense[COEF, j]
                norm += entry * entry * dense[SIZE, j]
            if has_sparse:
                product = overlap = 0.0
                for k in range(starts[i], starts[i + uintp(1)]):
                    entry, at = np.float64(values[k]), indices[k] * _FIELDS
                    sized = entry * sparse[at + _SIZE]
                    product += entry * sparse[at + _COEF]
                    overlap += sized * sparse[at + _CENTRE]
                    norm += sized * entry
                margin += multiplier * (product - at_centre + drift * (overlap - centre_norm))
                norm -= 2 * overlap
            margin += offsets[i] if len(offsets) else 0.0
            norm += dense[SIZE, width] if rule.reach == CAPPED else 0.0
            weight = weights[i] if len(weights) else 1.0
            value, slope = _loss_and_slope(rule.loss, rule.epsilon, margin, y[i])
            total += weight * value
            moves[position - top] = _move(rule, rate, weight, norm, value, slope)

        # The steps, with the L2 penalty.
        lateness = max(0, top - rule.unaveraged)
        multiplier *= 1.0 - rate * (stop - top) * shared_decay
        if multiplier < 1e-100:
            at_centre, centre_norm = _fold(table, multiplier, drift)
            multiplier, drift = 1.0, 0.0
        for position in range(top, stop):
            i, move = uintp(order[position]), moves[position - top]
            due = rate * (stop - top) if position == top else 0.0  # the batch shrinks once
            for j in range(width):
                kept = 1.0 - due * dense[DECAY, j]
                shrunk = dense[COEF, j] * (kept if kept > 0.0 else 0.0)
                dense[COEF, j] = shrunk + move * dense[SIZE, j] * (X[i, j] - dense[CENTRE, j])
            dense[COEF, width] += move * dense[SIZE, width]
            if not has_sparse:
                continue
            move /= multiplier
            earlier, drift = drift, drift - move
            for k in range(starts[i], starts[i + uintp(1)]):
                column, at = indices[k], indices[k] * _FIELDS
                size, centre, lost = sparse[at + _SIZE], sparse[at + _CENTRE], sparse[at + _DECAY]
                lost = rate * lost if rate * lost < 1.0 else 1.0
                stored = sparse[at + _COEF]
                change = size * (move * values[k] - lost * earlier * centre) - lost * stored
                if rule.limited:
                    coef, pull = (
                        stored + change + drift * size * centre,
                        rate * limits[column, PULL],
                    )
                    down, up = limits[column, DOWN] + pull, limits[column, UP] + pull
                    paid = _limit(coef, down, up, -np.inf, np.inf) - coef
                    limits[column, DOWN], limits[column, UP] = down + paid, up - paid
                    lower, upper = limits[column, LOWER], limits[column, UPPER]
                    change += _limit(coef, down, up, lower, upper) - coef
                sparse[at + _COEF] = stored + change
                at_centre += centre * change
                if lateness:  # The sum starts from the last value, which these rows never saw.
                    sparse_sums[column] -= lateness * change

        if rule.limited:
            for j in range(width):
                coef, pull = dense[COEF, j], rate * (stop - top) * dense_limits[PULL, j]
                down, up = dense_limits[DOWN, j] + pull, dense_limits[UP, j] + pull
                paid = _limit(coef, down, up, -np.inf, np.inf) - coef
                dense_limits[DOWN, j], dense_limits[UP, j] = down + paid, up - paid
                lower, upper = dense_limits[LOWER, j], dense_limits[UPPER, j]
                dense[COEF, j] = _limit(coef, down, up, lower, upper)
        if stop > rule.unaveraged:
            averaged = stop - max(top, rule.unaveraged)
            drift_sum += averaged * drift
            for j in range(width + 1):
                dense_sums[j] += averaged * dense[COEF, j]

    for j in range(len(table) if count > rule.unaveraged else 0):
        sparse_sums[j] += (count - rule.unaveraged) * table[j, COEF]
        sparse_sums[j] += drift_sum * table[j, SIZE] * table[j, CENTRE]
    _fold(table, multiplier, drift)
    return total


@kernel
def tally_columns(starts: Array, indices: Array, rows: Array, counts: Floats) -> None:
    """Add to ``counts`` the entries that each column has in the given rows."""
    for i in rows:
        for k in range(starts[i], starts[i + 1]):
            counts[indices[k]] += 1.0
