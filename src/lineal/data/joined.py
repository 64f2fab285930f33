"""Dense columns beside sparse ones: numbers with categories, or a year among word counts."""

from typing import Any

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block, Typical
from lineal.data.dense import TILE_BYTES
from lineal.data.sparse import SparseBlock


class JoinedBlock(Block):
    """Column ``places[0][j]`` is column j of ``dense``, and likewise ``places[1]`` of ``sparse``."""

    def __init__(self, dense: Block, sparse: SparseBlock, places: tuple[Array, Array]) -> None:
        self.dense, self.sparse, self.places = dense, sparse, places
        self.n_rows, self.n_columns = dense.n_rows, dense.n_columns + sparse.n_columns

    @classmethod
    def side_by_side(cls, dense: Block, sparse: SparseBlock) -> "JoinedBlock":
        left = np.arange(dense.n_columns)
        return cls(dense, sparse, (left, len(left) + np.arange(sparse.n_columns)))

    def _split(self, values: Array) -> tuple[Array, Array]:
        return values.take(self.places[0], axis=-1), values.take(self.places[1], axis=-1)

    def _join(self, left: Array, right: Array) -> Floats:
        out = np.empty((*left.shape[:-1], self.n_columns))
        out[..., self.places[0]], out[..., self.places[1]] = left, right
        return out

    @property
    def product_cost(self) -> float:
        return self.dense.product_cost + self.sparse.product_cost

    @property
    def gram_cost(self) -> float:
        cross = self.sparse.product_cost * (1 + self.dense.n_columns / 4)
        return 4 * self.dense.gram_cost + self.sparse.gram_cost + cross + 8 * self.n_columns**2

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
        within = self._join(*(np.arange(len(part)) for part in self.places)).astype(int)[chosen]
        return JoinedBlock(
            self.dense.columns(within[is_dense]),
            self.sparse.columns(within[~is_dense]),
            (np.flatnonzero(is_dense), np.flatnonzero(~is_dense)),
        )

    def to_array(self) -> Array:
        return self._join(self.dense.to_array(), self.sparse.to_array())

    def to_csc(self) -> Any:
        from scipy.sparse import hstack

        both = hstack([self.dense.to_csc(), self.sparse.to_csc()], format="csc")
        return both[:, np.argsort(np.concatenate(self.places))]

    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        left, right = self._split(vectors)
        out = self.dense.times(left, constants)
        out += self.sparse.times(right)
        return out

    def transposed_times(self, vectors: Floats) -> Floats:
        return self._join(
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
        # To the sparse part, the centred dense columns are just more extra columns.
        near, rest = self._split(centre)
        width = self.n_columns + len(extra)
        step = max(4 * TILE_BYTES, 4 * width**2) // (len(near) + len(extra))
        total = np.zeros((0, 0))
        for top in range(0, max(1, len(rows)), step):
            part = slice(top, top + step)
            numbers = (self.dense.take(rows[part]).to_array() - near).T
            piece = self.sparse.gram(
                rows[part], weights[part], rest, np.vstack([numbers, extra[:, part]])
            )
            total = total + piece if top else piece
        order = np.argsort(np.concatenate([*self.places[::-1], np.arange(self.n_columns, width)]))
        return total.take(order[first:], axis=0).take(order, axis=1)

    def row_gram(self, centre: Floats, weights: Floats) -> Floats:
        left, right = zip(self._split(centre), self._split(weights), strict=True)
        return self.dense.row_gram(*left) + self.sparse.row_gram(*right)

    def moments(self, weights: Floats, centre: Floats) -> Floats:
        left, right = self._split(centre)
        return self._join(self.dense.moments(weights, left), self.sparse.moments(weights, right))

    def typical(self, rows: Array) -> Typical:
        return Typical(*map(self._join, self.dense.typical(rows), self.sparse.typical(rows)))

    def materialise(self) -> "JoinedBlock":
        return JoinedBlock(self.dense.materialise(), self.sparse, self.places)

    def subtract(self, centre: Floats) -> tuple["JoinedBlock", Floats]:
        left, right = self._split(centre)
        dense, left = self.dense.subtract(left)
        return JoinedBlock(dense, self.sparse, self.places), self._join(left, right)
