"""A model as text for a terminal."""

import shlex
from collections.abc import Mapping
from typing import Any

import polars as pl

from lineal.cli.terminal import heading, line_width, number, on_the_point, paragraph, table
from lineal.tables.model import Model, score_fields
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted
from lineal.tables.recipe import Category, Recipe

_METRICS = {"log_loss": "log loss", "auc": "AUC", "brier": "Brier score", "cost": "cost per row"}
_METRICS |= {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_BAR = 8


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
        *_coefficients(model, most),
    ]
    return "\n".join([*lines, "", *paragraph(ending, "")]).strip("\n")


def full_summary(model: Model) -> str:
    """Everything, with the fit's warnings and the command that repeats it."""
    training = model.content.training
    words = ["lineal", "fit", *(training.files or ["DATA"])]
    for name, value in training.options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={one}" for key, one in value.items()]
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        words += [flag] if value is True and name == "log_target" else [flag, text]
    summary = model_summary(model, None, f"Made by lineal {training.version}: {shlex.join(words)}")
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
    penalty = "no penalty"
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
    missing = [f"{one.column} ({one.missing:,})" for one in recipe.flagged]
    pooled = [text for one in categories if (text := _pooled(one))]
    entries = {
        "numbers": [name for name, kind in recipe.kinds.items() if kind == "number"],
        "categories": [f"{one.column} ({len(one.levels)})" for one in categories],
        "dates": [_date(recipe, name) for name, kind in recipe.kinds.items() if kind == "date"],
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


def _coefficients(model: Model, most: int | None) -> list[str]:
    target = model.content.target
    terms = model.coefficients().with_columns(pl.col("size").max().over("term"))
    is_zero = pl.col("size") == 0
    zeros = terms.filter(is_zero)["term"].n_unique()
    terms = terms.sort("size", descending=True, maintain_order=True)  # the intercept's null leads
    if most is not None:
        terms = terms.filter(~is_zero.fill_null(False))
    total = terms.height // target.outputs - 1
    terms = terms.head((min(most or total, total) + 1) * target.outputs)
    units = {"gaussian": f"change in {'log ' if target.log else ''}{target.column}"}
    units["binomial"] = f"log odds of {''.join(target.labels[1:])}"
    lines = heading("Coefficients", f"{units.get(target.family, 'log odds')}; strongest first")
    lines += _by_class(terms, target.labels) if target.outputs > 1 else _by_term(terms)
    left_out = [f"{total - most:,} weaker"] if most and total > most else []
    left_out += [f"{zeros:,} at zero"] if most and zeros else []
    if left_out:
        lines += paragraph(f"Not shown: {' and '.join(left_out)}. `lineal show` lists them all.")
    return lines


def _labels(terms: pl.DataFrame) -> list[str]:
    pairs = terms.select("term", "reference").rows()
    return [term if reference is None else f"{term} (vs {reference})" for term, reference in pairs]


def _by_term(terms: pl.DataFrame) -> list[str]:
    largest = max(terms["size"].drop_nulls(), default=0) or 1
    columns = [
        ["term", *_labels(terms)],
        ["coefficient", *on_the_point([number(value) for value in terms["coef"]])],
    ]
    if "odds_ratio" in terms.columns:
        ratios = [_odds_ratio(value) for value in terms["odds_ratio"][1:]]
        columns.append(["odds ratio", *on_the_point(["", *ratios])])
    if terms["rows"].count():
        columns.append(["rows", *("" if rows is None else f"{rows:,}" for rows in terms["rows"])])
    bars = ["■" * round(_BAR * min((size or 0) / largest, 1)) for size in terms["size"]]
    columns.append(["strength", *bars])
    return table(list(zip(*columns, strict=True)), "<" + ">" * (len(columns) - 2) + "<")


def _odds_ratio(value: float) -> str:
    """Enough digits to tell a ratio from 1."""
    return f"{value:.6f}" if abs(value - 1) < 0.005 and value != 1 else number(value)


def _by_class(terms: pl.DataFrame, labels: list[str]) -> list[str]:
    """A column for each class, in as many tables as the line's width calls for."""
    values = terms["coef"].to_numpy().reshape(-1, len(labels)).T
    names = ["term", *_labels(terms.gather_every(len(labels)))]
    columns = [
        [label, *on_the_point([number(float(value)) for value in column])]
        for label, column in zip(labels, values, strict=True)
    ]
    step = max((line_width() - 34) // (2 + max(len(cell) for one in columns for cell in one)), 1)
    lines: list[str] = []
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        lines += ["", *table(list(zip(names, *some, strict=True)), "<" + ">" * len(some))]
    return lines[1:]
