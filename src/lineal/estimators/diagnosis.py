"""The verdict on an estimator, with its next step as another estimator to try."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from lineal.data import Rows
from lineal.data.block import read_only
from lineal.errors import InputError
from lineal.estimators.exact import ExactEstimator, total_weight
from lineal.estimators.logistic import LogisticRegression
from lineal.estimators.regression import ElasticNet, Sparsifying
from lineal.estimators.search import Searching
from lineal.estimators.sgd_base import StochasticEstimator
from lineal.estimators.splits import make_splits
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Diagnosis, Inquiry

MAX_FOLDS = 50
_CARRIED = {"fit_intercept": True, "degree": 1, "interaction_only": False, "standardize": False}
_CARRIED_TOO = {"class_weight": None, "positive": False}


def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    seed: int = 0,
) -> Diagnosis:
    """Judge an estimator's settings on these rows: underfit, good, overfit or unclear.

    The estimator need not be fitted, and is left as it is. A class that ends in CV is judged at
    the penalty that it chose, and an SGD class at the optimum of its objective.

    Parameters
    ----------
    cv : a number of shuffled folds, or a scikit-learn splitter such as ``TimeSeriesSplit()``
    groups : a label for each row; rows with the same one stay in the same fold
    seed : shuffles the rows

    Examples
    --------
    >>> import numpy as np
    >>> from lineal import LinearRegression
    >>> x = np.linspace(-2, 2, 60)
    >>> found = diagnose(LinearRegression(), x[:, None], x**2 + 0.1 * np.sin(40 * x))
    >>> found.verdict, found.command
    ('underfit', 'RidgeCV(degree=2, standardize=True)')
    """
    inquiry, trial = inquiry_of(estimator, X, y, sample_weight, offset, cv, groups, seed)
    with trial._threads():
        found = inquiry.diagnosis()
    return replace(found, command=_command(trial, inquiry.study, found))


def inquiry_of(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    cv: Any = 5,
    groups: Any = None,
    seed: int = 0,
) -> tuple[Inquiry, ExactEstimator]:
    """The estimator's objective on folds of these rows, and an estimator that has read them."""
    if isinstance(estimator, StochasticEstimator):
        estimator = _exact_twin(estimator, y, sample_weight)
    if not isinstance(estimator, ExactEstimator):
        raise InputError(
            f"diagnose takes one of lineal's estimators, not {type(estimator).__name__}; "
            "use a class such as lineal.Ridge, whose degree= and standardize= replace a pipeline"
        )
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise InputError(f"seed must be a whole number of 0 or more, not {seed!r}")
    searching = isinstance(estimator, Searching)
    trial = estimator if searching and estimator.__sklearn_is_fitted__() else clone(estimator)
    if searching and trial is not estimator:
        trial.fit(X, y, sample_weight, offset=offset)
    sample = trial._sample(X, y, sample_weight, offset, reset=not searching)
    data, classes = sample.data, vars(trial).get("classes_")
    settings, alpha = trial._objective(weight := total_weight(data))
    if len(np.unique(alpha)) > 1:
        raise InputError("each target has an alpha of its own; diagnose one target at a time")
    splits = []
    if isinstance(cv, Integral) and not 2 <= int(cv) <= min(MAX_FOLDS, data.n_rows):
        raise InputError(f"cv must be from 2 to {min(MAX_FOLDS, data.n_rows)} folds, not {cv}")
    if isinstance(cv, Integral) and groups is None:
        data = data.map(partial(_deal, int(cv), seed, classes is not None), n_folds=int(cv))
    else:
        from sklearn.model_selection import GroupKFold

        splitter = (
            GroupKFold(cv, shuffle=True, random_state=seed) if isinstance(cv, Integral) else cv
        )
        found = make_splits(splitter, sample, classes, {} if groups is None else {"groups": groups})
        if found.indices is not None:
            raise InputError("cv's splits overlap in too many ways; use at most 50 plain folds")
        data, splits = found.data, found.masks
    summed = not isinstance(trial, Sparsifying)
    study = Study(data, settings, float(np.ravel(alpha)[0]), splits, summed, trial._fitter)
    name = "C" if settings.loss.categorical else "alpha"
    return Inquiry(study, unit=weight if summed else 1.0, name=name), trial


