"""Run gradient descent or another textbook optimiser on a table, and watch the cost fall."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lineal.cli.arguments import COLUMNS, TARGET, Option, add_data, add_json, add_options
from lineal.cli.terminal import heading, paragraph, print_json, table, tell
from lineal.errors import InputError
from lineal.tables.names import number

if TYPE_CHECKING:
    from lineal.data import Dataset
    from lineal.solvers.textbook import Descent, DivergenceError, Options

_SHOWN_TERMS = 30
_PICTURES = ("png", "svg", "pdf")

_OPTIONS: dict[str, list[Option]] = {
    "runs (lists give a run for each combination)": [
        ("--method", "M,...", str, "gradient (default), sgd, newton, bfgs or lbfgs"),
        ("--learning-rate", "R,...", str, "for gradient and sgd; auto (default) is a safe one"),
        ("--scale", "S,...", str, "none (default), standard, minmax or mean"),
        ("--max-iter", "N", int, "most steps, or epochs of sgd (default: 1500)"),
        ("--tol", "T", float, "stop within this share of the least cost"),
        ("--batch-size", "N", int, "rows in each step of sgd (default: 32)"),
        ("--seed", "N", int, "seed of sgd's shuffling (default: 0)"),
    ],
    "the model": [
        ("--alpha", "A", float, "the penalty's strength, lambda / rows (default: 0)"),
        ("--l1-ratio", "R", float, "0 is ridge (default), 1 is lasso"),
        ("--degree", "N", int, "add powers and products of numbers (default: 1)"),
        *TARGET,
    ],
    "columns": COLUMNS,
    "pictures (png, svg or pdf)": [
        ("--plot", "FILE", str, "the cost at each step"),
        ("--contours", "FILE", str, "the paths over the cost's contours"),
        ("--parameters", "a,b", str, "the two terms, or intercept, that --contours shows"),
    ],
}
_OF_RUNS = ("alpha", "l1_ratio", "max_iter", "tol", "batch_size", "seed")
_OF_TABLE = ("target", "encoding", "sheet", *(flag[2:] for flag, *_ in TARGET + COLUMNS))


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --target COL [--method M] [--learning-rate R,...] [options]"
    parser.add_argument("--target", metavar="COL", help="the column to predict")
    add_json(parser)
    add_options(parser, _OPTIONS)
    add_data(parser)


def run(arguments: Namespace) -> None:
    from lineal.solvers import Settings
    from lineal.solvers.textbook import Descent, DivergenceError, descend_on
    from lineal.solvers.textbook.cost import Cost
    from lineal.tables.fitting.design import read_design

    plans = _plans(arguments)
    _check_pictures(arguments)
    options = {name: getattr(arguments, name) for name in _OF_TABLE}
    data, family, notes = read_design(arguments.data, arguments.degree, **options)
    for note in notes:
        tell(note)
    settings, alpha = Settings(family, plans[0].l1_ratio), plans[0].alpha
    costs = {scale: Cost(data, settings, alpha, scale) for scale in {one.scale for one in plans}}
    runs: list[Descent | DivergenceError] = []
    for plan in plans:
        try:
            runs.append(descend_on(costs[plan.scale], plan))
        except DivergenceError as error:
            runs.append(error)
    finished = [one for one in runs if isinstance(one, Descent)]
    _draw(arguments, runs, finished)
    if not finished:
        raise InputError(str(runs[0]))
    if arguments.json:
        print_json({"rows": data.n_rows, "family": family, "runs": list(map(_described, runs))})
    else:
        print("\n".join(_summary(data, family, runs, finished)))


def _items(text: str | None, default: str) -> list[str]:
    return list(dict.fromkeys(part.strip().lower() for part in (text or default).split(",")))


def _plans(arguments: Namespace) -> "list[Options]":
    from lineal.solvers.textbook import Options

    try:
        texts = _items(arguments.learning_rate, "auto")
        rates = [None if text == "auto" else float(text) for text in texts]
    except ValueError:
        raise InputError(
            f"--learning-rate must look like 0.01,0.1,auto, not {arguments.learning_rate!r}"
        ) from None
    scales = [None if text == "none" else text for text in _items(arguments.scale, "none")]
    given = {name: value for name in _OF_RUNS if (value := getattr(arguments, name)) is not None}
    plans = [
        Options(method, rate, scale=scale, **given)
        for scale, method, rate in product(scales, _items(arguments.method, "gradient"), rates)
    ]
    for name in plans[0].unused():
        if all(name in plan.unused() for plan in plans):
            tell(f"warning: --{name.replace('_', '-')} is ignored: no chosen method has one")
    blanks: list[dict[str, Any]] = [dict.fromkeys(plan.unused()) for plan in plans]
    return list(dict.fromkeys(replace(one, **b) for one, b in zip(plans, blanks, strict=True)))


def _check_pictures(arguments: Namespace) -> None:
    from lineal.tables.output import check_output

    if arguments.parameters and not arguments.contours:
        raise InputError("--parameters chooses the axes of --contours; add --contours FILE")
    paths = [path for path in (arguments.plot, arguments.contours) if path]
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError("--plot and --contours name the same file; give each its own")
    for path in paths:
        check_output(path, arguments.data)
        if _format(path) not in _PICTURES:
            raise InputError(f"cannot draw {path}: end its name with .png, .svg or .pdf")


def _format(path: str) -> str:
    return Path(path).suffix[1:].lower()


def _draw(arguments: Namespace, runs: list[Any], finished: "list[Descent]") -> None:
    if not (arguments.plot or arguments.contours):
        return
    from lineal.report.descent import plot_costs, plot_paths
    from lineal.tables.names import split_names
    from lineal.tables.output import atomic_output

    figures: dict[str, Any] = {}
    if arguments.plot:
        figures[arguments.plot] = plot_costs(runs).figure
    if arguments.contours and finished:
        pair = split_names(arguments.parameters, finished[0].names) or None
        figures[arguments.contours] = plot_paths(finished, pair)
    for path, figure in figures.items():
        with atomic_output(path, arguments.data) as file:
            figure.savefig(file, format=_format(path))
        tell(f"saved {path}")


def _described(one: "Descent | DivergenceError") -> dict[str, Any]:
    common = {"method": one.method, "learning_rate": one.learning_rate, "scale": one.cost.scale}
    if isinstance(one, InputError):
        return common | {"diverged": True, "safe_rate": one.safe_rate, "diagnosis": str(one)}
    names = ("converged", "cause", "diagnosis", "optimum", "gap", "distance", "intercept")
    return {
        **common,
        "diverged": False,
        **{name: getattr(one, name) for name in names},
        "coefficients": dict(zip(one.names, one.coef.T.tolist(), strict=True)),
        "costs": one.costs.tolist(),
    }


def _summary(data: "Dataset", family: str, runs: list[Any], finished: "list[Descent]") -> list[str]:
    rows, notes = [["run", "steps", "first cost", "last cost", "gap", "distance"]], []
    for one in runs:
        diverged = isinstance(one, InputError)
        ending = ["diverged", "", ""]
        if not diverged:
            ending = [number(one.costs[-1], 6), f"{one.gap:.1e}", f"{one.distance:.2g}"]
        rows.append([one.label, f"{len(one.costs) - 1:,}", number(one.costs[0], 6), *ending])
        if advice := (str(one) if diverged else one.diagnosis):
            notes += ["", *paragraph(f"{one.label}: {advice}.")]
    model = f"positive class {data.labels[1]}" if family == "binomial" and data.labels else family
    best = min(finished, key=lambda one: one.gap)
    return [
        *heading("Runs", f"{data.n_rows:,} rows; {model}")[1:],
        *table(rows, "<>>>>>"),
        *paragraph("The gap is the last cost's excess over the minimum, as a share of it."),
        *notes,
        *heading("Coefficients", f"{best.label}; in the data's units"),
        *_coefficients(best),
    ]


def _coefficients(best: "Descent") -> list[str]:
    cost = best.cost
    reached = cost.to_raw(best.thetas[-1])
    columns = [*reached, *cost.to_raw(cost.optimum.theta)][: max(2, cost.outputs)]
    titles = ["reached", "optimum"] if cost.outputs == 1 else best.classes.tolist()
    terms = [(-1, "(intercept)"), *enumerate(best.names[:_SHOWN_TERMS])]
    rows = [[name, *(number(column[j], 6) for column in columns)] for j, name in terms]
    more = len(best.names) - _SHOWN_TERMS
    ending = paragraph(f"and {more:,} more; --json lists them all") if more > 0 else []
    return table([["term", *titles], *rows], "<" + ">" * len(columns)) + ending
