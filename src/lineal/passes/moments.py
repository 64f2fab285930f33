"""Second moments of ``[X, y]``: all that least squares needs, from one pass."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.dense import GRAM_SPEEDUP
from lineal.data.rows import NO_WEIGHT, Best, spread_evenly
from lineal.errors import InputError
from lineal.passes.summaries import require_finite

# A variance below this share of the second moment is rounding: the column is constant.
_CONSTANT = 1e-14


@dataclass(frozen=True)
class Moments:
    """The weighted sum of z z' for z = ``[X - centre, y - offset - y_centre, 1]``.

    The centres are near the data, so that forming covariances from the sums cancels no digits.
    Moments about the same centres add.
    """

    sums: Floats
    centre: Floats
    y_centre: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return replace(self, sums=self.sums + other.sums)

    def of_target(self, index: int) -> "Moments":
        kept = np.r_[: len(self.centre), len(self.centre) + index, -1]
        return Moments(self.sums[np.ix_(kept, kept)], self.centre, self.y_centre[[index]])

    @property
    def weight(self) -> float:
        return float(self.sums[-1, -1])

    @cached_property
    def means(self) -> Floats:
        """Of the columns, then the targets."""
        return np.concatenate([self.centre, self.y_centre]) + self.sums[-1, :-1] / self.weight

    @cached_property
    def variances(self) -> Floats:
        squares, first = self.sums.diagonal()[:-1] / self.weight, self.sums[-1, :-1] / self.weight
        variances = squares - first * first
        return np.where(variances > _CONSTANT * squares, variances, 0.0)

    def covariance(self) -> Floats:
        """Of the columns, then the targets, with exact zeros for those that are constant."""
        first = self.sums[-1, :-1] / self.weight
        covariance = self.sums[:-1, :-1] / self.weight
        for top in range(0, len(first), 32):  # A strip at a time stays in cache.
            covariance[top : top + 32] -= first[top : top + 32, None] * first
        if not self.variances.all():
            covariance[self.variances == 0] = covariance[:, self.variances == 0] = 0.0
        return covariance

    def squared_error(self, coefs: Floats, intercepts: Floats) -> Floats:
        """The weighted sum of squared errors, for coefs of shape (points, targets, columns)."""
        points, targets, _ = coefs.shape
        minus_y = np.broadcast_to(-np.eye(targets), (points, targets, targets))
        constants = intercepts + coefs @ self.centre - self.y_centre
        vectors = np.concatenate([coefs, minus_y, constants[..., None]], axis=2)
        flat = vectors.reshape(points * targets, -1)
        return np.asarray(
            np.maximum(((flat @ self.sums) * flat).reshape(points, -1).sum(axis=1), 0.0)
        )

    def as_dataset(self) -> Dataset:
        """A few rows with exactly these moments, to stand in for rows that are gone."""
        roots = np.sqrt(self.variances)
        unit = np.where(roots > 0, roots, 1.0)
        values, vectors = np.linalg.eigh(self.covariance() / unit / unit[:, None])
        values = np.where(values > _CONSTANT * values[-1] * 10, values, 0.0)
        arms = (vectors * np.sqrt(values * len(values))).T * roots
        rows, p = self.means + np.vstack([arms, -arms]), len(self.centre)
        y = rows[:, p] if len(self.y_centre) == 1 else rows[:, p:]
        return Dataset.from_arrays(rows[:, :p], y, self.weight / len(rows))


def targets(rows: Rows) -> Floats:
    """y less its offset, one row for each target."""
    y = rows.y.reshape(len(rows.y), -1).T
    return y if rows.offset is None else y - rows.offset.T


def _typical_target(rows: Rows) -> Best[Floats] | None:
    counted = rows.counted()
    if not len(counted):
        return None
    sample = np.sort(targets(rows)[:, counted[spread_evenly(15, len(counted))]], axis=1)
    return Best(sample.shape[1], sample[:, sample.shape[1] // 2])


def target_centre(data: Dataset) -> Floats:
    found = data.reduce(_typical_target, cost=0)
    if found is None:
        raise InputError(NO_WEIGHT)
    return found.value


def moment_sums(
    centre: Floats, y_centre: Floats, rows: Rows, chosen: Array, first: int = 0
) -> Floats:
    """Rows ``first`` onwards of Moments.sums, over the chosen rows."""
    everything = len(chosen) == rows.block.n_rows
    extra = np.ones((len(y_centre) + 1, len(chosen)))
    np.subtract(
        targets(rows) if everything else targets(rows)[:, chosen], y_centre[:, None], out=extra[:-1]
    )
    weights = rows.weights if everything else rows.weights[chosen]
    return rows.block.gram(chosen, weights, centre, extra, first)


def _sums(centre: Floats, y_centre: Floats, first: int, rows: Rows) -> Floats:
    return moment_sums(centre, y_centre, rows, rows.counted(), first)


def _sums_by_fold(centre: Floats, y_centre: Floats, count: int, rows: Rows) -> tuple[Floats, ...]:
    assert rows.fold is not None
    fold = rows.fold if rows.weight is None else np.where(rows.weight > 0, rows.fold, -1)
    return tuple(
        moment_sums(centre, y_centre, rows, np.flatnonzero(fold == k)) for k in range(count)
    )


def _cost(data: Dataset) -> float:
    targets = data.n_rows * data.n_targets * (2 * data.n_columns + data.n_targets) / GRAM_SPEEDUP
    return data.size.shared_gram_cost + targets


def moments(data: Dataset, like: Moments | None = None) -> Moments:
    """The data's moments, about the centres of ``like`` if they are to be added to it."""
    centre = data.typical.centre if like is None else like.centre
    y_centre = target_centre(data) if like is None else like.y_centre
    sums = data.reduce(partial(_sums, centre, y_centre, 0), _cost(data))
    require_finite(data, sums.diagonal())
    return Moments(sums, centre, y_centre)


def moments_by_fold(data: Dataset) -> list[Moments]:
    centre, y_centre = data.typical.centre, target_centre(data)
    sums = data.reduce(partial(_sums_by_fold, centre, y_centre, data.n_folds), _cost(data))
    require_finite(data, np.sum([part.diagonal() for part in sums], axis=0))
    return [Moments(part, centre, y_centre) for part in sums]


def moments_of_new_columns(data: Dataset, y_centre: Floats, first: int) -> Floats:
    """Rows ``first`` onwards of Moments.sums, for a working set that has grown."""
    cost = (
        data.size.gram_cost * (1 - (first / max(1, data.n_columns)) ** 2) + data.size.product_cost
    )
    return data.reduce(partial(_sums, data.typical.centre, y_centre, first), cost)
