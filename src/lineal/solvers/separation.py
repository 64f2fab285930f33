"""Detecting that a logistic model has no finite optimum.

An optimum exists if an exact Newton step changes no row's margin by as much as 1: the step then
gives a strictly feasible dual point. Under separation the steps keep that size for ever.
"""

from functools import partial

import numpy as np

from lineal.arrays import Floats
from lineal.data import Rows
from lineal.passes.design import Predictor
from lineal.solvers.gram_engine import GramEngine
from lineal.solvers.newton import separated_below
from lineal.solvers.problem import Problem

_MAX_CHECKED = 4000  # coordinates; past this only complete separation is found


def _largest_change(predictor: Predictor, rows: Rows) -> list[float]:
    margins = predictor.margins(rows._replace(offset=None))[0]
    change = np.abs(margins[0]) if len(margins) == 1 else np.ptp(margins, axis=0)
    return [float(change[rows.weights > 0].max(initial=0.0))]


def separating_direction(problem: Problem, x: Floats, converged: bool) -> Floats | None:
    """A direction in which the unpenalised loss falls without end, given its near-minimum x."""
    zero = np.zeros(1)
    if (not converged or problem.size > _MAX_CHECKED) and problem.evaluate(x[None]).loss[
        0
    ] < separated_below(problem):
        return x
    if problem.size > _MAX_CHECKED:
        return None
    engine, point = GramEngine(problem, exact=True), x[None]
    engine.sample, confirmed = np.inf, 0
    while confirmed < 3:
        step = engine.step(point, engine.evaluate(point, zero), zero, zero)
        if not np.isfinite(step.gain[0]) and not engine.used_single:
            return x
        if np.isfinite(step.gain[0]):
            direction = step.x - point
            if (
                max(problem.data.reduce(partial(_largest_change, problem.predictor(direction))))
                < 0.05
            ):
                return None
            point, confirmed = step.x, confirmed + 1
    return np.asarray(direction[0])
