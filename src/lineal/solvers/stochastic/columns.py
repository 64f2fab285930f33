"""The columns' running moments, by which steps are sized."""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Floats
from lineal.data import Dataset, Rows
from lineal.kernels.stochastic.columns import merge_moments
from lineal.kernels.stochastic.state import MEAN, VARIANCE
from lineal.passes.summaries import require_finite, require_sane_scale, totals
from lineal.solvers.stochastic.layout import Layout


class Columns(NamedTuple):
    """Over all the rows so far."""

    rows: int = 0
    weight: float = 0.0
    moments: Floats = np.empty((3, 0))
    far: bool = False  # the last rows had a column that is far from zero for its spread

    @property
    def mean(self) -> Floats:
        return self.moments[MEAN]  # type: ignore[no-any-return]

    @property
    def variance(self) -> Floats:
        return self.moments[VARIANCE]  # type: ignore[no-any-return]

    def after(self, data: Dataset, rows: Rows, layout: Layout) -> "Columns":
        """With the layout's rows added, weighted as ``rows`` are. ``data`` words the errors."""
        packed = Dataset.of_rows(rows._replace(block=layout.packed))
        weight, centre = totals(packed, categorical=False).weight, packed.typical.centre
        if layout.width:
            data.known_typical = packed.typical if data.n_columns == layout.width else None
            require_sane_scale(data)
        means = packed.reduce(lambda part: part.block.moments(part.weights, centre)) / weight
        require_finite(data, means)
        moments, total = np.empty((3, layout.block.n_columns)), self.weight + weight
        far = merge_moments(
            self.moments, weight / total, layout.places, centre, means, layout.counts, moments
        )
        return Columns(self.rows + len(layout.chosen), total, moments, far)
