"""A table model's numbers, against independent answers and invariances."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

import lineal
from lineal.solvers import solve_path
from lineal.tables.fitting import problem_of
from tests.tables.samples import TARGETS, fitted, mixed, quietly

PLAIN = ("age", "city", "member")
FORMULA = "y ~ age + C(city, Treatment('Oslo')) + member"


def coefficients(model):
    return dict(model.coefficients().select("term", "coef").rows())


def design(table):
    age = table["age"].to_numpy()
    dummies = table.select("city", "member").to_dummies().to_numpy()
    return np.column_stack([(age - age.mean()) / age.std(), dummies])


def test_unpenalised_coefficients_are_the_textbook_ones():
    table = mixed().to_pandas()
    for target, reference in [
        ("spend", smf.ols(FORMULA, table.assign(y=table.spend)).fit()),
        ("churn", smf.logit(FORMULA, table.assign(y=1 * (table.churn == "left"))).fit(disp=0)),
    ]:
        ours = coefficients(fitted(target, PLAIN, penalty="none"))
        order = ["(intercept)", "city=Lima", "city=Pune", "member=true", "age"]
        assert_allclose([ours[term] for term in order], reference.params, rtol=1e-7)


def test_unpenalised_multinomial_probabilities_are_the_textbook_ones():
    table = mixed().to_pandas()
    reference = smf.mnlogit(FORMULA, table.assign(y=table.tier.astype("category").cat.codes))
    ours = fitted("tier", PLAIN, penalty="none").predict(table).drop("prediction")
    assert_allclose(ours, reference.fit(disp=0).predict(), atol=1e-7)


def test_alpha_applies_to_standardised_numbers_and_every_level():
    table, rows = mixed(), mixed().height
    ridge = Ridge(0.3 * rows).fit(design(table), table["spend"])
    ours = fitted("spend", PLAIN, alpha=0.3).predict(table)["prediction"]
    assert_allclose(ours, ridge.predict(design(table)), rtol=1e-8)
    logistic = LogisticRegression(C=1 / (0.02 * rows), solver="newton-cholesky", tol=1e-12)
    logistic.fit(design(table), table["churn"] == "left")
    ours = fitted("churn", PLAIN, alpha=0.02).predict(table)["probability"]
    assert_allclose(ours, logistic.predict_proba(design(table))[:, 1], atol=1e-7)


def test_an_odds_ratio_is_the_ratio_of_predicted_odds():
    model = fitted("churn", PLAIN)
    pair = {"age": [30, 30], "city": ["Oslo", "Pune"], "member": [True, True]}
    chance = model.predict(pair)["probability"].to_numpy()
    row = model.coefficients().row(by_predicate=pl.col("term") == "city=Pune", named=True)
    odds = chance / (1 - chance)
    assert (row["reference"], row["odds_ratio"]) == ("Oslo", pytest.approx(odds[1] / odds[0]))


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elastic-net"])
def test_the_reference_level_does_not_change_predictions(penalty):
    table = mixed(300).with_columns(city=pl.Series(["a", "b", "c"] * 100))
    renamed = table.with_columns(pl.col("city").replace({"a": "z"}))  # ties go by name
    options = {"features": PLAIN, "penalty": penalty, "alpha": 0.003}
    first, second = (lineal.fit(one, "churn", **options) for one in (table, renamed))
    assert [one.describe()["references"]["city"] for one in (first, second)] == ["a", "b"]
    assert_allclose(
        first.predict(table)["probability"], second.predict(renamed)["probability"], atol=1e-7
    )


@pytest.mark.parametrize("penalty", ["auto", "elastic-net", "none"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-6, 1e5), (1e150, 1), (1e-150, 1e-150)])
def test_units_do_not_change_the_model(penalty, x_unit, y_unit):
    table = mixed().with_columns(pl.col("age") * x_unit, pl.col("spend") * y_unit)
    scaled = lineal.fit(table, "spend", features=PLAIN, penalty=penalty)
    plain = fitted("spend", PLAIN, penalty=penalty)
    assert_allclose(
        scaled.predict(table)["prediction"].to_numpy() / y_unit,
        plain.predict(mixed())["prediction"],
        rtol=1e-6,
    )
    assert scaled.describe()["heldout"]["r2"] == pytest.approx(plain.describe()["heldout"]["r2"])


def test_weights_are_repeated_rows():
    table = mixed().with_columns(w=pl.int_range(pl.len()) % 3)
    repeated = table[np.repeat(np.arange(table.height), table["w"])]
    options = {"features": ["age", "income", "city"], "alpha": 0.05, "degree": 2}
    weighted = lineal.fit(table, "churn", weight="w", **options)
    assert "Left out 134 rows with a weight of zero." in weighted.describe()["notes"]
    assert coefficients(weighted) == pytest.approx(
        coefficients(lineal.fit(repeated, "churn", **options)), rel=1e-6
    )


def test_a_polynomial_is_reported_in_the_datas_units():
    x, z = np.random.default_rng(0).normal([[5], [-20]], [[1], [4]], (2, 60))
    table = {"x": x, "z": z, "y": 1 + 2 * x - z + 3 * x**2 + 0.5 * x * z}
    expected = {"(intercept)": 1, "x": 2, "z": -1, "x^2": 3, "x*z": 0.5, "z^2": 0}
    model = lineal.fit(table, "y", degree=2, penalty="none")
    assert coefficients(model) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("degree", [1, 3])
def test_auto_degree_finds_the_true_one_far_from_zero(degree):
    random = np.random.default_rng(1)
    x = random.uniform(-2, 2, 500)
    table = {"x": x + 1e6, "y": x**degree - 0.5 * x + random.normal(0, 0.3, 500)}
    model = lineal.fit(table, "y", degree="auto").describe()
    assert (model["degree"], model["heldout"]["rmse"]) == (degree, pytest.approx(0.3, rel=0.1))


def test_a_logged_target_is_predicted_without_bias():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    table = pl.DataFrame({"x": x, "y": np.exp(1 + 0.5 * x + random.normal(size=len(x)))})
    model = lineal.fit(table, "y", log_target=True)
    assert model.predict({"x": [0]})["prediction"][0] == pytest.approx(np.exp(1.5), rel=0.03)
    heldout = model.describe()["heldout"]["rmse"]
    assert heldout == pytest.approx(model.evaluate(table)["rmse"], rel=0.01)


def test_costs_set_the_threshold():
    model = fitted("churn", cost="fn=4,fp=1")
    scored = model.predict(mixed())
    assert model.describe()["threshold"] == 0.2
    assert ((scored["probability"] >= 0.2) == (scored["prediction"] == "left")).all()
    missed = (scored["prediction"] == "stayed") & (mixed()["churn"] == "left")
    alarms = (scored["prediction"] == "left") & (mixed()["churn"] == "stayed")
    assert model.evaluate(mixed())["cost"] == pytest.approx(4 * missed.mean() + alarms.mean())


def test_the_choice_of_positive_class_only_mirrors_the_model():
    left, stayed = fitted("churn", PLAIN), fitted("churn", PLAIN, positive=" STAYED")
    assert (left.describe()["positive"], stayed.describe()["positive"]) == ("left", "stayed")
    assert_allclose(left.coefficients()["coef"], -stayed.coefficients()["coef"], rtol=1e-6)


def test_one_standard_error_rule_is_stronger():
    alphas = [fitted("spend", rule=rule).describe()["alpha"] for rule in ("min", "1se")]
    assert alphas[0] < alphas[1]


def test_metrics_match_scikit_learn():
    table = mixed(900, seed=5)
    guess, ours = (
        quietly(use, table) for use in (fitted("spend").predict, fitted("spend").evaluate)
    )
    pair = table["spend"], guess["prediction"]
    assert ours["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert ours["r2"] == pytest.approx(metrics.r2_score(*pair))
    errors = (pair[0] - pair[1]).abs()
    assert ours["mae"] == pytest.approx(errors.mean())
    assert ours["std_error"]["mae"] == pytest.approx(errors.std(ddof=0) / 30)

    guess, ours = fitted("churn").predict(table), fitted("churn").evaluate(table)
    truth, chance = table["churn"] == "left", guess["probability"]
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(truth, chance))
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(truth, chance), abs=1e-4)
    assert ours["brier"] == pytest.approx(metrics.brier_score_loss(truth, chance))
    assert ours["recall"] == pytest.approx(metrics.recall_score(truth, chance > 0.5))
    assert ours["precision"] == pytest.approx(metrics.precision_score(truth, chance > 0.5))
    share = np.full(900, (mixed()["churn"] == "left").mean())
    assert ours["baseline"]["log_loss"] == pytest.approx(metrics.log_loss(truth, share))

    guess, ours = fitted("tier").predict(table), fitted("tier").evaluate(table)
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(table["tier"], guess[:, 1:]))
    assert ours["accuracy"] == pytest.approx((guess["prediction"] == table["tier"]).mean())


def test_standard_errors_match_the_spread_between_samples():
    runs = [fitted("churn", PLAIN).evaluate(mixed(200, seed)) for seed in range(1, 61)]
    for metric in ("log_loss", "auc", "recall"):
        claimed = np.mean([run["std_error"][metric] for run in runs])
        assert claimed == pytest.approx(np.std([run[metric] for run in runs]), rel=0.25)


@pytest.mark.parametrize("target", TARGETS)
def test_a_saved_models_problem_has_that_model_as_its_answer(target):
    model = fitted(target, ("age", "income", "city"), degree=2)
    problem = problem_of(model.content, mixed())
    assert problem.data.n_columns == len(model.content.recipe.terms())
    path = solve_path(problem.data, problem.settings, [model.content.training.alpha])
    assert_allclose(np.atleast_2d(path.coef(0)).T[:6], model.content.arrays()[1][:6], atol=1e-4)


def test_separation_is_told_once_and_names_the_column():
    table = {"dose": range(40), "cured": [0] * 20 + [1] * 20}
    with pytest.warns(lineal.ConvergenceWarning, match="dose") as caught:
        model = lineal.fit(table, "cured", penalty="none")
    assert len(caught) == 1 and not model.describe()["converged"]
    assert lineal.fit(table, "cured").evaluate(table)["accuracy"] == 1


def test_a_libsvm_file_gives_the_model_of_the_same_table(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3)) * (random.random((200, 3)) < 0.4)
    y = np.where(X @ [2, -1, 0] + random.logistic(size=200) > 0, 1, -1)
    lines = (" ".join(f"{j + 1}:{value}" for j, value in enumerate(row) if value) for row in X)
    path = tmp_path / "rows.svm"
    path.write_text("".join(f"{label} {line}\n" for label, line in zip(y, lines, strict=True)))
    table = pl.DataFrame(X, ["1", "2", "3"]).with_columns(label=y)
    sparse, dense = lineal.fit(path, penalty="none"), lineal.fit(table, "label", penalty="none")
    assert_allclose(sparse.predict(path), dense.predict(table), atol=1e-8)
    assert sparse.evaluate(path)["auc"] == pytest.approx(dense.evaluate(table)["auc"], abs=1e-4)
    assert_allclose(sparse.coefficients()["size"][1:], dense.coefficients()["size"][1:], 1e-6)


def straight_line(y_unit=1.0, weight=1.0):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    return pl.DataFrame({"x": x, "y": (2 * x + noise) * y_unit, "w": np.full(200, weight)})


def test_a_huge_target_keeps_the_one_standard_error_rule():
    plain, huge = (lineal.fit(straight_line(u), "y", drop="w", rule="1se") for u in (1.0, 1e149))
    assert coefficients(huge)["x"] / 1e149 == pytest.approx(coefficients(plain)["x"], rel=1e-9)


@pytest.mark.parametrize(
    ("table", "message"),
    [(straight_line(y_unit=1e-200), "'y' varies by less"), (straight_line(weight=1e307), "'w'")],
)
def test_magnitudes_past_the_limits_are_refused(table, message):
    with pytest.raises(lineal.InputError, match=message):
        lineal.fit(table, "y", weight="w")
