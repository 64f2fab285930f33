"""What a saved model knows of its own errors, and the intervals that follow, with NumPy alone."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from lineal.arrays import Floats
from lineal.inference.distributions import critical_value, p_values
from lineal.tables.recipe import Count, Positive, Record

LEVEL = 0.95  # of the coefficients' intervals
NotNegative = Annotated[float, Meta(ge=0)]


class Judgement(Record, frozen=True):
    """The verdict at the time of the fit. ``changes`` are the options that the next step sets."""

    verdict: Literal["underfit", "good", "overfit", "unclear"]
    headline: str
    next_step: str
    changes: dict[str, Any] | None = None


class Errors(Record, frozen=True):
    """Lists have the intercept, then every term of the recipe, for one output after another."""

    method: str
    df: Positive | None  # None for the normal distribution
    std_errors: list[NotNegative | None]  # in the data's units
    debiasing: list[float] | None = None  # from the coefficients to their intervals' centres
    statistics: dict[str, float] = {}  # noqa: RUF012 (msgspec copies an empty default)


class Noise(Record, frozen=True):
    """A matrix F, with a row for each entry of Errors' lists: a margin x'b has variance |x'F|²."""

    columns: Count
    triangle: bytes  # the lower triangle, row by row, as little-endian float64

    @classmethod
    def of(cls, factor: Floats) -> "Noise":
        lower = np.transpose(np.linalg.qr(factor.T, mode="r"))
        entries = lower[np.tri(*lower.shape, dtype=np.bool_)]
        return cls(lower.shape[1], entries.astype("<f8").tobytes())

    def matrix(self, rows: int) -> Floats:
        factor = np.zeros((rows, self.columns))
        factor[np.tri(rows, self.columns, dtype=bool)] = np.frombuffer(self.triangle, "<f8")
        return factor


class Uncertainty(Record, frozen=True):
    errors: Errors | None = None
    notes: list[str] = []  # noqa: RUF012 (why some or all of the errors are absent)
    noise: Noise | None = None
    scatter: NotNegative | None = None  # the standard deviation of a new row about its margin
    scatter_df: Positive | None = None

    def faults(self, size: int) -> Iterator[str]:
        """``size`` is how long the lists must be."""
        errors, noise = self.errors, self.noise
        lists = [errors.std_errors, errors.debiasing] if errors else []
        if any(one is not None and len(one) != size for one in lists):
            yield "its standard errors do not match its coefficients"
        if noise:
            entries = noise.columns * size - noise.columns * (noise.columns - 1) // 2
            if not errors or not 0 < noise.columns <= size or len(noise.triangle) != 8 * entries:
                yield "its covariance does not match its coefficients"
            elif not np.isfinite(noise.matrix(size)).all():
                yield "its covariance is not finite"


def error_columns(
    errors: Errors | None, coef: Floats, debiased: Floats | None
) -> dict[str, Floats]:
    """The columns that go beside ``coef``, with NaN where there is nothing to say."""
    spread, df = np.full(coef.shape, np.nan), math.inf
    if errors is not None:
        spread, df = np.array(errors.std_errors, float).reshape(coef.shape), errors.df or math.inf
    with np.errstate(all="ignore"):
        reach, centre = critical_value(LEVEL, df) * spread, coef if debiased is None else debiased
        columns = {"std_error": spread, "lower": centre - reach, "upper": centre + reach}
        if debiased is not None:
            columns["debiased"] = np.where(np.isnan(spread), np.nan, debiased)
        elif errors is not None:
            columns["p_value"] = p_values(coef / spread, df)
    return columns
