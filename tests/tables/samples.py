"""Seeded tables with a known truth, shared by the tests of tables and of the command line."""

import warnings
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import lineal

EXAMPLES = Path(__file__).parents[2] / "examples"
CITY_EFFECTS = {"Oslo": 0.0, "Lima": 1.0, "Pune": -0.5}


def mixed(rows=400, seed=0):
    """Numbers, a category, a boolean and a date, with a target of each family."""
    random = np.random.default_rng(seed)
    age, income = random.normal(40, 10, rows), random.normal(5e4, 1e4, rows)
    city = random.choice(list(CITY_EFFECTS), rows, p=[0.5, 0.3, 0.2])
    member = random.random(rows) < 0.4
    hours = random.integers(0, 24 * 1000, rows)
    signal = 0.08 * (age - 40) - 5e-5 * (income - 5e4) + 0.7 * member
    signal += np.array([CITY_EFFECTS[one] for one in city])
    return pl.DataFrame(
        {
            "age": age,
            "income": np.where(random.random(rows) < 0.1, np.nan, income),
            "city": city,
            "member": member,
            "joined": [datetime(2020, 1, 1) + timedelta(hours=int(one)) for one in hours],
            "spend": np.exp(3 + 0.3 * signal + random.normal(0, 0.2, rows)),
            "churn": np.where(signal + random.logistic(size=rows) > 0.8, "left", "stayed"),
            "tier": np.array(["low", "mid", "top"])[
                (np.outer(signal, [-1, 0, 1]) + random.gumbel(size=(rows, 3))).argmax(axis=1)
            ],
        }
    ).fill_nan(None)


FEATURES = ("age", "income", "city", "member", "joined")
TARGETS = ("spend", "churn", "tier")


@cache
def fitted(target, features=FEATURES, **options):
    return lineal.fit(mixed(), target, features=features, **{"penalty": "ridge", **options})


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lineal.DataWarning)
        return function(*arguments, **options)
