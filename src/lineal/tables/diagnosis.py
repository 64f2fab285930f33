"""The verdict on a table model, with its next step as options of `lineal fit`."""

from dataclasses import replace
from typing import Any

from lineal.inference.firth import FirthFitter
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Diagnosis, diagnose
from lineal.solvers import Fitter
from lineal.tables.commands import fit_command
from lineal.tables.fitting.problem import problem_of
from lineal.tables.model_file import ModelFile
from lineal.tables.recipe import MAX_DEGREE, MAX_POLYNOMIAL_TERMS
from lineal.tables.uncertainty import Judgement

_TUNED = dict.fromkeys(["alpha", "rule", "firth"])  # removing these leaves it to cross-validation


def diagnose_model(content: ModelFile, source: Any, **reading: str | None) -> Diagnosis:
    """Refit the model's settings to parts of ``source``, and judge them."""
    problem, training = problem_of(content, source, **reading), content.training
    fitter = FirthFitter if training.options.get("firth") else Fitter
    study = Study(problem.data, problem.settings, training.alpha, problem.splits, fitter=fitter)
    examples = problem.labelled.examples
    found = diagnose(study, expandable=examples.sparse is None)
    judged, files = judgement(content, found), [str(file) for file in examples.files]
    command = judged.changes and fit_command(training, judged.changes | reading, files)
    metric = found.metric + (f" of log {content.target.column}" if content.target.log else "")
    evidence = [sentence.replace(found.metric, metric, 1) for sentence in found.evidence]
    words = {"next_step": judged.next_step, "command": command or None, "metric": metric}
    return replace(found, evidence=evidence, **words)  # type: ignore[arg-type]


def judgement(content: ModelFile, found: Diagnosis) -> Judgement:
    advice, training, sentence = found.advice, content.training, found.next_step
    tuned: dict[str, Any] = _TUNED | ({} if training.alpha else {"penalty": None})
    changes: dict[str, Any] | None = None
    if advice.degree is not None:
        terms = content.recipe.with_degree(advice.degree).numeric_width
        if advice.degree <= MAX_DEGREE and (advice.degree == 1 or terms <= MAX_POLYNOMIAL_TERMS):
            changes = tuned | {"degree": advice.degree}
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
