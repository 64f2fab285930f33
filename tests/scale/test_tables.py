"""A table gives one model in memory, streamed and on a cluster, however it is cut up."""

import json
import warnings

import numpy as np
import polars as pl
import pytest

import lineal
from lineal import InputError
from lineal.cli import main
from lineal.solvers import Fitter
from lineal.tables.fitting import problem_of
from tests.scale.samples import dask_frame, objective, table, write_files

FEATURES = ["age", "income", "city"]
FITS = {
    "binomial": {"target": "churn", "penalty": "ridge"},
    "weighted lasso": {"target": "spend", "penalty": "lasso", "weight": "exposure", "degree": 2},
    "by group": {"target": "plan", "alpha": 0.01, "penalty": "elastic-net", "group": "shop"},
    "by time": {"target": "spend", "log_target": True, "time": "joined", "degree": "auto"},
    "unpenalised": {"target": "spend", "penalty": "none"},
}


def assert_same(found, expected):
    ours, theirs = found.describe(), expected.describe()
    for name in ("rows", "degree", "penalty", "notes", "warnings", "folds", "references"):
        assert ours[name] == theirs[name]
    assert ours["alpha"] == pytest.approx(theirs["alpha"], rel=1e-9)
    assert ours["heldout"] == pytest.approx(theirs["heldout"], rel=1e-4)
    assert found.coefficients()["term"].equals(expected.coefficients()["term"])
    assert "city=Tromsø" in ours["coefficients"]
    sizes = (model.coefficients()["size"].fill_null(0) for model in (found, expected))
    np.testing.assert_allclose(*sizes, rtol=1e-3, atol=1e-4)


def least_objective(problem, resident, model):
    """Solve ``problem`` at the model's alpha, and judge the answer on the resident rows."""
    alpha, rows = model.content.training.alpha, resident.data.resident
    path = Fitter(problem.data, problem.settings).path([alpha])
    answer, family = (path.coef(0), path.intercepts[0]), problem.settings.family
    y = rows.y if family == "gaussian" else rows.y.astype(int)
    loss = objective(rows.block.to_array(), y, family, 0, 0, *answer, rows.weight)
    penalty = Fitter(resident.data, resident.settings).problem.column_penalty
    return loss + alpha * penalty.value(np.atleast_2d(path.coef(0))).sum()


@pytest.mark.parametrize("name", FITS)
def test_streamed_files(tmp_path, request, name):
    files = write_files(tmp_path, table(), "parquet" if name == "by time" else "csv")
    expected = lineal.fit(table(), features=FEATURES, **FITS[name])
    resident = problem_of(expected.content, table())
    request.getfixturevalue("spill_folder")
    streamed = problem_of(expected.content, files)
    assert streamed.data.resident is None
    values = [least_objective(one, resident, expected) for one in (streamed, resident)]
    assert values[0] == pytest.approx(values[1], rel=1e-7)
    assert_same(lineal.fit(files, features=FEATURES, **FITS[name]), expected)


@pytest.mark.parametrize("name", ["weighted lasso", "by group"])
def test_files_on_a_cluster(tmp_path, cluster, name):
    files, options = write_files(tmp_path, table()), {"features": FEATURES, **FITS[name]}
    found = lineal.fit(files, scheduler=cluster, **options)
    assert_same(found, lineal.fit(table(), **options))
    assert "scheduler" not in found.describe()["options"]


@pytest.mark.parametrize("where", ["client", "spill_folder"])
def test_a_dask_frame_is_fitted_and_scored_in_place(request, where):
    options = {"features": [*FEATURES, "joined"], "target": "spend", "time": "joined"}
    rows = table().with_columns(pl.format("${}", "income").alias("income"))
    expected = lineal.fit(rows, **options)
    request.getfixturevalue(where)
    lazy = dask_frame(rows)
    found = lineal.fit(lazy, **options)
    assert_same(found, expected)
    predictions = found.predict(lazy, keep="shop", interval=0.9)
    assert predictions.npartitions == lazy.npartitions
    assert pl.from_pandas(predictions.compute()).equals(
        found.predict(rows, keep="shop", interval=0.9)
    )
    with pytest.warns(lineal.DataWarning, match="left out 10 rows"):
        scores = [found.evaluate(one) for one in (lazy, rows)]
    assert scores[0]["rmse"] == pytest.approx(scores[1]["rmse"], rel=1e-12)


def test_the_commands_stream_by_themselves(tmp_path, request, capsys):
    files, model = write_files(tmp_path, table()), str(tmp_path / "model.json")

    def outputs():
        fit = [
            "fit",
            files,
            "--target",
            "spend",
            "--features",
            "age,city",
            "--log-target",
            "-o",
            model,
        ]
        found = []
        for command in (fit, ["evaluate", model, files], ["diagnose", model, files]):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", lineal.DataWarning)
                assert main([*command, "--json"]) == 0
            found.append(json.loads(capsys.readouterr().out))
        return found

    expected = outputs()
    request.getfixturevalue("spill_folder")
    fit, scores, diagnosis = outputs()
    assert fit["coefficients"] == pytest.approx(expected[0]["coefficients"])
    assert scores["rmse"] == pytest.approx(expected[1]["rmse"])
    assert diagnosis["verdict"] == expected[2]["verdict"] == "underfit"
    assert diagnosis["heldout"] == pytest.approx(expected[2]["heldout"])


def test_a_refused_row_is_numbered_across_partitions(tmp_path, cluster):
    rows = table().with_columns(exposure=pl.when(pl.int_range(pl.len()) != 750).then("exposure"))
    with pytest.raises(InputError, match="missing or negative in data row 751"):
        lineal.fit(write_files(tmp_path, rows), "churn", weight="exposure", scheduler=cluster)


def test_a_wide_lasso_comes_back_from_a_spill_but_is_refused_on_a_cluster(
    tmp_path, monkeypatch, cluster
):
    monkeypatch.setattr("lineal.data.spill.RESIDENT_BYTES", 0)
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 53)))
    rows.with_columns(column_0=pl.int_range(60) % 4).write_csv(file := tmp_path / "wide.csv")
    options = {"family": "multinomial", "degree": 2, "penalty": "lasso", "alpha": 0.3, "cv": 3}
    assert lineal.fit(file, "column_0", **options).content.training.converged
    with pytest.raises(InputError, match=r"5,720 coefficients.*ridge"):
        lineal.fit(file, "column_0", scheduler=cluster, **options)
