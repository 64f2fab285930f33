"""Standard errors, importance and intervals of table models."""

import io
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import lineal
from lineal.cli import main
from tests.tables.samples import EXAMPLES, TARGETS, fitted, mixed

TABLE = mixed().with_columns(
    shop=np.arange(400) % 40, weight=np.random.default_rng(0).uniform(100, 900, 400)
)
FEATURES = ("age", "city")


def design(terms, table=TABLE):
    def column(term):
        name, _, level = term.partition("=")
        return table[name] == level if level else table["age"] ** (2 if "^" in term else 1)

    return sm.add_constant(np.array([column(term) for term in terms[1:]], float).T)


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"group": "shop"}, {"weight": "weight"}])
def test_unpenalised_errors_are_statsmodels(options):
    model = lineal.fit(TABLE, "spend", features=FEATURES, penalty="none", **options)
    terms = model.coefficients()
    weights = TABLE["weight"].to_numpy() if "weight" in options else 1.0
    theirs = sm.WLS(TABLE["spend"].to_numpy(), design(terms["term"]), weights).fit(
        cov_type="cluster" if "group" in options else "HC1" if "weight" in options else "nonrobust",
        cov_kwds={"groups": TABLE["shop"].to_numpy()} if "group" in options else None,
        use_t=True,
    )
    assert_allclose(terms["p_value"], theirs.pvalues, rtol=1e-6)
    assert_allclose(terms.select("lower", "upper"), theirs.conf_int(), rtol=1e-7)
    assert theirs.scale  # is cached before the intervals take the clusters' degrees of freedom
    theirs._results.df_resid = 39 if "group" in options else theirs.df_resid
    frame = theirs.get_prediction(design(terms["term"]), weights=np.mean(weights)).summary_frame(
        0.2
    )
    names = ["mean_lower", "mean_upper", "lower", "upper"]
    assert_allclose(model.predict(TABLE, interval=0.8)[names], frame.iloc[:, 2:], rtol=1e-7)


def test_a_probabilitys_interval_is_statsmodels():
    model = fitted("churn", features=FEATURES, penalty="none")
    terms = model.coefficients()
    y = (TABLE["churn"] == model.describe()["positive"]).to_numpy()
    theirs = sm.GLM(y, design(terms["term"]), sm.families.Binomial()).fit(tol=1e-13)
    assert_allclose(terms["std_error"], theirs.bse, rtol=1e-6)
    assert model.describe()["inference"]["statistics"]["aic"] == pytest.approx(theirs.aic)
    bounds = model.predict(TABLE, interval=0.95)["lower", "upper"]
    assert_allclose(bounds, theirs.get_prediction().conf_int(), rtol=1e-6)


def test_several_classes_agree_with_the_estimator():
    model = fitted("tier", features=FEATURES, penalty="none")
    X, y = TABLE.select(FEATURES), TABLE["tier"]
    theirs = lineal.LogisticRegression(C=np.inf).fit(X, y).inference(X, y).predict(X)
    assert_allclose(model.predict(X, interval=0.95)[theirs.columns], theirs, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"alpha": 30.0}])
def test_penalised_prediction_intervals_cover_new_rows(options):
    model = lineal.fit(mixed(3000), "spend", features=FEATURES, log_target=True, **options)
    new = mixed(20_000, seed=1)
    bounds = model.predict(new, interval=0.95)
    assert 0.93 <= new["spend"].is_between(bounds["lower"], bounds["upper"]).mean() <= 0.97
    assert "p_value" not in model.coefficients().columns


@pytest.mark.filterwarnings("ignore::lineal.DataWarning")
def test_intervals_widen_for_unseen_levels_and_far_values():
    rows = {"age": [40, 40, 400], "city": ["Oslo", "Rome", "Oslo"]}
    bounds = fitted("spend", features=FEATURES).predict(rows, interval=0.95)
    widths = bounds["upper"] - bounds["lower"]
    assert min(widths[1:]) > 1.05 * widths[0]


@pytest.mark.parametrize("options", [{}, {"weight": "weight"}, {"group": "shop"}])
@pytest.mark.parametrize("target", ["spend", "churn"])
def test_the_rarest_level_has_the_widest_interval(target, options):
    # Identical rows have identical residuals, which a sandwich alone would take for certainty.
    twins = TABLE.head(1).with_columns(city=pl.lit("Rome"))
    table = pl.concat([TABLE, *[twins] * 5])
    terms = lineal.fit(table, target, features=FEATURES, **options).coefficients()
    assert terms.filter(column="city").sort("std_error")["rows"][-1] == 5


