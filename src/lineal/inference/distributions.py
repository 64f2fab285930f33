"""Student's t, and the normal as its limit. `predict` and `show` may not import SciPy for them."""

import math
from functools import lru_cache
from numbers import Real
from statistics import NormalDist

import numpy as np

from lineal.arrays import Floats
from lineal.errors import InputError

_NORMAL_FROM = 1e8  # degrees of freedom
_FLAT_BELOW = 1e-20  # where every finite value has a p-value of 1, to the last bit


def two_sided_p(statistic: float, df: float) -> float:
    """The chance of a value further from zero. An infinite ``df`` means the normal."""
    if math.isnan(statistic):
        return math.nan
    square = statistic * statistic
    if df >= _NORMAL_FROM or math.isinf(square) or square == 0:
        return math.erfc(abs(statistic) / math.sqrt(2))
    if df < _FLAT_BELOW:
        return 1.0
    # The incomplete beta function at df / (df + t²), from whichever end converges quickly.
    a, b, x = df / 2, 0.5, df / (df + square)
    logs = -a * math.log1p(square / df) + b * (math.log(square) - math.log(df + square))
    front = math.exp(logs + _log_gamma_half_step(a) - math.lgamma(b))
    if x < (a + 1) / (a + b + 2):
        return front * _continued_fraction(a, b, x) / a
    return 1 - front * _continued_fraction(b, a, square / (df + square)) / b


def p_values(statistics: Floats, df: float) -> Floats:
    found = [two_sided_p(one, df) for one in statistics.ravel().tolist()]
    return np.reshape(found, statistics.shape)


def _log_gamma_half_step(a: float) -> float:
    """log(Gamma(a + 1/2) / Gamma(a)), by Stirling's series where the two would cancel."""
    if a < 1000:
        return math.lgamma(a + 0.5) - math.lgamma(a)
    return math.log(a) / 2 - 1 / (8 * a) + 1 / (192 * a**3)


def _continued_fraction(a: float, b: float, x: float) -> float:
    """1 / (1 + d1 / (1 + d2 / ...)) of the incomplete beta function, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        m = step // 2
        numerator = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        d = x * numerator / ((a + step - 1) * (a + step))
        upper, lower = (1 + d / upper) or 1e-300, 1 / ((1 + d * lower) or 1e-300)
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return 1 / value


def checked_level(level: object, option: str) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"{option} must be between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


@lru_cache
def critical_value(level: float, df: float) -> float:
    """The t such that -t to t holds the share ``level`` of the distribution."""
    low = high = -NormalDist().inv_cdf((1 - level) / 2)
    if df >= _NORMAL_FROM or not low:
        return low
    while two_sided_p(high, df) > 1 - level:
        low, high = high, 2 * high
    while high - low > 1e-14 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, df) > 1 - level else (low, middle)
    return high
