"""All that least squares needs of rows that are gone, so that ``partial_fit`` can be exact.

The state is a square root R of the moments: R'R is the weighted sum of z z' for z =
``[1, X - centre, y - centre]``. Two batches merge by the QR factorisation of their stacked roots,
which, unlike adding the moments, does not square the condition number.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset, Rows
from lineal.errors import InputError
from lineal.passes.moments import Moments, moments, targets

MAX_COLUMNS = 4000
_WELL_CONDITIONED = 1e-5  # the least eigenvalue of the correlations at which moments are enough


@dataclass(frozen=True)
class History:
    root: Floats
    centre: Floats
    y_centre: Floats

    @classmethod
    def of_moments(cls, sums: Moments) -> "History":
        return cls(_root(sums)[0], sums.centre, sums.y_centre)

    @classmethod
    def of(cls, data: Dataset, earlier: "History | None" = None) -> "History":
        """The history of the ``earlier`` rows and these."""
        if data.n_columns > MAX_COLUMNS:
            raise InputError(
                f"partial_fit takes up to {MAX_COLUMNS:,} columns, not {data.n_columns:,}; "
                "use fit, or SGDRegressor"
            )
        if earlier is not None and len(earlier.y_centre) != (data.n_targets or 1):
            raise InputError(f"y must have {len(earlier.y_centre)} columns, as it had before")
        like = None if earlier is None else Moments(np.empty(0), earlier.centre, earlier.y_centre)
        sums = moments(data, like)
        if earlier is not None and sums.weight == 0:
            return earlier
        root, least = _root(sums) if data.n_rows > 4 * len(sums.sums) else (None, 0.0)
        if root is None or least < _WELL_CONDITIONED:
            centre = np.concatenate([sums.centre, sums.y_centre])
            pieces = data.reduce(partial(_factor, centre), data.size.gram_cost)
            root = np.vstack(pieces)
        root = root if earlier is None else np.vstack([earlier.root, root])
        return cls(_triangle(root), sums.centre, sums.y_centre)

    def as_dataset(self, several_targets: bool) -> Dataset:
        """A few rows with the same moments, and so the same fit, as all the rows seen."""
        top, p = self.root[0], len(self.centre)
        means = np.concatenate([self.centre, self.y_centre]) + top[1:] / top[0]
        arms = self.root[1:, 1:] if len(self.root) > 1 else np.zeros((1, len(means)))
        arms = arms * (np.sqrt(len(arms)) / top[0])
        rows = means + np.vstack([arms, -arms])
        y = rows[:, p:] if several_targets else rows[:, p]
        return Dataset.from_arrays(rows[:, :p], y, top[0] ** 2 / len(rows))

    def singular_values(self, centred: bool) -> Floats:
        """Of the weighted X."""
        columns = self.root[:, 1 : 1 + len(self.centre)]
        matrix = columns[1:] if centred else columns + self.root[:, :1] * self.centre
        padded = np.vstack([matrix, np.zeros(len(self.centre))])
        return np.asarray(np.linalg.svd(padded, compute_uv=False))


def plain_rank(sums: Moments) -> int:
    """How many independent columns the moments show clearly."""
    p = len(sums.centre)
    spread = np.sqrt(np.where(sums.variances[:p] > 0, sums.variances[:p], np.inf))
    correlations = sums.covariance()[:p, :p] / spread / spread[:, None]
    return int((np.linalg.eigvalsh(correlations) > _WELL_CONDITIONED**2).sum())


def _root(sums: Moments) -> tuple[Floats, float]:
    """A root of the moments, and the least eigenvalue among the columns that vary."""
    spread = np.sqrt(sums.variances)
    varies = np.flatnonzero(spread)
    correlations = sums.covariance()[np.ix_(varies, varies)] / spread[varies] / spread[varies, None]
    values, vectors = np.linalg.eigh(correlations)
    kept = values > 1e-13 * values.max(initial=0.0)
    root = np.zeros((1 + kept.sum(), len(sums.sums)))
    root[0] = np.append(1.0, sums.sums[-1, :-1] / sums.weight)
    root[1:, 1 + varies] = (vectors[:, kept] * np.sqrt(values[kept])).T * spread[varies]
    # Far from the centre, a column that looks constant may have lost its variance to rounding.
    lost = (root[0, 1:] != 0) & (sums.variances < _WELL_CONDITIONED * root[0, 1:] ** 2)
    return root * np.sqrt(sums.weight), 0.0 if lost.any() else float(values.min(initial=1.0))


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, "r"))


def _factor(centre: Floats, rows: Rows) -> list[Floats]:
    root: Floats = np.empty((0, len(centre) + 1))
    n, step = rows.block.n_rows, max(2048, 2 * len(centre))
    for top in range(0, n, step):
        tile = rows.slice(top, min(n, top + step))
        values = np.hstack([tile.block.materialise().to_array(), targets(tile).T]) - centre
        roots = np.sqrt(tile.weights)[:, None]
        root = _triangle(np.vstack([root, np.hstack([roots, values * roots])]))
    return [root]
