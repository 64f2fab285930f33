"""A whole proximal Newton path as one loop, for solvers/small.py."""

import numpy as np
from numba import types

from lineal.arrays import Array, Floats
from lineal.kernels import active_set, cholesky
from lineal.kernels.active_set import GRADIENT, JITTER, MINIMISE, ROOT, TABLE_ROWS
from lineal.kernels.compiling import Link, helper, integer, kernel
from lineal.kernels.optimality import CAUTION, GUARD, PROMISE, fragility
from lineal.kernels.round_trip import DERIVATIVES
from lineal.kernels.simd import DEPTH, WIDTH, dots

_POLISHED = 1e-25  # a single fit goes on until its last step should leave no more than this
_MAX_STEPS = 60

_TWO = types.float64[:, ::1]
CURVATURE = Link(_TWO, types.Array(types.float64, 1, "C", readonly=True), _TWO, _TWO)
_derivatives, _curvature, _minimise = DERIVATIVES.call, CURVATURE.call, MINIMISE.call
_fragility = helper(fragility)


@helper
def _add_products(lines: Floats, start: int, stop: int, out: Floats) -> None:
    """Add the lower triangle of ``lines[start:stop]`` times its transpose to that block of out."""
    n, stride = lines.shape[1], out.shape[1]
    for j in range(start, stop, WIDTH):
        for i in range(j, stop, DEPTH):
            where = (out, i * stride + j, stride)
            dots(min(DEPTH, stop - i), (lines, j * n, n), (lines, i * n, n), where, stop - j, n)


