"""What the SGD kernels share."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.compiling import helper

# How far a step goes: as the rate says; no further than the row needs; or as the two
# passive-aggressive rules of Crammer, Dekel, Keshet, Shalev-Shwartz and Singer (2006) say.
PLAIN, CAPPED, PASSIVE_1, PASSIVE_2 = range(4)
RUNNING, SIZED, STALLED, EXHAUSTED, DIVERGED = range(5)
ABSENT, DENSE = 0.0, -1.0  # what stands for the count of entries in such a column
MEAN, VARIANCE, ENTRIES = range(3)
L1, L2, LEAST, MOST = range(4)  # the rows of a penalty
# A column in the tables. DECAY is its step size times its L2 penalty.
COEF, SIZE, DECAY, CENTRE = range(4)
# Its limits. PULL is its step size times its L1 penalty; DOWN and UP are what that penalty is
# still owed in each direction (Tsuruoka, Tsujii and Ananiadou, 2009).
DOWN, UP, PULL, LOWER, UPPER = range(5)


class Plan(NamedTuple):
    """The settings of one call. Each must have exactly its type, or Numba would compile again."""

    loss: int
    epsilon: float
    curvature: float  # the loss's largest
    alpha: float
    varied: bool  # the penalty differs between the columns;
    usual: tuple[float, float, float, float]  # if not, this is it
    fit_intercept: bool
    has_l1: bool
    limited: bool  # there is an L1 penalty or a bound
    length: int  # of an epoch, in rows
    batch_size: int
    eta0: float
    power: float  # the rate is eta0 / t**power,
    optimal: bool  # unless it is this one, for which plain steps take eta0 to be 1 / alpha
    adaptive: bool
    reach: int
    preconditioned: bool
    gauged: bool  # the steps depend on the residuals' size
    crowded: bool  # they depend on `crowding`, which the caller finds once they are sized
    shuffle: bool
    average_from: int  # the row, counting from 1, at which averaging starts; 0 for never
    max_iter: int
    patience: int
    scored: bool  # the caller judges each epoch


class Facts(NamedTuple):
    """The columns. The rows number only those that they have, the dense ones first."""

    places: Array  # of the rows' columns among the model's
    counts: Array  # of each of the model's columns' entries in an epoch
    moments: Floats
    centre: Floats
    penalty: Floats


class Model(NamedTuple):
    """The arrays that last from one call to the next. Those not in use are empty."""

    x: Floats  # the slopes, then the intercept
    total: Floats  # the sum of x over the averaged rows
    debts: Floats  # DOWN and UP


class Tables(NamedTuple):
    """Working memory. Dense tables are (fields, columns), to vectorise; sparse ones the reverse.

    A row moves coefficient j by ``-rate * sizes[j] * slope * (x[j] - centre[j])``.
    """

    sizes: Floats  # for each of the model's columns, then the intercept
    rates: Floats  # for each batch
    order: Array
    dense: Floats
    sparse: Floats
    dense_limits: Floats
    sparse_limits: Floats
    sums: Floats  # of each of the rows' columns' coefficients, over the rows that are averaged


_WHOLE = [
    # Over all calls:
    "seed",
    "seen",  # rows, counted in every epoch
    "averaged",
    "rows",  # counted once
    "width",  # columns, even those that the model leaves out for being empty
    # In this call:
    "status",
    "epoch",
    "setbacks",
    "absent",  # columns with no entries in these rows
    # In this epoch:
    "done",  # rows
    "waiting",  # rows that come before averaging starts
]
_REAL = [
    # Over all calls:
    "weight",
    "loss",  # a running mean, for each unit of weight
    "error",  # a running typical residual
    "unit",  # the largest that it has been
    # In this call:
    "tol",  # NaN for none
    "ceiling",  # a greater mean loss is divergence
    "best",
    "slowing",
    # In this epoch:
    "value",  # the sum of the losses met, and in the end the objective
    "row_bend",  # the curvature that a usual row's step meets
    "crowding",  # and that of a whole batch, for each unit of the loss's
    "elapsed",  # the sum of the rows' rates
    "intercept",  # for centred columns
    "intercept_sum",
    # A sparse coefficient is multiplier * (stored + drift * size * centre).
    "multiplier",
    "drift",
    "drift_sum",
    "rescaled",  # what `stored` has been multiplied by, to keep `multiplier` in range
    "shared_decay",
    "at_centre",  # centre @ coef
    "centre_norm",  # centre @ (size * centre)
]
RUN = np.dtype([(name, np.int64) for name in _WHOLE] + [(name, np.float64) for name in _REAL])
Run: TypeAlias = Any  # one record of RUN: the numbers that change as a model learns


@helper
def term(plan: Plan, penalty: Floats, row: int, column: int) -> float:
    """A column's L1, L2, LEAST or MOST. The usual case reads no memory."""
    return float(penalty[row, column] if plan.varied else plan.usual[row])


@helper
def clip(value: float, lower: float, upper: float) -> float:
    return lower if value < lower else upper if value > upper else value


@helper
def spread_about(centre: float, mean: float, variance: float) -> float:
    """The mean squared distance from ``centre``."""
    return variance + (mean - centre) * (mean - centre)
