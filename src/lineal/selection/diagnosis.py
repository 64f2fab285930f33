"""Gathering the evidence for a verdict: in full, or quickly from a fit's own cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.selection.cross_validation import CrossValidation, standard_error
from lineal.selection.curves import Curve, Study, learning_curve, penalty_curve
from lineal.selection.degrees import Budget, degree_curve, draw_sample, on_rows
from lineal.selection.verdict import Advice, Evidence, Verdict, judge
from lineal.solvers import Path

THOROUGH = Budget(rows=30_000, columns=2_000, pairs=500, others=220, powers=200, alphas=5)
QUICK = Budget(rows=5_000, columns=500, pairs=140, others=20, powers=60, alphas=3)


class CoefficientPath(NamedTuple):
    """The coefficients at each positive alpha of the penalty curve, in the data's units."""

    x: Floats  # as on the penalty curve
    columns: Array  # the positions of those that are ever non-zero
    names: list[str]
    coefs: Floats  # (alphas, outputs, columns)
    spreads: Floats  # each column's standard deviation, to compare them by


@dataclass(frozen=True)
class Diagnosis:
    """Whether a model is too simple, too flexible or about right; why; and what to do next."""

    verdict: Verdict
    headline: str
    evidence: list[str]
    advice: Advice  # the next step as data
    next_step: str
    metric: str  # "mean squared error" or "log loss"
    train: float
    heldout: float
    heldout_error: float
    baseline: float  # held out, for a model with no features
    learning: Curve | None = None
    penalty: Curve | None = None
    degree: Curve | None = None  # None where there are no numeric columns, or too many
    path: CoefficientPath | None = None
    command: str | None = None  # the next step as something to run

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.headline}", *(f"- {one}" for one in self.evidence)]
        lines += [f"Next: {self.next_step}", *([f"    {self.command}"] if self.command else [])]
        return "\n".join(lines)

    __repr__ = __str__

    def to_dict(self) -> dict[str, Any]:
        """Everything but the coefficient path, as JSON values."""
        words = ("verdict", "headline", "evidence", "next_step", "command", "metric")
        numbers = ("train", "heldout", "heldout_error", "baseline")
        curves = {"learning": self.learning, "penalty": self.penalty, "degree": self.degree}
        return {
            **{name: getattr(self, name) for name in words},
            **{name: one if np.isfinite(one := getattr(self, name)) else None for name in numbers},
            "curves": {name: curve and curve.to_dict() for name, curve in curves.items()},
        }


def diagnose(
    study: Study, expandable: bool = True, unit: float = 1.0, name: str = "alpha"
) -> Diagnosis:
    """The verdict with all its curves. ``expandable`` is False where no degree can be chosen.

    The penalty is reported as ``alpha * unit``; or, if its ``name`` is C, as one over that.
    """
    penalty, penalised = penalty_curve(study, 25 if study.folds.moments else 15)
    path = penalised.path(penalty.x[penalty.x > 0])
    own = path.take(np.array([penalty.current])) if study.alpha else study.path(np.zeros(1))
    with np.errstate(divide="ignore"):
        x = 1 / (penalty.x * unit) if name == "C" else penalty.x * unit
    penalty, degrees = replace(penalty, label=name, x=x), None
    if expandable and study.data.n_columns <= THOROUGH.columns:
        sample = draw_sample(study, _sample_size(study, THOROUGH))
        degrees = degree_curve(study, sample, [QUICK, THOROUGH])
    evidence = _evidence(study, own, penalty.heldout_losses[:, penalty.current])
    evidence = replace(evidence, penalty=penalty, degrees=degrees, learning=learning_curve(study))
    names = study.data.column_names()
    variances = penalised.folds.fitter(study.everything).problem.spread[1]
    coefficients = CoefficientPath(
        x[: len(path.alphas)],
        path.columns,
        [names[j] for j in path.columns],
        path.packed,
        np.sqrt(variances[path.columns]),
    )
    return replace(_concluded(evidence), penalty=penalty, path=coefficients)


def quick_diagnosis(cv: CrossValidation, expandable: bool = True) -> Diagnosis:
    """The verdict without its curves, for the price of one pass and a few fits to a sample."""
    folds, alpha = cv.folds, float(cv.alphas[cv.best])
    study = Study(folds.data, folds.settings, alpha, cv.splits, known_folds=folds)
    study.fitter = type(folds.fitter(study.everything))
    evidence = _evidence(study, cv.path.take(np.array([cv.best])), cv.losses[:, cv.best])
    narrow = study.data.n_columns <= QUICK.columns
    sample = draw_sample(study, _sample_size(study, QUICK)) if narrow else None
    if len(cv.alphas) > 1:
        penalty = Curve("alpha", cv.alphas, cv.losses, np.nan * cv.losses, cv.weights, cv.best)
    else:
        free = sample is None or sample.whole or folds.moments is not None
        tried = study if free or sample is None else on_rows(study, sample.rows, study.settings)
        penalty = penalty_curve(tried, 8, with_train=False)[0]
        evidence = replace(evidence, penalty_is_whole=free)
    degrees = degree_curve(study, sample, [QUICK], False) if sample and expandable else None
    return replace(_concluded(replace(evidence, penalty=penalty, degrees=degrees)), degree=None)


def _sample_size(study: Study, budget: Budget) -> int:
    """Least squares costs so little that it can have more rows."""
    return budget.rows * (1 if study.settings.loss.categorical else 3)


def _evidence(study: Study, own: Path, heldout: Floats) -> Evidence:
    with np.errstate(all="ignore"):
        train = float(study.folds.losses([own], [study.everything])[0, 0])
    metric = "log loss" if study.settings.loss.categorical else "mean squared error"
    return Evidence(metric, study.data.n_rows, train, heldout, study.baseline(), study.weights)


def _concluded(evidence: Evidence) -> Diagnosis:
    verdict, headline, sentences, advice = judge(evidence)
    return Diagnosis(
        verdict,
        headline,
        sentences,
        advice,
        advice.sentence,
        evidence.metric,
        evidence.train,
        evidence.mean(evidence.heldout),
        float(standard_error(evidence.heldout, evidence.weights)),
        evidence.mean(evidence.baseline),
        evidence.learning,
        degree=evidence.degrees and evidence.degrees.curve,
    )
