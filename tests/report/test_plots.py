"""What a plot draws is what the model predicts, and what scikit-learn's metrics compute."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn import metrics

import lineal
from lineal import InputError, LinearRegression, LogisticRegression, plot
from lineal.report.predictions import Bins, Outcome, Predictions

FEATURES = ["a", "b", "city"]
FOR_ALL = [plot.learning_curve, plot.coefficient_path, plot.fitted_curve]
FOR_NUMBERS = [plot.residuals, plot.predicted_against_actual, plot.penalty_curve, plot.degree_curve]
FOR_CLASSES = [plot.roc, plot.precision_recall, plot.calibration, plot.confusion]
FOR_TWO = [plot.cost_by_threshold, plot.probabilities]
PLOTS = {
    "amount": FOR_ALL + FOR_NUMBERS,
    "sold": [plot.fitted_curve, plot.decision_boundary, *FOR_CLASSES, *FOR_TWO],
    "size": [*FOR_ALL[1:], plot.decision_boundary, *FOR_CLASSES],
}


def names_in(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def drawn(axes):
    """Any missing glyph, bad maths or collapsed layout fails."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        axes.figure.savefig(io.BytesIO(), dpi=30)
    return axes


@pytest.mark.parametrize("target", PLOTS)
@pytest.mark.parametrize("kind", ["table", "estimator"])
def test_every_plot_draws_on_the_given_axes_and_labels_them(table, fit, kind, target):
    if kind == "table":
        arguments = fit(table, target, features=FEATURES), table
    else:
        X, y = table[FEATURES].to_pandas(), table[target].to_pandas()
        arguments = (lineal.Ridge if target == "amount" else LogisticRegression)().fit(X, y), X, y
    for draw in PLOTS[target]:
        axes = Figure().add_subplot()
        assert drawn(draw(*arguments, axes=axes)) is axes
        assert axes.has_data() and axes.get_xlabel() and axes.get_ylabel()
    assert sorted(axes.get_xlabel() for axes in plot.effects(*arguments)) == FEATURES


def test_weighted_rankings_with_ties_match_scikit_learn():
    random = np.random.default_rng(1)
    p, weights = random.random(500).round(1), random.uniform(0.1, 3, 500)
    y = (random.random(500) < p).astype(np.intp)
    found = Predictions(Outcome("y", ["0", "1"]), y, np.column_stack([1 - p, p]), weights)
    ranking, given = found.ranking(1), {"sample_weight": weights}
    assert ranking.auc == pytest.approx(metrics.roc_auc_score(y, p, **given))
    assert ranking.average_precision == pytest.approx(
        metrics.average_precision_score(y, p, **given)
    )
    cells = metrics.confusion_matrix(y, p >= 0.5, **given)
    assert found.confusion() * weights.mean() == pytest.approx(cells)
    assert ranking.hits[ranking.at(0.5)] == pytest.approx(cells[1, 1])


def test_calibration_intervals_are_wilsons():
    bounds = Bins(np.zeros(1), np.array([7 / 40]), np.array([40.0])).bounds()
    expected = stats.binomtest(7, 40).proportion_ci(method="wilson")
    assert np.ravel(bounds) == pytest.approx(expected, abs=1e-4)


def test_costs_and_counts_follow_the_models_own_threshold(table, fit):
    model = fit(table, "sold", features=FEATURES, cost="fn=4,fp=1")
    cost = model.evaluate(table)["cost"]
    assert f"threshold 0.2: {cost:.3g}" in names_in(plot.cost_by_threshold(model, table))
    cells = metrics.confusion_matrix(table["sold"], model.predict(table)["prediction"])
    shown = [int(text.get_text().split()[0]) for text in plot.confusion(model, table).texts]
    assert shown == cells.ravel().tolist()
    priced = plot.cost_by_threshold(model, table, cost={"fn": 9})
    assert priced.lines[0].get_ydata()[-1] == pytest.approx(9 * (table["sold"] == "yes").mean())


