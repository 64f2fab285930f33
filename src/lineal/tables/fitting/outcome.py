"""From a survey to a target: its family, its classes and which of them is the positive one."""

import polars as pl

from lineal.errors import InputError
from lineal.tables.fitting.columns import check_magnitude, merged_levels
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.survey import MAX_CLASSES, Survey
from lineal.tables.names import counted, listed
from lineal.tables.reading import TRUTHS, Kind
from lineal.tables.recipe import folded
from lineal.tables.target import Class, Family, Target

# A class must still have a row when one fold is scoring and another is choosing the penalty.
FEWEST_CLASS_ROWS = 3
LEAST_SHARE = 1e-15  # of the weight; less is lost in rounding beside the rest


def learn_target(survey: Survey, column: str, kind: Kind, options: Options) -> Target:
    if kind == "date":
        raise InputError(f"the target {column!r} holds dates; predict a number of days instead")
    levels = _levels(survey, column, kind)
    if levels is not None and levels.height == 1:
        raise InputError(
            f"the target {column!r} is constant (always {levels['label'][0]!r}), "
            "so there is nothing to predict; choose another --target"
        )
    family = _family(column, kind, levels, options)
    if family == "gaussian":
        return _numeric_target(survey, column, options)
    levels = _classes(column, levels, family)
    if family == "binomial":
        positive = _positive(column, kind, levels, options.positive)
        levels = levels[[1 - positive, positive]]
    total = levels["weight"].sum()
    described = levels.select("label", "value", "weight").rows()
    classes = [Class(label, value, weight / total) for label, value, weight in described]
    if (lightest := min(classes, key=lambda one: one.share)).share < LEAST_SHARE:
        raise _lopsided(options, f"the class {lightest.label!r} has under")
    cost = options.prices()
    # Predicting "positive" is the cheaper choice once p * fn exceeds (1 - p) * fp.
    threshold = cost.fp / (cost.fp + cost.fn) if cost else 0.5 if family == "binomial" else None
    return Target(column, kind, family, classes, threshold, cost)


def _levels(survey: Survey, column: str, kind: Kind) -> pl.DataFrame | None:
    """The target's distinct values in sorted order, or None if there are very many."""
    counts = survey.counts[column, None].table
    if counts is None:
        return None
    if kind != "number":
        return merged_levels(counts).sort("value")
    counts = counts.sort("value")
    values = [value + 0.0 for value in counts["value"]]
    return counts.with_columns(
        value=pl.Series([repr(value) for value in values]),
        label=pl.Series([repr(value).removesuffix(".0") for value in values]),
    )


def _family(column: str, kind: Kind, levels: pl.DataFrame | None, options: Options) -> Family:
    family = options.family
    if family is None:
        if levels is not None and levels.height == 2 and not options.log_target:
            family = "binomial"
        else:
            family = "gaussian" if kind == "number" else "multinomial"
    if kind != "number" and (family == "gaussian" or options.log_target):
        option = "--log-target" if options.log_target else "--family gaussian"
        raise InputError(f"{option} needs a numeric target, and {column!r} holds labels")
    if options.log_target and family != "gaussian":
        raise InputError(f"--log-target is for numbers, not classes; drop it or --family {family}")
    for name, value in [("positive", options.positive), ("cost", options.cost)]:
        if value is not None and family != "binomial":
            raise InputError(
                f"--{name} needs a target with two classes, and the model of {column!r} "
                f"is {family}; leave it out"
            )
    return family


def _numeric_target(survey: Survey, column: str, options: Options) -> Target:
    moments = survey.moments[column]
    if options.log_target and moments.low <= 0:
        raise InputError(
            f"--log-target needs positive values, and {column!r} goes down to {moments.low:g}; "
            "leave the option out, or correct those rows"
        )
    if options.weight and moments.sd < LEAST_SHARE**0.5 * (moments.high / 2 - moments.low / 2):
        raise _lopsided(options, f"one value of {column!r} has all but")
    check_magnitude(f"the target {column!r}", moments, "rescale it")
    log = bool(options.log_target)
    return Target(column, "number", "gaussian", mean=moments.mean, sd=moments.sd, log=log)


def _lopsided(options: Options, holder: str) -> InputError:
    return InputError(
        f"by --weight {options.weight!r}, {holder} {LEAST_SHARE:g} of the weight, which leaves "
        "nothing to predict; correct the largest weights"
    )


def _classes(column: str, levels: pl.DataFrame | None, family: Family) -> pl.DataFrame:
    if levels is None or levels.height > MAX_CLASSES:
        raise InputError(
            f"the target {column!r} has over {MAX_CLASSES} different values, too many for "
            "classes; choose another --target, or group its values"
        )
    if family == "binomial" and levels.height != 2:
        raise InputError(
            f"--family binomial needs two classes, and {column!r} has {levels.height} "
            f"({listed(levels['label'].to_list())}); use multinomial"
        )
    rare = levels.filter(pl.col("rows") < FEWEST_CLASS_ROWS)
    if rare.height:
        raise InputError(
            f"the target {column!r} has only {counted(rare['rows'][0], 'row')} of "
            f"{listed(rare['label'].to_list())}, and cross-validation needs "
            f"{FEWEST_CLASS_ROWS} of each class; correct, merge or remove those rows"
        )
    return levels


def _positive(column: str, kind: Kind, levels: pl.DataFrame, asked: object) -> int:
    """Which of two classes is positive: as asked, else yes or the larger, else the rarer."""
    if asked is None:
        meanings = [TRUTHS.get(value) for value in levels["value"]]
        if kind == "number" or meanings == [False, True]:
            return 1
        return 0 if levels["rows"][0] < levels["rows"][1] else 1
    typed = folded(pl.Series([str(asked)]))[0]
    if kind == "number":
        typed = repr(pl.Series([typed]).cast(pl.Float64, strict=False)[0])
    if kind == "boolean":
        typed = str(TRUTHS.get(typed, typed)).lower()
    for index, names in enumerate(zip(levels["value"], folded(levels["label"]), strict=True)):
        if typed in names:
            return index
    raise InputError(
        f"--positive {asked!r} is not a class of {column!r}; "
        f"choose one of {listed(levels['label'].to_list())}"
    )
