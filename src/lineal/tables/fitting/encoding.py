"""From typed partitions to the engine's rows: one block in memory, or partitions where they lie."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.data import Rows, as_rows
from lineal.data.partitions import Partitions
from lineal.tables.fitting.examples import Roles
from lineal.tables.fitting.folds import Assign
from lineal.tables.fitting.parts import Part
from lineal.tables.recipe import Recipe, as_numbers
from lineal.tables.target import Target


class Encoded(NamedTuple):
    X: Any
    y: Array
    weight: Floats | None
    fold: Array


@dataclass(frozen=True)
class Encoder:
    """All that it takes to encode one partition, in any process.

    ``before`` is the number of rows of each class in the partitions before this one. Where
    it is for all the partitions, it has a row for each, and then one of the totals.
    """

    roles: Roles
    target: Target
    assign: Assign
    strata: Array  # each class's place by size
    weight_unit: float  # only ratios of weights matter, and extreme ones would overflow sums

    def labels(self, part: Part, before: Array) -> tuple[Array, Array]:
        """Each row's target, in the table's units or as a class code, and its fold."""
        y = self.target.encode(part.column(self.target.column))
        stratum = self.strata[y] if self.target.classes else np.zeros(len(y), dtype=np.intp)
        frame = part.frame([self.roles.group, self.roles.time])
        return y, self.assign(frame, stratum, before[self.strata.argsort()])

    def encode(self, recipe: Recipe | None, part: Part, before: Array) -> Encoded:
        """Without a recipe, X is left out."""
        y, fold = self.labels(part, before)
        X = recipe and recipe.encode(part.frame(recipe.kinds))
        column = self.roles.weight
        weight = as_numbers(part.column(column)) / self.weight_unit if column else None
        return Encoded(X, np.log(y) if self.target.log else y, weight, fold)

    def in_one_piece(self, recipe: Recipe, parts: Partitions[Part], before: Array) -> Encoded:
        """Every partition of this process, written into arrays that are allocated once."""
        rows = int(before[-1].sum())
        numeric = np.empty((rows, len(recipe.numbers)))
        codes = np.empty((rows, len(recipe.levels)), np.int32)
        weight = np.empty(rows) if self.roles.weight else None
        y, fold = np.empty(rows), np.empty(rows, np.int32)

        def fill(part: Part, earlier: Array) -> None:
            some, start = self.encode(recipe, part, earlier), int(earlier.sum())
            span = slice(start, start + part.height)
            numeric[span], codes[span] = some.X.numeric, some.X.codes
            y[span], fold[span] = some.y, some.fold
            if weight is not None:
                weight[span] = some.weight

        parts.each(fill, list(before), doing="encoding")
        return Encoded(CodedMatrix(numeric, codes, recipe.levels), y, weight, fold)

    def in_place(self, recipe: Recipe, parts: Partitions[Part], before: Array) -> Partitions[Rows]:
        return parts.map(partial(self._rows, recipe), list(before), doing="encoding")

    def _rows(self, recipe: Recipe, part: Part, before: Array) -> Rows:
        X, y, weight, fold = self.encode(recipe, part, before)
        # Passes pick out the rows of a fold or a sample, so a row's numbers should lie together.
        return as_rows(replace(X, numeric=np.ascontiguousarray(X.numeric)), y, weight, None, fold)
