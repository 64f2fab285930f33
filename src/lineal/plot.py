"""Plots of table models and estimators alike. See docs/plots.md.

Each takes a model, then its rows: a table for a model from ``lineal.fit``, or X and y for an
estimator. It draws on ``axes``, or on a new figure, and returns the axes.

>>> from lineal import LogisticRegression, plot
>>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
>>> axes = plot.roc(LogisticRegression().fit(X, y), X, y)
>>> axes.get_legend().get_texts()[0].get_text()
'1: AUC 0.750'
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lineal.errors import InputError
from lineal.report import curves, errors, shapes
from lineal.report.descent import plot_costs as costs
from lineal.report.descent import plot_paths as descent_paths
from lineal.report.estimators import EstimatorSubject, classes_of, coefficients_of
from lineal.report.style import PANEL, axes_or_new, new_axes
from lineal.report.subjects import Subject, TableSubject, Variable, find_variable
from lineal.selection.diagnosis import CoefficientPath, Diagnosis, Inquiry
from lineal.solvers import Path
from lineal.tables import diagnosis
from lineal.tables.fitting.options import Options
from lineal.tables.model import Model
from lineal.tables.names import number

__all__ = [
    "calibration",
    "coefficient_path",
    "coefficients",
    "confusion",
    "cost_by_threshold",
    "costs",
    "decision_boundary",
    "degree_curve",
    "descent_paths",
    "effects",
    "fitted_curve",
    "learning_curve",
    "penalty_curve",
    "precision_recall",
    "predicted_against_actual",
    "probabilities",
    "residuals",
    "roc",
]

_MOST_EFFECTS = 12


def learning_curve(model: Any, X: Any = None, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """Training and held-out loss as rows are added. ``model`` may be a Diagnosis, without rows."""
    with _curves(model, X, y) as found:
        assert found.learning is not None
        return curves.draw_curve(found.learning, found.metric, axes_or_new(axes))


def penalty_curve(model: Any, X: Any = None, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """The losses as the penalty weakens, with the minimum and the one-standard-error choice."""
    with _curves(model, X, y) as found:
        assert found.penalty is not None
        return curves.draw_curve(found.penalty, found.metric, axes_or_new(axes))


def degree_curve(model: Any, X: Any = None, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """The losses at lower and higher polynomial degrees, each with its own best ridge penalty."""
    with _curves(model, X, y) as found:
        if found.degree is None:
            raise InputError("there is no degree curve: numeric columns are absent, or too many")
        return curves.draw_curve(found.degree, found.metric, axes_or_new(axes))


def coefficient_path(model: Any, X: Any = None, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """Each coefficient as the penalty weakens. ``model`` may also be what ``fit_path`` returns."""
    if isinstance(model, Path):
        order = np.argsort(-model.alphas)[: np.count_nonzero(model.alphas)]
        if len(order) < 2:
            raise InputError("a coefficient path needs two positive alphas or more")
        names, ones = [f"x{j}" for j in model.columns], np.ones(len(model.columns))
        path = CoefficientPath(model.alphas[order], model.columns, names, model.packed[order], ones)
        return curves.draw_path(path, "alpha", axes_or_new(axes), scaled=False)
    labels = model.content.target.labels if isinstance(model, Model) else classes_of(model)
    outputs = [] if labels is None else list(map(str, labels))
    with _curves(model, X, y) as found:
        assert found.path is not None and found.penalty is not None
        return curves.draw_path(found.path, found.penalty.label, axes_or_new(axes), outputs)


def coefficients(models: Any, *, most: int = 25, axes: Axes | None = None) -> Axes:
    """The ``most`` largest coefficients of a model, a list of models, or a dict of them by name.

    Table models show their 95% intervals, and set a readable step for each number.
    """
    if not isinstance(models, Mapping):
        several = list(models) if isinstance(models, list | tuple) else [models]
        models = {f"{i}. {_name(one)}": one for i, one in enumerate(several, 1)}
    if not models or most < 1:
        raise InputError("there is nothing to draw; pass a fitted model, and most=1 or more")
    tables = {name: one.coefficients() for name, one in models.items() if isinstance(one, Model)}
    steps = {term: per for one in tables.values() for term, per in one["term", "per"].rows() if per}
    found: dict[str, dict[str, curves.Estimate]] = {}
    for name, model in models.items():
        if name in tables:
            rows = tables[name].filter(tables[name]["size"].is_not_null()).to_dicts()
        else:
            rows = [{"term": term, "coef": value} for term, value in coefficients_of(model).items()]
        found[str(name)] = dict(_estimate(row, steps.get(row["term"], 1)) for row in rows)
    shown = curves.largest_terms(found, most)
    height = 1.2 + len(shown) * max(0.22, 0.09 * len(models))
    return curves.draw_coefficients(found, shown, axes or new_axes(1, (PANEL[0], height))[0])


def _name(model: Any) -> str:
    if isinstance(model, Model):
        return f"{model.content.training.penalty}, alpha {model.content.training.alpha:.3g}"
    return str(getattr(model, "label", model))


def _estimate(row: dict[str, Any], step: float) -> tuple[str, curves.Estimate]:
    name = row["term"] + (f" (per {number(step, 1)})" if step != 1 else "")
    bounds = [row.get(side) and row[side] * step for side in ("lower", "upper")]
    name += f": {row['class']}" if "class" in row else ""
    return name, curves.Estimate(row["coef"] * step, *bounds)


def fitted_curve(
    model: Any, X: Any, y: Any = None, *, column: str | int | None = None, axes: Axes | None = None
) -> Axes:
    """The rows and the prediction along one numeric ``column``; by default the most important."""
    subject = _subject(model, X, y)
    (variable,) = _numeric(subject, None if column is None else [column], 1)
    return shapes.draw_fitted(subject, variable, axes_or_new(axes))


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    axes: Axes | None = None,
) -> Axes:
    """The rows, and where each class is predicted, over two numeric ``columns``."""
    subject = _subject(model, X, y)
    return shapes.draw_boundary(subject, _numeric(subject, columns, 2), axes_or_new(axes))


def effects(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """A panel for each variable: the prediction as it changes while the others stay typical.

    By default, the 12 most important. A table model needs no rows; ``y`` only names the target.
    """
    subject = _subject(model, X, y)
    given = None if axes is None else list(np.ravel(np.array(axes, object)))
    variables = _named(subject, columns) or subject.variables[: len(given or []) or _MOST_EFFECTS]
    if not variables:
        raise InputError("the model has no variables, so it has no effects to draw")
    if given is not None and len(given) != len(variables):
        raise InputError(f"{len(variables)} variables need as many axes, not {len(given)}")
    panels = given or new_axes(len(variables), (3.2, 2.6), across=3)
    shapes.draw_effects(subject, variables, panels, 1 if given else 3)
    return panels


def residuals(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """Errors against predictions. A bend in their mean calls for a higher degree."""
    return errors.draw_residuals(_subject(model, X, y).predictions(), axes_or_new(axes))


def predicted_against_actual(
    model: Any, X: Any, y: Any = None, *, axes: Axes | None = None
) -> Axes:
    """Each row's target against its prediction."""
    return errors.draw_predicted(_subject(model, X, y).predictions(), axes_or_new(axes))


