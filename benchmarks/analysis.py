"""Time summaries, intervals, diagnosis, plots and the report beside what would be used instead.

python -m benchmarks.analysis [--only summary,intervals,diagnose,plot,report] [--rows 300,20000]
    [--columns 12]

The peers, in analysis_peer.py, run at their defaults. A summary's time includes the fit, since
statsmodels finds the covariance there. Plots are drawn to PNG, at one size and resolution, and
the peers' are laid out to fit their labels, as lineal's are. A diagnosis fits a degree curve too,
which its peer does not.
"""

import argparse
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model

import lineal
from benchmarks import analysis_peer as peer
from benchmarks.calls import seconds
from benchmarks.data import dense_columns, outcome, true_margins, zipf_codes
from lineal import plot

FAMILIES = {"gaussian": sm.OLS, "binomial": sm.Logit, "multinomial": sm.MNLogit}


def arrays(rows, columns, family):
    random = np.random.default_rng(rows)
    X = dense_columns(random, rows, columns, 0.4)
    return X, outcome(random, true_margins(random, X, 8, outputs=3), family)


def frame(rows, columns, family):
    """The arrays as a table, with two columns of text."""
    X, y = arrays(rows, columns, family)
    random = np.random.default_rng(0)
    text = {name: zipf_codes(random, levels, rows) for name, levels in [("a", 4), ("b", 12)]}
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    return table.assign(**{name: np.char.add(name, one.astype(str)) for name, one in text.items()})


def penalised(family, home):
    return home.Ridge() if family == "gaussian" else home.LogisticRegression()


def summaries(rows, columns):
    def ours(X, y, family, options):
        plain = lineal.LogisticRegression(C=np.inf)
        model = lineal.LinearRegression() if family == "gaussian" else plain
        return str(model.fit(X, y).inference(X, y, **options))

    def theirs(X, y, family, options):
        quiet = {} if family == "gaussian" else {"disp": 0}
        return str(FAMILIES[family](y, sm.add_constant(X)).fit(**options, **quiet).summary())

    groups = np.random.default_rng(0).integers(rows // 10, size=rows)
    errors = {
        "classical": ({}, {}),
        "robust": ({"covariance": "robust"}, {"cov_type": "HC1"}),
        "clustered": ({"cluster": groups}, {"cov_type": "cluster", "cov_kwds": {"groups": groups}}),
    }
    for family in FAMILIES:
        given = *arrays(rows, columns, family), family
        for name, (mine, other) in errors.items():
            yield f"{family}, {name}", partial(ours, *given, mine), partial(theirs, *given, other)


def intervals(rows, columns):
    def theirs(fitted, new):
        return fitted.get_prediction(new).summary_frame()

    for family, model in [
        ("gaussian", lineal.LinearRegression()),
        ("binomial", lineal.LogisticRegression(C=np.inf)),
    ]:
        X, y = arrays(rows, columns, family)
        design, quiet = sm.add_constant(X), {} if family == "gaussian" else {"disp": 0}
        found, fitted = model.fit(X, y).inference(X, y), FAMILIES[family](y, design).fit(**quiet)
        yield f"{family}, array", partial(found.predict, X), partial(theirs, fitted, design)
        table = frame(rows, columns, family)
        formula = f"y ~ {' + '.join(table.columns.drop('y'))}"
        fitted = (smf.ols if family == "gaussian" else smf.logit)(formula, table).fit(**quiet)
        ours = partial(lineal.fit(table, "y", penalty="none").predict, table, interval=0.95)
        yield f"{family}, table", ours, partial(theirs, fitted, table)


def diagnoses(rows, columns):
    for family in FAMILIES:
        X, y = arrays(rows, columns, family)
        ours = partial(lineal.diagnose, penalised(family, lineal), X, y)
        yield f"{family}, array", ours, partial(peer.curves, penalised(family, linear_model), X, y)
    table = frame(rows, columns, "binomial")
    model, X = lineal.fit(table, "y"), table.drop(columns="y")
    theirs = partial(peer.curves, peer.pipeline(X, penalised("binomial", linear_model)), X, table.y)
    yield "binomial, table", partial(model.diagnose, table), theirs


def plots(rows, columns):
    def to_png(draw, *given):
        np.ravel(draw(*given))[0].figure.savefig(io.BytesIO(), format="png")

    for family, width, drawings in [
        ("gaussian", columns, peer.FOR_NUMBERS),
        ("gaussian", 1, {"fitted_curve": peer.fitted_curve}),
        ("binomial", columns, peer.FOR_CLASSES),
        ("binomial", 2, {"decision_boundary": peer.decision_boundary}),
    ]:
        X, y = arrays(rows, width, family)
        mine, other = (penalised(family, home).fit(X, y) for home in (lineal, linear_model))
        for name, draw in drawings.items():
            given = () if name == "coefficients" else (X, y)
            ours = partial(to_png, getattr(plot, name), mine, *given)
            yield name, ours, partial(to_png, draw, other, X, y)


def reports(rows, columns):
    with tempfile.TemporaryDirectory() as folder:
        for family in ("gaussian", "binomial"):
            table, path = frame(rows, columns, family), Path(folder, "report.html")
            X = table.drop(columns="y")
            fitted = peer.pipeline(X, penalised(family, linear_model)).fit(X, table.y)
            ours = partial(lineal.fit(table, "y").report, path, table)
            yield family, ours, partial(peer.report, path, fitted, X, table.y)


JOBS = {
    "summary": summaries,
    "intervals": intervals,
    "diagnose": diagnoses,
    "plot": plots,
    "report": reports,
}


def cell(ours, theirs):
    mine, other = seconds(ours), seconds(theirs)
    return f"{1000 * mine:,.1f} ms | {other / mine:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(JOBS))
    parser.add_argument("--rows", default="300,20000")
    parser.add_argument("--columns", type=int, default=12)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sizes = [int(rows) for rows in arguments.rows.split(",")]
    heads = ["Call", *(f"{rows:,} x {arguments.columns:,} | Speed-up" for rows in sizes)]
    print("| " + " | ".join(heads) + " |\n|" + "---|" * (1 + 2 * len(sizes)))
    for job in arguments.only.split(","):
        for cases in zip(*(JOBS[job](rows, arguments.columns) for rows in sizes), strict=True):
            cells = [cell(ours, theirs) for _, ours, theirs in cases]
            print(f"| {job}: {cases[0][0]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
