"""The estimators on Dask arrays and data frames: fits where the rows lie, and lazy predictions."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier

from lineal.arrays import Array, CodedMatrix, Floats, is_lazy
from lineal.data import Dataset
from lineal.data.chunked import CutDifferentlyError, as_arrays, map_rows
from lineal.data.cluster import reading_partitions
from lineal.data.lazy import LazyRows, as_coded
from lineal.errors import InputError
from lineal.estimators.frame_libraries import Pandas
from lineal.estimators.frames import Categories, read_frame
from lineal.estimators.inputs import check_columns
from lineal.solvers.limits import lazy_rows

Method = TypeVar("Method", bound=Callable[..., Any])


def lazy_dataset(estimator: Any, arrays: list[Any], reset: bool) -> tuple[Dataset, LazyRows]:
    """A fit's X, y, weights and offsets, with the checks and records of a fit in memory."""
    X, y, *others = _checked(estimator, arrays, reset, strict=True)
    classifier = is_classifier(estimator)
    if y is None or (not classifier and y.ndim > 1):  # may raise, or ask for a column to be flat
        stand_in = estimator._encode(None if y is None else np.zeros((1, *y.shape[1:])), reset)
        y = y if stand_in.ndim > 1 else y[:, 0]
    settings = estimator._settings("binomial" if classifier else "gaussian", _most_l1(estimator))
    penalised = bool(np.any(getattr(estimator, "alpha", 1)))
    terms = estimator.degree, estimator.interaction_only, _levels(estimator)
    rows = lazy_rows([X, y, *others], settings, penalised, *terms)
    if classifier:
        estimator._encode(rows.labels, reset)
    return rows.dataset(estimator._column_names(), vars(estimator).get("classes_")), rows


def _most_l1(estimator: Any) -> float:
    penalty = getattr(estimator, "penalty", "")
    if penalty in ("l1", "l2", None):
        return float(penalty == "l1")
    ratios = getattr(estimator, "l1_ratios", getattr(estimator, "l1_ratio", None))
    return 0.0 if ratios is None or isinstance(ratios, str) else float(np.max(ratios))


def _levels(estimator: Any) -> tuple[int, ...]:
    known = estimator._categories
    return () if known is None else tuple(map(len, known.levels.values()))


def _checked(estimator: Any, arrays: list[Any], reset: bool, strict: bool) -> list[Any]:
    """``as_arrays``, with X's numeric columns first and then a code for each text column."""
    X = arrays[0]
    framed = hasattr(X, "columns")
    if reset:
        estimator._categories = _categories(X) if framed else None
    known = estimator._categories
    if not framed:
        if known is not None:
            raise InputError("the model was fitted on text columns, so X must be a data frame")
        arrays = as_arrays(arrays)
        check_columns(estimator, np.empty((0, arrays[0].shape[1])), None, reset)
        return arrays
    check_columns(estimator, X._meta, list(X.columns), reset)
    return as_arrays(arrays, partial(_numbers_and_codes, list(X.columns), known, strict))


def _categories(frame: Any) -> Categories | None:
    """The levels of the text columns, from each one's distinct values."""
    import dask

    text = [j for j, kind in enumerate(frame.dtypes) if Pandas.is_text(kind)]
    with reading_partitions("X"):
        distinct = dask.compute(*(frame.iloc[:, [j]].drop_duplicates() for j in text))
    levels = {}
    for j, values in zip(text, distinct, strict=True):
        if values.isna().any(axis=None):
            name = values.columns[0]
            raise InputError(f"X has missing values in column {name!r}; drop them or fill them in")
        if (found := read_frame(values, None, learn=True)[1]) is not None:
            levels[j] = found.levels[0]
    return Categories(levels) if levels else None


def _numbers_and_codes(names: list[Any], known: Categories | None, strict: bool, part: Any) -> Any:
    if list(part.columns) != names:
        raise InputError(
            f"a partition of X has the columns {list(part.columns)}, not {names}; "
            "give every partition the same columns"
        )
    if not len(part):
        return np.empty((0, len(names)))
    matrix = read_frame(part, known, learn=False, strict=strict)[0]
    return np.hstack([matrix.numeric, matrix.codes]) if isinstance(matrix, CodedMatrix) else matrix


