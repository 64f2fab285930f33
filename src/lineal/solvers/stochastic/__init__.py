"""Stochastic gradient descent, behind both the SGD estimators and ``descend(method="sgd")``.

`layout` arranges rows for the kernels, `columns` keeps their moments, and `plan` holds the
settings. A learner takes the `epochs`; `gap` and `exact` find how far from the optimum they ended.
`training` puts these together for one call of an estimator, and leaves its `progress`.
"""

from lineal.solvers.stochastic.epochs import Course, Learner
from lineal.solvers.stochastic.layout import Layout
from lineal.solvers.stochastic.plan import Objective, Schedule, Stopping
from lineal.solvers.stochastic.progress import Progress
from lineal.solvers.stochastic.training import Request, Training, Validation

__all__ = [
    "Course",
    "Layout",
    "Learner",
    "Objective",
    "Progress",
    "Request",
    "Schedule",
    "Stopping",
    "Training",
    "Validation",
]
