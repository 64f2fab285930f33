"""Columns that are computed from other columns one tile at a time, and never held whole."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.block import Block, Typical, centred_gram
from lineal.data.dense import GRAM_SPEEDUP, TILE_BYTES, DenseBlock, GramSum
from lineal.data.polynomial import Polynomial
from lineal.data.rows import spread_evenly
from lineal.data.symmetric import distinct_moments
from lineal.data.threads import checkpoint


class Derivation(Protocol):
    """A rule that makes dense columns from a tile of source rows."""

    @property
    def n_columns(self) -> int: ...

    def __call__(self, source: Block) -> DenseBlock: ...


class DerivedBlock(Block):
    is_stored = False

    def __init__(self, source: Block, derivation: Derivation) -> None:
        self.source, self.derivation = source, derivation
        self.n_rows, self.n_columns = source.n_rows, derivation.n_columns

    def _tiles(self) -> Iterator[tuple[slice, DenseBlock]]:
        for top in range(0, max(1, self.n_rows), self.tile_rows):
            stop = min(top + self.tile_rows, self.n_rows)
            yield slice(top, stop), self.derivation(self.source.slice(top, stop))

    @property
    def product_cost(self) -> float:
        return 2 * self.n_rows * self.n_columns

    @property
    def gram_cost(self) -> float:
        saving = len(self.derivation.terms[-1]) ** 1.2 if self._repeats_moments else 1  # type: ignore[attr-defined]
        return float(self.n_rows * self.n_columns * (4 + self.n_columns / GRAM_SPEEDUP / saving))

    @property
    def tile_rows(self) -> int:
        rows = TILE_BYTES // (8 * self.n_columns + 8)
        # An odd number of cache lines to a column keeps the columns from evicting each other.
        return max(rows, 256 if self.n_columns < 8000 else 64) // 16 * 16 + 8

    def slice(self, start: int, stop: int) -> "DerivedBlock":
        return DerivedBlock(self.source.slice(start, stop), self.derivation)

    def take(self, rows: Array) -> "DerivedBlock":
        return DerivedBlock(self.source.take(rows), self.derivation)

    def columns(self, chosen: Array) -> DenseBlock:
        return DenseBlock.of(np.vstack([tile.to_array()[:, chosen] for _, tile in self._tiles()]))

    def to_array(self) -> Array:
        return self.materialise().to_array()

    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        return np.hstack([tile.times(vectors, constants) for _, tile in self._tiles()])

    def transposed_times(self, vectors: Floats) -> Floats:
        out = np.zeros((len(vectors), self.n_columns))
        for part, tile in self._tiles():
            out += tile.transposed_times(vectors[:, part])
        return out

    def gram(
        self,
        rows: Array,
        weights: Floats,
        centre: Floats,
        extra: Floats,
        first: int = 0,
        scale: Floats | None = None,
    ) -> Floats:
        chosen = self if len(rows) == self.n_rows else self.take(rows)
        if self._repeats_moments and len(rows) > 2000 and self._is_near(centre):
            return chosen._gram_from_moments(weights, centre, extra)[first:]
        total = GramSum(centre, len(extra), len(rows), first, scale)
        for part, tile in chosen._tiles():
            total.add(tile, np.arange(tile.n_rows), weights[part], extra[:, part])
        return total.result()

    @property
    def _repeats_moments(self) -> bool:
        rule = self.derivation
        return isinstance(rule, Polynomial) and rule.is_complete and 100 < rule.n_columns < 4000

    def _is_near(self, centre: Floats) -> bool:
        """Whether centring after the products costs no more than a digit or two."""
        return bool(
            (np.abs(centre) <= 2 * self.typical(spread_evenly(31, self.n_rows)).spread).all()
        )

    def _gram_from_moments(self, weights: Floats, centre: Floats, extra: Floats) -> Floats:
        assert isinstance(self.derivation, Polynomial)
        plan, p = distinct_moments(self.source.n_columns, self.derivation.terms), self.n_columns
        moments, cross = np.zeros(plan.size), np.zeros((len(extra), p))
        weighted = extra * weights
        for top in range(0, self.n_rows, step := 168):
            checkpoint()
            part = slice(top, min(top + step, self.n_rows))
            terms = self.derivation.expand(self.source.slice(part.start, part.stop))
            plan.add(terms, weights[part].copy(), moments)
            cross += DenseBlock.of(terms.T).transposed_times(weighted[:, part].copy())
        products = np.append(moments, cross[-1])[plan.positions]
        return centred_gram(np.block([[products, cross.T], [cross, weighted @ extra.T]]), centre, 0)

    def row_gram(self, centre: Floats, weights: Floats, scale: float | None = None) -> Floats:
        out = np.zeros((self.n_rows, self.n_rows))
        for part in np.array_split(np.arange(self.n_columns), 1 + int(self.product_cost / 4e7)):
            out += self.columns(part).row_gram(centre[part], weights[part], scale)
        return out

    def moments(self, weights: Floats, centre: Floats) -> Floats:
        out = np.zeros((2, self.n_columns))
        for part, tile in self._tiles():
            out += tile.moments(weights[part], centre)
        return out

    def typical(self, rows: Array) -> Typical:
        return self.take(rows).materialise().typical(np.arange(len(rows)))

    def ordinary_squares(self, typical: Typical) -> Floats:
        if typical.spread.all():
            return np.full(self.n_columns, np.inf)
        rows = spread_evenly(min(500, self.tile_rows), self.n_rows)
        return self.take(rows).materialise().ordinary_squares(typical)

    def materialise(self) -> DenseBlock:
        return self.derivation(self.source)

    def subtract(self, centre: Floats) -> tuple[Block, Floats]:
        return self.materialise().subtract(centre)
