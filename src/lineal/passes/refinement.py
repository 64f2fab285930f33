"""The least-squares gradient to about 32 digits, for refining an ill-conditioned fit."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Polynomial, Rows
from lineal.data.derived import DerivedBlock
from lineal.kernels.compensated import residual_sums
from lineal.passes.moments import targets

_LANES = 64  # rows summed side by side


def supports_compensation(data: Dataset) -> bool:
    """It takes dense columns or their polynomial: sparse ones would have to be made dense."""
    if data.polynomial is not None:
        return data.polynomial.n_columns == data.n_columns
    return data.is_dense


def _sums(centre: Floats, coef: Floats, rows: Rows) -> Array:
    block, p = rows.block, rows.block.n_columns
    if isinstance(block, DerivedBlock) and isinstance(block.derivation, Polynomial):
        rule, block = block.derivation, block.source
        layout = (rule.shift, rule.scale, rule.parents, rule.factors)
    else:
        layout = (centre, np.ones(p), np.full(p, -1), np.full(p, -1))
    lanes = min(block.n_rows, _LANES if block.n_rows < 20_000 else 8 * _LANES)
    (terms, sums), y, weights = np.zeros((2, 2, p + 2, lanes)), targets(rows)[0], rows.weights
    for top in range(0, block.n_rows, lanes):
        stop = min(block.n_rows, top + lanes)
        inputs = np.array(block.slice(top, stop).to_array().T, np.float64, order="C")
        residual_sums(
            inputs, *layout, y[top:stop].copy(), weights[top:stop].copy(), coef, terms, sums
        )
    return np.array([_exact_sum(parts) for parts in np.hstack(list(sums)).tolist()], object)


def _exact_sum(values: list[float]) -> Fraction:
    high = math.fsum(values)
    return Fraction(high) + Fraction(math.fsum([*values, -high]))


def compensated_gradient(data: Dataset, centre: Floats, coef: Floats) -> tuple[float, Floats]:
    """The summed loss and gradient at ``coef[0] + coef[1]``. A polynomial's centre must be zero."""
    sums = data.reduce(partial(_sums, centre, coef), 20 * data.size.product_cost).astype(np.float64)
    return float(sums[-1]) / 2, sums[:-1]
