"""Standard errors and intervals for a fitted estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lineal.arrays import Array, Floats
from lineal.errors import InputError
from lineal.estimators.exact import ExactEstimator, total_weight
from lineal.estimators.inputs import check_features
from lineal.inference.estimate import Fit, FitKind, Request, estimate
from lineal.inference.summary import Inference
from lineal.solvers import Settings


def infer(
    estimator: ExactEstimator,
    rows: tuple[Any, Any, Any, Any],
    covariance: Any,
    cluster: Any,
    weight_type: Any,
    level: float,
) -> Inference:
    """What ExactEstimator.inference describes. ``rows`` are X, y, the weights and the offset."""
    model = estimator._model()
    data = estimator._sample(*rows, reset=False).data
    settings, alpha = estimator._objective(total_weight(data))
    kind: FitKind = (
        "penalised" if np.any(alpha) else "firth" if vars(estimator).get("firth") else "optimum"
    )
    if not estimator.converged_:
        raise InputError(
            "the fit did not reach an optimum, so it has no standard errors; under separation use "
            "firth=True or a penalty"
        )
    if getattr(estimator, "class_weight", None) is not None:
        if weight_type not in (None, "sampling"):
            raise InputError("class_weight makes the weights sampling weights; omit weight_type")
        weight_type = "sampling"
    elif weight_type is None:
        weight_type = "frequency" if settings.loss.categorical else "precision"
    elif weight_type == "precision" and settings.loss.categorical:
        raise InputError("a class has no precision; use weight_type='frequency' or 'sampling'")
    request = Request(covariance, weight_type, _cluster_codes(cluster, data.n_rows))
    slopes = np.atleast_2d(
        estimator.coef_.toarray() if issparse(estimator.coef_) else estimator.coef_
    )
    coef = np.column_stack([slopes, np.zeros(len(slopes)) + estimator.intercept_])
    if data.n_targets == 1:
        data = data.target(0)
    if estimator._categories is not None and settings.fit_intercept:
        settings = _against_references(estimator, settings, coef)
    found = estimate(Fit(data, settings, model, coef, kind), request)
    return Inference(found, level, lambda X: check_features(estimator, X, reset=False))


def _against_references(estimator: ExactEstimator, settings: Settings, coef: Floats) -> Settings:
    """Only differences between a text column's levels can be known. Move its first level's
    coefficient into the intercept, in place, and return settings that hold that level there."""
    assert estimator._categories is not None
    width = stop = coef.shape[1] - 1
    penalty = settings.penalty(width)
    lower, upper = penalty.lower.copy(), penalty.upper.copy()
    for levels in reversed(estimator._categories.levels.values()):
        span = slice(stop - len(levels), stop)
        stop = span.start
        if np.isinf([lower[span], upper[span]]).all():
            coef[:, -1] += coef[:, stop]
            coef[:, span] -= coef[:, [stop]]
            lower[stop] = upper[stop] = 0.0
    return replace(settings, bounds=(lower, upper))


def _cluster_codes(cluster: Any, rows: int) -> Array | None:
    if cluster is None:
        return None
    labels = np.asarray(cluster)
    if labels.shape != (rows,):
        raise InputError(f"cluster must have one label for each of X's {rows:,} rows")
    try:
        if (labels != labels).any():
            raise TypeError
        return np.unique(labels, return_inverse=True)[1]
    except TypeError:
        raise InputError("cluster has missing labels, or mixes kinds; fill them in") from None
