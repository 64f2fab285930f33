"""Seeded problems, ways to cut them up, and the objective in plain NumPy."""

from itertools import pairwise

import dask
import dask.array as da
import numpy as np
import polars as pl
from scipy.special import logsumexp

from lineal.data import as_rows
from lineal.data.partitioned import partitioned_dataset
from lineal.data.partitions import Local

ROWS = 900
CUTS = [0, 1, 1, 330, 700, 700, ROWS]  # one lone row, and two empty pieces


def problem(family, rows=ROWS):
    """Columns of unlike units, with the rows sorted by the target."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 5))
    y = X @ [1.0, -0.7, 0.4, 0, 0] + random.logistic(size=rows)
    y = {"gaussian": y, "binomial": 1 * (y > 1), "multinomial": np.digitize(y, [-1, 1])}[family]
    order = np.argsort(y, kind="stable")
    return (X * [1, 10, 0.1, 1, 1] + [0, 2000, 0, 0, 0])[order], y[order]


def objective(X, y, family, l1_ratio, alpha, coef, intercept, weight=None):
    margins = X @ coef.T + intercept
    if family == "gaussian":
        losses = (y - margins) ** 2 / 2
    elif family == "binomial":
        losses = np.logaddexp(0, margins) - y * margins
    else:
        losses = logsumexp(margins, axis=1) - margins[np.arange(len(y)), y]
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * (coef**2).sum()
    return np.average(losses, weights=weight) + alpha * penalty


def chunked(array, cuts=CUTS, known=True):
    pieces = [array[start:stop] for start, stop in pairwise(cuts)]
    shapes = [piece.shape if known else (np.nan, *piece.shape[1:]) for piece in pieces]
    lazy = [
        da.from_delayed(dask.delayed(piece, traverse=False), shape, array.dtype)
        for piece, shape in zip(pieces, shapes, strict=True)
    ]
    return da.concatenate(lazy, allow_unknown_chunksizes=True)


def spilled(X, y, fold, cuts=CUTS):
    spans = [slice(start, stop) for start, stop in pairwise(cuts) if stop > start]
    parts = Local.of((as_rows(X[one], y[one], fold=fold[one]) for one in spans), allowance=0)
    return partitioned_dataset(parts)


def table():
    """Sorted by ``churn``. Only the last rows have the city Tromsø; the first lack an income."""
    random = np.random.default_rng(1)
    age, income = random.normal(40, 10, ROWS).round(1), random.lognormal(10, 0.5, ROWS).round()
    city = random.integers(3, size=ROWS)
    signal = (age - 40) / 10 + np.array([0, 0.8, -0.5])[city] + ((age - 40) / 15) ** 2
    plan = np.digitize(signal + random.logistic(size=ROWS), [0, 1])
    frame = pl.DataFrame(
        {
            "age": age,
            "income": income,
            "city": np.array(["Oslo", "Bergen", "Bodø"])[city],
            "joined": pl.date_range(pl.date(2020, 1, 1), pl.date(2023, 1, 1), eager=True)[:ROWS],
            "shop": random.integers(30, size=ROWS),
            "exposure": random.integers(4, size=ROWS),
            "spend": np.exp(signal / 4 + random.normal(0, 0.3, ROWS)).round(4),
            "plan": np.array(["a", "b", "c"])[plan],
            "churn": np.where(signal + random.logistic(size=ROWS) > 1, "yes", "no"),
        }
    ).sort("churn", maintain_order=True)
    row = pl.int_range(pl.len())
    return frame.with_columns(
        city=pl.when(row >= ROWS - 12).then(pl.lit("Tromsø")).otherwise("city"),
        income=pl.when(row >= 340).then("income"),
        spend=pl.when(row % 97 != 0).then("spend"),
    )


def write_files(folder, frame, kind="csv"):
    for index, (start, stop) in enumerate(pairwise(CUTS)):
        getattr(frame[start:stop], f"write_{kind}")(folder / f"{index}.{kind}")
    return str(folder / f"*.{kind}")


def dask_frame(frame, cuts=CUTS):
    import dask.dataframe as dd

    whole = frame.to_pandas() if isinstance(frame, pl.DataFrame) else frame
    pieces = [dask.delayed(whole[start:stop]) for start, stop in pairwise(cuts)]
    return dd.from_delayed(pieces, meta=whole[:0])
