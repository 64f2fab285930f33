"""Settling a doubt about an SGD fit by solving its objective exactly, where that takes a moment.

A Newton step cannot see past nearly dependent columns or very uneven weights, and no number of
steps shows that a log loss has no minimum.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.solvers.fitter import Fitter
from lineal.solvers.settings import Settings
from lineal.solvers.stochastic.plan import Objective

_FAMILIES = {"squared_error": "gaussian", "log_loss": "binomial"}
_CHEAP = 1e8  # the cost of a Gram matrix that takes some tens of milliseconds


class Optimum(NamedTuple):
    value: float
    separations: list[str]  # warnings that there is none


def exact_optimum(
    data: Dataset, rows: Rows, objective: Objective, settings: Settings, kept: Array | None
) -> Optimum | None:
    """For ``rows``, which have one model's targets. None if it is out of reach.

    The objective is of the data's ``kept`` columns, or of all.
    """
    if objective.loss not in _FAMILIES or data.size.gram_cost > _CHEAP:
        return None
    signed, y, weights = rows, rows.y, rows.weights
    if objective.classifies:
        if not np.ptp(y[weights > 0]):
            return None
        rows = rows._replace(y=read_only((y + 1) / 2))
    data = data.map(lambda whole: whole._replace(y=rows.y, weight=rows.weight))
    fitter = Fitter(data, replace(settings, family=_FAMILIES[objective.loss]))
    path = fitter.path([objective.alpha * len(y) / weights.sum()])
    model = path.model(0)
    terms = data.with_polynomial(model.polynomial).resident
    assert terms is not None
    loss = objective.total_loss(model.predictor().margins(terms)[0, 0], signed)
    slopes = np.ravel(path.coef(0))[slice(None) if kept is None else kept]
    return Optimum(
        loss / len(y) + objective.alpha * float(objective.penalty.value(slopes)),
        [text for text in path.problems if text.startswith("separation")],
    )