@pytest.mark.parametrize(
    ("target", "options"),
    [("spend", {"weight": "weight"}), ("churn", {"firth": True}), ("tier", {"degree": 2})],
)
def test_streamed_rows_give_the_same_errors_and_verdict(monkeypatch, tmp_path, target, options):
    TABLE.write_parquet(file := tmp_path / "rows.parquet")
    resident = lineal.fit(file, target, features=FEATURES, **options)
    verdict = resident.diagnose(file).verdict
    monkeypatch.setenv("LINEAL_RESIDENT_MB", "0")
    streamed = lineal.fit(file, target, features=FEATURES, **options)
    assert_allclose(*(one.coefficients()["std_error"] for one in (streamed, resident)), rtol=1e-3)
    assert streamed.diagnose(file).verdict == verdict


def test_importance_is_the_spread_of_a_columns_part_in_any_units():
    for degree in (1, 2):
        model = fitted("spend", features=FEATURES, degree=degree)
        for column, other in [("age", {"city": pl.lit("Oslo")}), ("city", {"age": 40.0})]:
            part = model.predict(TABLE.with_columns(**other))["prediction"]
            assert model.describe()["importance"][column] == pytest.approx(part.std(ddof=0), 1e-6)
    income = fitted("churn").coefficients().row(by_predicate=pl.col("term") == "income", named=True)
    assert (income["per"], income["effect"]) == (10_000, income["coef"] * 10_000)


def test_aliased_columns_are_named():
    table = TABLE.with_columns(months=pl.col("age") * 12)
    model = lineal.fit(table, "spend", features=[*FEATURES, "months"])
    assert model.coefficients().filter(pl.col("std_error").is_null())["term"].to_list() == [
        "age",
        "months",
    ]
    assert "'months'" in model.describe()["inference"]["notes"][0]


def test_firth_is_the_remedy_for_separation(capsys, tmp_path):
    table = pl.DataFrame({"dose": np.arange(30.0), "cured": np.arange(30) > 12})
    with pytest.warns(lineal.ConvergenceWarning, match="Firth"):
        separated = lineal.fit(table, "cured", penalty="none")
    assert not separated.coefficients()["std_error"].count()
    with pytest.raises(lineal.InputError, match="--firth"):
        separated.predict(table, interval=0.9)
    table.write_csv(tmp_path / "doses.csv")
    assert not main(["fit", str(tmp_path / "doses.csv"), "--target", "cured", "--firth", "--json"])
    printed = json.loads(capsys.readouterr().out)
    theirs = lineal.LogisticRegression(firth=True).fit(table["dose",], table["cured"])
    assert printed["coefficients"]["dose"] == pytest.approx(theirs.coef_[0, 0])
    assert "Firth" in printed["inference"]["method"]
    assert lineal.fit(table, "cured", firth=True).diagnose(table).heldout < 0.3
    with pytest.raises(lineal.InputError, match="--firth"):
        lineal.fit(table, "cured", firth=True, penalty="lasso")


@pytest.mark.parametrize("target", TARGETS)
def test_intervals_survive_saving_and_bad_levels_are_refused(tmp_path, target):
    fitted(target).save(tmp_path / "model.json")
    loaded = lineal.load(tmp_path / "model.json")
    assert_frame_equal(
        loaded.predict(TABLE, interval=0.9), fitted(target).predict(TABLE, interval=0.9)
    )
    with pytest.raises(lineal.InputError, match="between 0 and 1"):
        loaded.predict(TABLE, interval=95)
    fields = json.loads((tmp_path / "model.json").read_text())
    fields["uncertainty"]["noise"]["columns"] -= 1
    (tmp_path / "model.json").write_text(json.dumps(fields))
    with pytest.raises(lineal.InputError, match="covariance"):
        lineal.load(tmp_path / "model.json")


def test_the_interval_command_needs_no_scipy(tmp_path):
    fitted("spend").save(tmp_path / "model.json")
    TABLE.write_parquet(tmp_path / "rows.parquet")
    words = [
        "-X",
        "importtime",
        "-m",
        "lineal",
        "predict",
        "model.json",
        "rows.parquet",
        "--interval",
        "0.95",
    ]
    done = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True)
    assert pl.read_csv(io.StringIO(done.stdout)).columns == ["prediction", "lower", "upper"]
    assert not {"scipy", "numba", "sklearn"} & set(done.stderr.split())


def test_diagnose_runs_in_a_process_of_its_own(tmp_path):
    fitted("spend").save(tmp_path / "model.json")
    TABLE.write_parquet(tmp_path / "rows.parquet")
    words = [sys.executable, "-m", "lineal", "diagnose", "model.json", "rows.parquet"]
    assert b"Verdict: good" in subprocess.run(words, cwd=tmp_path, capture_output=True).stdout


def test_classes_that_a_penalty_alone_keeps_finite_get_no_intervals():
    model = lineal.fit(EXAMPLES / "penguins.csv", "species")
    assert "almost perfectly" in model.describe()["inference"]["notes"][0]
