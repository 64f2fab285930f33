"""Unpenalised inference against statsmodels, published tables and NIST."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from lineal import InputError, LinearRegression, LogisticRegression
from lineal.inference.distributions import critical_value, two_sided_p

random = np.random.default_rng(0)
X = random.normal(size=(200, 3)) @ [[1, 0.8, 0], [0, 1, 0], [0, 0, 50]] + [0, 3, 1000]
DESIGN = sm.add_constant(X)
Y = X[:, 0] - X[:, 1] + random.normal(size=200) * (1 + np.abs(X[:, 0]))
BINARY = (Y > -3).astype(int)
THREE = np.digitize(Y, [-4, -2])
WEIGHTS = random.integers(1, 4, 200).astype(float)
GROUPS = random.integers(0, 25, 200)


def logistic(**options):
    return LogisticRegression(C=np.inf, **options)


def same_table(table, theirs):
    assert_allclose(table["coef"], theirs.params, rtol=1e-7)
    assert_allclose(table["std_error"], theirs.bse, rtol=1e-7)
    assert_allclose(table["p_value"], theirs.pvalues, rtol=1e-6)
    assert_allclose(table.select("lower", "upper"), theirs.conf_int(), rtol=1e-6)


@pytest.mark.parametrize("df", [1, 2.5, 7, 120, 5e4, 3e7, np.inf])
def test_the_t_distribution_is_scipys(df):
    for t in [0, 1e-9, 0.3, 1.7, 1.96, 6, 30]:
        assert two_sided_p(t, df) == pytest.approx(2 * stats.t.sf(t, df), rel=1e-7)
    for level in [0.5, 0.95, 0.9999]:
        assert critical_value(level, df) == pytest.approx(stats.t.isf((1 - level) / 2, df), 1e-8)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("form", ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"])
def test_least_squares_errors(form, weights):
    options = {"cluster": GROUPS} if form == "cluster" else {"covariance": form}
    table = LinearRegression().fit(X, Y, weights).summary(X, Y, weights, **options)
    theirs = sm.WLS(Y, DESIGN, 1.0 if weights is None else weights).fit(
        cov_type="nonrobust" if form == "classical" else form,
        cov_kwds={"groups": GROUPS} if form == "cluster" else None,
        use_t=True,
    )
    assert table["term"][0] == "(intercept)"
    same_table(table, theirs)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_least_squares_statistics_and_intervals(weights):
    ours = LinearRegression().fit(X, Y, weights).inference(X, Y, weights, level=0.9)
    theirs = sm.WLS(Y, DESIGN, 1.0 if weights is None else weights).fit()
    names = {"r2": "rsquared", "adjusted_r2": "rsquared_adj", "f": "fvalue", "aic": "aic"}
    for name, their_name in (names | {"f_p_value": "f_pvalue", "bic": "bic"}).items():
        assert ours.statistics[name] == pytest.approx(getattr(theirs, their_name), rel=1e-8)
    new_weights = None if weights is None else weights[:5]
    frame = theirs.get_prediction(DESIGN[:5], weights=new_weights).summary_frame(0.1)
    assert_allclose(ours.predict(X[:5], new_weights), frame.drop(columns="mean_se"), rtol=1e-8)
    assert "r2" in repr(ours)


def test_influence_and_variance_inflation():
    linear = LinearRegression().fit(X, Y).inference(X, Y), sm.OLS(Y, DESIGN)
    glm = sm.GLM(BINARY, DESIGN, sm.families.Binomial())
    for ours, theirs in [linear, (logistic().fit(X, BINARY).inference(X, BINARY), glm)]:
        influence = theirs.fit(**({"tol": 1e-13} if theirs is glm else {})).get_influence()
        assert_allclose(ours.influence()["leverage"], influence.hat_matrix_diag, rtol=1e-6)
        assert_allclose(ours.influence()["cooks_distance"], influence.cooks_distance[0], rtol=1e-6)
        inflation = [variance_inflation_factor(DESIGN, j) for j in (1, 2, 3)]
        assert_allclose(ours.table["vif"][1:], inflation, rtol=1e-8)


def test_logistic_regression_with_an_offset():
    offset = np.sin(np.arange(200))
    ours = logistic().fit(X, BINARY, offset=offset).inference(X, BINARY, offset=offset)
    theirs = sm.GLM(BINARY, DESIGN, sm.families.Binomial(), offset=offset).fit(tol=1e-13)
    same_table(ours.table, theirs)
    assert_allclose(ours.table["odds_ratio"], np.exp(theirs.params), rtol=1e-6)
    for name in ("deviance", "null_deviance", "aic"):
        assert ours.statistics[name] == pytest.approx(getattr(theirs, name), rel=1e-7)
    frame = theirs.get_prediction(DESIGN[:5], offset=offset[:5]).summary_frame()
    assert_allclose(ours.predict(X[:5], offset=offset[:5]), frame.drop(columns="mean_se"), 1e-6)


def test_logistic_sandwiches():
    model, theirs = logistic().fit(X, BINARY), sm.Logit(BINARY, DESIGN)
    same_table(model.summary(X, BINARY, covariance="HC0"), theirs.fit(cov_type="HC0", disp=0))
    clustered = theirs.fit(cov_type="cluster", cov_kwds={"groups": GROUPS}, disp=0)
    assert_allclose(model.summary(X, BINARY, cluster=GROUPS)["std_error"], clustered.bse, 1e-7)


@pytest.mark.parametrize("form", ["classical", "HC0"])
def test_several_classes(form):
    ours = logistic().fit(X, THREE).inference(X, THREE, covariance=form)
    theirs = sm.MNLogit(THREE, DESIGN).fit(disp=0, cov_type=form.replace("classical", "nonrobust"))
    centring = np.kron((np.eye(3) - 1 / 3)[:, 1:], np.eye(4))  # from against class 0 to sum zero
    variances = np.diag(centring @ theirs.cov_params() @ centring.T)
    assert_allclose(ours.table["std_error"], np.sqrt(variances), rtol=1e-6)

    def log_odds(coef):
        odds = np.exp(np.append(0, coef.reshape(2, 4) @ DESIGN[0]))
        return np.log(odds[1] / (odds.sum() - odds[1]))

    coef = theirs.params.T.ravel()
    slope = np.array([log_odds(coef + 1e-30j * unit).imag for unit in np.eye(8)]) * 1e30
    bound = log_odds(coef) + stats.norm.isf(0.025) * np.sqrt(slope @ theirs.cov_params() @ slope)
    assert ours.predict(X[:1])["upper_1"][0] == pytest.approx(1 / (1 + np.exp(-bound)), rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"covariance": "HC3"}, {"covariance": "robust"}])
@pytest.mark.parametrize(("model", "y"), [(LinearRegression(), Y), (logistic(), BINARY)])
def test_frequency_weights_are_repeated_rows(model, y, options):
    rows = np.arange(200).repeat(WEIGHTS.astype(int))
    repeated = model.fit(X[rows], y[rows]).inference(X[rows], y[rows], **options)
    weighted = model.fit(X, y, WEIGHTS).inference(X, y, WEIGHTS, weight_type="frequency", **options)
    assert_allclose(weighted.table["p_value"], repeated.table["p_value"], rtol=1e-7)
    assert weighted.statistics == pytest.approx(repeated.statistics, rel=1e-7)


def test_sampling_weights_have_no_scale():
    tables = [
        logistic().fit(X, BINARY, w).summary(X, BINARY, w, weight_type="sampling")
        for w in (WEIGHTS, 1e6 * WEIGHTS)
    ]
    assert_allclose(*(table["std_error"] for table in tables), rtol=1e-7)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_many_rows_and_many_clusters(storage):
    random = np.random.default_rng(1)
    X = random.normal(size=(40_000, 30)) * (random.random((40_000, 30)) < 0.5)
    y, groups = X[:, 0] + random.normal(size=len(X)), random.zipf(1.3, len(X)) % 5000
    model, theirs = LinearRegression().fit(storage(X), y), sm.OLS(y, sm.add_constant(X))
    assert_allclose(model.summary(storage(X), y)["std_error"], theirs.fit().bse, rtol=1e-8)
    clustered = theirs.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert_allclose(model.summary(storage(X), y, cluster=groups)["std_error"], clustered.bse, 1e-8)


def test_aliased_columns_are_named_and_the_rest_keep_their_errors():
    frame = pl.DataFrame(X, list("abc")).with_columns(total=pl.col("a") + pl.col("b"), flat=7.0)
    ours = LinearRegression().fit(frame, Y).inference(frame, Y)
    assert sorted(ours.aliased) == [["a", "b", "total"], ["flat"]]
    assert ours.table["aliased"].to_list() == [False, True, True, False, True, True]
    assert_allclose(ours.table["std_error"].drop_nulls(), sm.OLS(Y, DESIGN).fit().bse[[0, 3]], 1e-8)


def test_a_text_column_is_reported_against_its_first_level():
    frame = pl.DataFrame({"a": X[:, 0], "kind": np.array(list("pqr"))[GROUPS % 3]})
    table = LinearRegression().fit(frame, Y).summary(frame, Y)
    design = np.column_stack([DESIGN[:, :2], GROUPS % 3 == 1, GROUPS % 3 == 2])
    same_table(table.filter(pl.col("term") != "kind=p"), sm.OLS(Y, design).fit())


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_change_a_p_value(unit):
    table = LinearRegression().fit(X * unit, Y).summary(X * unit, Y)
    assert_allclose(table["p_value"], sm.OLS(Y, DESIGN).fit().pvalues, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::lineal.errors.ConvergenceWarning")
def test_what_would_mislead_is_refused():
    model = LinearRegression().fit(X, Y)
    for message, call in {
        "fitted on": lambda: model.summary(X[:100], Y[:100]),
        "nothing over": lambda: LinearRegression().fit(X[:4], Y[:4]).summary(X[:4], Y[:4]),
        "on its bound": lambda: LinearRegression(positive=True).fit(X, Y).summary(X, Y),
        "firth": lambda: logistic().fit(X, X[:, 0] > 0).summary(X, X[:, 0] > 0),
        "covariance must": lambda: model.summary(X, Y, covariance="HC9"),
        "one label": lambda: model.summary(X, Y, cluster=[1, 2]),
        "2 or more": lambda: model.summary(X, Y, cluster=0 * GROUPS),
        "level must": lambda: model.summary(X, Y, level=95),
        "one target": lambda: LinearRegression().fit(X, X[:, :2]).summary(X, X[:, :2]),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_nist_certified_values(public_data):
    for name, case in json.loads((public_data / "expected.json").read_text())["nist"].items():
        table, certified = (
            pl.read_csv(public_data / case["file"], infer_schema_length=None),
            case["published"],
        )
        X, y = table.drop("y").cast(pl.Float64).to_numpy(), table["y"].cast(pl.Float64).to_numpy()
        model = LinearRegression(degree=case["degree"], fit_intercept=case["intercept"]).fit(X, y)
        ours, errors = model.inference(X, y), np.array(certified["se"], float)
        exact = 0 if errors.any() else 1e-9  # two sets have no noise
        assert_allclose(ours.table["std_error"], errors, rtol=1e-9, atol=exact, err_msg=name)
        assert ours.statistics["r2"] == pytest.approx(float(certified["r2"]), rel=1e-9), name


def test_the_prostate_and_heart_disease_tables(public_data):
    cases = json.loads((public_data / "expected.json").read_text())["cases"]
    case, table = cases["esl_prostate_table_3_2"], pl.read_csv(public_data / "esl/prostate.csv")
    X = table.select(case["terms"][1:]).to_numpy()
    X, train = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), (table["train"] == "T").to_numpy()
    X, y = X[train], table["lpsa"].to_numpy()[train]
    assert_allclose(LinearRegression().fit(X, y).summary(X, y)["t"], case["recomputed"]["z"], 1e-9)
    table = pl.read_csv(public_data / "esl/saheart.csv").with_columns(
        pl.col("famhist") == "Present"
    )
    for case in (cases["esl_saheart_table_4_2"], cases["esl_saheart_table_4_3"]):
        X, y = table.select(case["terms"][1:]), table["chd"]
        assert_allclose(logistic().fit(X, y).summary(X, y)["z"], case["recomputed"]["z"], 1e-7)
