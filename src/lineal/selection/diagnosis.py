"""Gathering the evidence for a verdict: in full, or quickly from a fit's own cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.caching import cached_property
from lineal.selection.cross_validation import CrossValidation, standard_error
from lineal.selection.curves import Curve, Penalties, Study, penalty_curve
from lineal.selection.degrees import Budget, Degrees, degree_curve
from lineal.selection.learning import learning_curve
from lineal.selection.samples import draw_sample
from lineal.selection.verdict import Advice, Evidence, Verdict, judge
from lineal.solvers import Path

THOROUGH = Budget(rows=30_000, columns=2_000, pairs=500, others=220, powers=200, alphas=5)
QUICK = Budget(rows=5_000, columns=500, pairs=140, others=20, powers=60, alphas=3)
# With so many rows for each coefficient, more would lower a loss by about half a percent.
_PENALTY_ROWS, _ROWS_A_COEFFICIENT = 50_000, 100
_MOST_SAMPLED = 5e7  # entries of X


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


@dataclass
class Inquiry:
    """A diagnosis under way. It has a Diagnosis's curves, and fits each when first asked for it."""

    study: Study
    expandable: bool = True  # False where no degree can be chosen
    unit: float = 1.0  # the penalty is reported as alpha * unit; if its name is C, as one over that
    name: str = "alpha"
    of: str = ""  # follows the metric's name

    @property
    def metric(self) -> str:
        return _metric(self.study) + self.of

    @cached_property
    def learning(self) -> Curve:
        return learning_curve(self.study)

    @cached_property
    def _penalised(self) -> tuple[Study, bool]:
        """The rows on which to try penalties, and whether they are all the rows.

        Without moments every fit takes passes, which a tall table spends on a resident sample.
        """
        study, data = self.study, self.study.data
        if study.folds.moments is not None:
            return study, True
        coefficients = data.n_columns * max(study.folds.weights.shape[1] - 1, 1)
        count = max(_PENALTY_ROWS, _ROWS_A_COEFFICIENT * coefficients)
        count = count if data.n_rows > 1.5 * count else data.n_rows
        is_large = count * data.size.product_cost / data.n_rows > _MOST_SAMPLED
        if is_large or (data.in_memory and count == data.n_rows):
            return study, True
        sample = draw_sample(study, count)
        return study.on_rows(sample.rows), sample.whole

    @cached_property
    def _penalties(self) -> Penalties:
        return penalty_curve(self._penalised[0], 25 if self.study.folds.moments else 15)

    @cached_property
    def penalty(self) -> Curve:
        curve, (study, whole) = self._penalties.curve, self._penalised
        with np.errstate(divide="ignore"):
            x = 1 / (curve.x * self.unit) if self.name == "C" else curve.x * self.unit
        notes = [curve.note, "" if whole else f"on a sample of {study.data.n_rows:,} rows"]
        return replace(curve, label=self.name, x=x, note=", ".join(filter(None, notes)))

    @cached_property
    def path(self) -> CoefficientPath:
        _, study, path = self._penalties
        names = study.data.column_names()
        variances = study.folds.fitter(study.everything).problem.spread[1]
        return CoefficientPath(
            self.penalty.x[: len(path.alphas)],
            path.columns,
            [names[j] for j in path.columns],
            path.packed,
            np.sqrt(variances[path.columns]),
        )

    @cached_property
    def _degrees(self) -> Degrees | None:
        if not (self.expandable and _is_narrow(self.study, THOROUGH)):
            return None
        sample = draw_sample(self.study, _sample_size(self.study, THOROUGH))
        return degree_curve(self.study, sample, [QUICK, THOROUGH])

    @property
    def degree(self) -> Curve | None:
        return self._degrees and self._degrees.curve

    def diagnosis(self) -> Diagnosis:
        """The verdict with all its curves."""
        own = self.study.own
        evidence = replace(
            _evidence(self.study, own.paths[-1], own.heldout[:, 0]),
            metric=self.metric,
            penalty=self.penalty,
            penalty_is_whole=self._penalised[1],
            degrees=self._degrees,
            learning=self.learning,
        )
        return replace(_concluded(evidence), penalty=self.penalty, path=self.path)


def quick_diagnosis(cv: CrossValidation, expandable: bool = True) -> Diagnosis:
    """The verdict without its curves, for the price of one pass and a few fits to a sample."""
    folds, alpha = cv.folds, float(cv.alphas[cv.best])
    study = Study(folds.data, folds.settings, alpha, cv.splits, known_folds=folds)
    study.fitter = type(folds.fitter(study.everything))
    evidence = _evidence(study, cv.path.take(np.array([cv.best])), cv.losses[:, cv.best])
    sample = draw_sample(study, _sample_size(study, QUICK)) if _is_narrow(study, QUICK) else None
    if len(cv.alphas) > 1:
        penalty = Curve("alpha", cv.alphas, cv.losses, np.nan * cv.losses, cv.weights, cv.best)
    else:
        free = sample is None or sample.whole or folds.moments is not None
        free |= study.data.n_columns > QUICK.columns  # too few rows for each level
        tried = study if free or sample is None else study.on_rows(sample.rows)
        penalty = penalty_curve(tried, 8, full=False).curve
        evidence = replace(evidence, penalty_is_whole=free)
    degrees = degree_curve(study, sample, [QUICK], False) if sample and expandable else None
    return replace(_concluded(replace(evidence, penalty=penalty, degrees=degrees)), degree=None)


def _is_narrow(study: Study, budget: Budget) -> bool:
    size = study.data.size
    return min(size.n_columns, size.product_cost / size.n_rows) <= budget.columns


def _sample_size(study: Study, budget: Budget) -> int:
    """Least squares from moments costs so little that it can have more rows."""
    many_levels = study.data.n_columns > 1000 and not study.data.is_dense  # These take passes.
    return budget.rows * (1 if study.settings.loss.categorical or many_levels else 3)


def _evidence(study: Study, own: Path, heldout: Floats) -> Evidence:
    with np.errstate(all="ignore"):
        train = float(study.folds.losses([own], [study.everything])[0, 0])
    rows, baseline = study.data.n_rows, study.baseline()
    return Evidence(_metric(study), rows, train, heldout, baseline, study.weights)


def _metric(study: Study) -> str:
    return "log loss" if study.settings.loss.categorical else "mean squared error"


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
