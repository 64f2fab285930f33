"""How an estimator, or a run of ``lineal.descend``, answers plots: through its public methods."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax

from lineal.arrays import Array, Floats, is_lazy
from lineal.errors import InputError
from lineal.report.predictions import Outcome, Predictions
from lineal.report.subjects import Variable, usual_span
from lineal.solvers.textbook import Descent

_ENTRIES_AT_ONCE = 1 << 22
_MOST_TRIED = 300  # columns whose importance is found by predicting


def classes_of(model: Any) -> Array | None:
    if isinstance(model, Descent):
        return model.classes if model.cost.problem.loss.categorical else None
    return getattr(model, "classes_", None)


def coefficients_of(model: Any) -> dict[str, float]:
    """By term; with several classes or targets, by term and output."""
    is_run = isinstance(model, Descent)
    if not (is_run or hasattr(model, "coef_")):
        raise InputError(f"this {type(model).__name__} has no coefficients; fit it first")
    coef = model.coef if is_run else model.coef_
    coef = np.atleast_2d(coef.toarray() if issparse(coef) else coef)
    numbered = getattr(model, "feature_names_in_", [f"x{j}" for j in range(coef.shape[1])])
    names = model.names if is_run else getattr(model, "terms_", numbered)
    classes = classes_of(model)
    outputs = [f"target {k}" for k in range(len(coef))] if classes is None else classes
    return {
        f"{name}: {outputs[k]}" if len(coef) > 1 else str(name): value
        for k, row in enumerate(coef.tolist())
        for name, value in zip(names, row, strict=True)
    }


class EstimatorSubject:
    """Typical means each number's mean, and each category's commonest level."""

    def __init__(self, model: Any, X: Any, y: Any = None) -> None:
        if not hasattr(model, "predict"):
            raise InputError(f"plots take a fitted model first, not a {type(model).__name__}")
        if X is None:
            raise InputError("this plot needs rows; pass X and y after the estimator")
        if is_lazy(X):
            raise InputError("plots need X in memory; pass a sample of its rows, computed")
        self.model, self.y, self.classes = model, y, classes_of(model)
        self.frame: Any = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(self.frame, nw.DataFrame):
            self.frame, X = None, X.tocsc() if issparse(X) else np.asarray(X)
        if len(X.shape) != 2 or not X.shape[0]:
            raise InputError(f"X must have rows and columns, not the shape {X.shape}")
        self.X, name = X, getattr(y, "name", None)
        self.outcome = Outcome(
            "y" if name in (None, "") else str(name),
            [] if self.classes is None else list(map(str, self.classes.tolist())),
            probabilistic=hasattr(model, "predict_proba"),
        )

    def _predict(self, X: Any) -> Floats:
        if self.classes is None:
            found = np.asarray(self.model.predict(X), float).reshape(X.shape[0], -1)
            if found.shape[1] > 1:
                raise InputError("plots take one target; fit an estimator to each column of y")
            return found
        if self.outcome.probabilistic:
            return np.asarray(self.model.predict_proba(X), float)
        scores = self.model.decision_function(X)
        if scores.ndim > 1:
            return np.asarray(softmax(scores, axis=1))
        order = np.arctan(scores) / np.pi  # Unlike a sigmoid, this keeps large scores apart.
        return np.column_stack([0.5 - order, 0.5 + order])

    def predictions(self) -> Predictions:
        predicted = self._predict(self.X)
        if self.y is None or len(actual := np.ravel(self.y)) != len(predicted):
            raise InputError(f"y must have a value for each of X's {len(predicted):,} rows")
        if self.classes is not None:
            codes = np.full(len(actual), -1)
            for code, label in enumerate(self.classes):
                codes[actual == label] = code
            if codes.min() < 0:
                stranger = actual[codes.argmin() :][:1].tolist()[0]
                raise InputError(f"y holds {stranger!r}, which is none of the model's classes")
            actual = codes
        elif not np.isfinite(actual := actual.astype(float)).all():
            raise InputError("y has NaN or infinity; drop those rows")
        return Predictions(self.outcome, actual, predicted, np.ones(len(actual)))

    @cached_property
    def _levels(self) -> dict[int, tuple[list[str], Array]]:
        """For each category, its levels from the commonest down, and a row that has each."""
        found = {}
        for j, column in enumerate([] if self.frame is None else self.frame.iter_columns()):
            if not column.dtype.is_numeric():
                text = column.cast(nw.String).fill_null("(missing)").to_numpy().astype(str)
                labels, rows, counts = np.unique(text, return_index=True, return_counts=True)
                order = np.argsort(-counts, kind="stable")
                found[j] = labels[order].tolist(), rows[order]
        return found

    @cached_property
    def _summary(self) -> Floats:
        """Each column's mean, standard deviation, least and greatest value, as (4, columns)."""
        X = self.X
        if issparse(X):
            means, squares = (np.ravel(one.mean(axis=0)) for one in (X, X.power(2)))
            ends = [np.ravel(one.toarray()) for one in (X.min(axis=0), X.max(axis=0))]
            return np.array([means, np.sqrt(np.maximum(squares - means**2, 0)), *ends])
        if self.frame is None:
            return np.array([X.mean(axis=0), X.std(axis=0), X.min(axis=0), X.max(axis=0)], float)
        columns = (np.zeros(1) if j in self._levels else self._column(j) for j in range(X.shape[1]))
        return np.array([(one.mean(), one.std(), one.min(), one.max()) for one in columns]).T

    def _column(self, j: int) -> Floats:
        if self.frame is not None:
            return np.asarray(self.frame[:, j].to_numpy(), float)
        return np.asarray(
            self.X[:, [j]].toarray()[:, 0] if issparse(self.X) else self.X[:, j], float
        )

    def values(self, variable: Variable) -> Floats:
        return self._column(variable.position)

    @cached_property
    def variables(self) -> list[Variable]:
        count = self.X.shape[1]
        names = [f"x{j}" for j in range(count)] if self.frame is None else self.frame.columns
        found = [
            Variable(str(name), j, usual_span(*summary), self._levels.get(j, ([],))[0])
            for j, (name, summary) in enumerate(zip(names, self._summary.T.tolist(), strict=True))
        ]
        return [found[j] for j in np.argsort(-self._strengths(found), kind="stable")]

    def _strengths(self, variables: list[Variable]) -> Floats:
        coef = getattr(self.model, "coef_", None)
        if isinstance(coef, np.ndarray) and coef.shape[-1] == len(variables) and not self._levels:
            return np.asarray(np.linalg.norm(np.atleast_2d(coef), axis=0) * self._summary[1])
        # No coefficient stands for a column by itself, so see how far each moves the prediction.
        strengths = np.zeros(len(variables))
        for one in variables[:_MOST_TRIED]:
            values = np.arange(len(one.levels)) if one.levels else np.linspace(*one.span, 9)
            strengths[one.position] = self.respond({one.position: values}).std(axis=0).sum()
        return strengths

    def respond(self, changes: Mapping[int, Array]) -> Floats:
        count, step = len(next(iter(changes.values()))), _ENTRIES_AT_ONCE // self.X.shape[1] + 1
        parts = [
            self._predict(self._rows({j: one[top : top + step] for j, one in changes.items()}))
            for top in range(0, count, step)
        ]
        return np.vstack(parts)

    def _rows(self, changes: Mapping[int, Array]) -> Any:
        """Rows of the same type as X."""
        rows = np.tile(self._summary[0], (len(next(iter(changes.values()))), 1))
        for j, values in changes.items():
            rows[:, j] = values
        if self.frame is None:
            return rows
        backend = nw.get_native_namespace(self.frame)
        columns = {
            name: self.frame[:, j][self._levels[j][1][rows[:, j].astype(np.intp)]].to_numpy()
            if j in self._levels
            else rows[:, j]
            for j, name in enumerate(self.frame.columns)
        }
        frame = nw.from_dict(columns, backend=backend)
        kinds = [(self.frame.columns[j], self.frame[:, j].dtype) for j in self._levels]
        return frame.with_columns(nw.col(name).cast(kind) for name, kind in kinds).to_native()
