"""The coefficients' covariance, and for a penalised fit the estimates that it belongs to.

A penalised coefficient is biased, and a lasso's was selected, so no standard error of its own gives
an honest interval. A Newton step on the unpenalised loss, over every column, undoes both: this is
the debiased estimator of van de Geer and others (2014) with an exact inverse Hessian.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data import Dataset, Rows
from lineal.data.block import read_only
from lineal.data.inputs import expand_block, unexpanded
from lineal.data.threads import quiet_blas
from lineal.errors import InputError
from lineal.inference.basis import Basis, Derivatives, Unavailable
from lineal.inference.intervals import lengths
from lineal.inference.sandwich import cluster_meat, row_meat
from lineal.solvers import LinearModel, Settings

Covariance: TypeAlias = Literal["classical", "robust", "HC0", "HC1", "HC2", "HC3"]
WeightType: TypeAlias = Literal["precision", "frequency", "sampling"]
FitKind: TypeAlias = Literal["optimum", "penalised", "firth"]

_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}
_SEPARATED = (
    "the classes are told apart almost perfectly, so the rows do not bound the coefficients; "
    "use fewer columns or, for two classes, Firth's correction"
)
SPARE_ROWS = 5  # a debiased interval needs this many rows more than coefficients


class Fit(NamedTuple):
    """A fitted model with its rows."""

    data: Dataset
    settings: Settings
    model: LinearModel
    coef: Floats  # in the data's units: (outputs, columns then intercept)
    kind: FitKind


@dataclass(frozen=True)
class Request:
    covariance: Covariance | None = None  # by default classical, or robust for sampling weights
    weight_type: WeightType = "precision"
    clusters: Array | None = None  # a code from 0 for each row

    def __post_init__(self) -> None:
        for name, value, choices in [
            ("covariance", self.covariance or "classical", get_args(Covariance)),
            ("weight_type", self.weight_type, get_args(WeightType)),
        ]:
            if value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.clusters is not None and self.covariance not in (None, "robust"):
            raise InputError("clustered errors have one form; leave covariance out with cluster")
        if self.weight_type == "sampling" and self.covariance == "classical":
            raise InputError("sampling weights need robust errors; leave covariance out")

    @property
    def form(self) -> str:
        if self.clusters is not None:
            return "clustered"
        chosen = self.covariance or ("robust" if self.weight_type == "sampling" else "classical")
        return "HC1" if chosen == "robust" else chosen


@dataclass(frozen=True)
class Estimate:
    """A covariance is kept as a factor F of F F', whose product with anything cancels less."""

    fit: Fit
    request: Request
    basis: Basis  # its points are changes to the fit
    point: Floats  # the debiasing step; zero for an unpenalised fit
    loss: float  # the mean loss there
    count: float  # of observations
    root: Floats  # root @ root.T is the inverse of the summed Hessian
    dispersion: float  # the variance of a row of unit weight; 1 for classes
    factor: Floats
    df: float  # of the t distribution; infinite for the normal

    @cached_property
    def centre(self) -> Floats:
        """What the intervals are centred on, shaped like ``fit.coef``."""
        return np.asarray(self.fit.coef + self.basis.to_raw(self.point)[..., 0])

    @cached_property
    def raw_factor(self) -> Floats:
        return self.basis.to_raw(self.factor)

    @property
    def std_errors(self) -> Floats:
        """NaN for coefficients that are aliased, or held fixed."""
        fixed = np.append(
            ~self.basis.problem.column_penalty.movable, not self.fit.settings.fit_intercept
        )
        return np.where(fixed | self.basis.null.any(axis=1), np.nan, lengths(self.raw_factor))

    @property
    def method(self) -> str:
        form = self.request.form
        errors = f"robust ({form})" if form.startswith("HC") else form
        lead = {"optimum": "", "penalised": "debiased, ", "firth": "Wald at Firth's estimates, "}
        return lead[self.fit.kind] + errors


def _as_offset(model: LinearModel, rows: Rows) -> Rows:
    if not len(rows.y):
        return rows
    block = (
        expand_block(unexpanded(rows.block), model.polynomial) if model.polynomial else rows.block
    )
    margins = model.predictor().margins(rows._replace(block=block))[0]
    return rows._replace(offset=read_only(margins[0] if len(margins) == 1 else margins.T))


def inverse_root(hessian: Floats) -> Floats:
    """R, such that R R' is the inverse."""
    try:
        lower = np.linalg.cholesky(hessian)
    except np.linalg.LinAlgError:
        raise Unavailable(_SEPARATED) from None
    return np.asarray(np.linalg.inv(lower.T))


