"""An estimate as tables: coefficients, fit statistics, influence, and intervals for new rows."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from lineal.arrays import Floats
from lineal.data import as_block
from lineal.errors import InputError
from lineal.inference.distributions import checked_level, critical_value, p_values
from lineal.inference.estimate import Estimate
from lineal.inference.intervals import lengths, probability_bounds
from lineal.inference.sandwich import unit_leverage
from lineal.inference.statistics import fit_statistics
from lineal.solvers import LinearModel

INTERCEPT = "(intercept)"
_ENTRIES_AT_ONCE = 1 << 17  # of new rows' errors, so that they stay in cache


class Inference:
    """What a fit's rows say about its coefficients. Print it for a summary of all of it."""

    def __init__(self, estimate: Estimate, level: float, read: Callable[[Any], Any]) -> None:
        """``read`` checks new rows, and makes them a matrix like the fit's."""
        self.estimate, self.fit, self._read = estimate, estimate.fit, read
        self.level = checked_level(level, "level")
        self.method = estimate.method
        self._names = [*self.fit.data.column_names(), INTERCEPT]
        self._quadratic = self.fit.settings.loss.quadratic

    def __repr__(self) -> str:
        lines = [f"{self.level:.4g} intervals; {self.method}"]
        shown = self.table.drop("method", "aliased", "odds_lower", "odds_upper", strict=False)
        plain: Any = {"tbl_hide_dataframe_shape": True, "tbl_hide_column_data_types": True}
        with pl.Config(tbl_rows=60, tbl_cols=-1, tbl_width_chars=200, **plain):
            lines.append(str(shown))
        lines += [f"{name}: {value:.6g}" for name, value in self.statistics.items()]
        return "\n".join(lines + [f"aliased: {', '.join(names)}" for names in self.aliased])

    @property
    def aliased(self) -> list[list[str]]:
        """Each set of terms of which one is a combination of the rest; alone, a constant column."""
        return [[self._names[j] for j in group] for group in self.estimate.basis.aliased]

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each term, intercept first; with several classes, each class and term."""
        estimate, penalised = self.estimate, self.fit.kind == "penalised"
        errors, outputs = estimate.std_errors, len(self.fit.coef)
        reach = critical_value(self.level, estimate.df) * errors
        columns = {"coef": self.fit.coef}
        columns |= (
            {"debiased": np.where(np.isnan(errors), np.nan, estimate.centre)} if penalised else {}
        )
        columns["std_error"] = errors
        with np.errstate(all="ignore"):
            if not penalised:
                columns["t" if math.isfinite(estimate.df) else "z"] = self.fit.coef / errors
                columns["p_value"] = p_values(self.fit.coef / errors, estimate.df)
            columns |= {"lower": estimate.centre - reach, "upper": estimate.centre + reach}
            if self.fit.settings.family == "binomial":
                sources = {"odds_ratio": "coef", "odds_lower": "lower", "odds_upper": "upper"}
                columns |= {name: np.exp(columns[source]) for name, source in sources.items()}
            columns["vif"] = np.tile(self._variance_inflation(), (outputs, 1))
        p = self.fit.data.n_columns
        order = np.arange(-int(self.fit.settings.fit_intercept), p)
        labels: dict[str, Any] = {"term": [self._names[j] for j in order] * outputs}
        if outputs > 1:
            labels["class"] = [one for one in self._classes() for _ in order]
        numbers = {name: values[:, order].ravel() for name, values in columns.items()}
        aliased = np.tile(np.any(estimate.basis.null[order], axis=1), outputs)
        table = pl.DataFrame({**labels, **numbers, "aliased": aliased}, nan_to_null=True)
        return table.with_columns(method=pl.lit(self.method))

    def _classes(self) -> list[Any]:
        labels = self.fit.data.labels
        return list(range(len(self.fit.coef))) if labels is None else np.asarray(labels).tolist()

    def _variance_inflation(self) -> Floats:
        """1 / (1 - R²) of each column on the others. It depends on X and the weights alone."""
        basis = self.estimate.basis
        means, variances = basis.problem.spread
        squares = variances + (0 if basis.problem.fit_intercept else means**2)
        inflation = np.square(
            lengths(basis.precise.to_raw(basis.directions))[:-1] * np.sqrt(squares)
        )
        inflation[basis.null[:-1].any(axis=1)] = np.inf
        return np.append(np.where(basis.problem.column_penalty.movable, inflation, np.nan), np.nan)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """Measures of the whole fit. A penalised fit has only its counts: cross-validate it."""
        return fit_statistics(self.estimate)

    def influence(self) -> pl.DataFrame:
        """For each training row: its residual, leverage, standardised residual and Cook's distance.

        With frequency weights they are those of one of the row's copies.
        """
        estimate, basis = self.estimate, self.estimate.basis
        rows = basis.base.data.resident
        if rows is None or basis.problem.outputs > 1 or self.fit.kind == "penalised":
            raise InputError(
                "influence is for an unpenalised fit of a number or two classes, in memory"
            )
        parts = [
            (terms.residuals[0], terms.curvature, unit_leverage(terms, estimate.root))
            for terms in basis.reader(estimate.point)(rows)
        ]
        residual, curvature, leverage = np.hstack(parts)
        copies = estimate.request.weight_type == "frequency"
        weights = (rows.weights > 0) * 1.0 if copies else rows.weights
        leverage = np.minimum(leverage * weights, 1.0)
        with np.errstate(all="ignore"):
            rest = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
            standardised = residual * np.sqrt(weights / (curvature * estimate.dispersion * rest))
        columns = {"residual": residual, "leverage": leverage, "standardised": standardised}
        columns["cooks_distance"] = standardised**2 * leverage / rest / basis.size
        return pl.DataFrame(columns, nan_to_null=True)

    def predict(self, X: Any, sample_weight: Any = None, offset: Any = None) -> pl.DataFrame:
        """Predictions for new rows, with intervals.

        A number gets ``mean_lower`` and ``mean_upper`` for its expected value, and ``lower`` and
        ``upper`` for one new observation. Classes get the bounds of each probability. The weights
        matter only if they are precisions. For a penalised fit all of it is of the debiased model.
        """
        estimate, basis = self.estimate, self.estimate.basis
        block, outputs = as_block(self._read(X)), basis.problem.outputs
        margins = self.fit.model.margins(block)
        if estimate.point.any():
            margins += basis.to_model(estimate.point).margins(block)
        if offset is not None:
            margins += np.reshape(np.asarray(offset, np.float64), (-1, outputs))
        if not np.isfinite(margins).all():
            row = int(np.argmin(np.isfinite(margins).all(axis=1)))
            raise InputError(f"X contains NaN or infinity in row {row}; drop the row or fill it in")
        critical, noise = critical_value(self.level, estimate.df), self._noise
        bounds = np.empty((2, *margins.shape))
        step = max(64, _ENTRIES_AT_ONCE // len(noise.slopes))
        for top in range(0, len(margins), step):
            part = slice(top, min(top + step, len(margins)))
            draws = noise.margins(block.slice(part.start, part.stop)).reshape(
                -1, outputs, basis.size
            )
            bounds[:, part] = (
                lengths(draws)
                if self._quadratic
                else probability_bounds(margins[part], draws, critical)
            )
        if self._quadratic:
            return self._around(margins[:, 0], bounds[0, :, 0], critical, sample_weight)
        values = (self.fit.settings.loss.mean(margins.T), *bounds.transpose(0, 2, 1))
        suffixes = [f"_{one}" for one in self._classes()] if outputs > 1 else [""]
        named = zip(("probability", "lower", "upper"), values, strict=True)
        return pl.DataFrame(
            {
                name + end: one
                for name, each in named
                for end, one in zip(suffixes, each, strict=True)
            }
        )

    @cached_property
    def _noise(self) -> LinearModel:
        return self.estimate.basis.to_model(self.estimate.factor)

    def _around(self, mean: Floats, error: Floats, critical: float, weight: Any) -> pl.DataFrame:
        estimate = self.estimate
        usual = estimate.basis.problem.totals.weight / estimate.count
        precise = weight is not None and estimate.request.weight_type == "precision"
        with np.errstate(divide="ignore"):
            variance = estimate.dispersion / (np.asarray(weight, np.float64) if precise else usual)
        near = critical * error
        far = critical * lengths(np.transpose(np.broadcast_arrays(error, np.sqrt(variance))))
        names = ("prediction", "mean_lower", "mean_upper", "lower", "upper")
        values = (mean, mean - near, mean + near, mean - far, mean + far)
        return pl.DataFrame(dict(zip(names, values, strict=True)))
