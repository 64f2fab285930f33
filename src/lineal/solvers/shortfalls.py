"""What a fit says when it is not known to be at an optimum: the cause, then the remedy."""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.solvers.problem import Problem, Solutions

UNCONFIRMED = (
    "the columns are so nearly dependent that the optimum cannot be confirmed; centre and scale "
    "the inputs, drop redundant columns, or raise alpha"
)
BLURRED_RANK = (
    "the columns differ from combinations of each other by little more than rounding, so part of "
    "the fit may be lost; for powers of a column, pass the column itself with degree=, or centre "
    "it first"
)
_MAX_NAMED = 6


def stopped(alphas: Floats, solutions: Solutions, index: int, limited: bool) -> str:
    remedy = "raise max_iter" if limited else "raise alpha, or centre and scale the columns"
    return (
        f"the fit at alpha {alphas[index]:.3g} stopped with a relative gap of "
        f"{solutions.gaps[index]:.2g} after {solutions.steps[index]} steps; {remedy}"
    )


def separated(problem: Problem, direction: Floats, columns: Array) -> str:
    """Names the columns that carry a separating direction, which is over ``columns`` or all."""
    slopes, names = problem.shaped(direction)[:, :-1], problem.data.column_names()
    columns = columns if slopes.shape[1] == len(columns) else np.arange(len(names))
    strength = np.abs(slopes).max(axis=0) * np.sqrt(problem.spread[1][columns])
    order = np.argsort(-strength, kind="stable")
    culprits = columns[order[strength[order] >= 0.05 * strength.max(initial=0.0)]]
    listed = ", ".join(repr(names[j]) for j in culprits[:_MAX_NAMED])
    if len(culprits) > _MAX_NAMED:
        listed += f" and {len(culprits) - _MAX_NAMED} more"
    return (
        f"separation: the classes of some or all rows are told apart perfectly by {listed}, so no "
        "finite optimum exists; add a penalty, use Firth's correction, or drop or merge those "
        "columns"
    )
