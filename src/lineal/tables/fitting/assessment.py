"""What a fit adds to its coefficients: their errors, each column's importance, and the verdict."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from lineal.arrays import Array, Floats
from lineal.data import Rows
from lineal.data.rows import spread_evenly
from lineal.inference.basis import Unavailable
from lineal.inference.estimate import Estimate, Fit, FitKind, Request, estimate
from lineal.inference.intervals import lengths
from lineal.inference.statistics import fit_statistics
from lineal.selection.diagnosis import quick_diagnosis
from lineal.tables.advice import judgement
from lineal.tables.effects import in_data_units, term_rows
from lineal.tables.fitting.problem import Labelled, settings_for
from lineal.tables.fitting.search import Candidate
from lineal.tables.model_file import ModelFile
from lineal.tables.names import listed
from lineal.tables.recipe import Recipe, as_text, folded
from lineal.tables.uncertainty import Errors, Noise, Uncertainty

MOST_DEBIASED = 1_000  # coefficients; more would take longer than the fit
MOST_SAVED = 500  # coefficients whose covariance goes into the file, at 1.3 MB
FEW_ROWS = 30  # a robust error from fewer rows than this can be far too small by chance
_IMPORTANCE_SHARE = 20_000  # rows


def assessed(content: ModelFile, labelled: Labelled, chosen: Candidate) -> ModelFile:
    found = quick_diagnosis(chosen.cv, expandable=labelled.examples.sparse is None)
    return structs.replace(
        content,
        judgement=judgement(content, found),
        uncertainty=_uncertainty(content, labelled, chosen),
        importance=_curved_importance(content, chosen),
    )


def _uncertainty(content: ModelFile, labelled: Labelled, chosen: Candidate) -> Uncertainty:
    known, numeric = Uncertainty(), not content.target.classes
    if numeric:  # Held-out errors include the penalty's bias and the coefficients' own errors.
        known = Uncertainty(scatter=math.sqrt(chosen.loss), scatter_df=content.training.rows - 1)
    try:
        found = estimate(_fit_of(content, labelled, chosen), _request(labelled, chosen))
    except Unavailable as reason:
        return structs.replace(known, notes=[f"No standard errors: {reason}."])
    errors, notes = _errors(content, found)
    known = structs.replace(known, errors=errors, notes=notes)
    factor = np.roll(found.raw_factor, 1, axis=1).reshape(-1, found.basis.size)
    if found.basis.size > MOST_SAVED or not np.isfinite(factor).all():
        return known
    if numeric:
        variance = found.dispersion * found.count / found.basis.problem.totals.weight
        scatter, df = math.sqrt(variance), found.count - found.basis.size
        if content.training.alpha:  # Keep the held-out size, and let it grow with the leverage.
            scatter, df = math.sqrt(chosen.loss / (1 + found.basis.size / found.count)), found.count
            factor = factor * (scatter / math.sqrt(variance) if variance else 0.0)
        elif found.request.clusters is not None:
            df = found.df
        known = structs.replace(known, scatter=scatter, scatter_df=df)
    return structs.replace(known, noise=Noise.of(factor))


def _fit_of(content: ModelFile, labelled: Labelled, chosen: Candidate) -> Fit:
    training, (intercept, coef) = content.training, content.arrays()
    if not training.converged:
        remedy = "--firth or a penalty" if content.target.family == "binomial" else "a penalty"
        raise Unavailable(f"the fit has no confirmed optimum; try {remedy}")
    if training.alpha and coef.size > MOST_DEBIASED:
        raise Unavailable(
            f"with a penalty they stop at {MOST_DEBIASED:,} coefficients; choose fewer --features"
        )
    kind: FitKind = "penalised" if training.alpha else "optimum"
    settings = settings_for(labelled, content.recipe, 0.0, penalised=False)
    return Fit(
        chosen.data,
        replace(settings, standardize=False),
        chosen.cv.path.model(chosen.cv.best),
        np.column_stack([coef.T, intercept]),
        "firth" if training.options.get("firth") else kind,
    )


def _request(labelled: Labelled, chosen: Candidate) -> Request:
    """A table does not say what its weights mean, so its errors must not depend on their scale."""
    roles = labelled.examples.roles
    if roles.group and chosen.data.resident is None:
        raise Unavailable("with --group they need the rows in memory; fit a sample of the groups")
    clusters = _group_codes(labelled, roles.group) if roles.group else None
    return Request(None, "sampling" if roles.weight else "precision", clusters)


def _group_codes(labelled: Labelled, column: str) -> Array:
    parts = labelled.examples.parts
    groups = pl.concat(parts.each(lambda part: as_text(part.column(column)), doing="grouping"))
    return np.asarray(folded(groups).rank("dense").to_numpy(), np.int64)


def _in_data_units(recipe: Recipe, values: Floats) -> Floats:
    """Columns of the engine's coefficients, with the intercept moved from last to first."""
    return np.vstack(in_data_units(recipe, values[-1], values[:-1]))


