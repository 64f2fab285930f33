"""What the report says, which rows it judges by, and that writing it loses nothing."""

import json
import re
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import lineal
from lineal.cli import main
from lineal.report import figures, page
from lineal.report.effects import effects_of
from lineal.report.unseen import unseen_predictions
from lineal.tables.diagnosis import inquiry_of

FEATURES = ["a", "b", "city"]


def unseen(model, rows):
    return unseen_predictions(model.content, inquiry_of(model.content, rows)[0].study)


def text_of(path):
    return " ".join(
        re.sub(r"<style>.*?</style>|<[^>]*>", "", path.read_text("utf-8"), flags=re.S).split()
    )


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr(figures, "_embedded", lambda count, *_: [""] * count)


def test_the_training_table_is_never_predicted_by_a_model_that_saw_it(fit):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 41)))
    model = fit(rows, "column_0", penalty="none")
    found = unseen(model, rows.reverse())
    error = np.sqrt(np.mean(found.predictions.residuals() ** 2))
    assert found.scores is None and error > 1 > 0.7 > model.evaluate(rows)["rmse"]


@pytest.mark.parametrize("target", ["amount", "sold", "size"])
def test_folds_give_the_fits_own_heldout_score(table, fit, target):
    options = {"log_target": target == "amount", "weight": "w", "alpha": 0.01}
    rows = table.with_columns(w=pl.int_range(400) % 3 + 1)
    model = fit(rows, target, features=FEATURES, **options)
    found = unseen(model, rows).predictions
    if target == "amount":
        loss = np.average((found.actual - found.predicted[:, 0]) ** 2, weights=found.weights) ** 0.5
    else:
        loss = np.average(-np.log(found.predicted[range(400), found.actual]), weights=found.weights)
    assert loss == pytest.approx(next(iter(model.content.heldout.values().values())), rel=1e-3)


@pytest.mark.parametrize("target", ["amount", "sold", "size"])
def test_another_table_of_the_same_size_is_predicted_by_the_saved_model(table, fit, target):
    model = fit(table[:200], target, features=FEATURES)
    other = table[200:].with_columns(pl.col("city").replace("Lima", "Kyiv"))
    with pytest.warns(lineal.DataWarning, match="unseen"):
        expected = model.evaluate(other)
    for name, value in unseen(model, other).scores.values().items():
        assert value == pytest.approx(expected[name])


def test_a_model_of_several_classes_and_numbers_alone_is_applied_rightly(table, fit):
    model = fit(table[:300], "size", features="a,b")
    assert unseen(model, table[:300]).scores is None
    loss = unseen(model, table[300:]).scores.values()["log_loss"]
    assert loss == pytest.approx(model.evaluate(table[300:])["log_loss"])


def test_one_columns_levels_do_not_crowd_out_the_others(table, fit):
    shop = pl.int_range(400) % 50
    rows = table.select("b", shop="shop " + shop.cast(str), y=shop * 10.0 + pl.col("b"))
    found = effects_of(fit(pl.concat([rows] * 4), "y", penalty="none").content)
    assert [line.term for line in found.shown][12:] == ["b"] and len(found.others) == 37


def test_drift_and_leaks_are_warnings_with_remedies(table, fit, tmp_path, no_pictures):
    rows, path = table.with_columns(tax=pl.col("amount") / 5), tmp_path / "report.html"
    model = fit(rows, "amount", features=[*FEATURES, "tax"])
    model.report(path, rows.with_columns(pl.col("amount") + 1))
    text = text_of(path)
    assert "'tax' all but gives away".replace("'", "&#39;") in text and "--drop it" in text
    assert "fit again on rows like these" in text and "This table" in text


def test_effects_are_in_readable_steps_by_importance(table, fit):
    model = fit(table, "sold", features=FEATURES, penalty="none")
    first, row = effects_of(model.content).shown[0], model.coefficients().row(1, named=True)
    assert (first.term, first.detail, first.importance) == ("a", "per 10", 100)
    cell, ends = first.cells[0], np.exp(10 * np.array([row["lower"], row["upper"]]))
    assert float(cell.value) == pytest.approx(np.exp(10 * row["coef"]), rel=0.01)
    assert list(map(float, cell.interval.split(" to "))) == pytest.approx(ends, rel=0.01)
    assert 50 < cell.span[0] < cell.place < cell.span[1] <= 100


def _days(table):
    return table.with_columns(
        day=pl.Series([date(2020, 1, 1) + timedelta(3 * i) for i in range(400)])
    )


