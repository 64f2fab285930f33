"""A model as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from lineal.cli.coefficients import coefficient_lines
from lineal.cli.diagnose import verdict_lines
from lineal.cli.terminal import heading, number, paragraph, table
from lineal.tables.commands import fit_command
from lineal.tables.model import Model, score_fields
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted
from lineal.tables.recipe import Category, Recipe

_METRICS = {"log_loss": "log loss", "auc": "AUC", "brier": "Brier score", "cost": "cost per row"}
_METRICS |= {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def model_summary(model: Model, most: int | None, ending: str) -> str:
    """The model with at most ``most`` terms, and about as many names in each list."""
    content = model.content
    folds = content.training.folds
    kind = f"folds by {folds.column}" if folds.column else f"{folds.kind} folds"
    share = f"{folds.scored} of " if folds.scored < folds.count else ""
    lines = [
        *_title(content),
        *_columns(content, most and most // 3),
        *heading("Held-out score", f"{share}{folds.count} {kind}, unseen while tuning"),
        *_scores(score_fields(content.heldout), list(content.heldout.metrics)),
        *coefficient_lines(model, most),
    ]
    if (judged := content.judgement) is not None:
        command = fit_command(content.training, judged.changes) if judged.changes else None
        lines += verdict_lines(judged.verdict, judged.headline, judged.next_step, command)
    return "\n".join([*lines, "", *paragraph(ending, "")]).strip("\n")


def full_summary(model: Model) -> str:
    """Everything, with the fit's warnings and the command that repeats it."""
    training = model.content.training
    summary = model_summary(
        model, None, f"Made by lineal {training.version}: {fit_command(training)}"
    )
    warnings = [line for one in training.warnings for line in paragraph(one, "Warning: ")]
    return "\n".join([summary, *warnings])


def evaluation_summary(model: Model, scores: Mapping[str, Any]) -> str:
    lines = [
        *heading(_what(model.content)),
        *heading("Score", counted(scores["rows"], "row")),
        *_scores(scores, list(scores["std_error"]), model.content.heldout.values()),
    ]
    return "\n".join(lines).strip("\n")


def _what(content: ModelFile) -> str:
    target = content.target
    if target.family == "gaussian":
        return f"Linear regression of {f'log({target.column})' if target.log else target.column}"
    if target.family == "multinomial":
        return f"Multinomial regression of {target.column}: {len(target.classes)} classes"
    negative, positive = target.labels
    return f"Logistic regression of {target.column}: {positive} (positive) against {negative}"


def _title(content: ModelFile) -> list[str]:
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
    lines = [*heading(_what(content)), *paragraph("; ".join(facts))]
    if target.threshold is not None and target.cost:
        lines += paragraph(
            f"predicts {target.labels[1]} from a probability of {target.threshold:.3g}: a miss "
            f"costs {target.cost.fn:g} and a false alarm {target.cost.fp:g}"
        )
    if target.log:
        lines += paragraph(
            f"predictions and scores are in the units of {target.column}: "
            f"the exponential times {target.smearing:.4g}, which removes its bias"
        )
    return lines


def _columns(content: ModelFile, most: int | None) -> list[str]:
    recipe, training = content.recipe, content.training
    categories = [one for one in recipe.categories if not one.part]
    numeric = [one.column for one in recipe.numbers]
    missing = [f"{one.column} ({one.missing:,})" for one in recipe.flagged]
    pooled = [text for one in categories if (text := _pooled(one))]
    entries = {
        "numbers": [name for name in numeric if recipe.kinds[name] == "number"],
        "categories": [f"{one.column} ({len(one.levels)})" for one in categories],
        "dates": [_date(recipe, name) for name in numeric if recipe.kinds[name] == "date"],
        "filled": missing,
        "pooled": pooled,
    }
    leads = {"filled": "with the mean, and flagged: ", "pooled": "too rare to stand alone: "}
    lines = heading("Columns")
    for title, names in entries.items():
        if names:
            more = f" and {len(names) - most:,} more" if most and len(names) > most + 1 else ""
            text = ", ".join(names[:most] if more else names) + more
            lines += paragraph(leads.get(title, "") + text, f"  {title:<12}")
    if training.set_aside:
        reasons = ", ".join(f"{name} ({why})" for name, why in training.set_aside.items())
        lines += paragraph(reasons, f"  {'set aside':<12}")
    return lines + [line for note in training.notes for line in paragraph(note, f"  {'note':<12}")]


def _pooled(category: Category) -> str:
    for level in category.levels:
        if len(level.values) > 1 or level.label == "(other)":
            rare = level.values[level.label != "(other)" :]
            what = counted(len(rare), "level") if len(rare) > 1 else rare[0] or "missing"
            return f"{category.column} ({what} into {level.label.strip('()')})"
    return ""


def _date(recipe: Recipe, column: str) -> str:
    parts = [one.part for one in recipe.categories if one.column == column and one.part]
    return f"{column} ({', '.join(['trend', *parts])})"


def _scores(
    scores: Mapping[str, Any], names: list[str], heldout: Mapping[str, float] | None = None
) -> list[str]:
    def shown(name: str, value: float | None) -> str:
        if value is None or name in ("rmse", "mae", "cost"):
            return number(value)
        return f"{value:.4f}" if abs(value) < 1e4 else number(value)

    rows = [["", "model", "std. error", "no features", "held out in training" if heldout else ""]]
    for name in names:
        values = [scores[name], scores["std_error"][name], scores["baseline"][name]]
        values.append((heldout or {}).get(name))
        rows.append([_METRICS.get(name, name), *(shown(name, value) for value in values)])
    return table(rows, "<>>>>")
