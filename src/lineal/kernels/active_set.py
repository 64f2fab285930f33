"""Exact minimisation of a quadratic plus the penalty, by a primal active-set method.

The penalty is piecewise quadratic. Each round picks a *face*, one piece for each coordinate that
may move, and takes the Newton step on it, stopping wherever a coordinate reaches the end of its
piece (Osborne, Presnell and Turlach 2000). The face's Cholesky factor is updated, not recomputed.
"""

from numba import types, uintp

from lineal.arrays import Array, Floats
from lineal.kernels import cholesky
from lineal.kernels.compiling import Link, helper, kernel

# Rows of the `table` of per-coordinate values. The caller fills in the first five.
L1, L2, LOWER, UPPER, ROOT, RIDGE, SLOPE, FLOOR, CEILING, NEED, BEFORE, GRADIENT = range(12)
MOVED, MOVES, TABLE_ROWS = range(12, 15)
# Entries of `state`: slots in use, the alpha inside the factor, rounds lost to its being stale.
SIZE, FACTOR_ALPHA, WASTED = range(3)

JITTER, SINGLE_JITTER = 2e-13, 2e-6  # for a matrix summed in float64, and in float32
_ROUNDING = 2e-15
_LONG = 1e9  # multiplications, after which a solve pauses so that Ctrl-C is heard

_ONE, _TWO = types.float64[::1], types.float64[:, ::1]
MINIMISE = Link(
    *(_TWO, _ONE, _ONE, *[types.float64] * 4, _ONE),
    *(_TWO, _TWO, types.int64[::1], _ONE, _TWO, _TWO, _TWO),
    result=types.float64,
)
_minimise = MINIMISE.call


@helper
def _move(table: Floats, k: int, count: int) -> tuple[int, float]:
    return (uintp(table[MOVED, k]), table[MOVES, k]) if k < count else (uintp(table[MOVED, 0]), 0.0)


@helper
def _move_gradient(matrix: Floats, x: Floats, table: Floats) -> float:
    """Bring the gradient from the point BEFORE to x. Returns the multiplications spent."""
    count = 0
    for j in range(len(x)):
        table[MOVED, count], table[MOVES, count] = j, x[j] - table[BEFORE, j]
        count += x[j] != table[BEFORE, j]
        table[BEFORE, j] = x[j]
    for k in range(0, count, 4):  # Four lines for each read and write of the gradient.
        (a, by_a), (b, by_b) = _move(table, k, count), _move(table, k + 1, count)
        (c, by_c), (d, by_d) = _move(table, k + 2, count), _move(table, k + 3, count)
        for i in range(len(x)):
            pair = by_a * matrix[a, i] + by_b * matrix[b, i]
            table[GRADIENT, i] += pair + by_c * matrix[c, i] + by_d * matrix[d, i]
    return count * len(x)


@helper
def _survey(
    x: Floats, slope: Floats, alpha: float, noise: float, slack: float, table: Floats
) -> None:
    """Choose each coordinate's piece, and set NEED to its scaled distance from optimality.

    NEED is negative where the coordinate should stay at its bound or at zero.
    """
    for j in range(len(x)):
        l1, value, root = alpha * table[L1, j], x[j], table[ROOT, j]
        ridge = alpha * table[L2, j] * value
        smooth = table[GRADIENT, j] + ridge
        up = smooth + (l1 if value >= 0.0 else -l1)
        down = smooth - (l1 if value <= 0.0 else -l1)
        lower, upper = table[LOWER, j], table[UPPER, j]
        allowed = noise * root + _ROUNDING * abs(slope[j]) + slack * (l1 + abs(ridge))
        inside = lower < value < upper and (value != 0.0 or l1 == 0.0)
        rising = inside or (value < upper and up < -allowed)
        if root == 0.0 or not (rising or (value > lower and down > allowed)):
            table[NEED, j] = -1.0
            continue
        table[SLOPE, j] = up if rising else down
        if l1 > 0.0 and (value > 0.0 or (value == 0.0 and rising)):
            lower = lower if lower > 0.0 else 0.0
        elif l1 > 0.0:
            upper = upper if upper < 0.0 else 0.0
        table[FLOOR, j], table[CEILING, j] = lower, upper
        excess = abs(table[SLOPE, j]) - allowed
        table[NEED, j] = excess / root if excess > 0.0 else 0.0


