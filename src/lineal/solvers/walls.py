"""Extreme rows, which can make a Newton decrement look small far from the optimum.

A row with a huge entry is a wall. Beside it, its curvature makes steps in that column tiny; a few
steps on, it has none, and the other rows may have much to gain. So a step in such a column counts
for what its slope would gain with only the usual curvature.
"""

from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.kernels.optimality import fragility
from lineal.solvers.problem import Problem


class Walls(NamedTuple):
    """The coordinates whose curvature comes from a few extreme rows."""

    coordinates: Array
    fragility: Floats

    @classmethod
    def of(cls, problem: Problem, hessian: Floats, bend: float, alpha: float) -> "Walls | None":
        usual = usual_curvature(problem, bend) + alpha * problem.column_penalty.l2
        found = fragility(problem.shaped(hessian.diagonal())[:, :-1], usual)
        outputs, columns = found.nonzero()
        coordinates = outputs * (len(usual) + 1) + columns
        return cls(coordinates, found[outputs, columns]) if len(columns) else None

    def hidden_gain(self, slopes: Floats) -> Floats:
        return np.asarray(np.square(slopes[:, self.coordinates]) @ self.fragility)


def usual_curvature(problem: Problem, bend: float) -> Floats:
    """Each column's, without extreme rows, given the rows' mean curvature.

    The few rows of a column that is mostly zero may all have the most that a log loss can.
    """
    each = np.where(problem.data.typical.spread > 0, bend / problem.outputs, max(bend, 0.25))
    return np.asarray(problem.usual_squares * np.maximum(each, 1e-300))
