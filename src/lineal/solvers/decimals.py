"""Small dense algebra in 120-digit decimals.

A penalty applies to the coefficients of the raw columns, such as powers of a calendar year, while
only an orthonormal basis can be fitted. The map between them can have a condition number of 1e30.
"""

from collections import defaultdict
from decimal import Context, Decimal

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Polynomial

PRECISION = Context(prec=120)
_JITTER = Decimal("1e-85")


def exact(values: Floats) -> Array:
    return np.asarray(np.frompyfunc(Decimal, 1, 1)(np.asarray(values, np.float64)), object)


def expansion(polynomial: Polynomial) -> list[tuple[int, int, Decimal]]:
    """Entries (raw term, shifted term, coefficient) of each shifted term written in raw ones.

    The raw term -1 is the constant.
    """
    position = {term: t for t, term in enumerate(polynomial.terms)} | {(): -1}
    shift, scale = exact(polynomial.shift), exact(polynomial.scale)
    written: list[dict[tuple[int, ...], Decimal]] = []
    for parent, factor in zip(
        polynomial.parents.tolist(), polynomial.factors.tolist(), strict=True
    ):
        product: dict[tuple[int, ...], Decimal] = defaultdict(Decimal)
        for term, value in (written[parent] if parent >= 0 else {(): Decimal(1)}).items():
            product[(*term, factor)] += value * scale[factor]
            product[term] -= value * scale[factor] * shift[factor]
        written.append(product)
    return [
        (position[term], t, value)
        for t, terms in enumerate(written)
        for term, value in terms.items()
    ]


def _sweep(table: Array, k: int, sign: int) -> None:
    """Goodnight's (1979) sweep: coordinate k joins the inverted block (1) or leaves it (-1)."""
    pivot, column = table[k, k], table[:, k].copy()
    table -= np.outer(column, column / pivot)
    table[k] = table[:, k] = column * (sign / pivot)
    table[k, k] = -1 / pivot


def inverse(matrix: Array) -> Array:
    """By Gauss-Jordan elimination with row pivoting."""
    n = len(matrix)
    table = np.hstack([matrix, exact(np.eye(n))])
    for k in range(n):
        best = k + int(np.argmax(np.abs(table[k:, k])))
        table[[k, best]] = table[[best, k]]
        row = table[k, k:] / table[k, k]
        table[:, k:] -= np.outer(table[:, k], row)
        table[k, k:] = row
    return table[:, n:]


def minimise_quadratic(hessian: Array, slope: Array, x: Array, limits: Array) -> Array:
    """The minimum of the quadratic about x plus the penalty, whose rows are l1, l2, lower, upper.

    The same active-set method as the kernel's, admitting one coordinate at a time.
    """
    l1, l2, lower, upper = limits
    matrix = hessian + np.diag(l2)
    roots = np.array([value.sqrt() if value > 0 else Decimal(1) for value in matrix.diagonal()])
    table = matrix + np.diag(_JITTER * roots * roots)
    x, gradient, sign = x.copy(), slope + l2 * x, np.sign(x)
    face = [j for j in range(len(x)) if lower[j] < x[j] < upper[j] and (x[j] or not l1[j])]
    for j in face:
        _sweep(table, j, 1)
    for _ in range(50 * len(x) + 50):
        step = table[np.ix_(face, face)] @ (gradient + l1 * sign)[face] if face else x[:0]
        ends = [
            (
                0
                if l1[j] and d * sign[j] < 0 and lower[j] <= 0 <= upper[j]
                else upper[j]
                if d > 0
                else lower[j]
            )
            for j, d in zip(face, step, strict=True)
        ]
        stops = [
            ((end - x[j]) / d, j, end) for j, d, end in zip(face, step, ends, strict=True) if d
        ]
        length, blocker, end = min([*stops, (Decimal(1), -1, 0)])
        if face:
            x[face] += length * step
            gradient += matrix[:, face] @ (length * step)
        if blocker >= 0:
            x[blocker] = Decimal(end)
            face.remove(blocker)
            _sweep(table, blocker, -1)
            continue
        up = np.where(x < upper, -(gradient + np.where(x >= 0, l1, -l1)), 0) / roots
        down = np.where(x > lower, gradient - np.where(x <= 0, l1, -l1), 0) / roots
        need = np.maximum(up, down)
        need[face] = 0
        j = int(np.argmax(need))
        if need[j] <= Decimal("1e-45") * (np.abs(slope) / roots).max():
            break
        sign[j] = np.sign(x[j]) or (1 if up[j] > down[j] else -1)
        face.append(j)
        _sweep(table, j, 1)
    return x
