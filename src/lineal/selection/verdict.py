"""From held-out losses to a verdict.

A large error proves nothing, since the target may be noise. So a model is underfit only if a richer
one does better on the same held-out rows, and overfit if a simpler one does or if it fits its
training rows far better than others. docs/diagnosis.md states each rule.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lineal.arrays import Floats
from lineal.selection.cross_validation import standard_error
from lineal.selection.curves import Curve
from lineal.selection.degrees import Degrees

Verdict: TypeAlias = Literal["underfit", "good", "overfit", "unclear"]

MATERIAL = 0.05  # a rival must remove this share of the held-out loss,
LEAST, OF_EXPLAINED = 0.01, 0.25  # or this share, if it is so much of all that can be explained
DOUBTFUL = 0.15  # a gain this large that the folds disagree on leaves the verdict unclear
WIDE_GAP = 0.15  # held-out less training loss, as a share of the loss with no features
FEWEST_ROWS = 20  # for finding nothing wrong to mean anything
_ROUNDING = 1e-10  # losses under this share of the baseline's count as equal


class Advice(NamedTuple):
    """What to change. ``penalty`` is in the units of the penalty curve."""

    action: Literal["keep", "penalty", "degree", "rows", "features"]
    sentence: str
    penalty: float | None = None
    degree: int | None = None
    partial: bool = False  # only some of the degree's terms were tried


@dataclass(frozen=True)
class Evidence:
    metric: str
    rows: int
    train: float
    heldout: Floats  # on each split, as is the baseline
    baseline: Floats
    weights: Floats
    penalty: Curve | None = None
    penalty_is_whole: bool = True  # and not of a sample
    degrees: Degrees | None = None
    learning: Curve | None = None

    def mean(self, losses: Floats) -> float:
        return float(np.average(losses, weights=self.weights))


class Gain(NamedTuple):
    share: float  # of the held-out loss that the rival removes
    error: float
    material: bool
    sure: bool  # the splits agree

    def __str__(self) -> str:
        if abs(self.share) < 0.0005:
            return "leaves the held-out loss as it is"
        if self.share < -1:
            return f"multiplies the held-out loss by {1 - self.share:.3g}"
        size = f"{min(abs(self.share), 0.999):.1%} (± {100 * self.error:.1f})"
        return f"{'lowers' if self.share > 0 else 'raises'} the held-out loss by {size}"


class Rival(NamedTuple):
    name: str
    simpler: bool
    gain: Gain
    advice: Advice


def _gain(own: Floats, rival: Floats, weights: Floats, baseline: float) -> Gain:
    """Splits are compared in pairs and by ratio, so that one wild prediction cannot hide a gain."""
    floor = _ROUNDING * baseline + 1e-300
    own, rival = (np.nan_to_num(one, nan=1e150, posinf=1e150) + floor for one in (own, rival))
    mine, theirs = (float(np.average(one, weights=weights)) for one in (own, rival))
    ratios = np.log(own) - np.log(rival)
    error = float(standard_error(ratios, weights))
    # Student's one-sided 95% point, to first order in 1 / df (Fisher 1925).
    sure = len(own) > 1 and np.average(ratios, weights=weights) > error * (
        1.645 + 1.9 / (len(own) - 1)
    )
    needed = min(MATERIAL * mine, max(LEAST * mine, OF_EXPLAINED * (baseline - theirs)))
    material = mine - theirs > (needed if theirs < baseline * (1 - LEAST) else MATERIAL * mine)
    return Gain(1 - theirs / mine, error * theirs / mine, material, bool(sure))


def _best(curve: Curve, among: range) -> int:
    return among[int(np.argmin(np.nan_to_num(curve.heldout[among], nan=np.inf)))]


def _penalty_rivals(curve: Curve, baseline: float) -> list[Rival]:
    rivals, own = [], curve.heldout_losses[:, curve.current]
    is_penalised = 0 < curve.x[curve.current] < np.inf
    for among, word in [
        (range(curve.current), "stronger"),
        (range(curve.current + 1, len(curve.x)), "weaker"),
    ]:
        if not among:
            continue
        best = _best(curve, among)
        value, kind = float(f"{curve.x[best]:.3g}"), word if is_penalised else "ridge"
        name = f"a {kind} penalty ({curve.label} {value:g})"
        gain = _gain(own, curve.heldout_losses[:, best], curve.weights, baseline)
        advice = Advice("penalty", f"Use {name}, or let cross-validation choose one.", value)
        rivals.append(Rival(name, word == "stronger", gain, advice))
    return rivals


def _degree_rivals(degrees: Degrees, evidence: Evidence, baseline: float) -> list[Rival]:
    curve, rivals = degrees.curve, []
    losses, current = curve.heldout_losses, curve.current

    def rival(among: range, against: Floats) -> Rival:
        best = _best(curve, among)
        # Of two degrees that do about as well, the lower is the better advice.
        gains = ((i, _gain(losses[:, i], losses[:, best], curve.weights, baseline)) for i in among)
        best = next(i for i, gain in gains if not gain.material)
        degree, gain = int(curve.x[best]), _gain(against, losses[:, best], curve.weights, baseline)
        sentence = f"Use degree {degree}, with a cross-validated penalty."
        name, partial = f"degree {degree}", not degrees.complete[best]
        if partial:
            name += " (some of its terms)"
            sentence = (
                f"Add curved terms for the strongest columns, or try degree {degree} in full."
            )
        return Rival(name, best < current, gain, Advice("degree", sentence, None, degree, partial))

    # A higher degree must beat the best that a penalty or a lower degree can do, or the credit
    # for its own tuned penalty would go to its terms.
    plain = [losses[:, i] for i in range(current + 1)]
    if degrees.whole and len(losses) == len(evidence.heldout):
        if current:
            rivals.append(rival(range(current), evidence.heldout))
        if evidence.penalty is not None:
            plain.append(evidence.penalty.heldout_losses[:, evidence.penalty.best])
    strongest = min(plain, key=lambda one: np.average(one, weights=curve.weights))
    return [*rivals, rival(range(current + 1, len(curve.x)), strongest)]


def judge(evidence: Evidence) -> tuple[Verdict, str, list[str], Advice]:
    """The verdict, its headline, its evidence as sentences, and the next step."""
    baseline, heldout = evidence.mean(evidence.baseline), evidence.mean(evidence.heldout)
    rivals = [] if evidence.penalty is None else _penalty_rivals(evidence.penalty, baseline)
    if not evidence.penalty_is_whole:
        # A sample overfits more than the whole, where a penalty can win back only the gap.
        gap = 1 - evidence.train / max(heldout, 1e-300)
        rivals = [one for one in rivals if not one.simpler or one.gain.share < gap]
    if evidence.degrees is not None:
        rivals += _degree_rivals(evidence.degrees, evidence, baseline)
    verdict, headline, advice = _decide(evidence, rivals, heldout, baseline)
    return verdict, headline, _sentences(evidence, rivals, heldout, baseline), advice


def _decide(
    evidence: Evidence, rivals: list[Rival], heldout: float, baseline: float
) -> tuple[Verdict, str, Advice]:
    more_rows = Advice("rows", "Add rows; more of them would settle it.")
    ranked = sorted(rivals, key=lambda one: -one.gain.share)
    winners = [one for one in ranked if one.gain.material and one.gain.sure]
    train = np.full(len(evidence.heldout), evidence.train)
    gap = _gain(evidence.heldout, train, evidence.weights, baseline)
    wide = heldout - evidence.train > WIDE_GAP * baseline
    memorised = wide and gap.sure and gap.share > 0.5
    if winners:
        winner = winners[0]
        verdict: Verdict = "overfit" if winner.simpler else "underfit"
        return verdict, f"{winner.name} {winner.gain}", winner.advice
    if memorised:
        fewer = Advice("rows", "Add rows, or use fewer features: a lasso penalty picks them.")
        helpful = [one.advice for one in ranked if one.simpler and one.gain.material]
        times = heldout / max(evidence.train, 1e-300)
        size = f"{times:,.1f} times" if times < 1000 else "over 1,000 times"
        return "overfit", f"the held-out loss is {size} the training loss", [*helpful, fewer][0]
    if evidence.rows < FEWEST_ROWS:
        return "unclear", f"{evidence.rows} rows are too few to tell", more_rows
    if ranked and ranked[0].gain.share > DOUBTFUL:
        return "unclear", f"{ranked[0].name} {ranked[0].gain}, but the folds disagree", more_rows
    skill = _gain(evidence.baseline, evidence.heldout, evidence.weights, baseline)
    if not (skill.sure or skill.share > DOUBTFUL):
        advice = Advice("features", "Look for columns that bear on the target, or add rows.")
        return "unclear", "no model tried does clearly better than one with no features", advice
    if wide and gap.share > 0.4:
        headline = "the held-out loss is well above the training loss, but no simpler model wins"
        return "unclear", headline, more_rows
    richer = "richer model" if evidence.degrees else "weaker penalty"
    sentence = "Keep this model. A lower error would take new columns"
    advice = Advice("keep", sentence + (", or more rows." if gap.share > 0.15 else "."))
    return "good", f"no simpler model and no {richer} does clearly better", advice


def _sentences(
    evidence: Evidence, rivals: list[Rival], heldout: float, baseline: float
) -> list[str]:
    error = float(standard_error(evidence.heldout, evidence.weights))
    sentences = [
        f"The {evidence.metric} is {_number(evidence.train)} on the training rows and "
        f"{_number(heldout)} (± {_number(error, 2)}) on held-out rows; with no features it is "
        f"{_number(baseline)}."
    ]
    if (curve := evidence.learning) is not None and len(curve.x) > 1:
        half = int(np.argmin(np.abs(curve.x[:-1] - curve.x[-1] / 2)))
        losses = curve.heldout_losses
        gain = _gain(losses[:, half], losses[:, -1], curve.weights, baseline)
        # With ever more rows the two losses meet, at about the middle of their gap.
        room = (1 - evidence.train / max(heldout, 1e-300)) / 2
        outlook = "should help" if room > MATERIAL else "would add little"
        if room > MATERIAL and gain.share <= 0:
            outlook = "may help all the same, since the training loss is well below it"
        sentences.append(
            f"Going from {curve.x[half]:,.0f} to {curve.x[-1]:,.0f} training rows {gain}; "
            f"more rows {outlook}."
        )
    for one in rivals:
        side = "Simpler" if one.simpler else "Richer"
        further = one.advice.action == "degree" and not one.simpler
        against = ", against the best penalty at the present degree or below" if further else ""
        whole = evidence.penalty_is_whole
        if evidence.degrees and one.advice.action == "degree":
            whole = evidence.degrees.whole
        where = "" if whole else "on a sample of the rows, "
        sentences.append(f"{side}: {where}{one.name} {one.gain}{against}.")
    if evidence.degrees is None:
        sentences.append("No other degree was tried: numeric columns are absent, or too many.")
    return sentences


def _number(value: float, digits: int = 4) -> str:
    text = f"{value:.{digits}g}"
    return f"{float(text):,.0f}" if "e+" in text and value < 1e15 else text