@pytest.mark.parametrize("options", [{}, {"degree": 3}, {"log_target": True}], ids=str)
def test_an_effect_curve_is_the_prediction_with_other_columns_at_their_means(table, fit, options):
    model = fit(table, "amount", features="a,b", **options)
    x, y = plot.effects(model, columns="a")[0].lines[0].get_data()
    rows = pl.DataFrame({"a": x}).with_columns(b=table["b"].mean())
    assert y == pytest.approx(model.predict(rows)["prediction"].to_numpy())
    dots = plot.fitted_curve(model, table, column="b").collections[0].get_offsets()
    assert np.asarray(dots) == pytest.approx(table["b", "amount"].to_numpy())


@pytest.mark.parametrize("kind", ["table", "pandas", "polars"])
def test_each_level_is_drawn_at_its_own_prediction(table, fit, kind):
    frame = table[FEATURES] if kind != "pandas" else table[FEATURES].to_pandas()
    if kind == "table":
        model, frame = fit(table, "amount", features=FEATURES), None
    else:
        model = lineal.Ridge().fit(frame, table["amount"].to_numpy())
    (axes,) = plot.effects(model, frame, columns=["city"])
    cities = [text.get_text() for text in axes.get_xticklabels()]
    expected = model.predict(
        table["a", "b"].mean().join(pl.DataFrame({"city": cities}), how="cross")
    )
    expected = expected["prediction"].to_numpy() if kind == "table" else expected
    assert axes.lines[0].get_ydata() == pytest.approx(expected)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda X, y: LogisticRegression(C=100, degree=2).fit(X, y),
        lambda X, y: lineal.descend(X, y, "binomial", "newton", alpha=1e-4, degree=2),
    ],
)
def test_a_curved_boundary_lies_where_the_probability_is_a_half(fitted):
    X = np.random.default_rng(2).uniform(-1, 1, (300, 2))
    model = fitted(X, y := np.hypot(*X.T) < 0.7)
    contours = plot.decision_boundary(model, X, y).collections
    points = next(one for one in contours if not getattr(one, "filled", True)).allsegs[0][0]
    assert model.predict_proba(points)[:, 1] == pytest.approx(0.5, abs=0.01)
    assert np.hypot(*points.T) == pytest.approx(0.7, abs=0.08)


def test_the_default_column_of_a_polynomial_is_the_one_that_matters():
    X = pd.DataFrame(np.random.default_rng(4).normal(size=(100, 3)))  # Its names are numbers.
    model = LinearRegression(degree=2).fit(X, y := X[2] ** 2)
    axes = plot.fitted_curve(model, X, y)
    x, curve = axes.lines[0].get_data()
    assert axes.get_xlabel() == "2" and curve == pytest.approx(x**2)


def test_a_classifier_without_probabilities_is_ranked_but_not_calibrated(table):
    X, y = sparse.csr_array(table["a", "b"].to_numpy()), table["sold"].to_numpy()
    model = lineal.SGDClassifier(random_state=0).fit(X, y)
    auc = metrics.roc_auc_score(y, model.decision_function(X))
    assert names_in(plot.roc(model, X, y))[0] == f"yes: AUC {auc:.3f}"
    assert drawn(plot.decision_boundary(model, X, y)).get_xlabel() == "x0"
    with pytest.raises(InputError, match="needs probabilities"):
        plot.calibration(model, X, y)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(C=np.inf)], ids=str)
def test_a_penalty_curve_marks_its_choices_and_finds_a_place_for_no_penalty(table, model):
    y = table["amount" if isinstance(model, LinearRegression) else "sold"].to_numpy()
    found = lineal.diagnose(model, table["a", "b"].to_numpy(), y)
    axes, curve = drawn(plot.penalty_curve(found)), found.penalty
    assert axes.lines[0].get_ydata() == pytest.approx(curve.heldout)
    places = axes.transData.transform(axes.lines[0].get_xydata())[:, 0]
    assert (np.diff(places) > 0).all() and axes.get_xticklabels()[-1].get_text() == "none"
    marked = [line.get_ydata()[0] for line in axes.lines[2:]]
    assert marked == curve.heldout[[curve.current, curve.best, curve.simplest_near_best]].tolist()


