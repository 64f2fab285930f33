"""What ``lineal.descend`` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, as_block
from lineal.errors import InputError
from lineal.passes.summaries import require_finite
from lineal.solvers.model import LinearModel
from lineal.solvers.textbook.cost import Cost
from lineal.solvers.textbook.diagnosis import Cause
from lineal.solvers.textbook.watch import label


@dataclass(frozen=True, eq=False)
class Descent:
    """One run of a textbook optimiser. Step 0 is the start; a step of SGD is an epoch.

    Attributes
    ----------
    costs : the cost at each step
    coef, intercept : where the run ended, in the data's units
    coefs, intercepts : the same at each of ``steps``, which is every step unless that would take
        over 160 MB
    thetas : the parameters that the method moved, of the scaled columns; the intercept is last
    optimum : the least cost there is, from lineal's engine
    gap : the last cost's excess over it, relative to it
    distance : the Euclidean distance from the last theta to the optimal one
    converged : the gap is within ``tol``, or within 1e-7
    cause, diagnosis : for a run that ended far away, why: as a word, and as advice
    """

    method: str
    learning_rate: float | None
    gap: float
    converged: bool
    cause: Cause | None
    diagnosis: str | None
    costs: Floats = field(repr=False)
    steps: Array = field(repr=False)
    thetas: Floats = field(repr=False)
    cost: Cost = field(repr=False)

    @property
    def label(self) -> str:
        return label(self.method, self.learning_rate, self.cost.scale)

    @property
    def n_iter(self) -> int:
        return len(self.costs) - 1

    @property
    def optimum(self) -> float:
        return self.cost.optimum.cost

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.thetas[-1] - self.cost.optimum.theta))

    @property
    def names(self) -> list[str]:
        """A name for each coefficient."""
        return self.cost.data.column_names()

    def _raw(self, theta: Floats) -> Floats:
        x = self.cost.to_raw(theta)
        return x if self.cost.problem.loss.output_per_class else x[..., 0, :]

    @property
    def coefs(self) -> Floats:
        return self._raw(self.thetas)[..., :-1]

    @property
    def intercepts(self) -> Floats:
        return self._raw(self.thetas)[..., -1]

    @property
    def coef(self) -> Floats:
        return self._raw(self.thetas[-1])[..., :-1]

    @property
    def intercept(self) -> Any:
        return self._raw(self.thetas[-1])[..., -1].tolist()

    @property
    def classes(self) -> Array:
        """The labels in order; of two, the second is the positive class."""
        if self.cost.data.labels is None:
            raise InputError("a gaussian run has no classes; use family='binomial' for them")
        return np.asarray(self.cost.data.labels)

    def margins(self, X: Any) -> Floats:
        """The linear predictor, as (rows, outputs)."""
        cost, data, block = self.cost, self.cost.data, as_block(X)
        inputs = data.n_columns if data.polynomial is None else len(data.polynomial.shift)
        if block.n_columns != inputs:
            raise InputError(f"X has {block.n_columns} columns, but the run was on {inputs}")
        given = getattr(X, "columns", None)
        if given is not None and data.names is not None and list(given) != list(data.names):
            raise InputError(f"X must have the run's columns, in order: {list(data.names)}")
        x = cost.problem.shaped(self.thetas[-1] / cost.units)
        margins = LinearModel(x[:, :-1], x[:, -1], data.polynomial, cost.shift).margins(block)
        if not np.isfinite(margins).all():
            require_finite(Dataset.from_arrays(block, np.zeros(block.n_rows)), margins)
        return margins

    def predict(self, X: Any) -> Array:
        """Numbers for the gaussian family, otherwise the likeliest class."""
        if self.cost.problem.loss.categorical:
            return np.asarray(self.classes[self.predict_proba(X).argmax(axis=1)])
        return self.margins(X)[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, a column for each of ``classes``."""
        margins, loss = self.margins(X).T, self.cost.problem.loss
        if len(self.classes) > len(margins):
            margins = np.vstack([-margins, margins])
        return loss.mean(margins).T
