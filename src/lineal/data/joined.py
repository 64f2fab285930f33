"""Dense columns beside sparse ones: numbers with categories, or a year among word counts."""

from typing import Any

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block, Typical
from lineal.data.sparse import SparseBlock


class JoinedBlock(Block):
    """Column ``places[0][j]`` is column j of ``dense``; likewise ``places[1]`` of ``sparse``."""

    def __init__(self, dense: Block, sparse: SparseBlock, places: tuple[Array, Array]) -> None:
        self.dense, self.sparse, self.places = dense, sparse, places
        self.n_rows, self.n_columns = dense.n_rows, dense.n_columns + sparse.n_columns
        self.is_stored = dense.is_stored

    @classmethod
    def side_by_side(cls, dense: Block, sparse: SparseBlock) -> "JoinedBlock":
        left = np.arange(dense.n_columns)
        return cls(dense, sparse, (left, len(left) + np.arange(sparse.n_columns)))

    def split(self, values: Array) -> tuple[Array, Array]:
        return values.take(self.places[0], axis=-1), values.take(self.places[1], axis=-1)

    def join(self, left: Array, right: Array) -> Floats:
        out = np.empty((*left.shape[:-1], self.n_columns))
        out[..., self.places[0]], out[..., self.places[1]] = left, right
        return out

    @property
    def product_cost(self) -> float:
        return self.dense.product_cost + self.sparse.product_cost

    @property
    def gram_cost(self) -> float:
        cross = self.sparse.product_cost * (1 + self.dense.n_columns / 8)
        return 2 * self.dense.gram_cost + self.sparse.gram_cost + cross + 4 * self.n_columns**2

    @property
    def tile_rows(self) -> int:
        return max(self.dense.tile_rows, min(4 * self.sparse.n_columns, 16 * self.dense.tile_rows))

    def slice(self, start: int, stop: int) -> "JoinedBlock":
        return JoinedBlock(
            self.dense.slice(start, stop), self.sparse.slice(start, stop), self.places
        )

    def take(self, rows: Array) -> "JoinedBlock":
        return JoinedBlock(self.dense.take(rows), self.sparse.take(rows), self.places)

    def columns(self, chosen: Array) -> "JoinedBlock":
        is_dense = np.isin(chosen, self.places[0])
        within = self.join(*(np.arange(len(part)) for part in self.places)).astype(int)[chosen]
        return JoinedBlock(
            self.dense.columns(within[is_dense]),
            self.sparse.columns(within[~is_dense]),
            (np.flatnonzero(is_dense), np.flatnonzero(~is_dense)),
        )

    def to_array(self) -> Array:
        return self.join(self.dense.to_array(), self.sparse.to_array())

    def to_csc(self) -> Any:
        from scipy.sparse import hstack

        both = hstack([self.dense.to_csc(), self.sparse.to_csc()], format="csc")
        return both[:, np.argsort(np.concatenate(self.places))]

    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        left, right = self.split(vectors)
        out = self.dense.times(left, constants)
        out += self.sparse.times(right)
        return out

    def transposed_times(self, vectors: Floats) -> Floats:
        return self.join(
            self.dense.transposed_times(vectors), self.sparse.transposed_times(vectors)
        )

    def gram(
        self,
        rows: Array,
        weights: Floats,
        centre: Floats,
        extra: Floats,
        first: int = 0,
        scale: Floats | None = None,
    ) -> Floats:
        near, rest = self.split(centre)
        d, size = len(near), self.n_columns + len(extra)
        dense = self.dense.gram(rows, weights, near, extra)
        sparse = self.sparse.gram(rows, weights, rest, extra)
        row_weights, cross = np.zeros(self.n_rows), np.zeros((d, len(rest)))
        row_weights[rows] = weights
        for top in range(0, self.n_rows if d else 0, self.tile_rows):
            stop = min(self.n_rows, top + self.tile_rows)
            numbers = self.dense.slice(top, stop).to_array() - near
            numbers *= row_weights[top:stop, None]
            cross += self.sparse.slice(top, stop).transposed_times(numbers.T)
        cross -= np.outer(dense[-1, :d], rest)
        out = np.empty((size, size))
        out[:d, :d], out[d:, d:] = dense[:d, :d], sparse
        out[:d, d:] = np.hstack([cross, dense[:d, d:]])
        out[d:, :d] = out[:d, d:].T
        order = np.argsort(np.concatenate([*self.places, np.arange(self.n_columns, size)]))
        return out[first:] if (np.diff(order) > 0).all() else out[order[first:]].take(order, axis=1)

    def row_gram(self, centre: Floats, weights: Floats, scale: float | None = None) -> Floats:
        left, right = zip(self.split(centre), self.split(weights), strict=True)
        return self.dense.row_gram(*left, scale) + self.sparse.row_gram(*right)

    def moments(self, weights: Floats, centre: Floats) -> Floats:
        left, right = self.split(centre)
        return self.join(self.dense.moments(weights, left), self.sparse.moments(weights, right))

    def typical(self, rows: Array) -> Typical:
        return Typical(*map(self.join, self.dense.typical(rows), self.sparse.typical(rows)))

    def ordinary_squares(self, typical: Typical) -> Floats:
        left, right = map(Typical, self.split(typical.centre), self.split(typical.spread))
        return self.join(self.dense.ordinary_squares(left), self.sparse.ordinary_squares(right))

    def materialise(self) -> "JoinedBlock":
        return JoinedBlock(self.dense.materialise(), self.sparse, self.places)

    def subtract(self, centre: Floats) -> tuple["JoinedBlock", Floats]:
        left, right = self.split(centre)
        dense, left = self.dense.subtract(left)
        return JoinedBlock(dense, self.sparse, self.places), self.join(left, right)
