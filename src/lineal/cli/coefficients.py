"""A model's coefficients as text: readable effects with their intervals, column by column."""

import math

import polars as pl

from lineal.cli.terminal import heading, line_width, on_the_point, paragraph, table
from lineal.tables.model import Model
from lineal.tables.names import number
from lineal.tables.wording import odds_ratio_text, p_value_text, term_label

_BAR = 8
_STATISTICS = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "residual_sd": "residual sd",
    "deviance": "deviance",
    "null_deviance": "null deviance",
    "aic": "AIC",
    "bic": "BIC",
}


def coefficient_lines(model: Model, most: int | None) -> list[str]:
    """The ``most`` strongest terms; or all of them, with a table of their standard errors."""
    target = model.content.target
    terms = model.coefficients().with_columns(pl.col("size").max().over("term"))
    is_zero = pl.col("size") == 0
    zeros = terms.filter(is_zero)["term"].n_unique()
    terms = terms.sort("size", descending=True, maintain_order=True)  # the intercept's null leads
    if most is not None:
        terms = terms.filter(~is_zero.fill_null(False))
    total = terms.height // target.outputs - 1
    terms = terms.head((min(most or total, total) + 1) * target.outputs)
    # A product of columns has no importance of its own, and goes last.
    rank = pl.when(pl.col("size").is_null()).then(math.inf).otherwise("importance").fill_null(-1.0)
    terms = terms.sort(rank, descending=True, maintain_order=True)
    units = {"gaussian": f"change in {'log ' if target.log else ''}{target.column}"}
    units["binomial"] = f"odds of {''.join(target.labels[1:])}"
    lines = heading("Effects", f"{units.get(target.family, 'log odds')}; most important first")
    if target.outputs > 1:
        lines += _by_class(terms, target.labels)
    else:
        lines += _by_term(terms, target.family == "binomial")
    left_out = [f"{total - most:,} weaker"] if most and total > most else []
    left_out += [f"{zeros:,} at zero"] if most and zeros else []
    if left_out:
        lines += paragraph(f"Not shown: {' and '.join(left_out)}. `lineal show` lists them all.")
    errors = model.content.uncertainty.errors
    if errors and target.outputs == 1:
        why = " They undo the penalty's shrinkage, so an effect may lie off their centre."
        lines += paragraph(f"Intervals: {errors.method}.{why if errors.debiasing else ''}")
    lines += [line for note in model.content.uncertainty.notes for line in paragraph(note)]
    return lines + (_details(model) if most is None else [])


def _by_term(terms: pl.DataFrame, odds: bool) -> list[str]:
    shown = odds_ratio_text if odds else lambda value: number(value, 3)
    largest, seen = max(terms["importance"].drop_nulls(), default=0) or 1, {None}
    rows, effects = [], []
    for row in terms.iter_rows(named=True):
        step, interval, bar = row["per"] or 1, "", ""
        if row["lower"] is not None:
            interval = f"{shown(row['lower'] * step)} to {shown(row['upper'] * step)}"
        if row["column"] not in seen:
            bar = "■" * round(_BAR * min(row["importance"] / largest, 1)) or "·"
            seen.add(row["column"])
        if not (odds and row["size"] is None):  # the odds where every column is zero say nothing
            effects.append(shown(row["effect"]) if odds else number(row["effect"]))
            rows.append(
                (term_label(row), interval, f"{row['rows'] or '':{',' * bool(row['rows'])}}", bar)
            )
    labels, intervals, counts, bars = zip(*rows, strict=True) if rows else ((),) * 4
    columns = [
        (["term", *labels], "<"),
        (["odds ratio" if odds else "effect", *on_the_point(effects)], ">"),
        (["95% interval", *intervals], ">"),
        (["rows", *counts], ">"),
        (["importance", *bars], "<"),
    ]
    cells, sides = zip(*(one for one in columns if any(one[0][1:]) or one[1] == "<"), strict=True)
    return table(list(zip(*cells, strict=True)), "".join(sides))


def _by_class(terms: pl.DataFrame, labels: list[str]) -> list[str]:
    """A column for each class, in as many tables as the line's width calls for."""
    values = terms["effect"].to_numpy().reshape(-1, len(labels)).T
    names = ["term", *map(term_label, terms.gather_every(len(labels)).iter_rows(named=True))]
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


def _details(model: Model) -> list[str]:
    terms, errors = model.coefficients(), model.content.uncertainty.errors
    titles = {"coef": "coefficient", "debiased": "debiased", "std_error": "std. error"}
    columns = [[name, *terms[name]] for name in ("term", "class") if name in terms.columns]
    sides = "<" * len(columns)
    for name, title in titles.items():
        if name in terms.columns and terms[name].count():
            columns.append([title, *on_the_point([number(value) for value in terms[name]])])
    if "p_value" in terms.columns:
        columns.append(["p-value", *map(p_value_text, terms["p_value"])])
    lines = heading(
        "Coefficients", "for one unit" + (f"; errors: {errors.method}" if errors else "")
    )
    lines += table(list(zip(*columns, strict=True)), sides.ljust(len(columns), ">"))
    known = errors.statistics if errors else {}
    facts = [
        f"{title} {number(known[name], 5)}" for name, title in _STATISTICS.items() if name in known
    ]
    return lines + (paragraph("On the training rows: " + "; ".join(facts)) if facts else [])