def row_by_row(method: Method) -> Method:
    """Let a method of (X, offset) return a lazy array when X is lazy."""

    @wraps(method)
    def either(self: Any, X: Any, offset: Any = None) -> Any:
        if not is_lazy(X):
            return method(self, X, offset)
        return map_rows(*_prepared(self, method.__name__, [X, offset]))

    return cast(Method, either)


def _prepared(
    estimator: Any, name: str, arrays: list[Any]
) -> tuple[Callable[..., Array], list[Any], Array]:
    """A method as a function of chunks, the checked arrays, and an example of its result."""
    estimator._require_fit()
    arrays = _checked(estimator, arrays, reset=False, strict=False)
    # A copy, so that a later fit cannot change these predictions; it takes checked chunks.
    probe = copy(estimator)
    probe._categories = None
    probe.coef_, probe.intercept_ = copy(estimator.coef_), copy(estimator.intercept_)
    for attribute in ("feature_names_in_", "n_features_in_"):
        vars(probe).pop(attribute, None)
    apply = partial(_on_chunk, probe, name, _levels(estimator))
    return apply, arrays, apply(np.zeros((1, arrays[0].shape[1])), None)


def _on_chunk(probe: Any, name: str, levels: tuple[int, ...], chunk: Any, offset: Any) -> Array:
    return np.asarray(getattr(probe, name)(as_coded(chunk, levels), offset))


def lazy_score(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Accuracy, or R² averaged over the targets. Only sums leave the workers."""
    import dask

    classifier = is_classifier(estimator)
    predict, arrays, example = _prepared(estimator, "predict", [X, y, sample_weight])
    errors_of, width = partial(_errors, classifier, predict), 1 + 2 * example.size

    def summed(measure: bool) -> Floats:
        table = map_rows(errors_of, arrays, np.empty((0, width)), measure)
        chunks = [dask.delayed(_sums)(chunk) for chunk in table.to_delayed().ravel()]
        return np.array([one for one in dask.compute(*chunks) if one is not None])

    with reading_partitions("X, y or the weights"):
        try:
            sums = summed(measure=False)
        except CutDifferentlyError:
            sums = summed(measure=True)
    if not len(sums):
        raise InputError("X has no rows with a positive weight, so there is no score")
    weights, errors, means, spreads = sums.swapaxes(0, 1)
    error = errors.sum(axis=0) / weights.sum(axis=0)
    if classifier:
        return float(1 - error[0])
    between = (means - np.average(means, axis=0, weights=weights)) ** 2
    variance = np.average(spreads + between, axis=0, weights=weights)
    return float(
        np.mean(np.where(variance > 0, 1 - error / (variance + (variance == 0)), error == 0))
    )


def _errors(
    classifier: bool, predict: Callable[..., Array], X: Any, y: Array, weight: Any
) -> Floats:
    """For each row: its weight, then each target's error, then the targets."""
    predicted = predict(X, None).reshape(X.shape[0], -1)
    y = np.asarray(y).reshape(predicted.shape)
    weights = np.broadcast_to(1.0 if weight is None else weight, len(y))
    parts = (predicted != y, np.zeros(y.shape)) if classifier else ((predicted - y) ** 2, y)
    return np.column_stack([weights, *parts]).astype(np.float64)


def _sums(table: Floats) -> Floats | None:
    """A chunk's weight, summed errors, and its targets' means and variances."""
    weight, (errors, y) = table[:, 0], np.hsplit(table[:, 1:], 2)
    if not weight.any():
        return None
    mean = np.average(y, axis=0, weights=weight)
    spread = np.average((y - mean) ** 2, axis=0, weights=weight)
    return np.array([np.full_like(mean, weight.sum()), weight @ errors, mean, spread])
