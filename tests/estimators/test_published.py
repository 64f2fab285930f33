"""Figures printed in books and papers."""

import json

import numpy as np
import polars as pl
import pytest

from lineal import Lasso, LinearRegression, Ridge

# Müller and Guido, Introduction to Machine Learning with Python, chapter 2.
BOOK = {
    "mg_wave_ols": LinearRegression(),
    "mg_boston_ols": LinearRegression(degree=2),
    "mg_boston_ridge_1": Ridge(degree=2),
    "mg_boston_ridge_10": Ridge(10, degree=2),
    "mg_boston_ridge_0.1": Ridge(0.1, degree=2),
    "mg_boston_lasso_1": Lasso(degree=2),
    "mg_boston_lasso_0.01": Lasso(0.01, degree=2),
    "mg_boston_lasso_0.0001": Lasso(0.0001, degree=2),
}


def load(folder, name):
    case = json.loads((folder / "expected.json").read_text())["cases"][name]
    return case, pl.read_csv(folder / case["file"], infer_schema_length=None)


@pytest.mark.parametrize("name", BOOK)
def test_mueller_and_guido(public_data, name):
    case, frame = load(public_data, name)
    values, train = frame.drop("split").to_numpy(), (frame["split"] == "train").to_numpy()
    X, y = values[:, :-1], values[:, -1]
    if "boston" in name:
        X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    model = BOOK[name].fit(X[train], y[train])
    for key, rows in (("r2_train", train), ("r2_test", ~train)):
        score = model.score(X[rows], y[rows])
        assert f"{score:.2f}" == case["published"][key]
        assert score == pytest.approx(case["recomputed"][key], abs=1e-6)
    if name in ("mg_boston_lasso_1", "mg_boston_lasso_0.01"):
        assert np.count_nonzero(model.coef_) == case["published"]["nonzero"]


def test_diabetes_entry_order(public_data):
    """Efron, Hastie, Johnstone and Tibshirani (2004), Least angle regression."""
    case, frame = load(public_data, "efron_diabetes_lasso_path")
    X, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    X = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    active = np.array([Lasso(a).fit(X, y).coef_ != 0 for a in np.geomspace(3, 1e-3, 300)], int)
    changes = np.diff(active, axis=0)
    actions = [(j + 1) * changes[i, j] for i, j in np.argwhere(changes)]
    assert actions == case["published"]["actions"]
    norm = np.abs(LinearRegression().fit(X, y).coef_).sum()
    assert norm == pytest.approx(float(case["published"]["ols_l1_norm"]), abs=0.05)
