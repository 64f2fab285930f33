"""The least-squares gradient in double-double arithmetic (about 32 digits).

A number is an unevaluated sum (high, low). The error-free sum and product are those of Ogita,
Rump and Oishi, "Accurate sum and dot product" (2005).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import exact_helper, exact_kernel


def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(a, b, c), lambda context, builder, call, values: builder.fma(*values)


_fma: Callable[[float, float, float], float] = intrinsic(_fused)


@exact_helper
def _add(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    low = (a - (total - part)) + (b - part) + (a_low + b_low)
    high = total + low
    return high, low - (high - total)


@exact_helper
def _multiply(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    high = a * b
    return high, _fma(a, b, -high) + (a * b_low + a_low * b)


@exact_kernel
def residual_sums(
    inputs: Floats,
    shift: Floats,
    scale: Floats,
    parents: Array,
    factors: Array,
    y: Floats,
    weights: Floats,
    coef: Floats,
    terms: Floats,
    sums: Floats,
) -> None:
    """Add ``weights * residual * [terms, 1, residual]`` to ``sums``, one column for each row.

    ``inputs`` is (columns, rows). The terms are ``(inputs - shift) * scale``, then their products
    as in ``dense.expand``. ``coef``, ``terms`` (work space) and ``sums`` have a leading axis of
    (high, low); the intercept is the last coefficient.
    """
    count, n = len(parents), len(y)
    residual = count + 1
    for i in range(n):
        terms[0, count, i], terms[1, count, i] = 1.0, 0.0
        terms[0, residual, i], terms[1, residual, i] = -y[i], 0.0
    for t in range(count + 1):
        if t < len(inputs):
            for i in range(n):
                high, low = _add(inputs[t, i], 0.0, -shift[t], 0.0)
                terms[0, t, i], terms[1, t, i] = _multiply(high, low, scale[t], 0.0)
        elif t < count:
            a, b = np.uintp(parents[t]), np.uintp(factors[t])
            for i in range(n):
                high, low = _multiply(
                    terms[0, a, i], terms[1, a, i], terms[0, b, i], terms[1, b, i]
                )
                terms[0, t, i], terms[1, t, i] = high, low
        for i in range(n):
            high, low = _multiply(terms[0, t, i], terms[1, t, i], coef[0, t], coef[1, t])
            high, low = _add(terms[0, residual, i], terms[1, residual, i], high, low)
            terms[0, residual, i], terms[1, residual, i] = high, low
    for t in range(count + 2):
        for i in range(n):
            high, low = _multiply(terms[0, residual, i], terms[1, residual, i], weights[i], 0.0)
            high, low = _multiply(terms[0, t, i], terms[1, t, i], high, low)
            sums[0, t, i], sums[1, t, i] = _add(sums[0, t, i], sums[1, t, i], high, low)
