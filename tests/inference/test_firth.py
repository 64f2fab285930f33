"""Firth's correction against closed forms and its own definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from lineal import InputError, LogisticRegression


def modified_score(model, X, y):
    design = np.column_stack([np.ones(len(X)), X])
    p = expit(model.decision_function(X))
    leverage = np.square(np.linalg.qr(design * np.sqrt(p * (1 - p))[:, None])[0]).sum(axis=1)
    return design.T @ (y - p + leverage * (0.5 - p))


def test_a_two_by_two_table_gains_a_half_in_each_cell():
    X, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], np.array([9, 3, 0, 5])
    model = LogisticRegression(firth=True).fit(X, y, counts)
    assert model.intercept_[0] == pytest.approx(np.log(3.5 / 9.5), rel=1e-8)
    assert model.coef_[0, 0] == pytest.approx(np.log(5.5 / 0.5 * 9.5 / 3.5), rel=1e-8)
    table = model.summary(X, y, counts)
    p = np.array([3.5 / 13, 5.5 / 6])
    assert table["std_error"][1] == pytest.approx(np.sqrt((1 / ([12, 5] * p * (1 - p))).sum()))
    assert "Firth" in table["method"][0]


@pytest.mark.parametrize(("rows", "columns"), [(8, 1), (30, 3), (40, 25), (500, 2), (20_000, 40)])
def test_separated_classes_get_a_finite_root_of_the_modified_score(rows, columns):
    X = np.random.default_rng(rows).normal(size=(rows, columns))
    y = X.sum(axis=1) > 0 if rows < 1000 else X[:, 0] > X[:, 1] * np.sign(np.sin(np.arange(rows)))
    model = LogisticRegression(firth=True).fit(X, y)
    assert model.converged_
    assert_allclose(modified_score(model, X, y), 0, atol=1e-7 * rows)


def test_units_and_origin_do_not_change_the_fit():
    x = np.linspace(-1, 1, 30)[:, None]
    y = np.abs(x[:, 0]) > 0.5
    near, far = (LogisticRegression(firth=True, degree=3).fit(X, y) for X in (x, 50 * x + 1e6))
    assert_allclose(far.predict_proba(50 * x + 1e6), near.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "classes"),
    [({"C": 0.1}, 2), ({"l1_ratio": 1}, 2), ({"bounds": (0, 1)}, 2), ({}, 3)],
)
def test_options_that_would_be_ignored_are_refused(options, classes):
    with pytest.raises(InputError, match="irth"):
        LogisticRegression(firth=True, **options).fit(np.arange(9)[:, None], np.arange(9) % classes)
