"""A verdict's next step, as options of `lineal fit`."""

from typing import Any

from lineal.selection.diagnosis import Diagnosis
from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import MAX_DEGREE, MAX_POLYNOMIAL_TERMS
from lineal.tables.uncertainty import Judgement

_TUNED = dict.fromkeys(["alpha", "rule", "firth"])  # removing these leaves it to cross-validation


def judgement(content: ModelFile, found: Diagnosis) -> Judgement:
    advice, training, sentence = found.advice, content.training, found.next_step
    tuned: dict[str, Any] = _TUNED | ({} if training.alpha else {"penalty": None})
    changes: dict[str, Any] | None = None
    if advice.degree is not None:
        terms = content.recipe.with_degree(advice.degree).numeric_width
        if advice.degree <= MAX_DEGREE and (advice.degree == 1 or terms <= MAX_POLYNOMIAL_TERMS):
            # All the terms may do worse than the few that were tried; "auto" checks.
            changes = tuned | {"degree": "auto" if advice.partial else advice.degree}
            changes = None if changes["degree"] == training.options.get("degree") else changes
        else:
            sentence = (
                f"Degree {advice.degree} is past the limits; add the curved terms as columns."
            )
    elif advice.action == "penalty":
        # Cross-validation has had its say, unless an option overruled it.
        overruled = not training.alpha or training.options.keys() & _TUNED.keys()
        changes = tuned if overruled else {"alpha": advice.penalty, "penalty": training.penalty}
    elif found.verdict == "overfit":
        if training.penalty != "lasso" or training.options.get("rule") != "1se":
            changes = _TUNED | {"penalty": "lasso", "rule": "1se"}
        else:
            sentence = "Add rows, or choose fewer --features."
    return Judgement(found.verdict, found.headline, sentence, changes)
