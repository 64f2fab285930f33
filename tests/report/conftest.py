import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest

import lineal

mpl.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def fit():
    """`lineal.fit`, for tests in which its warnings are beside the point."""

    def quietly(*arguments, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return lineal.fit(*arguments, **options)

    return quietly


@pytest.fixture(scope="session")
def table():
    """Two numbers and a category, with a target of each kind."""
    random = np.random.default_rng(0)
    a, b, city = random.normal(50, 10, 400), random.normal(size=400), random.integers(3, size=400)
    signal = (a - 50) / 5 - b + city
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "city": np.array(["Oslo", "Lima", "Pune"])[city],
            "amount": np.exp(0.2 * signal + random.normal(0, 0.2, 400)),
            "sold": np.where(signal + random.logistic(size=400) > 1.5, "yes", "no"),
            "size": np.array(list("SML"))[np.digitize(signal + random.logistic(size=400), [0, 2])],
        }
    )
