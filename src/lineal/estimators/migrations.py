"""Opens the SGD estimators that version 0.1.0 pickled, whose state had another layout."""

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from lineal.kernels.stochastic.state import RUN, Model
from lineal.solvers.stochastic import Learner, Progress
from lineal.solvers.stochastic.columns import Columns


class Fields(tuple[Any, ...]):
    """Stands in for a named tuple."""

    def __new__(cls, *fields: Any) -> "Fields":
        return super().__new__(cls, fields)


def supply_old_names() -> None:
    """A pickle names each class by the module that held it."""
    for module, name, kind in [
        ("lineal.estimators.sgd_base", "_Progress", Fields),
        ("lineal.solvers.stochastic.pacing", "Columns", Fields),
        ("lineal.solvers.stochastic.learner", "Learner", SimpleNamespace),
        ("lineal.solvers.stochastic.training", "Trainer", SimpleNamespace),
    ]:
        setattr(sys.modules.setdefault(module, ModuleType(module)), name, kind)


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    if "_single" not in state:
        return state
    state = dict(state)
    state["_precision"] = np.float32 if state.pop("_single") else np.float64
    if state.get("_progress") is not None:
        trainers, (rows, weight, *moments), published = state["_progress"]
        # Whether a column was far from zero is not recorded, so the next batch looks.
        columns = Columns(rows, weight, np.array(moments), far=True)
        learners = [_learner(trainer) for trainer in trainers]
        width = len(columns.mean)
        state["_progress"] = Progress(learners, columns, trainers[0].preconditioned, width)
        state["_published"] = published[:, -1].copy()
    return state


def _learner(trainer: Any) -> Learner:
    old, run = trainer.learner, np.zeros(1, RUN)[0]
    for name in ("seed", "weight", "rows", "loss", "error", "unit"):
        run[name] = getattr(trainer, name)
    run["seen"], run["averaged"], run["width"] = old.seen, old.averaged, len(old.x) - 1
    total = np.array(old.total) if old.averaged else np.empty(0)
    debts = (
        np.array(old.debts, order="C") if old.debts.shape[1] == len(old.x) - 1 else np.empty((2, 0))
    )
    return Learner(Model(old.x, total, debts), run)
