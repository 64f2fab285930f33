"""Finding columns that all but give the target away, such as one filled in after the event."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.tables.fitting.parts import Part
from lineal.tables.fitting.problem import Labelled
from lineal.tables.recipe import Number, Recipe
from lineal.tables.target import Target

# The share of the target's variation that one column must explain to be pointed out.
SUSPICIOUS = 0.98
FEWEST_ROWS = 30
SAMPLE_ROWS = 50_000
_HALVINGS = 40


@dataclass(frozen=True)
class Cells:
    """Sums of the target within each level, or bin of values, of each column.

    For classes a cell holds the rows of each class. For a number it holds the sums of 1, y and y².
    """

    sums: list[Array]

    @classmethod
    def of(cls, recipe: Recipe, target: Target, X: CodedMatrix, y: Array, rows: int) -> "Cells":
        """Sums for one batch, encoded at degree 1, of a table with ``rows`` rows in all."""
        bins = min(max(rows // 8, 2), 64)
        columns = [
            (_bins(values, number, bins), bins + _HALVINGS + 1)
            for number, values in zip(recipe.numbers, X.numeric.T, strict=True)
        ]
        columns += [(codes + 1, size + 1) for codes, size in zip(X.codes.T, X.levels, strict=True)]
        if classes := len(target.classes):
            counts = (np.bincount(one * classes + y, None, size * classes) for one, size in columns)
            return cls([one.reshape(-1, classes).astype(float) for one in counts])
        unit = (y - target.mean) / target.sd
        powers = [None, unit, unit * unit]
        return cls(
            [np.array([np.bincount(one, w, size) for w in powers]).T for one, size in columns]
        )

    def __add__(self, other: "Cells") -> "Cells":
        return Cells([mine + theirs for mine, theirs in zip(self.sums, other.sums, strict=True)])


def leak_warnings(labelled: Labelled, recipe: Recipe) -> list[str]:
    if len(recipe.kinds) == 1 or labelled.examples.sparse is not None:
        return []  # a lone feature is meant to explain the target, and an index names no cause
    target, recipe, rows = labelled.target, recipe.with_degree(1), int(labelled.class_rows.sum())
    task, starts = partial(_sampled_cells, recipe, target, rows), labelled.before.sum(axis=1)
    cells = labelled.examples.parts.reduce(task, starts.tolist(), doing="looking for leaks")
    assert cells is not None
    columns = [one.column for one in recipe.numbers + recipe.flagged]
    columns += [one.column for one in recipe.categories]
    shares = [_explained(sums, bool(target.classes)) for sums in cells.sums]
    suspects = {
        column: share for column, share in zip(columns, shares, strict=True) if share >= SUSPICIOUS
    }
    return [
        f"column {column!r} all but gives away {target.column!r} (alone it explains "
        f"{share:.1%} of it); if it is not known at prediction time, --drop it"
        for column, share in suspects.items()
    ]


def _sampled_cells(
    recipe: Recipe, target: Target, rows: int, part: Part, start: int
) -> Cells | None:
    """Sums over evenly spaced rows of the table, for a partition that begins at row ``start``."""
    step = max(rows // SAMPLE_ROWS, 1)
    sample = part.frame().gather_every(step, -start % step)
    if not sample.height:
        return None
    return Cells.of(
        recipe, target, recipe.encode(sample), target.encode(sample[target.column]), rows
    )


def _bins(values: Floats, number: Number, count: int) -> Array:
    """Equal bins, the lowest of them halved again and again to tell skewed values from zero."""
    place = (values - number.low) / ((number.high - number.low) or 1.0) * count
    halvings = np.where(place > 0, np.maximum(np.frexp(place)[1], 1 - _HALVINGS), -_HALVINGS)
    return np.where(place >= 1, np.minimum(place, count).astype(np.intp), halvings) + _HALVINGS


def _explained(sums: Floats, classes: bool) -> float:
    """Adjusted R² of the cells' means; for classes, summed over the classes' indicators."""
    sums = sums[sums.any(axis=1)]
    rows = sums.sum(axis=1) if classes else sums[:, 0]
    totals = sums if classes else sums[:, 1:2]
    count = rows.sum()
    if count < max(FEWEST_ROWS, 2 * len(sums)):
        return 0.0
    squares = count if classes else sums[:, 2].sum()
    within = squares - (totals**2 / rows[:, None]).sum()
    overall = squares - (totals.sum(axis=0) ** 2).sum() / count
    if overall <= 0:
        return 0.0
    return float(1 - (within / (count - len(sums))) / (overall / (count - 1)))
