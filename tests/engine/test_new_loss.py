"""A loss written in one place works on every route."""

import numba
import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal.objective import LOSSES, Loss
from tests.engine.oracle import make_data


@numba.njit(nogil=True)
def derivatives(margins, y, weights, sums):
    for point in range(len(margins)):
        for i in range(len(y)):
            error = margins[point, 0, i] - y[i]
            root = np.sqrt(1 + error * error)
            margins[point, 0, i] = weights[i] * error / root
            sums[point, 0] += weights[i] * (root - 1)
            sums[point, 1] += weights[i] / root**3
            sums[point, 2] += margins[point, 0, i]


@numba.njit(nogil=True)
def second_derivatives(margins, weights, diagonal, coupling):
    for i in range(len(weights)):
        diagonal[0, i] = weights[i]  # A bound on the curvature, which depends on y.


class PseudoHuber(Loss):
    derivatives, second_derivatives = derivatives, second_derivatives

    def mean(self, margins):
        return margins

    def constant_fit(self, average):
        return average


@pytest.mark.parametrize(
    ("n", "p", "density", "l1_ratio"),
    [(100, 5, 1, 1.0), (30_000, 20, 1, 0.5), (300, 4000, 1, 1.0), (2000, 3000, 0.01, 0.0)],
)
def test_a_new_loss_meets_its_optimality_conditions(monkeypatch, n, p, density, l1_ratio):
    monkeypatch.setitem(LOSSES, "pseudo-huber", PseudoHuber())
    X, y = make_data(0, n, p, density=density)
    stored = sparse.csr_array(X) if density < 1 else X
    path = lineal.fit_path(stored, y, "pseudo-huber", l1_ratio, [0.1])
    coef, error = path.coef(0), X @ path.coef(0) + path.intercepts[0] - y
    slopes = error / np.sqrt(1 + error**2)
    gradient = X.T @ slopes / n + 0.1 * (1 - l1_ratio) * coef
    assert abs(slopes.mean()) < 1e-3
    assert np.abs(gradient + 0.1 * l1_ratio * np.sign(coef))[coef != 0].max() < 1e-3
    assert np.abs(gradient).max() < 0.1 * l1_ratio + 1e-3
