"""Measures of a whole fit: R² or deviance, the test against no features, AIC and BIC."""

import math
from dataclasses import replace

import numpy as np

from lineal.data import Rows
from lineal.inference.basis import Basis
from lineal.inference.estimate import Estimate, descend


def fit_statistics(estimate: Estimate) -> dict[str, float]:
    from scipy import special

    basis, settings = estimate.basis, estimate.fit.settings
    count, size, weight_type = estimate.count, basis.size, estimate.request.weight_type
    found = {"observations": float(count), "coefficients": float(size)}
    if estimate.fit.kind == "penalised":
        return found
    constants = basis.contrasts.shape[1] * settings.fit_intercept
    # Sampling weights have no scale of their own, so they are given a mean of 1.
    total = count if weight_type == "sampling" else basis.problem.totals.weight
    deviance, null = np.array([estimate.loss, _null_loss(estimate)]) * 2 * total
    found["df_residual"] = left = count - size
    with np.errstate(all="ignore"):
        if settings.loss.quadratic:
            ratio = (null - deviance) / deviance * left / np.float64(size - constants)
            found |= {
                "r2": 1 - deviance / null,
                "adjusted_r2": 1 - deviance / null * (count - constants) / left,
                "residual_sd": math.sqrt(deviance / left),
            }
            test = {"f": ratio, "f_p_value": special.fdtrc(size - constants, left, ratio)}
            likelihood = -count / 2 * (np.log(2 * np.pi * deviance / count) + 1)
            if weight_type == "precision":
                likelihood += estimate.fit.data.reduce(_log_weights, cost=0) / 2
        else:
            found |= {"deviance": deviance, "null_deviance": null}
            found["pseudo_r2"], likelihood = 1 - deviance / null, -deviance / 2
            test = {"lr_p_value": special.chdtrc(size - constants, null - deviance)}
    # The tests of the whole model trust its variance, and that it is the maximum likelihood.
    found |= test if estimate.method == "classical" else {}
    found |= {"log_likelihood": likelihood, "aic": 2 * size - 2 * likelihood}
    found["bic"] = size * math.log(count) - 2 * likelihood
    return {name: float(value) for name, value in found.items()}


def _null_loss(estimate: Estimate) -> float:
    """The mean loss with only the intercept and the offset, where there are any."""
    data, problem = estimate.fit.data, estimate.basis.problem
    if not problem.fit_intercept or not data.reduce(_has_offset, cost=0):
        return float(replace(problem, data=data).evaluate(problem.origin()[None]).loss[0])
    basis = Basis(data, replace(estimate.fit.settings, bounds=(0.0, 0.0)))
    point, _ = descend(basis, basis.evaluate(np.zeros(basis.size)), near=1e-10)
    return basis.evaluate(point).loss


def _log_weights(rows: Rows) -> float:
    return float(np.log(rows.weights[rows.counted()]).sum())


def _has_offset(rows: Rows) -> int:
    return int(rows.offset is not None)
