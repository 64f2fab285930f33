"""Errors, the diagnosis and the report are the same in memory, streamed and on a cluster."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.report import figures
from lineal.report.unseen import unseen_predictions
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Inquiry
from lineal.selection.samples import draw_sample
from lineal.solvers import Settings
from lineal.tables.diagnosis import inquiry_of
from tests.report.test_report import text_of
from tests.scale.samples import ROWS, chunked, dask_frame, problem, spilled, table, write_files

FITS = {
    "two classes": {"target": "churn", "alpha": 0.01},
    "weighted": {"target": "spend", "penalty": "none", "weight": "exposure", "degree": 2},
    "by group": {"target": "plan", "alpha": 0.01, "penalty": "lasso", "group": "shop"},
    "by time": {"target": "spend", "log_target": True, "time": "joined", "alpha": 0.1},
    "firth": {"target": "churn", "firth": True},
}
PLACES = [("spill_folder", name) for name in FITS]
PLACES += [("client", "two classes")]


def assert_same_diagnosis(found, expected):
    assert (found.verdict, found.headline) == (expected.verdict, expected.headline)
    for name in ("train", "heldout", "heldout_error", "baseline"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-3)
    for name in ("penalty", "degree"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        assert_allclose(ours.x, theirs.x)
        assert_allclose(ours.heldout_losses, theirs.heldout_losses, rtol=2e-3)
        assert_allclose(ours.train_losses, theirs.train_losses, rtol=2e-3)
    assert_allclose(found.path.coefs, expected.path.coefs, rtol=1e-2, atol=1e-3)
    # Which rows make up a share depends on how they are cut into partitions.
    assert_allclose(found.learning.x[-2:], expected.learning.x[-2:], rtol=0.05)
    assert_allclose(found.learning.heldout[-2:], expected.learning.heldout[-2:], rtol=0.1)


@pytest.mark.filterwarnings("ignore::lineal.DataWarning")
@pytest.mark.parametrize(("where", "name"), PLACES)
def test_a_tables_errors_and_report(tmp_path, request, monkeypatch, where, name):
    monkeypatch.setattr(figures, "_embedded", lambda count, *_: [""] * count)

    def analysed(source):
        model = lineal.fit(source, features="age,income,city", **FITS[name])
        found, study = model.report(page, source), inquiry_of(model.content, source)[0].study
        return model, found, study, unseen_predictions(model.content, study)

    page = tmp_path / "report.html"
    model, diagnosis, _, unseen = analysed(table())
    scores = text_of(page).partition("What drives")[0]
    request.getfixturevalue(where)
    source = dask_frame(table()) if where == "client" else write_files(tmp_path, table())
    other, found, study, predicted = analysed(source)
    assert not study.data.in_memory
    assert_same_diagnosis(found, diagnosis)
    if name == "by group":
        assert "need the rows in memory" in text_of(page)
    for column in ("std_error", "lower", "upper") if name != "by group" else ():
        pair = (one.coefficients()[column].to_numpy() for one in (other, model))
        assert_allclose(*pair, rtol=1e-3, equal_nan=False)
    assert predicted.scores is None and unseen.scores is None
    pair = (np.sort(one.predictions.predicted, axis=0) for one in (predicted, unseen))
    assert_allclose(*pair, rtol=1e-3)
    assert text_of(page).partition("Next:")[0] == scores.partition("Next:")[0]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_dask_arrays(client, family):
    X, y = problem(family)
    make = lineal.LinearRegression if family == "gaussian" else lineal.LogisticRegression
    model, lazy = make().fit(X, y), (chunked(X), chunked(y))
    for covariance in ("classical", "robust"):
        found, expected = (model.inference(*rows, covariance=covariance) for rows in (lazy, (X, y)))
        assert_allclose(found.table["std_error"], expected.table["std_error"], rtol=1e-6)
        assert found.statistics == pytest.approx(expected.statistics)
    found, expected = (lineal.diagnose(model, *rows) for rows in (lazy, (X, y)))
    assert found.verdict == expected.verdict == "good"
    assert found.train == pytest.approx(expected.train)
    assert found.heldout == pytest.approx(expected.heldout, rel=0.02)  # The folds differ.


def test_a_diagnosis_of_classes_takes_few_scans():
    X, y = problem("binomial")
    data = spilled(X, y, np.arange(ROWS) % 5)
    Inquiry(Study(data, Settings("binomial", 0.0, standardize=True), 0.001)).diagnosis()
    assert data.executor.source.scans <= 22


def test_a_sample_of_short_partitions_keeps_the_balance_of_the_classes():
    X, y = problem("binomial")[0], np.arange(ROWS) % 9 == 0
    data = spilled(X, 1.0 * y, np.arange(ROWS) % 5, range(0, ROWS + 1, 45))
    rows = draw_sample(Study(data, Settings("binomial"), 0.0), 50).rows
    assert np.average(rows.y, weights=rows.weights) == pytest.approx(1 / 9)
