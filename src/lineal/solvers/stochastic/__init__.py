"""Stochastic gradient descent, behind both the SGD estimators and ``descend(method="sgd")``.

`layout` arranges rows for the kernel, and `learner` takes one epoch of steps of given sizes.
`pacing` chooses those sizes from the columns' moments; `training` repeats epochs until they stall,
and `gap` estimates how far from the optimum that was.
"""

from lineal.solvers.stochastic.layout import Layout
from lineal.solvers.stochastic.learner import Learner, Objective, Steps
from lineal.solvers.stochastic.pacing import Columns, Schedule
from lineal.solvers.stochastic.training import Batch, Shortfall, Stopping, Trainer

__all__ = [
    "Batch",
    "Columns",
    "Layout",
    "Learner",
    "Objective",
    "Schedule",
    "Shortfall",
    "Steps",
    "Stopping",
    "Trainer",
]
