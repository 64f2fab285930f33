"""The worked examples of Andrew Ng's Machine Learning course, to the digits printed there."""

import numpy as np
import polars as pl
import pytest

from lineal import descend


def columns(public_data, name):
    table = np.loadtxt(public_data / "ng" / f"{name}.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


@pytest.mark.parametrize("method", ["gradient", "newton", "bfgs", "lbfgs"])
def test_house_prices(public_data, method):
    run = descend(*columns(public_data, "ex1data2"), method=method, scale="standard")
    assert [run.intercept, *run.coef] == pytest.approx([89597.909543, 139.210674, -8738.019112])
    assert run.predict([[1650, 3]])[0] == pytest.approx(293081.464335, abs=0.01)


@pytest.mark.parametrize(
    ("method", "scale"),
    [("gradient", "standard"), ("newton", None), ("bfgs", None), ("lbfgs", None)],
)
def test_admissions(public_data, method, scale):
    X, y = columns(public_data, "ex2data1")
    run = descend(X, y, "binomial", method, scale=scale)
    assert run.costs[[0, -1]].round(3).tolist() == [0.693, 0.203]
    assert np.round([run.intercept, *run.coef], 3).tolist() == [-25.161, 0.206, 0.201]
    assert run.predict_proba([[45, 85]])[0, 1].round(3) == 0.776
    assert (run.predict(X) == y).sum() == 89


@pytest.mark.parametrize("method", ["gradient", "newton", "bfgs", "lbfgs"])
def test_microchips_at_degree_six(public_data, method):
    X, y = columns(public_data, "ex2data2")
    run = descend(X, y, "binomial", method, alpha=1 / len(y), degree=6)
    assert (100 * np.mean(run.predict(X) == y)).round(1) == 83.1
    assert run.converged
    ones = descend(X, y, "binomial", alpha=10 / len(y), degree=6, start=(1, 1), max_iter=0)
    assert ones.costs[0].round(2) == 3.16


def test_dam_outflow(public_data):
    parts = pl.read_csv(public_data / "ng" / "ex5data1.csv").partition_by("split")
    (X, y), validation, test = ((part[:, :1].to_numpy(), part[:, 1].to_numpy()) for part in parts)
    assert descend(X, y, alpha=1 / 12, start=(1, 1), max_iter=0).costs[0].round(6) == 303.993192

    def error(strength, X_new, y_new):
        # The course's standard deviation divides by n - 1, which turns lambda / n into this.
        run = descend(X, y, method="newton", alpha=strength / 11, scale="standard", degree=8)
        return np.mean((run.predict(X_new) - y_new) ** 2) / 2

    assert min([0.01, 0.03, 0.1, 0.3, 1, 3, 10], key=lambda one: error(one, *validation)) == 3
    assert error(3, *test).round(4) == 3.8599
