"""Linear and logistic regression: tables in and models out, estimators, and array functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineal.errors import ConvergenceWarning as ConvergenceWarning
from lineal.errors import InputError as InputError
from lineal.version import __version__ as __version__

if TYPE_CHECKING:
    from lineal import plot as plot
    from lineal.estimators.diagnosis import diagnose as diagnose
    from lineal.estimators.elastic_net_cv import ElasticNetCV as ElasticNetCV
    from lineal.estimators.elastic_net_cv import LassoCV as LassoCV
    from lineal.estimators.logistic import LogisticRegression as LogisticRegression
    from lineal.estimators.logistic_cv import LogisticRegressionCV as LogisticRegressionCV
    from lineal.estimators.regression import ElasticNet as ElasticNet
    from lineal.estimators.regression import Lasso as Lasso
    from lineal.estimators.regression import LinearRegression as LinearRegression
    from lineal.estimators.regression import Ridge as Ridge
    from lineal.estimators.ridge_cv import RidgeCV as RidgeCV
    from lineal.estimators.sgd import SGDClassifier as SGDClassifier
    from lineal.estimators.sgd import SGDRegressor as SGDRegressor
    from lineal.solvers import fit_path as fit_path
    from lineal.solvers.textbook import DivergenceError as DivergenceError
    from lineal.solvers.textbook import descend as descend
    from lineal.tables.fitting import fit as fit
    from lineal.tables.model import Model as Model
    from lineal.tables.model import load as load
    from lineal.tables.scoring import DataWarning as DataWarning


# Names load on first use: scikit-learn and Numba take longer to import than most commands run.
_HOMES = {
    "LinearRegression": "lineal.estimators.regression",
    "Ridge": "lineal.estimators.regression",
    "Lasso": "lineal.estimators.regression",
    "ElasticNet": "lineal.estimators.regression",
    "RidgeCV": "lineal.estimators.ridge_cv",
    "LassoCV": "lineal.estimators.elastic_net_cv",
    "ElasticNetCV": "lineal.estimators.elastic_net_cv",
    "LogisticRegression": "lineal.estimators.logistic",
    "LogisticRegressionCV": "lineal.estimators.logistic_cv",
    "diagnose": "lineal.estimators.diagnosis",
    "fit": "lineal.tables.fitting",
    "load": "lineal.tables.model",
    "Model": "lineal.tables.model",
    "DataWarning": "lineal.tables.scoring",
    "fit_path": "lineal.solvers",
    "descend": "lineal.solvers.textbook",
    "DivergenceError": "lineal.solvers.textbook",
    "SGDRegressor": "lineal.estimators.sgd",
    "SGDClassifier": "lineal.estimators.sgd",
}

__all__ = ["ConvergenceWarning", "InputError", "plot"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plot", "arrays"):
        return import_module(f"lineal.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'lineal' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