def roc(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """True against false positive rate; with several classes, for each against the rest."""
    return errors.draw_roc(_subject(model, X, y).predictions(), axes_or_new(axes))


def precision_recall(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """Precision against recall, which says more than ROC does where a class is rare."""
    return errors.draw_precision_recall(_subject(model, X, y).predictions(), axes_or_new(axes))


def calibration(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """How often a class occurs against how probable it was said to be, in ten groups of rows."""
    return errors.draw_calibration(_subject(model, X, y).predictions(), axes_or_new(axes))


def cost_by_threshold(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    cost: str | Mapping[str, float] | None = None,
    axes: Axes | None = None,
) -> Axes:
    """The cost per row at each threshold, for prices such as ``{"fn": 5, "fp": 1}``.

    By default the prices are the table model's own, or else both 1.
    """
    found = _subject(model, X, y).predictions()
    if prices := Options(cost=cost).prices():
        found = replace(found, outcome=replace(found.outcome, prices=(prices.fn, prices.fp)))
    return errors.draw_cost(found, axes_or_new(axes))


def probabilities(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """A histogram of the predicted probabilities for each of two actual classes."""
    return errors.draw_probabilities(_subject(model, X, y).predictions(), axes_or_new(axes))


def confusion(model: Any, X: Any, y: Any = None, *, axes: Axes | None = None) -> Axes:
    """Rows by actual and predicted class, shaded by their share of the actual class."""
    return errors.draw_confusion(_subject(model, X, y).predictions(), axes_or_new(axes))


def _subject(model: Any, X: Any, y: Any) -> Subject:
    if not isinstance(model, Model):
        return EstimatorSubject(model, X, y)
    if y is not None:
        raise InputError("a table model finds its target in the table; leave y out")
    return TableSubject(model.content, X)


@contextmanager
def _curves(model: Any, X: Any, y: Any) -> Iterator[Diagnosis | Inquiry]:
    """Only the curves that the block asks for are fitted."""
    if isinstance(model, Diagnosis):
        if X is not None:
            raise InputError("a diagnosis has its curves already; leave the rows out")
        yield model
    elif X is None or (y is None) != isinstance(model, Model):
        raise InputError(
            "pass a table model and a table, an estimator with X and y, or a diagnosis"
        )
    elif isinstance(model, Model):
        yield diagnosis.inquiry_of(model.content, X)[0]
    else:
        from lineal.estimators.diagnosis import inquiry_of

        inquiry, estimator = inquiry_of(model, X, y)
        with estimator._threads():
            yield inquiry


def _named(subject: Subject, columns: Sequence[str | int] | None) -> list[Variable]:
    names = [columns] if isinstance(columns, str | int) else [] if columns is None else columns
    return [find_variable(subject, name) for name in names]


def _numeric(subject: Subject, columns: Sequence[str | int] | None, count: int) -> list[Variable]:
    """The named variables; or the most important, in the order of their columns."""
    best = [one for one in subject.variables if not one.levels][:count]
    chosen = _named(subject, columns) or sorted(best, key=lambda one: one.position)
    if len(chosen) != count or len({one.position for one in chosen if not one.levels}) != count:
        needed = "a numeric column" if count == 1 else "two different numeric columns"
        raise InputError(f"this plot needs {needed}; for categories, try plot.effects")
    return chosen
