"""Time calls within one process, on the files that `benchmarks.commands` has made in FOLDER."""

import sys
import timeit
from pathlib import Path

import joblib
import pandas as pd
import polars as pl

import lineal
from lineal.tables.reading import open_table


def calls(folder):
    """For each job: lineal's call, and the name and call of what it is compared with."""
    ours, theirs, wide = folder / "demo.json", folder / "demo.joblib", folder / "wide.csv"
    model, pipeline = lineal.load(ours), joblib.load(theirs)
    credit = pd.read_csv(Path(__file__).parents[1] / "examples" / "credit.csv")
    row, million = credit[:1], credit.sample(1_000_000, replace=True, random_state=0)

    def predicting(rows):
        return lambda: model.predict(rows), "Pipeline", lambda: pipeline.predict_proba(rows)

    def read():
        return open_table(wide).read()

    return {
        "load": (lambda: lineal.load(ours), "joblib.load", lambda: joblib.load(theirs)),
        "predict-one-row": predicting(row),
        "predict-million-rows": predicting(million),
        "read-wide": (read, "pandas.read_csv", lambda: pd.read_csv(wide)),
        "read-wide-polars": (read, "polars.read_csv", lambda: pl.read_csv(wide)),
    }


def seconds(call):
    """The best of three rounds of at least a tenth of a second."""
    number = 1 + int(0.1 / timeit.timeit(call, number=1))
    return min(timeit.repeat(call, number=number, repeat=3)) / number


if __name__ == "__main__":
    for name, (ours, peer, theirs) in calls(Path(sys.argv[1])).items():
        mine, other = 1e3 * seconds(ours), 1e3 * seconds(theirs)
        print(f"| {name} | {mine:.3g} ms | {peer}: {other:,.4g} ms | {other / mine:.1f}x | |")