@helper
def _hessian(
    curvature: int, design: Floats, margins: Floats, weights: Floats, chosen: Array
) -> Floats:
    """The Hessian over the chosen coordinates, which are in order of output."""
    size, n, count = len(design), len(weights), len(chosen)
    diagonal, coupling = np.empty(margins.shape), np.empty(margins.shape)
    lines, hessian = np.empty((count, n)), np.zeros((count, count))
    _curvature(curvature, (margins, weights, diagonal, coupling))
    if len(margins) > 1:
        for c in range(count):
            for i in range(n):
                lines[c, i] = (
                    design[np.uintp(chosen[c] % size), i] * coupling[np.uintp(chosen[c] // size), i]
                )
        _add_products(lines, integer(0), count, hessian)
    for k in range(len(margins)):
        for i in range(n):
            diagonal[k, i] = np.sqrt(diagonal[k, i])
    start = integer(0)
    for c in range(count):
        output, column = np.uintp(chosen[c] // size), np.uintp(chosen[c] % size)
        for i in range(n):
            lines[c, i] = design[column, i] * diagonal[output, i]
        for j in range(c + 1):
            hessian[c, j] = -hessian[c, j]
        if c + 1 == count or chosen[c + 1] // size != output:
            _add_products(lines, start, c + 1, hessian)
            start = c + 1
    for c in range(count):
        for j in range(c):
            hessian[j, c] = hessian[c, j]
    return hessian


@helper
def _evaluate(
    derivatives: int,
    design: Floats,
    y: Floats,
    weights: Floats,
    offsets: Floats,
    x: Floats,
    work: Floats,
) -> tuple[float, float, Floats]:
    """The summed loss, curvature (for one output) and gradient. Leaves margins in ``work[0]``."""
    outputs, size, n = offsets.shape[1], len(design), len(y)
    for k in range(outputs):
        for i in range(n):
            work[0, k, i] = offsets[0, k, i]
        for j in range(size):
            value = x[k * size + j]
            if value != 0.0:
                for i in range(n):
                    work[0, k, i] += value * design[j, i]
        for i in range(n):
            work[1, k, i] = work[0, k, i]
    sums, gradient = np.zeros((1, 2 + outputs)), np.zeros((outputs, size))
    _derivatives(derivatives, (work[1:], y, weights, sums))
    for j in range(0, size, WIDTH):
        for k in range(0, outputs, DEPTH):
            vectors, where = (work, (outputs + k) * n, n), (gradient, k * size + j, size)
            dots(min(DEPTH, outputs - k), (design, j * n, n), vectors, where, size - j, n)
    return sums[0, 0], sums[0, 1] / outputs, gradient


@helper
def _choose(
    x: Floats, gradient: Floats, alpha: float, limits: Floats, inside: Array, chosen: Array
) -> int:
    """List the coordinates that may move soon. Returns their count, negated if those
    ``inside`` the present Hessian will do.
    """
    count, missed, size = 0, False, gradient.shape[1]
    for k in range(len(gradient)):
        for column in range(size):
            j = k * size + column
            up = -gradient[k, column] if x[j] < limits[3, j] else 0.0
            down = gradient[k, column] if x[j] > limits[2, j] else 0.0
            pull = up if up > down else down
            if x[j] != 0.0 or pull >= 0.8 * alpha * limits[0, j]:
                missed |= not inside[j] and (x[j] != 0.0 or pull >= 0.95 * alpha * limits[0, j])
                chosen[count] = j
                count += 1
    return count if missed else -count


@kernel
def follow(
    derivatives: int,
    curvature: int,
    minimise: int,
    design: Floats,
    y: Floats,
    weights: Floats,
    offsets: Floats,
    limits: Floats,
    squares: Floats,
    alphas: Floats,
    first: int,
    tol: float,
    polish: bool,
    out: Floats,
    report: Floats,
) -> bool:
    """Fill in each alpha's solution, and its gap and steps. The alphas are for the summed loss."""
    size, width = out.shape[1], len(design)
    margins = np.empty((2, offsets.shape[1], len(y)))
    base, inside = np.empty(size), np.zeros(size, np.int64)
    chosen, listed = np.empty(size, np.int64), np.empty(size, np.int64)
    small, corner = (
        np.empty((cholesky.BATCH, cholesky.PANEL)),
        np.empty((cholesky.BATCH, cholesky.BATCH)),
    )
    hessian = table = factor = work = local = small
    slots, state, count, age, born = chosen, np.zeros(3), 0, 0.0, 0.0
    for point in range(first, len(alphas)):
        alpha, x, ahead = alphas[point], out[point], 0.0
        if point > 1:
            ahead = np.log(alphas[point - 1] / alpha) / np.log(
                alphas[point - 2] / alphas[point - 1]
            )
        for j in range(size):
            x[j] = last = out[point - 1 if point else 0, j]
            if 0.0 < ahead < 2.0 and last != 0.0:
                guess = last + ahead * (last - out[point - 2, j])
                x[j] = (
                    guess if guess * last > 0.0 and limits[2, j] <= guess <= limits[3, j] else last
                )
        best, gain, stale = np.inf, np.inf, point == first or alpha < born / 1.5
        for step in range(_MAX_STEPS + 1):
            value, bend, gradient = _evaluate(derivatives, design, y, weights, offsets, x, margins)
            for j in range(size):
                value += alpha * (limits[0, j] * abs(x[j]) + limits[1, j] * x[j] * x[j] / 2)
            for j in range(width):
                value += 0.0 * gradient[0, j]  # NaN here means NaN or infinity in that column.
            if step == _MAX_STEPS or not value < np.inf:
                return False
            if value > best * (1 + 2e-14):
                for j in range(size):
                    x[j] = base[j] + 0.3 * (x[j] - base[j])
                stale = True
                continue
            found = _choose(x, gradient, alpha, limits, inside, listed)
            price = count * count / (3.0 * size + 40)  # of a Hessian, in evaluations
            age += 1.0
            if stale or found > 0 or (step == 0 and age > min(2 * price, 10.0)):
                count, age, born, state[active_set.SIZE] = abs(found), 0.0, alpha, 0.0
                for j in range(size):
                    inside[j] = 0
                table, local = np.empty((TABLE_ROWS, count)), np.empty((3, count))
                for c in range(count):
                    chosen[c] = listed[c]
                    inside[listed[c]] = 1
                hessian = _hessian(curvature, design, margins[0], weights, chosen[:count])
                for c in range(count):
                    for row in range(4):
                        table[row, c] = limits[row, chosen[c]]
                    table[ROOT, c] = np.sqrt(hessian[c, c]) if hessian[c, c] > 0.0 else 0.0
                factor, work = (
                    np.empty((count + 8, count + 8)),
                    np.empty((cholesky.BATCH, count + 8)),
                )
                slots = np.empty(count + 8, np.int64)
            for j in range(size):
                base[j] = x[j]
            for c in range(count):
                local[0, c] = local[2, c] = x[chosen[c]]
                local[1, c] = gradient[chosen[c] // width, chosen[c] % width]
            model = (hessian, local[0], local[1], alpha, 1e-3, 0.0, JITTER, local[2])
            _minimise(minimise, (*model, table, factor, slots, state, work, small, corner))
            # Coordinates outside the Hessian are safe only if the gradient has all but settled.
            before, gain, best, reach, settled = gain, 0.0, value, 0.0, True
            hidden = 0.0
            for c in range(count):
                old, new = local[0, c], local[2, c]
                smooth = local[1, c] + table[GRADIENT, c] + alpha * table[1, c] * (new + old)
                gain -= (new - old) * smooth / 2 + alpha * table[0, c] * (abs(new) - abs(old))
                if count < size and table[0, c] > 0.0:
                    settled &= abs(table[GRADIENT, c] - local[1, c]) < 0.02 * alpha * table[0, c]
                if chosen[c] % width < width - 1:
                    usual = bend * squares[chosen[c] % width] + alpha * table[1, c]
                    removed = table[GRADIENT, c] - local[1, c]
                    hidden += removed * removed * _fragility(hessian[c, c], usual)
                reach += abs(new) * table[ROOT, c]
                x[chosen[c]] = new
            gain = abs(gain)
            share, rate = gain / value, gain / before
            gap = GUARD * share * (CAUTION if rate > 0.3 and share > 1e-20 else 1.0)
            gap += hidden / value
            left = share * (share if age == 0.0 else max(rate, share))
            settled &= not polish or left < _POLISHED
            if (gap <= tol and settled) or (share < 1e-15 and rate > 0.5 and gap <= PROMISE):
                report[0, point], report[1, point] = gap, step + 1
                break
            stale = (
                share > 3e-5 * (1 + price) ** 2
                or rate > min(0.1, 0.003 * (1 + price))
                or (polish and share > 1e-13)
            )
        for c in range(count):  # Each slope's own penalty must hold it, whatever the others do.
            root = table[ROOT, c]
            held = (
                alpha * table[0, c] > 1e-9 * reach * root
                or alpha * table[1, c] > 1e-9 * root * root
            )
            if chosen[c] % width < width - 1 and not (held and (root > 0.0 or x[chosen[c]] == 0.0)):
                return False
    return True
