"""exp and log1p as plain arithmetic, so that a loop over rows that calls them vectorises."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lineal.kernels.compiling import helper

_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 0.693147180369123816490  # ends in zero bits, so its product with an exponent is exact
_LN2_LOW = 1.90821492927058770002e-10


def _power_of_two(_: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        integer = ir.IntType(64)
        biased = builder.add(
            builder.sext(builder.fptosi(values[0], ir.IntType(32)), integer), integer(1023)
        )
        return builder.bitcast(builder.shl(biased, integer(52)), ir.DoubleType())

    return types.float64(types.float64), emit


def _polynomial(coefficients: list[float]) -> Callable[[float], float]:
    """An intrinsic for sum(c[k] * x**k) by Estrin's scheme, whose chains are short."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        terms, power = [ir.DoubleType()(c) for c in coefficients], values[0]
        while len(terms) > 1:
            pairs = [
                builder.fadd(low, builder.fmul(high, power, flags=["contract"]), flags=["contract"])
                for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    evaluate: Callable[[float], float] = intrinsic(lambda _, x: (types.float64(x), emit))
    return evaluate


power_of_two: Callable[[float], float] = intrinsic(_power_of_two)
_exp_series = _polynomial([1 / math.factorial(k) for k in range(13)])
_atanh_series = _polynomial([2 / (2 * k + 1) for k in range(16)])


@helper
def exp_nonpositive(x: float) -> float:
    """exp(x) for x <= 0, to a few units in the last place; never below 1e-304."""
    x = x if x > -700.0 else -700.0
    exponent = np.rint(x * _LOG2_E)
    return _exp_series(x - exponent * _LN2_HIGH - exponent * _LN2_LOW) * power_of_two(exponent)


@helper
def log1p_unit(x: float) -> float:
    """log(1 + x) for x from 0 to 1, as 2 atanh(x / (2 + x))."""
    ratio = x / (2.0 + x)
    # The floor keeps the series' high powers clear of subnormal numbers, which are slow.
    square = ratio * ratio if ratio > 1e-15 else 1e-30
    return ratio * _atanh_series(square)
