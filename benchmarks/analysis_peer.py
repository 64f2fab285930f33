"""lineal's curves, plots and report as people write them with scikit-learn and Matplotlib.

Each plot takes a fitted estimator or pipeline, X and y, and returns its axes.
"""

import io
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn import metrics, model_selection
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibrationDisplay
from sklearn.compose import make_column_transformer
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from lineal.selection.learning import SHARES

PENALTIES = np.geomspace(1e-4, 1e3, 10)


def pipeline(X, estimator):
    numbers = list(X.select_dtypes("number"))
    columns = make_column_transformer(
        (Pipeline([("scale", StandardScaler()), ("curve", "passthrough")]), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return Pipeline([("columns", columns), ("model", estimator)])


def _scoring(model):
    return {"scoring": "neg_log_loss" if is_classifier(model) else "neg_mean_squared_error"}


def _penalties(model):
    name = "model__" * isinstance(model, Pipeline) + ("C" if is_classifier(model) else "alpha")
    return {"param_name": name, "param_range": PENALTIES, **_scoring(model)}


def curves(model, X, y):
    """Two of a diagnosis's three curves, and fewer penalties than it tries."""
    model_selection.learning_curve(model, X, y, train_sizes=SHARES, **_scoring(model))
    model_selection.validation_curve(model, X, y, **_penalties(model))


def new_axes(size=(6.4, 4.2)):
    return Figure(size, dpi=120, layout="constrained").add_subplot()


def labelled(axes, across, up):
    axes.set(xlabel=across, ylabel=up)
    return axes


def display(kind, model, X, y, /, **options):
    return kind.from_estimator(model, X, y, ax=new_axes(), **options).ax_


def learning_curve(model, X, y):
    kind = model_selection.LearningCurveDisplay
    return display(kind, model, X, y, train_sizes=SHARES, **_scoring(model))


def penalty_curve(model, X, y):
    return display(model_selection.ValidationCurveDisplay, model, X, y, **_penalties(model))


def degree_curve(model, X, y):
    """Degrees 1 and 2 at one penalty; lineal also tries degree 3, and tunes each."""
    name = "columns__pipeline__curve"
    if not isinstance(model, Pipeline):
        model, name = Pipeline([("curve", "passthrough"), ("model", model)]), "curve"
    model = clone(model).set_params(**{name: PolynomialFeatures(include_bias=False)})
    degrees = {"param_name": f"{name}__degree", "param_range": [1, 2], **_scoring(model)}
    return display(model_selection.ValidationCurveDisplay, model, X, y, **degrees)


def coefficient_path(model, X, y):
    if isinstance(model, Pipeline):
        model, X = model[-1], model[0].transform(X)
    name, axes = _penalties(model)["param_name"], new_axes()
    fits = [clone(model).set_params(**{name: one}).fit(X, y) for one in PENALTIES]
    lines = axes.semilogx(PENALTIES, [one.coef_.ravel() for one in fits])
    axes.legend(lines[:6], [f"x{j}" for j in range(len(lines[:6]))])
    return labelled(axes, name, "coefficient")


def coefficients(model, X, y):
    coef, axes = model.coef_.ravel(), new_axes()
    largest = np.argsort(-np.abs(coef))[:25]
    axes.barh([f"x{j}" for j in largest], coef[largest])
    return labelled(axes, "coefficient", "")


def effects(model, X, y):
    """One call to predict for each column, which is far quicker than PartialDependenceDisplay."""
    count, grid = min(X.shape[1], 12), np.linspace(-3, 3, 100)
    down = -(-count // 3)
    figure = Figure((9.6, 2.6 * down), dpi=120, layout="constrained")
    for j, axes in zip(range(count), figure.subplots(down, 3, sharey=True).flat, strict=False):
        rows = X.take([0] * len(grid), axis=0)
        getattr(rows, "iloc", rows)[:, j] = grid
        axes.plot(grid, getattr(model, "predict_proba", model.predict)(rows))
        labelled(axes, f"x{j}", "" if j % 3 else "y").grid(axis="y")
    return axes


def fitted_curve(model, X, y):
    axes, grid = new_axes(), np.linspace(X.min(), X.max(), 300)
    axes.scatter(X, y, 7, alpha=0.35)
    axes.plot(grid, model.predict(grid[:, None]))
    return labelled(axes, "x0", "y")


def decision_boundary(model, X, y):
    axes = DecisionBoundaryDisplay.from_estimator(model, X, ax=new_axes(), alpha=0.2).ax_
    axes.legend(*axes.scatter(*X[:1500].T, 16, y[:1500]).legend_elements())
    return labelled(axes, "x0", "x1")


def cost_by_threshold(model, X, y):
    found = metrics.confusion_matrix_at_thresholds(y, model.predict_proba(X)[:, 1])
    (_, alarms, misses, _, thresholds), axes = found, new_axes()
    costs = (alarms + misses) / len(y)
    axes.plot(thresholds, costs, label="a miss costs 1, a false alarm 1")
    axes.plot(thresholds[costs.argmin()], costs.min(), "v", label="least")
    axes.legend()
    return labelled(axes, "threshold", "cost per row")


def probabilities(model, X, y):
    values, axes = model.predict_proba(X)[:, 1], new_axes()
    for label in model.classes_:
        axes.hist(values[y == label], 25, density=True, histtype="step", label=f"actually {label}")
    axes.legend()
    return labelled(axes, "predicted probability", "share of the class")


_errors = partial(display, metrics.PredictionErrorDisplay)
MISSES = {
    "residuals": _errors,
    "predicted_against_actual": partial(_errors, kind="actual_vs_predicted"),
}
MISTAKES = {
    "roc": partial(display, metrics.RocCurveDisplay),
    "precision_recall": partial(display, metrics.PrecisionRecallDisplay),
    "calibration": partial(display, CalibrationDisplay, n_bins=10, strategy="quantile"),
    "confusion": partial(display, metrics.ConfusionMatrixDisplay, colorbar=False),
    "cost_by_threshold": cost_by_threshold,
    "probabilities": probabilities,
}
CURVES = {one.__name__: one for one in (learning_curve, penalty_curve, degree_curve)}
CURVES["coefficient_path"] = coefficient_path
FOR_NUMBERS = MISSES | {"coefficients": coefficients, "effects": effects}
FOR_CLASSES = MISTAKES | CURVES


def report(path, model, X, y):
    """The report's figures alone, and its error plots from the training rows without refitting."""
    with open(path, "w") as page:
        for draw in [effects, *(FOR_CLASSES if is_classifier(model) else MISSES | CURVES).values()]:
            draw(model, X, y).figure.savefig(picture := io.StringIO(), format="svg")
            page.write(picture.getvalue())
