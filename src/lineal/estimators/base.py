"""What every linear estimator shares: its parameters' checks, and prediction from ``coef_``."""

import inspect
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import exceptions, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from lineal import errors, solvers
from lineal.arrays import Array, CodedMatrix, Floats, is_lazy
from lineal.data import Dataset, Polynomial
from lineal.errors import InputError
from lineal.estimators.frames import Categories
from lineal.estimators.inputs import check_features
from lineal.estimators.lazy import lazy_score, row_by_row
from lineal.estimators.parameters import RULES, Rule
from lineal.passes.summaries import require_finite
from lineal.solvers import LinearModel

_FEW_ENTRIES = 20_000  # NumPy multiplies this many in less time than a pass takes to set up


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """Caught by a filter for either lineal's or scikit-learn's warning."""


announce = partial(solvers.announce, category=ConvergenceWarning)


def as_sparse(coef: Array) -> Any:
    """Coefficients as the kind of sparse matrix that scikit-learn is configured to give."""
    kind = csr_array if get_config()["sparse_interface"] == "sparray" else csr_matrix
    return kind(coef if issparse(coef) else np.atleast_2d(coef))


@cache
def _checked_parameters(kind: Any) -> list[tuple[str, Any, Rule]]:
    parameters = inspect.signature(kind.__init__).parameters
    return [
        (name, parameter.default, kind._rules[name])
        for name, parameter in parameters.items()
        if name in kind._rules
    ]


class LinearEstimator(BaseEstimator):  # type: ignore[misc]
    """Predictions follow ``coef_`` and ``intercept_``, even where the user has assigned them."""

    coef_: Any
    intercept_: Any

    _rules: ClassVar[dict[str, Rule]] = RULES
    _categories: Categories | None = None
    _polynomial: Polynomial | None = None
    # Raw coefficients that cancel too much to apply, and the same model in a basis that does not.
    _stable: tuple[Floats, Floats, LinearModel] | None = None
    _scoring_offset: Floats | None = None  # of held-out rows, since a scorer cannot pass one

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's ``locals()`` as the parameters."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _check_parameters(self) -> None:
        kind: Any = type(self)
        for name, default, rule in _checked_parameters(kind):
            value = getattr(self, name)
            if value is not default and not rule.accepts(value):
                raise InputError(
                    f"The {name!r} parameter of {kind.__name__} must be {rule.description}; "
                    f"got {value!r}"
                )

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise exceptions.NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet; call fit first"
            )

    def _column_names(self) -> list[str] | None:
        """Of the matrix that check_features returns, if the columns have names."""
        names = vars(self).get("feature_names_in_")
        if self._categories is None:
            return None if names is None else names.tolist()
        numbered = [f"x{j}" for j in range(self.n_features_in_)]
        return self._categories.names(numbered if names is None else names.tolist())

    @property
    def terms_(self) -> list[str]:
        """A name for each column of ``coef_``, such as ``age``, ``age^2`` or ``city=Oslo``."""
        self._require_fit()
        names = self._column_names() or [f"x{j}" for j in range(self.n_features_in_)]
        if self._polynomial is None:
            return names
        return self._polynomial.names(names) + names[len(self._polynomial.shift) :]

    def _model(self) -> LinearModel:
        self._require_fit()
        coef = self.coef_.toarray() if issparse(self.coef_) else self.coef_
        slopes = np.array(coef, np.float64, copy=None, ndmin=2)
        intercepts = np.zeros(len(slopes)) + self.intercept_
        if self._stable is not None:
            raw_slopes, raw_intercepts, model = self._stable
            if np.array_equal(slopes, raw_slopes) and np.array_equal(intercepts, raw_intercepts):
                return model
        return LinearModel(slopes, intercepts, self._polynomial)

    def _margins(self, X: Any, offset: Any = None) -> Floats:
        """The linear predictor, as (rows, outputs)."""
        model, X = self._model(), check_features(self, X, reset=False)
        plain = model.polynomial is None and model.centre is None
        if plain and X.shape[1] != model.slopes.shape[1]:
            raise InputError(f"X has {X.shape[1]} features, but coef_ has {model.slopes.shape[1]}")
        if plain and type(X) is np.ndarray and X.size < _FEW_ENTRIES and np.isfinite(X).all():
            margins = X @ model.slopes.T + model.intercepts
        elif plain and _is_few_sparse_rows(X):
            margins = np.column_stack([X @ slopes for slopes in model.slopes]) + model.intercepts
        else:
            with np.errstate(all="ignore"):
                margins = model.margins(X)
                if not np.isfinite(margins[:, 0].sum()):
                    self._refuse_entries(X, margins)
        offset = self._scoring_offset if offset is None else offset
        return margins if offset is None else margins + _as_offset(offset, margins.shape)

    def _refuse_entries(self, X: Array | CodedMatrix, margins: Floats) -> None:
        data = Dataset.from_arrays(X, np.zeros(X.shape[0]), names=self._column_names())
        require_finite(data, margins)


def _is_few_sparse_rows(X: Any) -> bool:
    few = issparse(X) and X.format == "csr" and X.nnz < _FEW_ENTRIES
    return bool(few and np.isfinite(X.data).all())


def _as_offset(offset: Any, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.asarray(offset, np.float64)
        values = np.broadcast_to(values[:, None] if values.ndim == 1 else values, shape)
    except (TypeError, ValueError):
        raise InputError(f"offset must be a number for each of X's {shape[0]:,} rows") from None
    if not np.isfinite(values).all():
        raise InputError("offset has NaN or infinity; drop those rows or fill them in")
    return values


class _ScoresLazily:
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """R² for a regressor, and accuracy for a classifier."""
        if is_lazy(X):
            return lazy_score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


class Regressor(_ScoresLazily, RegressorMixin, LinearEstimator):  # type: ignore[misc]
    @row_by_row
    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The prediction for each row, plus its ``offset`` if given."""
        margins = self._margins(X, offset)
        return margins[:, 0] if np.ndim(self.coef_) == 1 else margins


class Classifier(_ScoresLazily, ClassifierMixin, LinearEstimator):  # type: ignore[misc]
    classes_: Array

    @row_by_row
    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Each row's score for each class; with two classes, the second one's alone."""
        margins = self._margins(X, offset)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    @row_by_row
    def predict(self, X: Any, offset: Any = None) -> Array:
        """Each row's most likely class."""
        scores = self._margins(X, offset)
        best = (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_).take(best)

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix."""
        self._require_fit()
        self.coef_ = as_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an array again."""
        self._require_fit()
        if issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self