def estimate(fit: Fit, request: Request) -> Estimate:
    """Raises Unavailable where the rows cannot support standard errors."""
    if fit.data.n_targets:
        raise InputError("standard errors are for one target at a time; fit each column of y alone")
    if fit.kind == "penalised":
        _require_rows(fit.data.n_rows, fit.data.n_columns // 2)  # before any work on wide data
    with quiet_blas, np.errstate(all="ignore"):
        basis = Basis(fit.data.map(partial(_as_offset, fit.model)), fit.settings)
        totals, quadratic = basis.problem.totals, fit.settings.loss.quadratic
        count = totals.weight if request.weight_type == "frequency" else float(totals.rows)
        _check(fit, basis, count)
        point = np.zeros(basis.size)
        at = basis.evaluate(point)
        if fit.kind == "penalised":
            point, at = descend(basis, at, near=2 * basis.size / count)
            if not quadratic and count * at.loss < basis.size:  # too few rows are left in doubt
                raise Unavailable(_SEPARATED)
        root = inverse_root(at.hessian)
        loss = max(at.loss - _gain(at, root), 0.0) if quadratic else at.loss
        if fit.kind == "optimum" and _gain(at, root) > 1e-5 * at.loss + _rounding(fit):
            raise InputError(
                "the model is not the best fit to these rows; pass the X, y, sample_weight and "
                "offset that it was fitted on"
            )
        root /= math.sqrt(totals.weight)
        dispersion = 2 * loss * totals.weight / (count - basis.size) if quadratic else 1.0
        factor, df = root * math.sqrt(dispersion), count - basis.size if quadratic else math.inf
        if request.form != "classical":
            factor, clusters = _sandwich(basis, point, root, request, count)
            df = df if clusters is None else clusters - 1
    return Estimate(fit, request, basis, point, loss, count, root, dispersion, factor, df)


def _rounding(fit: Fit) -> float:
    """What is left of the loss of an exact fit."""
    return 1e-20 * float(fit.data.reduce(_target_squares, cost=0)) / fit.data.n_rows


def _target_squares(rows: Rows) -> float:
    return float(rows.y @ rows.y)


def _require_rows(rows: float, terms: int) -> None:
    if rows < terms + SPARE_ROWS:
        raise Unavailable(
            "the rows do not outnumber the terms by enough to take out the penalty's bias; "
            "use fewer columns, or add rows"
        )


def _check(fit: Fit, basis: Basis, count: float) -> None:
    penalty, terms = basis.problem.column_penalty, basis.directions.shape[1]
    slopes = fit.coef[:, :-1]
    if (
        stuck := penalty.bounded
        & ((slopes <= penalty.lower) | (slopes >= penalty.upper)).any(axis=0)
    ).any():
        name = fit.data.column_names()[int(np.argmax(stuck))]
        raise Unavailable(
            f"the coefficient of {name!r} is on its bound, where standard errors do not hold; "
            "drop that column, or the bound"
        )
    if fit.kind == "penalised":
        _require_rows(count, terms)
        shares = basis.problem.totals.average
        if fit.settings.loss.categorical and (rest := count * (1 - shares.max())) < basis.size:
            raise Unavailable(
                f"{rest:,.0f} rows outside the commonest class are too few to take the penalty's "
                f"bias out of {basis.size:,} coefficients; use fewer columns, or add rows"
            )
    if count <= terms:
        raise Unavailable(
            f"{count:,.0f} rows leave nothing over from {terms:,} coefficients to measure the "
            "error by; use fewer columns, or add rows"
        )


def _gain(at: Derivatives, root: Floats) -> float:
    """The fall in the mean loss that a Newton step expects."""
    return float(np.square(at.gradient @ root).sum()) / 2


def descend(basis: Basis, at: Derivatives, near: float) -> tuple[Floats, Derivatives]:
    """Newton steps from zero, the last of them from a point whose squared distance from the minimum
    is under ``near``. Returns where it lands, and the derivatives where it began.

    One step is enough from within the sampling error. Going on to the minimum would only add the
    outward bias of maximum likelihood, and under separation there is none to go to.
    """
    point = np.zeros(basis.size)
    for _ in range(50):
        root = inverse_root(at.hessian)
        step, gain = -root @ (at.gradient @ root), _gain(at, root)
        # For squared error one step is exact, but the loss that is left may need a pass.
        if (
            (gain <= 0.9 * at.loss or point.any())
            if basis.base.loss.quadratic
            else 2 * gain <= near
        ):
            break
        for _ in range(30):
            if (reached := basis.evaluate(point + step)).loss <= at.loss:
                break
            step = step / 2
        point, at, step = point + step, reached, 0 * step
    return point + step, at


def _sandwich(
    basis: Basis, point: Floats, root: Floats, request: Request, count: float
) -> tuple[Floats, int | None]:
    """The covariance's factor, and the number of clusters."""
    data, reader, form, groups = basis.base.data, basis.reader(point), request.form, None
    if request.clusters is not None:
        rows = data.resident
        if rows is None:
            raise Unavailable("clustered errors need the rows in memory; use a sample of clusters")
        groups = int(np.count_nonzero(np.bincount(request.clusters, rows.weights)))
        if groups < 2:
            raise Unavailable("clustered errors need 2 or more clusters; leave cluster out")
        meat = cluster_meat(reader, rows, request.clusters)
        meat *= groups / (groups - 1) * (count - 1) / max(count - basis.size, 1)
    else:
        power = _LEVERAGE_POWERS.get(form, 0.0)
        if power and basis.problem.outputs > 1:
            raise InputError(f"{form} is not defined for several classes; use covariance='robust'")
        task = partial(row_meat, reader, root, power, request.weight_type == "frequency")
        meat = data.reduce(task, basis.row_cost)
        meat *= count / max(count - basis.size, 1) if form == "HC1" else 1
    values, vectors = np.linalg.eigh(root.T @ meat @ root)
    return root @ (vectors * np.sqrt(np.maximum(values, 0.0))), groups
