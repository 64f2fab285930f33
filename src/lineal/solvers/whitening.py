"""An orthonormal basis for columns that a Gram matrix cannot tell apart.

A pivoted Cholesky factor settles the directions that the Gram matrix resolves. What is left of the
other columns is then recomputed from the rows, where it has not been squared, and the step is
repeated. This is CholeskyQR2 (Fukaya and others 2014) applied to the weak directions only; it has
the accuracy of a QR factorisation and needs only products, so it works on every block and executor.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Rows
from lineal.data.dataset import Size
from lineal.data.dense import DenseBlock
from lineal.data.derived import DerivedBlock
from lineal.objective import Penalty
from lineal.passes.design import Centring, Predictor, design_gram
from lineal.passes.gradient import SampledGram
from lineal.passes.summaries import require_finite
from lineal.solvers.problem import Problem

_RESOLVED = 1e-7  # a pivot this large, relatively, still has 9 good digits
_PANEL = 256
_ROUNDING = 1e-15  # what entries are known to, relative to their size


class Whitening(NamedTuple):
    """Directions in (slopes, intercept) space, as columns. The intercept's own is not listed."""

    basis: Floats  # their margins are orthonormal, and orthogonal to the intercept's
    null: Floats  # their margins vanish; each has a 1 at its own aliased column
    aliased: Array
    rounds: int  # 1 if the Gram matrix alone resolved the basis
    weakness: float  # how much the columns cancel in the basis; about their condition number
    doubtful: bool  # rounding in the entries themselves blurs the rank


class Rotation(NamedTuple):
    """Derives the margins of some directions as new columns."""

    predictor: Predictor

    @classmethod
    def along(cls, directions: Floats, centring: Centring) -> "Rotation":
        return cls(Predictor(directions.T[:, None], centring))

    @property
    def n_columns(self) -> int:
        return int(self.predictor.points)

    def __call__(self, source: Block) -> DenseBlock:
        if source.n_rows == 0:
            return DenseBlock.of(np.empty((0, self.n_columns)))
        return DenseBlock.of(self.predictor.margins(Rows(source, np.empty(source.n_rows)))[:, 0].T)


def rotated(problem: Problem, directions: Floats, l2: Floats | None = None) -> Problem:
    """The problem whose columns are the margins of ``directions``, with only a ridge penalty."""
    count, old = directions.shape[1], problem.data.size
    size = Size(old.n_rows, count, old.product_cost * (1 + count / 8), old.gram_cost * 4)
    view = partial(_rotate_rows, Rotation.along(directions, problem.centring))
    data = problem.data.map(view, size=size, polynomial=None, known_typical=None, names=None)
    if data.resident is not None and isinstance(data.resident.block, DenseBlock):
        data.size = Size.of(data.resident)
    zero = np.zeros(count)
    penalty = Penalty.ridge(zero if l2 is None else l2)
    return Problem(
        data, problem.loss, problem.totals, penalty, Centring(zero), problem.fit_intercept
    )


def _rotate_rows(rotation: Rotation, rows: Rows) -> Rows:
    """The rows in the rotated basis: stored if they are few, and otherwise derived as needed."""
    block = DerivedBlock(rows.block, rotation)
    return rows._replace(block=block.materialise() if block.product_cost < 2e7 else block)


def _weak_products(predictor: Predictor, rows: Rows) -> tuple[Floats, Floats]:
    """For Z the margins of the weak directions: Z'W [X, 1] and Z'WZ."""
    count = predictor.points
    cross, own = np.zeros((count, rows.block.n_columns + 1)), np.zeros((count, count))
    for tile in predictor.tiles(rows._replace(offset=None)):
        margins, weights = tile.margins[:, 0], tile.rows.weights
        cross += Centring(tile.rest).pull_back(tile.block, margins * weights)
        own += design_gram(
            DenseBlock.of(margins.T), np.arange(len(weights)), weights, np.zeros(count)
        )[:-1, :-1]
    return cross, own


