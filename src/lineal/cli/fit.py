"""Fit a cross-validated model to a table."""

import os
import shutil
import sys
import tempfile
import warnings
from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import TYPE_CHECKING

from lineal.cli.arguments import (
    COLUMNS,
    TARGET,
    Option,
    add_data,
    add_json,
    add_options,
    add_report,
)
from lineal.cli.terminal import print_json, tell
from lineal.errors import InputError

if TYPE_CHECKING:
    from lineal.tables.model import Model

_SHOWN_TERMS = 30

_OPTIONS: dict[str, list[Option]] = {
    "columns": COLUMNS,
    "the target": [
        *TARGET,
        ("--cost", "fn=5,fp=1", str, "prices of the two errors, which set the threshold"),
    ],
    "the model": [
        ("--penalty", "P", str, "auto (default), none, ridge, lasso or elastic-net"),
        ("--alpha", "A", float, "the penalty's strength (default: cross-validated)"),
        ("--rule", "min|1se", str, "the best alpha (default), or the simplest model near it"),
        ("--degree", "N|auto", str, "add powers and products of numbers (default: 1)"),
    ],
    "cross-validation": [
        ("--cv", "K", int, "number of folds (default: 5)"),
        ("--group", "COL", str, "keep rows with the same value in one fold"),
        ("--time", "COL", str, "always test on rows later than those trained on"),
        ("--seed", "N", int, "seed of the folds (default: 0)"),
    ],
    "where it runs": [
        ("--threads", "N", int, "most threads to use (default: every core)"),
        ("--scheduler", "ADDRESS", str, "fit on this Dask cluster; `local` starts one here"),
    ],
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --target COL [-o model.json] [options]"
    parser.add_argument("--target", metavar="COL", help="the column to predict")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the model here, as JSON")
    add_report(parser)
    add_json(parser)
    # Options that are not given stay out of the call, so the library's defaults are the only ones.
    groups = add_options(parser, _OPTIONS, SUPPRESS)
    groups["the target"].add_argument(
        "--log-target", action="store_true", help="fit its logarithm; predict in its own units"
    )
    groups["the model"].add_argument(
        "--firth", action="store_true", help="Firth's correction for two classes; no other penalty"
    )
    add_data(parser)


def run(arguments: Namespace) -> None:
    options = vars(arguments).copy()
    for own in ("run", "output", "report", "json"):
        del options[own]
    if options.get("degree", "").isdecimal():
        options["degree"] = int(options["degree"])
    if options.get("threads", 0) > 0:  # Polars sizes its pool once, when it is first imported
        os.environ["POLARS_MAX_THREADS"] = str(min(options["threads"], os.cpu_count() or 1))

    from lineal.cli.summary import model_summary
    from lineal.tables.fitting import fit

    _check_outputs(arguments)
    if arguments.report and "-" in arguments.data:
        _keep_standard_input()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = fit(**options)
    ending = "Not saved" if arguments.output else "Not saved: add -o model.json to keep this model"
    try:
        if arguments.output:
            model.save(arguments.output)
            ending = f"Saved to {arguments.output}"
    finally:  # On a full disk, the results are still worth having.
        if arguments.json:
            print_json(model.describe())
        else:
            print(model_summary(model, _SHOWN_TERMS, ending), flush=True)
        for warning in caught:  # last, where they cannot scroll out of sight
            tell(f"warning: {warning.message}")
    if arguments.report:  # after all else, so that its failure loses nothing
        _report(model, arguments)


def _check_outputs(arguments: Namespace) -> None:
    from lineal.tables.output import check_output
    from lineal.tables.reading import expand

    outputs = [one for one in (arguments.output, arguments.report) if one is not None]
    for output in outputs:
        check_output(output, expand(arguments.data))
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError("-o and --report name the same file; give each its own")


def _keep_standard_input() -> None:
    """The report reads the rows a second time."""
    copy = tempfile.TemporaryFile("w+")  # noqa: SIM115 (it lasts as long as the process)
    try:
        shutil.copyfileobj(sys.stdin.buffer, copy.buffer)
        copy.seek(0)
    except OSError as error:
        raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error
    sys.stdin = copy


def _report(model: "Model", arguments: Namespace) -> None:
    from lineal.tables.reading import expand

    if "-" in (files := expand(arguments.data)):
        sys.stdin.seek(0)
    spent = [name for name in files if name != "-" and not os.path.isfile(name)]
    data = None if spent else arguments.data
    model.report(arguments.report, data, encoding=arguments.encoding, sheet=arguments.sheet)
    lacking = f", without curves: the pipe {spent[0]} cannot be read twice" if spent else ""
    tell(f"wrote the report to {arguments.report}{lacking}")