def test_coefficients_of_both_kinds_of_model_share_their_steps(table, fit):
    X, y = table["a", "b"], table["amount"]
    models = {"table": fit(table, "amount", features="a,b", penalty="none")}
    models["estimator"] = estimator = LinearRegression().fit(X, y)
    axes = drawn(plot.coefficients(models))
    assert [text.get_text() for text in axes.get_yticklabels()] == ["a (per 10)", "b"]
    for line in axes.lines[0], axes.lines[2]:
        assert line.get_xdata() == pytest.approx(estimator.coef_ * [10, 1])


def test_names_are_drawn_as_typed(table, fit):
    odd = table.rename({"a": "$x^$", "b": "面积"}).with_columns(
        pl.col("size").replace({"S": "_small", "M": r"$\bad$"})
    )
    model = fit(odd, "size", features=["$x^$", "面积"])
    axes = drawn(plot.decision_boundary(model, odd))
    assert axes.get_xlabel() == "$x^$" and {"_small", r"$\bad$"} < set(names_in(axes))
    assert axes.get_ylabel() in ("面积", r"\u9762\u79ef")  # the second, where no font has them
    labels = drawn(plot.confusion(model, odd)).get_xticklabels()
    assert r"$\bad$" in [text.get_text() for text in labels]
    drawn(plot.coefficients(model))


def test_many_rows_do_not_make_many_marks():
    random = np.random.default_rng(3)
    X = random.normal(size=(100_000, 2))
    y = X[:, 0] + random.logistic(size=len(X))
    numeric, binary = LinearRegression().fit(X, y), LogisticRegression().fit(X, y > 0)
    pictures = [plot.residuals(numeric, X, y), plot.fitted_curve(numeric, X, y)]
    pictures += [draw(binary, X, y > 0) for draw in PLOTS["sold"]]
    for axes in pictures:
        marks = [line.get_xydata() for line in axes.lines]
        assert sum(map(len, marks + [one.get_offsets() for one in axes.collections])) < 5_000


def test_mistakes_are_told_in_one_line(table, fit):
    model, X = fit(table, "amount", features=FEATURES), table["a", "b"].to_numpy()
    classifier = LogisticRegression().fit(X, table["sold"])
    for message, call in {
        "predicts classes": lambda: plot.roc(model, table),
        "predicts a number": lambda: plot.residuals(classifier, X, table["sold"]),
        "no variable 'citty'; it has 'city'": lambda: plot.effects(model, columns="citty"),
        "needs a numeric column": lambda: plot.fitted_curve(model, table, column="city"),
        "leave y out": lambda: plot.residuals(model, table, table["amount"]),
        "each of X's 400 rows": lambda: plot.roc(classifier, X),
        "none of the model's classes": lambda: plot.roc(classifier, X, table["size"]),
        "all of one": lambda: plot.roc(classifier, X, ["no"] * 400),
        "fitted model first": lambda: plot.roc(X, classifier),
        "fit it first": lambda: plot.coefficients(LinearRegression()),
        "or a diagnosis": lambda: plot.learning_curve(model),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_plots_count_rows_by_the_weights_of_the_fit():
    random = np.random.default_rng(2)
    x = random.normal(size=300)
    y = x + random.normal(size=300) > 0
    w = np.where((x > 0) == y, random.integers(0, 2, 300), 3)
    rows = pl.DataFrame({"x": x, "y": y, "w": w})
    model = lineal.fit(rows, "y", weight="w", penalty="none")
    p = model.predict(rows)["probability"]
    for given, weights in [(rows, w), (rows.drop("w"), None)]:
        auc = metrics.roc_auc_score(y, p, sample_weight=weights)
        assert names_in(plot.roc(model, given))[0].endswith(f"AUC {auc:.3f}")
    assert plot.fitted_curve(model, rows).has_data()
    with pytest.raises(InputError, match="every weight"):
        plot.roc(model, rows.with_columns(w=0))