def _exact_twin(stochastic: Any, y: Any, sample_weight: Any) -> ExactEstimator:
    """The estimator that solves the same objective to its optimum."""
    given = stochastic.get_params()
    ratio = {"l1": 1.0, "elasticnet": given["l1_ratio"]}.get(given["penalty"], 0.0)
    strength = given["alpha"] * len(y) if given["penalty"] else 0.0  # against the summed loss
    kept = [*_CARRIED, "penalty_factor", "bounds"]
    options = {name: given[name] for name in kept} | {"l1_ratio": ratio}
    if given["loss"] == "squared_error" and "class_weight" not in given:
        weight = len(y) * (1.0 if sample_weight is None else np.mean(sample_weight))
        return ElasticNet(strength / weight, **options)
    if given["loss"] == "log_loss" and len(np.unique(y)) <= 2:
        C = 1 / strength if strength else np.inf
        return LogisticRegression(C=C, class_weight=given["class_weight"], **options)
    raise InputError(
        "diagnose takes SGDRegressor with loss='squared_error', or SGDClassifier with "
        "loss='log_loss' and two classes; otherwise use LogisticRegression or Ridge"
    )


def _deal(count: int, seed: int, by_class: bool, rows: Rows) -> Rows:
    """Shuffle the rows, and deal them to the folds one class after another."""
    random = np.random.default_rng([seed, len(rows.y)])
    order = random.permutation(len(rows.y))
    if by_class:
        order = order[np.argsort(rows.y[order].astype(np.uint16), kind="stable")]
    fold = np.empty(len(order), np.int32)
    fold[order] = (np.arange(len(order)) + random.integers(count)) % count
    return rows._replace(fold=read_only(fold))


def _command(trial: ExactEstimator, study: Study, found: Diagnosis) -> str | None:
    advice, classifier = found.advice, study.settings.loss.categorical
    ratio = study.settings.l1_ratio if study.alpha else 0.0
    given: dict[str, Any]
    if advice.action == "penalty":
        name = {0: "Ridge", 1: "Lasso"}.get(ratio, "ElasticNet")  # type: ignore[call-overload]
        name = "ElasticNet" if name == "Ridge" and not study.summed else name
        name, given = (
            ("LogisticRegression", {"C": advice.penalty})
            if classifier
            else (name, {"alpha": advice.penalty})
        )
        given |= {"l1_ratio": ratio} if name == "ElasticNet" or (classifier and ratio) else {}
        given |= {} if study.alpha else {"standardize": True}
    elif advice.action == "degree":
        name = "LogisticRegressionCV" if classifier else "RidgeCV"
        given = {"degree": advice.degree, "standardize": True, "interaction_only": False}
    elif found.verdict == "overfit" and not (ratio == 1 and isinstance(trial, Searching)):
        name, given = (
            ("LogisticRegressionCV", {"l1_ratios": [1]}) if classifier else ("LassoCV", {})
        )
        given |= {"rule": "1se", "standardize": True}
    else:
        return None
    defaults = _CARRIED | _CARRIED_TOO
    options = {key: getattr(trial, key, value) for key, value in defaults.items()} | given
    if name == "RidgeCV":
        del options["positive"]
    words = [
        f"{key}={options[key]!r}"
        for key in sorted(options)
        if key not in defaults or options[key] != defaults[key]
    ]
    # Arrays do not print as code, and they have an entry for each term of the present degree.
    kept = [key for key in ("bounds", "penalty_factor") if vars(trial).get(key) is not None]
    return f"{name}({', '.join(words + [f'{key}=...' for key in kept])})"
