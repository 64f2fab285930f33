"""A model's scores on new rows whose target is known."""

import warnings
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from lineal.arrays import is_lazy
from lineal.errors import InputError
from lineal.tables.metrics import NO_ROWS, Scores, Tally, constant_margins, summarise, tally
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted
from lineal.tables.scoring import DataWarning, Surprises, score


def evaluate(
    content: ModelFile, data: Any, encoding: str | None, sheet: str | None
) -> dict[str, Any]:
    target, task = content.target, partial(_tallies, content, encoding, sheet)
    if is_lazy(data):
        from lineal.tables.lazy import summed

        found = summed(task, data) or (NO_ROWS, NO_ROWS, Counter(), Surprises())
    else:
        found = task(data)
    model, baseline, rows, surprises = found
    weight = content.training.weight
    if not model.rows and rows["weightless"]:
        raise InputError(f"every weight in column {weight!r} is zero; correct or drop it")
    if not model.rows:
        raise InputError(f"column {target.column!r} is empty; to score such rows, use predict")
    reasons = {"unlabelled": f"no {target.column!r}", "weightless": "a weight of zero"}
    notes = [
        f"left out {counted(rows[key], 'row')} with {why}"
        for key, why in reasons.items()
        if rows[key]
    ]
    if weight and not rows["weighted"]:
        notes.append(f"the table lacks the fit's weights, {weight!r}, so each row counts once")
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
    surprises.report(strict=False)
    scores = score_fields(summarise(target, [model], [baseline]))
    return scores | ({"weight": weight} if rows["weighted"] else {})


def _tallies(
    content: ModelFile, encoding: str | None, sheet: str | None, data: Any
) -> tuple[Tally, Tally, Counter[str], Surprises]:
    """The model's and the baseline's sums, counts of rows by their treatment, and the surprises."""
    target, surprises = content.target, Surprises()
    means = np.array([one.share for one in target.classes] or [target.mean])
    model, baseline, rows = NO_ROWS, NO_ROWS, Counter[str]()
    for batch in score(
        content, data, surprises, with_target=True, with_weight=True, encoding=encoding, sheet=sheet
    ):
        assert batch.target is not None
        used, weight = batch.target.is_not_null().to_numpy(), batch.weight
        rows["unlabelled"] += batch.target.null_count()
        if weight is not None:
            rows.update(weighted=len(weight), weightless=int((used & (weight == 0)).sum()))
            used = used & (weight > 0)
            weight = weight[used]
        y = target.encode(batch.target.filter(used))
        model += tally(target, batch.margins[used], y, weight)
        baseline += tally(target, constant_margins(target, means, len(y)), y, weight)
    return model, baseline, rows, surprises


def score_fields(scores: Scores) -> dict[str, Any]:
    """Scores in the form that ``Model.evaluate`` returns."""
    return {
        "rows": scores.rows,
        **scores.values(),
        "std_error": {name: one.std_error for name, one in scores.metrics.items()},
        "baseline": {name: one.baseline for name, one in scores.metrics.items()},
    }
