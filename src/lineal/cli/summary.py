"""A model as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from lineal.cli.coefficients import coefficient_lines
from lineal.cli.diagnose import verdict_lines
from lineal.cli.terminal import heading, paragraph, table
from lineal.tables.commands import fit_command
from lineal.tables.evaluation import score_fields
from lineal.tables.model import Model
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted
from lineal.tables.recipe import Recipe
from lineal.tables.wording import (
    METRIC_NAMES,
    model_facts,
    model_title,
    pooled_levels,
    score_text,
    scoring_folds,
)


def model_summary(model: Model, most: int | None, ending: str) -> str:
    """The model with at most ``most`` terms, and about as many names in each list."""
    content = model.content
    lines = [
        *heading(model_title(content)),
        *(line for fact in model_facts(content) for line in paragraph(fact)),
        *_columns(content, most and most // 3),
        *heading("Held-out score", f"{scoring_folds(content)}, unseen while tuning"),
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
    weighted = f" weighted by {scores['weight']}" if "weight" in scores else ""
    lines = [
        *heading(model_title(model.content)),
        *heading("Score", counted(scores["rows"], "row") + weighted),
        *_scores(scores, list(scores["std_error"]), model.content.heldout.values()),
    ]
    return "\n".join(lines).strip("\n")


def _columns(content: ModelFile, most: int | None) -> list[str]:
    recipe, training = content.recipe, content.training
    categories = [one for one in recipe.categories if not one.part]
    numeric = [one.column for one in recipe.numbers]
    missing = [f"{one.column} ({one.missing:,})" for one in recipe.flagged]
    pooled = [text for one in categories if (text := pooled_levels(one))]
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


def _date(recipe: Recipe, column: str) -> str:
    parts = [one.part for one in recipe.categories if one.column == column and one.part]
    return f"{column} ({', '.join(['trend', *parts])})"


def _scores(
    scores: Mapping[str, Any], names: list[str], heldout: Mapping[str, float] | None = None
) -> list[str]:
    rows = [["", "model", "std. error", "no features", "held out in training" if heldout else ""]]
    for name in names:
        values = [scores[name], scores["std_error"][name], scores["baseline"][name]]
        values.append((heldout or {}).get(name))
        rows.append([METRIC_NAMES.get(name, name), *(score_text(name, value) for value in values)])
    return table(rows, "<>>>>")
