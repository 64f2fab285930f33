"""How a model is put into words, in the terminal and in the report alike."""

import math
from typing import Any

from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, number
from lineal.tables.recipe import Category

METRIC_NAMES = {"log_loss": "log loss", "auc": "AUC", "brier": "Brier score"}
METRIC_NAMES |= {"cost": "cost per row", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def model_title(content: ModelFile) -> str:
    target = content.target
    if target.family == "gaussian":
        return f"Linear regression of {f'log({target.column})' if target.log else target.column}"
    if target.family == "multinomial":
        return f"Multinomial regression of {target.column}: {len(target.classes)} classes"
    negative, positive = target.labels
    return f"Logistic regression of {target.column}: {positive} (positive) against {negative}"


def pooled_levels(category: Category) -> str:
    for level in category.levels:
        if len(level.values) > 1 or level.label == "(other)":
            rare = level.values[level.label != "(other)" :]
            what = counted(len(rare), "level") if len(rare) > 1 else rare[0] or "missing"
            return f"{category.column} ({what} into {level.label.strip('()')})"
    return ""


def term_label(row: dict[str, Any]) -> str:
    if row["reference"] is not None:
        return f"{row['term']} (vs {row['reference']})"
    step = row["per"]
    return str(row["term"]) if step in (None, 1) else f"{row['term']} (per {number(step, 1)})"


def odds_ratio_text(log_odds: float) -> str:
    """Enough digits to tell a ratio from 1."""
    if abs(log_odds) > 27:
        return "over 1e12" if log_odds > 0 else "0"
    return number(math.exp(log_odds), 3 if abs(log_odds) > 0.02 or not log_odds else 4)


def model_facts(content: ModelFile) -> list[str]:
    """The rows, terms and penalty; then anything unusual about the predictions."""
    target, training, recipe = content.target, content.training, content.recipe
    rows = counted(training.rows, "row")
    rows += f" weighted by {training.weight}" if training.weight else ""
    if target.family == "binomial":
        rows += f", {target.classes[1].share:.1%} {target.labels[1]}"
    penalty = "Firth's correction" if training.options.get("firth") else "no penalty"
    if training.penalty != "none":
        how = "" if "alpha" in training.options else " (cross-validated)"
        penalty = f"{training.penalty} penalty, alpha {number(training.alpha, 3)}{how}"
    facts = [rows, counted(len(content.coefficients), "term"), penalty]
    if recipe.degree > 1 or "degree" in training.options:
        facts.insert(2, f"degree {recipe.degree}")
    lines = ["; ".join(facts)]
    if target.threshold is not None and target.cost:
        lines.append(
            f"predicts {target.labels[1]} from a probability of {target.threshold:.3g}: a miss "
            f"costs {target.cost.fn:g} and a false alarm {target.cost.fp:g}"
        )
    if target.log:
        lines.append(
            f"predictions and scores are in the units of {target.column}: "
            f"the exponential times {target.smearing:.4g}, which removes its bias"
        )
    return lines


def scoring_folds(content: ModelFile) -> str:
    folds = content.training.folds
    kind = f"folds by {folds.column}" if folds.column else f"{folds.kind} folds"
    share = f"{folds.scored} of " if folds.scored < folds.count else ""
    return f"{share}{folds.count} {kind}"


def score_text(metric: str, value: float | None) -> str:
    if value is None or metric in ("rmse", "mae", "cost"):
        return number(value)
    return f"{value:z.4f}" if abs(value) < 1e4 else number(value)


def p_value_text(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}" if value >= 1e-4 else "<0.0001"