def _pivoted_cholesky(matrix: Floats) -> tuple[Floats, Array]:
    """The factor's rows for the resolved pivots, with its columns in pivot order; and that order.

    LAPACK's is only in SciPy, whose import would take longer than most fits. Overwrites the matrix.
    """
    n = len(matrix)
    rows, left, pivots = np.zeros((n, n)), matrix.diagonal().copy(), list[int]()
    for k in range(n):
        top = k // _PANEL * _PANEL
        if k and k == top:
            matrix -= rows[k - _PANEL : k].T @ rows[k - _PANEL : k]
        if not left[j := int(left.argmax())] > _RESOLVED:
            break
        rows[k] = (matrix[j] - rows[top:k, j] @ rows[top:k]) / np.sqrt(left[j])
        left -= rows[k] * rows[k]
        left[j] = -np.inf
        pivots.append(j)
    order = np.array(pivots + np.flatnonzero(left > -np.inf).tolist(), np.intp)
    return np.triu(rows[: len(pivots), order]), order


def whiten(problem: Problem, columns: Array) -> Whitening:
    """Orthonormalise the chosen columns."""
    data, centre, weight = problem.data, problem.centring.centre, problem.totals.weight
    gram = data.reduce(SampledGram(centre), data.size.gram_cost) / weight
    require_finite(data, gram.diagonal())
    size = len(gram)
    magnitude = np.sqrt(gram.diagonal()) + np.abs(np.append(centre, 0.0))
    strong, weak = (
        np.eye(size, 1, 1 - size)[:, : int(problem.fit_intercept)],
        np.eye(size)[:, columns],
    )
    cross, own = gram[columns], gram[np.ix_(columns, columns)]
    nulls, aliased, rounds, clearance = [np.empty((size, 0))], [columns[:0]], 0, np.inf
    for attempt in range(12):
        overlap = cross @ strong
        weak = weak - strong @ overlap.T
        left = own - overlap @ overlap.T
        noise = _ROUNDING * np.sqrt(
            np.square(magnitude[:, None] * weak).sum(axis=0) * (1 + np.log(size))
        )
        vanished = left.diagonal() + 1e-14 * own.diagonal() <= noise**2
        nulls.append(weak[:, vanished])
        aliased.append(columns[vanished])
        live = np.flatnonzero(~vanished)
        if not len(live):
            break
        unit = np.sqrt(own.diagonal()[live])
        # Measured against the larger of the two, a pivot is both resolved and above the noise.
        unit = np.maximum(unit, noise[live] / np.sqrt(_RESOLVED))
        upper, order = _pivoted_cholesky(left[np.ix_(live, live)] / unit / unit[:, None])
        rank, order, unit = len(upper), live[order], unit[order]
        found = np.linalg.solve(upper[:, :rank].T, (weak[:, order[:rank]] / unit[:rank]).T).T
        upper *= unit
        if rank:
            rounds = attempt + 1
            blur = _ROUNDING * np.linalg.norm(magnitude[:, None] * found, axis=0).max()
            clearance = min(clearance, 1 / blur)
        strong = np.hstack([strong, found])
        weak, columns = weak[:, order[rank:]] - found @ upper[:, rank:], columns[order[rank:]]
        if not len(columns):
            break
        predictor = Rotation.along(weak, problem.centring).predictor
        cross, own = data.reduce(
            partial(_weak_products, predictor), problem.pass_cost(len(columns))
        )
        cross, own = cross / weight, own / weight
    else:
        nulls.append(weak)
        aliased.append(columns)
    null = np.hstack(nulls)
    # Entries at rounding level would otherwise tilt the least-norm solution when units differ.
    terms = np.abs(null) * np.sqrt(gram.diagonal())[:, None]
    null[terms < (1e-11 if rounds <= 1 else 0) * terms.max(axis=0, initial=0.0)] = 0.0
    null[np.concatenate(aliased), np.arange(null.shape[1])] = 1.0
    doubtful = bool(null.size) and clearance < 1e4
    basis = strong[:, int(problem.fit_intercept) :]
    weakness = float((np.abs(basis) * np.sqrt(gram.diagonal())[:, None]).max(initial=1.0))
    return Whitening(basis, null, np.concatenate(aliased), rounds, weakness, doubtful)
