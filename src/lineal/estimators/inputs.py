"""Users' X and y, checked as scikit-learn checks them, without reading or copying X.

Plain arrays take a short path. Anything unusual goes to scikit-learn's own validation, which also
words the errors that its users know.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from lineal.arrays import Array, CodedMatrix, Floats, is_lazy
from lineal.data import Dataset
from lineal.errors import InputError
from lineal.estimators.frames import column_names, is_frame, read_frame, text_labels
from lineal.passes.summaries import MAX_CLASSES
from lineal.solvers import encode_classes


@contextmanager
def as_input_error() -> Iterator[None]:
    """scikit-learn's complaints about input, raised as ours."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from None


def check_features(estimator: Any, X: Any, reset: bool, strict: bool = False) -> Any:
    """X as an array, a sparse matrix or a CodedMatrix. Its entries are not looked at.

    With ``reset`` the estimator records the columns; otherwise they must be the recorded ones.
    ``strict`` refuses levels of a text column that were not recorded.
    """
    if is_lazy(X):
        raise InputError(f"{type(estimator).__name__} needs these rows in memory; pass X.compute()")
    known = None if reset else estimator._categories
    if type(X) is not np.ndarray and is_frame(X):
        check_columns(estimator, X, column_names(X), reset)
        X, known = read_frame(X, known, reset, strict)
        X = _as_matrix(estimator, X)
    else:
        if known is not None:
            raise InputError("the model was fitted on text columns, so X must be a data frame")
        X = _as_matrix(estimator, X)
        check_columns(estimator, X, None, reset)
    if reset:
        estimator._categories = known
    return X


def _as_matrix(estimator: Any, X: Any) -> Any:
    if isinstance(X, CodedMatrix):
        return X
    plain = type(X) is np.ndarray or issparse(X)
    if plain and X.ndim == 2 and X.dtype.kind in "biuf" and 0 not in X.shape:
        return X
    with as_input_error():
        return check_array(
            X,
            accept_sparse=True,
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )


def check_columns(estimator: Any, X: Any, names: list[Any] | None, reset: bool) -> None:
    state = vars(estimator)
    if reset and names is None:
        state.pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return
    if reset and names and set(map(type, names)) == {str} and len(set(names)) == len(names):
        estimator.n_features_in_, estimator.feature_names_in_ = len(names), np.array(names, object)
        return
    recorded = state.get("feature_names_in_")
    same = names == (None if recorded is None else recorded.tolist())
    if reset or not same or X.shape[1] != state.get("n_features_in_"):
        with as_input_error():
            validate_data(estimator, X, "no_validation", reset=reset, skip_check_array=True)


def _as_array(estimator: Any, y: Any) -> Array:
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if issparse(y):
        raise InputError("y must be dense; pass y.toarray()")
    with as_input_error():
        return np.asarray(y)


def check_targets(estimator: Any, y: Any, several: bool) -> Array:
    """A regressor's y. The data set checks its length and entries."""
    array = _as_array(estimator, y)
    if array.ndim == 1 or (several and array.ndim == 2 and array.shape[1]):
        return array
    with as_input_error():
        return column_or_1d(array, warn=True)  # type: ignore[no-any-return]


def check_labels(estimator: Any, y: Any) -> tuple[Array, Array]:
    """A classifier's sorted classes, and each row's position among them."""
    if type(y) is not np.ndarray and (text := text_labels(y)) is not None:
        classes, codes = encode_classes(text[0])
        codes = codes[text[1]]
    else:
        classes, codes = encode_classes(check_targets(estimator, y, several=False))
    kind = classes.dtype.kind
    if kind == "O" and any(label is None or label != label for label in classes):
        raise InputError("y has missing labels; drop those rows")
    if kind == "c" or (kind in "fO" and any(map(_is_fraction, classes))):
        raise InputError(
            "Unknown label type: continuous. y must hold classes; for a quantity use a regressor"
        )
    if len(classes) > min(MAX_CLASSES, max(200, len(codes) // 2)):
        raise InputError(
            f"y has {len(classes):,} classes in {len(codes):,} rows; merge the rare ones, "
            "or use a regressor if y is a quantity"
        )
    return classes, codes


def require_several_rows(data: Dataset) -> None:
    """For ``fit``. One row says nothing of slopes, and is usually a column laid on its side."""
    if data.resident is not None and data.n_rows < 2:
        raise InputError("fit needs at least 2 rows, but got 1 sample; X is (rows, columns)")


def _is_fraction(label: Any) -> bool:
    return isinstance(label, float | np.floating) and not label.is_integer()


def class_factors(class_weight: Any, classes: Array, codes: Array, weights: Floats) -> Floats:
    """What ``class_weight`` multiplies each class's weights by."""
    if class_weight == "balanced":
        sums = np.bincount(codes.astype(np.intp), weights, len(classes))
        return np.asarray(sums.mean() / np.where(sums > 0, sums, np.inf))
    labels = classes.tolist()
    strangers = [key for key in class_weight if key not in labels]
    if strangers and any(label not in class_weight for label in labels):
        raise InputError(f"class_weight names {strangers[0]!r}, but the classes are {labels}")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError("class_weight must be finite and zero or more for every class")
    return factors


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of what check_features returned."""
    if isinstance(X, CodedMatrix):
        return CodedMatrix(X.numeric[rows], X.codes[rows], X.levels)
    return X.tocsr()[rows] if issparse(X) else X[rows]
