"""The unpenalised loss in orthonormal coordinates, where its Hessian inverts accurately.

A point is flat: for each contrast of the outputs, one number for each independent column. Aliased
columns, and the shift that all the classes of a softmax share, have no coordinates.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.errors import InputError
from lineal.objective import Loss
from lineal.passes.gradient import HessianRequest
from lineal.solvers import Fitter, LinearModel, Settings
from lineal.solvers.precise import Precise
from lineal.solvers.whitening import Rotation, rotated, whiten

MAX_COEFFICIENTS = 5_000


class Unavailable(InputError):
    """These rows allow no standard errors. The message says why."""


class Derivatives(NamedTuple):
    """The mean loss and its derivatives."""

    loss: float
    gradient: Floats
    hessian: Floats


class RowTerms(NamedTuple):
    """What some rows contribute at a point. None of it is weighted."""

    rows: Rows
    design: Floats  # (coordinates, rows)
    residuals: Floats  # (contrasts, rows): the target less its expectation
    curvature: Floats  # for a single output


class RowReader(NamedTuple):
    loss: Loss
    rotation: Rotation
    contrasts: Floats
    point: Floats

    @property
    def step(self) -> int:
        return max(64, (1 << 19) // len(self.point))

    def __call__(self, rows: Rows) -> Iterator[RowTerms]:
        coefs, n = self.contrasts @ self.point.reshape(self.contrasts.shape[1], -1), len(rows.y)
        for top in range(0, n, self.step):
            tile = rows.slice(top, min(n, top + self.step))
            design, ones = self.rotation(tile.block).to_array().T, np.ones(len(tile.y))
            margins = coefs @ design + (0 if tile.offset is None else tile.offset.T)
            curvature = self.loss.curvature(margins, ones)[0][0]
            wanted = tile.y == np.arange(len(coefs))[:, None] if len(coefs) > 1 else tile.y
            residuals = self.contrasts.T @ (wanted - self.loss.mean(margins))
            yield RowTerms(tile, design, residuals, curvature)


class Basis:
    def __init__(self, data: Dataset, settings: Settings) -> None:
        self.problem = problem = Fitter(data, settings).problem
        movable = problem.column_penalty.movable
        if problem.size > MAX_COEFFICIENTS + 1:
            raise Unavailable(
                f"there are {problem.size:,} coefficients, and the limit for their covariance is "
                f"{MAX_COEFFICIENTS:,}; use fewer columns"
            )
        # Shifting the inputs of a polynomial would bring back any term that is held out.
        if data.polynomial is not None and not movable[: data.polynomial.n_columns].all():
            problem = replace(problem, data=replace(data, polynomial=None))
        self.precise = Precise(problem, np.ones(data.n_columns))
        self.base = base = self.precise.base
        self.frame = frame = whiten(base, np.flatnonzero(movable))
        constant = np.eye(data.n_columns + 1, int(problem.fit_intercept), -data.n_columns)
        self.directions = np.hstack([frame.basis, constant])  # in the base's coefficients
        # Orthonormal directions that sum to zero over the classes.
        across = np.linalg.qr(np.ones((problem.outputs, 1)), mode="complete")[0]
        self.contrasts = across[:, 1:] if problem.outputs > 1 else np.ones((1, 1))
        self.size = self.contrasts.shape[1] * self.directions.shape[1]
        if not self.size:
            raise Unavailable("the model has no free coefficient; add a column or an intercept")
        self.working, within, rank = base, self.directions, frame.basis.shape[1]
        self.rotated = rank > 0 and (frame.rounds > 1 or data.size.gram_cost < 3e6)
        if self.rotated:  # The Gram matrix has lost digits, or it costs nothing to make sure.
            self.working = rotated(base, frame.basis)
            within = np.eye(rank + 1, self.directions.shape[1])
        self.lift = np.kron(self.contrasts, within)

    def evaluate(self, point: Floats) -> Derivatives:
        known = self.base.loss.quadratic and not self.rotated
        at = self.working.evaluate((self.lift @ point)[None], None if known else HessianRequest(0))
        hessian = np.eye(self.size) if at.hessian is None else self.lift.T @ at.hessian @ self.lift
        return Derivatives(float(at.loss[0]), at.gradient[0] @ self.lift, hessian)

    def reader(self, point: Floats) -> RowReader:
        """For the rows of ``self.base.data``."""
        rotation = Rotation.along(self.directions, self.base.centring)
        return RowReader(self.base.loss, rotation, self.contrasts, point)

    @property
    def row_cost(self) -> float:
        size = self.base.data.size
        return float((size.product_cost + size.n_rows * self.size) * self.size / 8)

    def _in_base(self, points: Floats) -> Floats:
        shaped = points.reshape(self.contrasts.shape[1], self.directions.shape[1], -1)
        return np.asarray(self.directions @ np.tensordot(self.contrasts, shaped, 1))

    def to_raw(self, points: Floats) -> Floats:
        """Points, as columns, in the data's units: (outputs, columns then intercept, points)."""
        return np.array([self.precise.to_raw(part) for part in self._in_base(points)])

    def to_model(self, points: Floats) -> LinearModel:
        """A model with an output for each of the problem's outputs and, within that, each point."""
        coefs = self._in_base(points).transpose(0, 2, 1).reshape(-1, len(self.directions))
        polynomial = self.base.data.polynomial or self.problem.data.polynomial
        return LinearModel(coefs[:, :-1], coefs[:, -1], polynomial, self.base.centring.centre)

    @cached_property
    def null(self) -> Floats:
        """As columns, changes to the raw coefficients that alter no fitted value."""
        null = self.precise.to_raw(self.frame.null)
        if not null.size:
            return null
        means, variances = self.problem.spread
        spread = np.sqrt(variances + (0 if self.problem.fit_intercept else means**2))
        terms = np.abs(null[:-1]) * spread[:, None]
        constant = ~terms.any(axis=0)
        null[:-1][(terms <= 1e-7 * terms.max(axis=0)) & ~constant] = 0.0
        # A constant column's coefficient is left at zero, which leaves the intercept its meaning.
        reach = (np.abs(means) + spread) @ np.abs(null[:-1])
        null[-1, constant | (np.abs(null[-1]) <= 1e-9 * reach)] = 0.0
        return null

    @property
    def aliased(self) -> list[Array]:
        """Sets of coefficients that cannot be told apart; the intercept is the last position."""
        return [np.flatnonzero(direction) for direction in self.null.T]