ODD_MODELS = {
    "time": lambda t: (
        _days(t),
        "amount",
        {"features": "day,a", "time": "day", "log_target": True},
    ),
    "groups": lambda t: (
        t.with_columns(g=pl.int_range(400) // 10),
        "sold",
        {"features": "a", "group": "g"},
    ),
    "separated": lambda t: (t.select("a", y=pl.col("a") > 50), "y", {"penalty": "none"}),
    "firth": lambda t: (t.select("a", y=pl.col("a") > 50), "y", {"firth": True}),
    "all zero": lambda t: (t, "amount", {"features": "a", "penalty": "lasso", "alpha": 99}),
    "exact": lambda t: (t[:5].select("a", y=2e9 * pl.col("a")), "y", {"penalty": "none"}),
    "many classes": lambda t: (
        t.select("city", y=(pl.int_range(400) % 25).cast(str) + "th"),
        "y",
        {},
    ),
}


@pytest.mark.parametrize("name", ODD_MODELS)
def test_unusual_models_get_a_whole_report(table, fit, tmp_path, name):
    rows, target, options = ODD_MODELS[name](table)
    found = fit(rows, target, **options).report(tmp_path / "report.html", rows)
    text = text_of(tmp_path / "report.html")
    assert f"Verdict: {found.verdict}" in text and "Learning curve" in text
    assert not re.search(r"\b(nan|None|inf)\b", text)


def test_a_saved_model_reports_without_rows_and_the_same_each_time(table, fit, tmp_path):
    fit(table, "amount", features="a").save(tmp_path / "model.json")
    model, paths = lineal.load(tmp_path / "model.json"), [tmp_path / "1.html", tmp_path / "2.html"]
    assert [model.report(path) for path in paths] == [None, None]
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert "lineal diagnose model.json DATA" in text_of(paths[0])


@pytest.fixture
def fitting(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table["a", "city", "sold"].write_csv("data.csv")
    return ["fit", "data.csv", "--target", "sold", "-o", "model.json"]


def test_both_commands_write_it_and_keep_their_json_clean(fitting, tmp_path, capsys, no_pictures):
    assert main([*fitting, "--report", "fit.html", "--json"]) == 0
    verdict = json.loads(capsys.readouterr().out)["verdict"]
    assert main(["diagnose", "model.json", "data.csv", "--report", "again.html", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict
    assert text_of(tmp_path / "fit.html") == text_of(tmp_path / "again.html")
    assert "lineal fit data.csv --target sold" in text_of(tmp_path / "fit.html")


@pytest.mark.parametrize("path", ["absent/report.html", ".", "data.csv", "model.json"])
def test_a_bad_path_is_refused_and_nothing_is_lost(fitting, tmp_path, capsys, path):
    assert main(fitting) == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main([*fitting, "--seed", "1", "--report", path]) == 2
    assert main(["diagnose", "model.json", "data.csv", "--report", path]) == 2
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert capsys.readouterr().err.count("error:") == 2


def test_the_model_is_saved_even_if_the_report_fails(fitting, monkeypatch, capsys):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device", "report.html")

    monkeypatch.setattr(page, "write_report", full_disk)
    assert main([*fitting, "--report", "report.html"]) == 1
    assert "Saved to model.json" in capsys.readouterr().out
    assert lineal.load("model.json").content.training.rows == 400


def test_piped_rows_get_a_whole_report_without_the_slow_imports(fitting, tmp_path):
    script = (
        "import sys; from lineal.cli import main;"
        "assert main(['fit', '-', '--target', 'sold', '--report', 'report.html']) == 0;"
        "assert not sys.modules.keys() & {'sklearn', 'pandas', 'matplotlib.pyplot'}"
    )
    rows = (tmp_path / "data.csv").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=rows, check=True, capture_output=True)
    assert "400 rows, each predicted" in text_of(tmp_path / "report.html")


def test_of_many_classes_the_commonest_are_drawn_and_listed_first(table, fit):
    codes = [*range(12)] * 20 + [*range(5, 12)] * 22 + [11] * 6
    model = fit(table.with_columns(y=pl.Series([f"k{k:02}" for k in codes])), "y", features="a")
    commonest = [f"k{k:02}" for k in range(5, 12)]
    assert [label for label, _ in figures.effect_pictures(model.content)[1]] == commonest
    assert effects_of(model.content).classes[:7] == [commonest[-1], *commonest[:-1]]
    assert "4 more of the classes" in model._repr_html_()


def test_a_rare_class_does_not_lead_with_its_accuracy(table, fit):
    html = fit(table.with_columns(y=pl.int_range(400) % 25 == 0), "y", features="b")._repr_html_()
    assert "Held-out accuracy" not in html and "finds none of the rows" in html


def test_a_few_wild_predictions_are_not_blamed_on_a_lack_of_signal(fit):
    x = np.random.default_rng(0).normal(size=2000)
    html = fit(
        {"x": np.append(x, 6), "y": np.exp(np.append(x, 0))}, "y", log_target=True
    )._repr_html_()
    assert "A few very large errors" in html and "bear on the target" not in html
