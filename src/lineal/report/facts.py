"""What a report says in words: the verdict, warnings, scores and each column's treatment."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from lineal.tables.commands import fit_command
from lineal.tables.metrics import Scores
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, number
from lineal.tables.recipe import Number
from lineal.tables.wording import METRIC_NAMES, pooled_levels, score_text

MOST_COLUMNS = 5_000
_MEANINGS = {
    "rmse": "typical size of an error, large ones counting more; lower is better",
    "mae": "mean size of an error; lower is better",
    "r2": "share of the variation explained; 1 is perfect",
    "log_loss": "error of the probabilities; lower is better",
    "auc": "chance of ranking a positive row above a negative one",
    "brier": "mean squared error of the probabilities; lower is better",
    "accuracy": "share of rows classed rightly",
    "precision": "share of predicted positives that are right",
    "recall": "share of actual positives that are found",
    "cost": "mean price of the errors; lower is better",
}
_LEADING = ("r2", "rmse", "mae", "cost", "auc", "accuracy", "log_loss", "brier")
_LOPSIDED = 0.9  # where one class has this share, accuracy says little


class Verdict(NamedTuple):
    verdict: str
    headline: str
    next_step: str
    command: str | None
    evidence: list[str]


def saved_verdict(content: ModelFile) -> Verdict | None:
    if (judged := content.judgement) is None:
        return None
    command = fit_command(content.training, judged.changes) if judged.changes else None
    return Verdict(judged.verdict, judged.headline, judged.next_step, command, [])


class ScoreLine(NamedTuple):
    key: str
    name: str
    meaning: str
    value: str
    error: str
    baseline: str
    here: str  # on a table other than the training table


def score_lines(content: ModelFile, here: Scores | None) -> list[ScoreLine]:
    lines = []
    for key, score in content.heldout.metrics.items():
        texts = (score_text(key, one) for one in (score.value, score.std_error, score.baseline))
        other = here.metrics.get(key) if here else None
        now = score_text(key, other.value) if other else ""
        now += f" ±\xa0{score_text(key, other.std_error)}" if other and other.std_error else ""
        value, error, baseline = texts
        name = METRIC_NAMES.get(key, key)
        lines.append(ScoreLine(key, name, _MEANINGS.get(key, ""), value, error, baseline, now))
    return lines


def leading_scores(content: ModelFile) -> list[tuple[str, str, str, str]]:
    """Three scores for the top of the page: name, value, standard error and baseline."""
    tiles, keys = [], [key for key in _LEADING if key in content.heldout.metrics]
    if any(one.share > _LOPSIDED for one in content.target.classes):
        keys = [key for key in keys if key != "accuracy"]
    for key in keys[:3]:
        score = content.heldout.metrics[key]
        value, baseline = _rounded(key, score.value, 3), _rounded(key, score.baseline, 3)
        tiles.append(
            (METRIC_NAMES.get(key, key), value, _rounded(key, score.std_error, 2), baseline)
        )
    return tiles


def _rounded(key: str, value: float | None, digits: int) -> str:
    if value is None or key in ("rmse", "mae", "cost") or abs(value) > 100:
        return number(value, digits)
    return f"{value:.1%}" if key == "accuracy" else f"{value:z.3f}"


def warnings_of(content: ModelFile, here: Scores | None) -> list[str]:
    """The fit's own warnings, then what its scores show; each with a remedy."""
    target, metrics = content.target, content.heldout.metrics
    found = [*content.training.warnings, *content.uncertainty.notes]
    key, loss = next(iter(metrics.items()))
    name, error = METRIC_NAMES.get(key, key), loss.std_error or 0.0
    if loss.baseline is not None and loss.value >= loss.baseline:
        usual = metrics.get("mae")
        few = usual and usual.baseline and usual.value < 0.9 * usual.baseline
        found.append(
            f"a few very large errors make the held-out {name} no better than with no features, "
            "though most errors are smaller; cap any columns with extreme values, or log them"
            if few
            else f"the held-out {name} is no better than with no features, so do not rely on the "
            "predictions; look for columns that bear on the target, or add rows"
        )
    if "recall" in metrics and metrics["recall"].value < 0.5 and not target.cost:
        some = f"only {recall:.0%}" if (recall := metrics["recall"].value) else "none"
        found.append(
            f"at a threshold of {target.threshold:g} the model finds {some} "
            f"of the rows that are {target.labels[1]}; if a miss "
            "costs more than a false alarm, fit again with prices such as --cost fn=5,fp=1"
        )
    if here and (now := here.metrics.get(key)):
        noise = 2 * (error**2 + (now.std_error or 0.0) ** 2) ** 0.5
        if now.value > max(loss.value + noise, 1.05 * loss.value):
            found.append(
                f"the {name} is {score_text(key, now.value)} on this table, against "
                f"{score_text(key, loss.value)} in training, so its rows differ from those; "
                "fit again on rows like these"
            )
    return [f"{one[:1].upper()}{one[1:].rstrip('.')}." for one in found]


class ColumnLine(NamedTuple):
    name: str
    role: str
    treatment: str


def column_lines(content: ModelFile) -> list[ColumnLine]:
    """The target, the helpers and what was set aside come first: a long list is cut at its end."""
    recipe, training, target = content.recipe, content.training, content.target
    classes = [f"{one.label} ({one.share:.1%})" for one in target.classes]
    more = f" and {len(classes) - 12:,} more" if len(classes) > 12 else ""
    about = ", ".join(classes[:12]) + more
    if not classes:
        about = f"mean {number(target.mean)}" + ("; its logarithm is fitted" if target.log else "")
    lines = [ColumnLine(target.column, "target", about)]
    if training.weight:
        lines.append(ColumnLine(training.weight, "weight", "how much each row counts"))
    if training.folds.column:
        grouped = training.folds.kind == "group"
        how = "its rows stay in one fold" if grouped else "folds are tested on later rows"
        lines.append(ColumnLine(training.folds.column, training.folds.kind, how))
    lines += [ColumnLine(name, "set aside", why) for name, why in training.set_aside.items()]
    done: dict[str, list[str]] = defaultdict(list)
    for one in recipe.numbers:
        done[one.column] += _number_treatment(one, recipe.kinds[one.column] == "date")
    for category in recipe.categories:
        levels = f"{counted(len(category.levels), 'level')}, against {category.levels[0].label}"
        done[category.column].append(f"{category.part}: {levels}" if category.part else levels)
        if pooled := pooled_levels(category):
            done[category.column].append(f"too rare to stand alone: {pooled}")
    roles = {"text": "category", "boolean": "yes or no"}
    for name, kind in recipe.kinds.items():
        lines.append(ColumnLine(name, roles.get(kind, kind), "; ".join(done[name])))
    return lines


def _number_treatment(one: Number, is_date: bool) -> list[str]:
    def shown(value: float) -> str:
        if is_date:
            return (datetime(1970, 1, 1) + timedelta(value)).date().isoformat()
        if abs(value) < 1e4:
            comma = "" if one.low > 1800 and one.high < 2200 else ","  # Years take none.
            return f"{value:{comma}.{5 if value in (one.low, one.high) else 4}g}"
        return number(value)

    span = f"from {shown(one.low)} to {shown(one.high)}"
    said = [f"a trend {span}" if is_date else f"{span}, mean {shown(one.mean)}"]
    return said + [f"{one.missing:,} missing, filled with the mean and flagged"] * bool(one.missing)
