"""Large and extreme tables, and failing disks: the right answer or one line, and nothing lost."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.tables.samples import EXAMPLES

MODEL = Path(__file__).parents[1] / "tables" / "format-1.json"
ROW = pl.int_range(pl.len())


def line(rows=200):
    x, z, noise = np.random.default_rng(0).normal(size=(3, rows))
    y = 2 * x + z + noise
    return pl.DataFrame({"x": x, "z": z, "y": y, "w": np.exp(z), "c": np.where(y > 0, "a", "b")})


@pytest.fixture
def fit(run):
    def command(table, target, *words, status=0):
        table.write_csv("rows.csv")
        printed = run("fit", "rows.csv", "--target", target, "--json", *words, status=status)
        assert "warning" not in printed.err
        return printed.err if status else json.loads(printed.out)

    return command


@pytest.mark.parametrize("unit", [1e150, 1e-150])
@pytest.mark.parametrize("column", ["x", "y", "w"])
def test_extreme_units_give_the_same_model_and_scores(run, fit, column, unit):
    found = []
    for factor in (1.0, unit):
        table = line().drop("c").with_columns(pl.col(column) * factor)
        slope = fit(table, "y", "--weight", "w", "-o", "model.json")["coefficients"]["x"]
        scores = json.loads(run("evaluate", "model.json", "rows.csv", "--json").out)
        slope *= {"x": factor, "y": 1 / factor, "w": 1}[column]
        found.append([slope, scores["r2"], scores["std_error"]["r2"]])
    np.testing.assert_allclose(*found, rtol=1e-8)


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        (pl.col("x") * 1e200, ["y"], "column 'x' has the value"),
        (pl.col("x") * 1e-200, ["y", "--degree", "2"], "column 'x' varies by less"),
        (pl.col("y") * 1e200, ["y"], "the target 'y' has the value"),
        (pl.col("y").exp() * 1e-310, ["y", "--log-target"], "the target 'y' varies by less"),
        (pl.col("w") * 1e250, ["y"], "over 1e200 in data row 1; rescale"),
        (pl.when(ROW == 0).then(1e150).otherwise("w").alias("w"), ["y"], "one value of 'y'"),
        (pl.when(ROW == 0).then(1e150).otherwise("w").alias("w"), ["c"], "has under 1e-15"),
        (pl.format("C{}", ROW).alias("c"), ["c"], "over 100 different values"),
        (pl.col("x"), ["y", "--degree", "9" * 30], "from 1 to 10"),
    ],
)
def test_tables_past_the_limits_are_refused_in_their_own_words(fit, change, words, message):
    said = fit(line().with_columns(change), *words, "--features", "x,z", "--weight", "w", status=2)
    assert message in said and said.count("\n") == 1


def test_thousands_of_columns(fit):
    X = np.random.default_rng(0).normal(size=(100, 3000)).round(4)
    table = pl.DataFrame(X).with_columns(y=3 * X[:, 7] - 2 * X[:, 2999])
    found = fit(table, "y", "--penalty", "lasso", "--alpha", "0.01")["coefficients"]
    assert (found.pop("column_7"), found.pop("column_2999")) == pytest.approx((3, -2), abs=0.05)
    assert max(map(abs, found.values())) < 0.01
    assert "over the limit" in fit(table, "y", "--degree", "10", status=2)


def test_levels_past_the_limit_are_pooled(fit):
    level = np.arange(60_000) % 12_000
    table = line(60_000).select("x", "y", shop=pl.format("S{}", pl.Series(level)))
    found = fit(table, "y", "--alpha", "0.001")["coefficients"]
    assert len(found) == 1 + 10_000 and "shop=(other)" in found
    assert found["x"] == pytest.approx(2, abs=0.03)


def test_as_many_classes_as_the_limit(run, fit):
    table = line(500).select(x=ROW % 100 + 0.5, c=pl.format("C{}", ROW % 100))
    assert len(fit(table, "c", "--alpha", "1", "-o", "model.json")["classes"]) == 100
    scored = pl.read_csv(run("predict", "model.json", "rows.csv").out.encode())
    np.testing.assert_allclose(scored.drop("prediction").sum_horizontal(), 1)


def test_a_fit_that_cannot_be_saved_is_still_shown(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    line().drop("c").write_csv("rows.csv")
    Path("model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    printed = run("fit", "rows.csv", "--target", "y", "-o", "model.json", status=1)
    assert "RMSE" in printed.out and printed.out.endswith("Not saved\n")
    assert printed.err.endswith("model.json: No space left on device\n")
    assert sorted(os.listdir()) == ["model.json", "rows.csv"]
    assert Path("model.json").read_text() == "old"


def test_a_read_only_folder_is_refused_before_the_fit(run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # An administrator may write anywhere.
    words = ["fit", EXAMPLES / "credit.csv", "--target", "Status", "-o", "model.json"]
    assert "read-only" in run(*words, status=2).err


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_in_the_middle_of_a_save_leaves_the_old_file(tmp_path, sent):
    script = (
        "import os, signal, sys\n"
        "from lineal.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"os.fsync = lambda _: signal.raise_signal({int(sent)})\n"
        "sys.exit(main())"
    )
    output = tmp_path / "scored.csv"
    output.write_text("old")
    words = ["predict", MODEL, EXAMPLES / "credit.csv", "-o", output]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert output.read_text() == "old"
    if sent == signal.SIGINT:
        assert (done.returncode, done.stderr) == (1, "lineal: error: interrupted\n")
        assert list(tmp_path.iterdir()) == [output]
    else:
        assert done.returncode == -sent