@helper
def _ration_entrants(x: Floats, table: Floats, may_wait: bool) -> tuple[int, int, float]:
    """Admit only the neediest newcomers. Returns the face's size, their count, the worst need.

    If they ``may_wait``, and are many and no needier than the face, none is admitted: solving the
    face first satisfies most of them.
    """
    threshold, worst, own = 0.0, 0.0, 0.0
    while True:
        size, entrants = 0, 0
        for j in range(len(x)):
            need = table[NEED, j]
            if need >= 0.0:
                worst = need if need > worst else worst
                if table[FLOOR, j] < x[j] < table[CEILING, j]:
                    size, own = size + 1, need if need > own else own
                elif need >= threshold * worst:
                    entrants += 1
                else:
                    table[NEED, j] = -1.0
        if may_wait and entrants * size > 4 * (size + len(x)) and worst < 1.5 * own:
            threshold = 2.0
        elif entrants <= 8 + size // 4 or threshold > 0.9:
            return size + entrants, entrants + (threshold > 1.5), worst
        threshold += 0.06


@helper
def _slots_to_keep(slots: Array, size: int, table: Floats, room: int) -> int:
    """Where to cut the factor short, leaving at most ``room`` slots that are of no use.

    Rotating a coordinate out is dear near the start, and a hole slows every later solve, whereas
    what is cut off must be appended again. Costs are in multiplications of a matrix product.
    """
    best, least, cost, kept = 0, 0.0, 0.0, 0
    leaving = depths = squares = 0.0
    for i in range(size):
        if slots[i] >= 0 and table[NEED, slots[i]] >= 0.0:
            kept += 1
            cost -= kept * (kept / 2 + 60) + 500
        else:
            cost += 150 * size
            if slots[i] >= 0:
                leaving, depths, squares = leaving + 1, depths + i, squares + i * i
        if i + 1 - kept > room:
            break
        rotations = 4 * (leaving * i * i - 2 * i * depths + squares) + 400 * (leaving * i - depths)
        if cost + rotations < least:
            best, least = i + 1, cost + rotations
    return best


@helper
def _descend(
    factor: Floats, slots: Array, size: int, x: Floats, table: Floats, work: Floats, small: Floats
) -> tuple[int, int]:
    """Step to the face's minimum, shedding the coordinates that block. Returns size and solves."""
    solves = 0
    while True:
        solves += 1
        for i in range(size):
            work[0, i] = -table[SLOPE, slots[i]] if slots[i] >= 0 else 0.0
        cholesky.solve(factor, size, work, small)
        length = 1.0
        for i in range(size):
            j, step = slots[i], work[0, i]
            work[2, i] = 2.0
            if j >= 0 and step != 0.0:
                work[2, i] = (table[CEILING if step > 0.0 else FLOOR, j] - x[j]) / step
                length = work[2, i] if work[2, i] < length else length
        for i in range(size - 1, -1, -1):
            j = slots[i]
            if j >= 0 and work[2, i] <= length:
                x[j] = table[CEILING if work[0, i] > 0.0 else FLOOR, j]
                size = cholesky.remove(factor, slots, size, i, work)
            elif j >= 0:
                x[j] = min(max(x[j] + length * work[0, i], table[FLOOR, j]), table[CEILING, j])
                table[SLOPE, j] *= 1.0 - length
        if length == 1.0 or solves > 32 + 2e8 / (1 + size * size):
            return size, solves


