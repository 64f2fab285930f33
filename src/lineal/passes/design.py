"""The design that solvers see: ``[X - centre, 1]``, with the intercept as its last column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Block, Rows
from lineal.data.block import Typical


class Centring(NamedTuple):
    """Where the columns' origin is put.

    Moving the origin after a product loses log10(centre / spread) digits. Where that is too many
    the columns are ``far``, and each tile is copied with the centre subtracted first.
    """

    centre: Floats
    far: bool = False

    @classmethod
    def at(cls, centre: Floats, typical: Typical) -> "Centring":
        far = np.abs(centre) > 3e3 * (typical.spread + (typical.spread == 0))
        return cls(centre, bool(np.count_nonzero(far)))

    def __call__(self, block: Block) -> tuple[Block, Floats]:
        """The block to multiply, and what is left to subtract from it afterwards."""
        return block.subtract(self.centre) if self.far else (block, self.centre)

    def pull_back(self, block: Block, vectors: Floats) -> Floats:
        """``vectors @ design``."""
        block, rest = self(block)
        totals = vectors.sum(axis=1, keepdims=True)
        return np.hstack([block.transposed_times(vectors) - totals * rest, totals])


class Tile(NamedTuple):
    rows: Rows
    block: Block  # with its centre subtracted, but for `rest`
    rest: Floats
    margins: Floats  # (points, outputs, rows), offsets included


class Predictor:
    """Several coefficient vectors, of shape (points, outputs, columns + 1), ready to apply."""

    def __init__(self, coefs: Floats, centring: Centring) -> None:
        self.points, self.outputs, size = coefs.shape
        flat = coefs.reshape(-1, size)
        self.slopes, self.intercepts = np.ascontiguousarray(flat[:, :-1]), flat[:, -1]
        self.centring = centring

    def tiles(self, rows: Rows) -> Iterator[Tile]:
        constants = None
        for tile in rows.tiles(len(self.slopes)):
            block, rest = self.centring(tile.block)
            if constants is None:
                constants = self.intercepts - self.slopes @ rest
            margins = block.times(self.slopes, constants).reshape(self.points, self.outputs, -1)
            if tile.offset is not None:
                margins += tile.offset.T
            yield Tile(tile, block, rest, margins)

    def margins(self, rows: Rows) -> Floats:
        """Every row's margins. The result grows with the rows, so this is not a task."""
        pieces = [tile.margins for tile in self.tiles(rows)]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)


def design_gram(
    block: Block, rows: Array, weights: Floats, centre: Floats, scale: Floats | None = None
) -> Floats:
    """The weighted Gram matrix of the design on some rows."""
    return block.gram(rows, weights, centre, np.ones((1, len(rows))), scale=scale)
