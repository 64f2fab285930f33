"""Small classification problems, where the interpreter would cost more than the arithmetic.

The proximal Newton path of ``newton.py`` as one compiled loop, on a centred copy of the design and
with exact Hessians. It answers only when all goes well and the penalty rules out ill-conditioning;
otherwise the general route takes over.
"""

import numpy as np

from lineal.arrays import Floats
from lineal.data.dense import DenseBlock
from lineal.kernels import active_set, newton
from lineal.kernels.dense import centred_columns
from lineal.kernels.round_trip import DERIVATIVES
from lineal.solvers.problem import Problem, Solutions


def suits(problem: Problem, n_alphas: int, in_use: int | None = None) -> bool:
    """``in_use`` is about how many coefficients will be, if that is known."""
    n, p, outputs = problem.data.n_rows, problem.data.n_columns, problem.outputs
    if problem.loss.quadratic or not problem.data.in_memory:
        return False
    face = min(problem.size, in_use or problem.size)
    if face > 100 and problem.column_penalty.l1.all():
        face = min(face, n * (4 if problem.column_penalty.l2.any() else 1))
    effort = n * ((p + 12) * (2 + outputs) + face * face / 60)
    if in_use:  # The general route would pay its overhead again for each working set.
        most = 1.2e6 if n_alphas > 1 else 4e6 / outputs**2
        return effort < (most if problem.data.is_dense else 4e5)
    return effort < (1.6e6 if n_alphas > 1 else 7e5) and face < 500


def solve(
    problem: Problem, alphas: Floats, known: Floats, tol: float, polish: bool
) -> Solutions | None:
    """``known`` has a start; or the solutions at the first alphas, which are then left out."""
    rows = problem.data.resident
    assert rows is not None
    block = (
        rows.block if isinstance(rows.block, DenseBlock) else DenseBlock.of(rows.block.to_array())
    )
    design = np.empty((block.n_columns + 1, block.n_rows))
    centred_columns(*block.layout, problem.centring.centre, design)
    offsets = np.zeros((1, problem.outputs, block.n_rows))
    if rows.offset is not None:
        offsets += rows.offset.T
    x, report = np.empty((len(alphas), problem.size)), np.empty((2, len(alphas)))
    first = len(known) if known.ndim == 2 else 0
    x[: max(1, first)], loss = known, type(problem.loss)
    links = (
        DERIVATIVES.address(loss.derivatives),
        newton.CURVATURE.address(loss.second_derivatives),
        active_set.MINIMISE.address(active_set.minimise),
    )
    problem.data.reads[0] += 1
    arrays = (
        *links,
        design,
        rows.y,
        rows.weights,
        offsets,
        problem.penalty.table,
        problem.usual_squares,
    )
    if not newton.follow(*arrays, alphas * problem.totals.weight, first, tol, polish, x, report):
        return None
    return Solutions(x[first:], report[0, first:], report[1, first:].astype(int))
