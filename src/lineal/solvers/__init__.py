"""From a data set and settings to the optimum. docs/architecture.md maps the routes."""

from lineal.kernels.optimality import PROMISE
from lineal.solvers.fitter import Fitter, announce, solve_path
from lineal.solvers.functions import encode_classes, fit_path
from lineal.solvers.model import LinearModel, Path
from lineal.solvers.settings import Settings

__all__ = [
    "PROMISE",
    "Fitter",
    "LinearModel",
    "Path",
    "Settings",
    "announce",
    "encode_classes",
    "fit_path",
    "solve_path",
]