@kernel
def minimise(
    matrix: Floats,
    anchor: Floats,
    slope: Floats,
    alpha: float,
    forcing: float,
    slack: float,
    jitter: float,
    x: Floats,
    table: Floats,
    factor: Floats,
    slots: Array,
    state: Floats,
    work: Floats,
    small: Floats,
    corner: Floats,
) -> float:
    """Minimise ``slope @ d + d @ matrix @ d / 2 + alpha * penalty(x)`` over x = anchor + d.

    Starts from x, which must be within bounds, and leaves the quadratic's gradient in the table.
    ``jitter`` times the diagonal is added inside the factor, so that dependent columns give a long
    step to the next breakpoint. Returns the work done, or -1 on pausing: call again to resume.
    """
    n, size, spent = len(x), int(state[SIZE]), 0.0
    for j in range(n):
        table[GRADIENT, j], table[BEFORE, j] = slope[j], anchor[j]
    target, idle, has_ridge = -1.0, 0, False
    for j in range(n):
        has_ridge |= table[L2, j] > 0.0
    for turn in range(100 + 2 * n):
        spent += _move_gradient(matrix, x, table)
        extent = 0.0
        for j in range(n):
            extent += (abs(x[j]) + abs(anchor[j])) * table[ROOT, j]
        _survey(x, slope, alpha, _ROUNDING * extent, slack + _ROUNDING, table)
        face, entrants, worst = _ration_entrants(x, table, turn == 0)
        if not worst > 0.0 or (entrants == 0 and worst <= target) or idle > 8:
            break
        if spent > _LONG:
            spent = -1.0
            break
        target = forcing * worst if target < 0.0 else target

        drift = alpha / state[FACTOR_ALPHA] if has_ridge and alpha != state[FACTOR_ALPHA] else 1.0
        state[WASTED] += drift != 1.0
        size = _slots_to_keep(slots, size, table, len(slots) - face)
        if size == 0 or not 0.6 < drift < 1.6 or (drift != 1.0 and 40 * state[WASTED] > size - 60):
            size, state[FACTOR_ALPHA], state[WASTED], drift = 0, alpha, 0.0, 1.0
        for i in range(size - 1, -1, -1):
            if slots[i] >= 0 and table[NEED, slots[i]] < 0.0:
                size = cholesky.remove(factor, slots, size, i, work)
            elif slots[i] >= 0:
                table[NEED, slots[i]] = -1.0  # already in the factor
        # Newcomers go last, where the ones that turn out wrong are cheap to remove.
        end = size
        for newcomers in range(2):
            for j in range(n):
                inside = table[FLOOR, j] < x[j] < table[CEILING, j]
                if table[NEED, j] >= 0.0 and inside != newcomers:
                    ridge = state[FACTOR_ALPHA] * table[L2, j]
                    table[RIDGE, j] = ridge + jitter * table[ROOT, j] * table[ROOT, j]
                    slots[uintp(end)] = j
                    end += 1
        while size < end:
            count = min(cholesky.BATCH, end - size)
            cholesky.append(matrix, table[RIDGE], factor, slots, size, count, work, small, corner)
            size += count
        size, solves = _descend(factor, slots, size, x, table, work, small)
        spent += solves * size * size
        idle = idle + 1 if entrants == 0 and solves == 1 and drift == 1.0 else 0
    state[SIZE] = size
    return spent


@kernel
def minimise_each(
    address: int,
    matrix: Floats,
    anchors: Floats,
    slopes: Floats,
    alphas: Floats,
    stiffness: Floats,
    forcing: float,
    slack: float,
    jitter: float,
    points: Floats,
    table: Floats,
    factor: Floats,
    slots: Array,
    state: Floats,
    work: Floats,
    small: Floats,
    corner: Floats,
    chained: bool,
    patient: bool,
    first: int,
    gradients: Floats,
    gains: Floats,
) -> int:
    """Solve the models from ``first`` on; see Quadratic.minimise. Returns where to resume."""
    total = 0.0
    for k in range(first, len(points)):
        x, anchor, slope = points[k], anchors[k % len(anchors)], slopes[k % len(slopes)]
        alpha, gradient, gain = alphas[k], gradients[k], 0.0
        for j in range(len(x)):
            gradient[j] = slope[j] / stiffness[k]
        model = (matrix, anchor, gradient, alpha / stiffness[k], forcing, slack, jitter, x)
        spent = _minimise(address, (*model, table, factor, slots, state, work, small, corner))
        if spent < 0.0 and patient:
            return k
        for j in range(len(x)):
            gradient[j] = stiffness[k] * table[GRADIENT, j]
            smooth = slope[j] + gradient[j] + alpha * table[L2, j] * (x[j] + anchor[j])
            kink = alpha * table[L1, j] * (abs(x[j]) - abs(anchor[j]))
            gain += smooth * (x[j] - anchor[j]) / 2 + kink
        gains[k] = abs(gain)
        for j in range(len(x) if chained and k + 1 < len(points) else 0):
            points[k + 1, j] = x[j]
        total += spent
        if total > _LONG or spent < 0.0:
            return k + 1
    return len(points)
