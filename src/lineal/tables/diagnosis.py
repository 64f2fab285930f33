"""The verdict on a table model, with all its curves."""

from dataclasses import replace
from typing import Any

from lineal.inference.firth import FirthFitter
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Diagnosis, diagnose
from lineal.solvers import Fitter
from lineal.tables.advice import judgement
from lineal.tables.commands import fit_command
from lineal.tables.fitting.problem import problem_of
from lineal.tables.model_file import ModelFile


def diagnose_model(content: ModelFile, source: Any, **reading: str | None) -> Diagnosis:
    """Refit the model's settings to parts of ``source``, and judge them."""
    return judged_study(content, source, **reading)[0]


def judged_study(
    content: ModelFile, source: Any, **reading: str | None
) -> tuple[Diagnosis, Study, list[str]]:
    """The diagnosis, with the rows and folds behind it and the files that they came from."""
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
    return replace(found, evidence=evidence, **words), study, files  # type: ignore[arg-type]
