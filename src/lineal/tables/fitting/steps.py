"""``lineal.fit``: the steps from a table to a model."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from lineal.arrays import Floats
from lineal.data import limit_threads
from lineal.data.cluster import connected
from lineal.errors import ConvergenceWarning
from lineal.selection import Split
from lineal.tables.fitting.assessment import assessed
from lineal.tables.fitting.columns import learn_recipe
from lineal.tables.fitting.examples import Examples, read_examples
from lineal.tables.fitting.heldout import Fitted, heldout_scores
from lineal.tables.fitting.leaks import leak_warnings
from lineal.tables.fitting.libsvm import read_sparse_examples, sparse_recipe
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.outcome import learn_target
from lineal.tables.fitting.problem import Labelled, with_folds
from lineal.tables.fitting.search import Candidate, best, search
from lineal.tables.metrics import Scores
from lineal.tables.model import Model
from lineal.tables.model_file import FORMAT, ModelFile, Penalty, Training, stored
from lineal.tables.names import Names
from lineal.tables.reading import is_libsvm
from lineal.tables.recipe import Recipe
from lineal.tables.scoring import DataWarning
from lineal.tables.target import Family
from lineal.version import __version__


def fit(
    data: Any,
    target: str | None = None,
    *,
    penalty: Penalty | Literal["auto"] = "auto",
    alpha: float | None = None,
    rule: Literal["min", "1se"] = "min",
    degree: int | Literal["auto"] = 1,
    firth: bool = False,
    features: Names | None = None,
    drop: Names | None = None,
    categorical: Names | None = None,
    family: Family | None = None,
    positive: object = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    log_target: bool = False,
    cost: str | Mapping[str, float] | None = None,
    cv: int = 5,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    scheduler: str | None = None,
) -> Model:
    """Fit a cross-validated linear, logistic or multinomial model to a table.

    Parameters
    ----------
    data : a path, a glob, a list of them, or a pandas, Polars, Arrow or Dask frame
    target : the column to predict (a LIBSVM file needs none)
    penalty : "auto" chooses between ridge and lasso by cross-validation
    alpha : the penalty's strength, on standardised numbers; by default cross-validated
    rule : "1se" takes the strongest penalty within one standard error of the best
    degree : adds powers and products of the centred and scaled numbers
    firth : for two classes, Firth's correction in place of a penalty; finite under separation
    features, drop : the columns to use, or to leave out
    categorical : numeric columns whose values are labels
    family : by default binomial for two values, gaussian for numbers, else multinomial
    positive : the positive class; by default yes, true, the larger number, or else the rarer
    weight : a column of row weights
    group : a column whose rows must stay together in one fold
    time : a column by which every fold is tested on later rows than it was trained on
    log_target : fit the target's logarithm; predictions and scores stay in its own units
    cost : prices such as ``{"fn": 5, "fp": 1}``, which set the decision threshold
    cv, seed : the number of folds, and the seed that deals rows to them
    threads : the most threads that the solvers may use
    encoding, sheet : overrule the detected text encoding; choose a workbook's sheet
    dates, decimal : how to read 01/02/2024 and 1,234 where no cell shows it; kept for scoring
    scheduler : the address of a Dask scheduler to fit on, or "local" to start one

    Examples
    --------
    >>> table = {"hours": [1, 2, 3, 4, 5, 6, 7, 8], "passed": list("nnynynyy")}
    >>> model = fit(table, target="passed", penalty="none", cv=4)
    >>> model.predict({"hours": [2, 9]})["prediction"].to_list()
    ['n', 'y']
    """
    options = Options(**{name: value for name, value in locals().items() if name != "data"})
    with limit_threads(threads), connected(scheduler):
        return _fit(data, options)


def _fit(data: Any, options: Options) -> Model:
    examples = (read_sparse_examples if is_libsvm(data) else read_examples)(data, options)
    labelled, recipe, set_aside = prepare(examples, options)
    splits = labelled.splits()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # told once, below
        candidates = search(labelled, recipe, splits, options)
        chosen = candidates[best([one.loss for one in candidates])]
        heldout = _heldout(labelled, candidates, splits)
        content = _content(labelled, chosen, heldout, set_aside, options)
        content = assessed(content, labelled, chosen)
    for message in content.training.warnings:
        kind = ConvergenceWarning if message in chosen.problems() else DataWarning
        warnings.warn(message, kind, stacklevel=3)
    return Model(content, fitted_on=examples.files)


def prepare(examples: Examples, options: Options) -> tuple[Labelled, Recipe, dict[str, str]]:
    """The rows with their target and folds, the recipe, and why any columns were set aside."""
    survey, roles = examples.survey(), examples.roles
    target = learn_target(survey, roles.target, examples.kinds[roles.target], options)
    if examples.sparse is None:
        kinds = {name: examples.kinds[name] for name in roles.features}
        recipe, set_aside = learn_recipe(survey, kinds, set(roles.named))
    else:
        recipe, set_aside = sparse_recipe(examples), {}
    return with_folds(examples, target, options), recipe, set_aside


def _heldout(labelled: Labelled, candidates: list[Candidate], splits: list[Split]) -> Scores:
    """Each scoring fold meets the candidate that won without it, not the overall winner."""
    trained_on = {int(test.argmax()): train for train, test in splits}
    models = []
    for rivals in zip(*(one.outer for one in candidates), strict=True):
        winner = best([one.loss for one in rivals])
        model = rivals[winner]
        arrays = np.atleast_1d(model.intercept), np.atleast_2d(model.coef)
        models.append(
            (model.fold, Fitted(candidates[winner].data, *arrays, trained_on[model.fold]))
        )
    return heldout_scores(labelled.target, models, clustered=labelled.folds.column is not None)


def _content(
    labelled: Labelled,
    chosen: Candidate,
    heldout: Scores,
    set_aside: dict[str, str],
    options: Options,
) -> ModelFile:
    examples, target, recipe = labelled.examples, labelled.target, chosen.recipe
    path, index = chosen.cv.path, chosen.cv.best
    intercept, coef = path.levels[index], np.atleast_2d(path.coef(index))
    if target.log:
        everything = np.ones(labelled.folds.count, dtype=bool)
        target = replace(
            target, smearing=Fitted(chosen.data, intercept, coef, everything).smearing()
        )
    gap = float(path.gaps[index])
    training = Training(
        version=__version__,
        files=[bytes(file).decode(errors="replace") for file in examples.files],
        options=options.given(),
        rows=int(labelled.class_rows.sum()),
        penalty=chosen.penalty,
        alpha=float(path.alphas[index]),
        l1_ratio=chosen.l1_ratio,
        gap=gap if math.isfinite(gap) else None,
        converged=bool(path.converged[index]),
        folds=replace(labelled.folds, scored=len(chosen.outer)),
        weight=examples.roles.weight,
        kinds={name: examples.kinds[name] for name in examples.roles.helpers},
        set_aside=set_aside,
        notes=examples.notes,
        warnings=leak_warnings(labelled, recipe) + chosen.problems(),
    )
    return ModelFile(
        format=FORMAT,
        target=target,
        **stored(recipe, *_against_references(recipe, intercept, coef.T)),
        heldout=heldout,
        recipe=recipe,
        spellings={name: one for name, one in examples.spellings.items() if name not in set_aside},
        training=training,
    )


def _against_references(recipe: Recipe, intercept: Floats, coef: Floats) -> tuple[Floats, Floats]:
    """Move each reference level's effect into the intercept. A row has exactly one level of each
    category, so no prediction changes."""
    coef = coef.copy()
    for span in recipe.spans():
        reference = coef[span.start].copy()
        intercept = intercept + reference
        coef[span] -= reference
    return intercept, coef
