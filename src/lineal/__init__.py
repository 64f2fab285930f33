"""Linear and logistic regression: tables in and models out, estimators, and array functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineal.errors import ConvergenceWarning as ConvergenceWarning
from lineal.errors import InputError as InputError

if TYPE_CHECKING:
    from lineal.solvers import fit_path as fit_path
    from lineal.tables.fitting import fit as fit
    from lineal.tables.model import Model as Model
    from lineal.tables.model import load as load
    from lineal.tables.scoring import DataWarning as DataWarning

__version__ = "0.1.0"

# Names load on first use: scikit-learn and Numba take longer to import than most commands run.
_HOMES = {
    "fit": "lineal.tables.fitting",
    "load": "lineal.tables.model",
    "Model": "lineal.tables.model",
    "DataWarning": "lineal.tables.scoring",
    "fit_path": "lineal.solvers",
}

__all__ = ["ConvergenceWarning", "InputError"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lineal' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