def _errors(content: ModelFile, found: Estimate) -> tuple[Errors, list[str]]:
    recipe, basis = content.recipe, found.basis

    def spreads(factors: Floats) -> Floats:
        return np.array([lengths(_in_data_units(recipe, factor)) for factor in factors])

    with np.errstate(all="ignore"):
        errors = spreads(found.raw_factor)
        if found.request.form != "classical":
            scale = (
                found.dispersion
                if basis.base.loss.quadratic
                else basis.problem.totals.weight / found.count
            )
            few = [False, *(rows is not None and rows < FEW_ROWS for rows in term_rows(recipe))]
            errors = np.maximum(errors, spreads(basis.to_raw(found.root * math.sqrt(scale))) * few)
        aliased = _in_data_units(recipe, basis.null).any(axis=1)
    errors[:, aliased] = np.nan
    notes = []
    if aliased.any():
        names = np.array(["(intercept)", *recipe.terms()])[aliased].tolist()
        notes.append(
            f"No standard errors for {listed(names, 12)}: they are aliased, so the rows cannot "
            "tell their effects apart."
        )
    penalised = found.fit.kind == "penalised"
    statistics = {} if penalised else fit_statistics(found)
    return Errors(
        found.method,
        float(found.df) if math.isfinite(found.df) else None,
        [one if math.isfinite(one) else None for one in errors.ravel().tolist()],
        np.roll(found.centre - found.fit.coef, 1, axis=1).ravel().tolist() if penalised else None,
        {name: value for name, value in statistics.items() if math.isfinite(value)},
    ), notes


def _curved_importance(content: ModelFile, chosen: Candidate) -> dict[str, float]:
    """For each number of a polynomial, the standard deviation of the terms that involve it."""
    recipe, data = content.recipe, chosen.data
    if recipe.degree == 1:
        return {}
    coef = content.arrays()[1]
    coef = coef - (coef.mean(axis=1, keepdims=True) if coef.shape[1] > 1 else 0)
    involved = np.zeros((len(recipe.numbers), recipe.width))
    for index, term in enumerate(recipe.products()):
        involved[list(term), index] = 1.0
    vectors = (involved[:, None] * coef.T).reshape(-1, recipe.width)
    task = partial(_contribution_sums, vectors, min(1.0, _IMPORTANCE_SHARE / data.n_rows))
    count, first, second = data.reduce(task)
    variances = np.maximum(second / count - (first / count) ** 2, 0.0)
    spreads = np.sqrt(variances.reshape(len(involved), -1).mean(axis=1))
    return {one.column: value for one, value in zip(recipe.numbers, spreads.tolist(), strict=True)}


def _contribution_sums(vectors: Floats, share: float, rows: Rows) -> tuple[int, Floats, Floats]:
    n = rows.block.n_rows
    values = rows.block.take(spread_evenly(math.ceil(share * n), n)).times(vectors)
    return values.shape[1], values.sum(axis=1), np.square(values).sum(axis=1)
