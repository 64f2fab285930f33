"""The engine's public function on arrays."""

from numbers import Integral
from typing import Any

import numpy as np

from lineal.arrays import is_lazy
from lineal.data import Dataset
from lineal.errors import InputError
from lineal.solvers.fitter import Fitter, announce
from lineal.solvers.limits import lazy_rows
from lineal.solvers.model import Path
from lineal.solvers.settings import Settings


def fit_path(
    X: Any,
    y: Any,
    family: str = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    *,
    alpha_min_ratio: float | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    degree: int = 1,
    interaction_only: bool = False,
) -> Path:
    """Fit a penalised linear or logistic model at each of many penalties.

    Minimises ``mean(loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)``.

    Parameters
    ----------
    X : dense array, SciPy sparse matrix or numeric data frame; or a Dask array or data frame
    y : numbers for ``gaussian``; any labels for ``binomial`` and ``multinomial``, taken in sorted
        order, so that the larger of two is the positive class
    alphas : the values, or a count for a geometric grid from the first that selects nothing
    alpha_min_ratio : where that grid ends, relative to its start; by default 1e-3, or 1e-2 if
        columns outnumber rows, or 1e-7 for ridge
    offset : a known term added to each row's linear predictor
    standardize : penalise the coefficients of standardised columns; they are still returned in
        the data's units
    penalty_factor : multiplies each column's penalty; 0 leaves a column unpenalised
    bounds : (lower, upper) for the coefficients; each None, a number, or one for each column

    Examples
    --------
    >>> import numpy as np
    >>> X = np.array([[0.0, 1], [1, 0], [2, 1], [3, 0]])
    >>> path = fit_path(X, 1 + 2 * X[:, 0], alphas=[1.25, 0.0])
    >>> path.coefs.round(6) + 0
    array([[1., 0.],
           [2., 0.]])
    """
    settings = Settings(family, l1_ratio, fit_intercept, standardize, penalty_factor, bounds)
    labels, names = None, getattr(X, "columns", None)
    if is_lazy(X):
        arrays, penalised = [X, y, sample_weight, offset], bool(np.any(alphas))
        data = lazy_rows(arrays, settings, penalised, degree, interaction_only).dataset(names)
    else:
        if settings.loss.categorical:
            labels, y = encode_classes(y)
        data = Dataset.from_arrays(
            X, y, sample_weight, offset, None, degree, interaction_only, names, labels
        )
    fitter = Fitter(data, settings)
    if isinstance(alphas, Integral):
        alphas = fitter.grid(int(alphas), alpha_min_ratio)
    elif alpha_min_ratio is not None:
        raise InputError(
            "alpha_min_ratio shapes an automatic grid; give alphas as a count, or omit it"
        )
    path = fitter.path(alphas)
    announce(path.problems)
    return path


def encode_classes(y: Any) -> tuple[Any, Any]:
    """The sorted labels, and each row's position among them."""
    y = np.asarray(y)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = np.argwhere(~np.isfinite(y))[0][0]
        raise InputError(f"y has NaN or infinity in row {row}; drop the row or fill it in")
    if y.dtype.kind in "biuf" and y.size:
        # Two numeric classes, the usual case, are found without sorting the rows.
        low, high = y.flat[y.argmin()], y.flat[y.argmax()]
        positive = y == high
        if low != high and np.count_nonzero(positive) + np.count_nonzero(y == low) == y.size:
            return np.array([low, high]), positive
    try:
        labels = np.unique(y)
    except TypeError:
        raise InputError(
            "y mixes kinds of label or has missing ones; make them all text or all numbers"
        ) from None
    return labels, np.searchsorted(labels, y)
