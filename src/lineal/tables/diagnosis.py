"""The verdict on a table model, with all its curves."""

from dataclasses import replace
from typing import Any

from lineal.inference.firth import FirthFitter
from lineal.selection.curves import Study
from lineal.selection.diagnosis import Diagnosis, Inquiry
from lineal.solvers import Fitter
from lineal.tables.advice import judgement
from lineal.tables.commands import fit_command
from lineal.tables.fitting.problem import problem_of
from lineal.tables.model_file import ModelFile


def diagnose_model(content: ModelFile, source: Any, **reading: str | None) -> Diagnosis:
    """Refit the model's settings to parts of ``source``, and judge them."""
    return judged(content, *inquiry_of(content, source, **reading), reading)


def inquiry_of(content: ModelFile, source: Any, **reading: str | None) -> tuple[Inquiry, list[str]]:
    """The model's settings on the rows and folds of ``source``; and the files that were read."""
    problem, training, target = (
        problem_of(content, source, **reading),
        content.training,
        content.target,
    )
    fitter = FirthFitter if training.options.get("firth") else Fitter
    study = Study(problem.data, problem.settings, training.alpha, problem.splits, fitter=fitter)
    examples, of = problem.labelled.examples, f" of log {target.column}" * target.log
    return Inquiry(study, examples.sparse is None, of=of), [str(file) for file in examples.files]


def judged(
    content: ModelFile, inquiry: Inquiry, files: list[str], reading: dict[str, str | None]
) -> Diagnosis:
    """The diagnosis, with its next step as a command."""
    found = inquiry.diagnosis()
    advice = judgement(content, found)
    command = advice.changes and fit_command(content.training, advice.changes | reading, files)
    return replace(found, next_step=advice.next_step, command=command or None)
