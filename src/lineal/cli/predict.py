"""Score new rows with a saved model, as CSV."""

import sys
from argparse import ArgumentParser, Namespace

from lineal.cli.arguments import add_data, add_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--keep", metavar="a,b", help="columns to copy into the output")
    parser.add_argument(
        "--interval",
        metavar="0.95",
        type=float,
        help="add lower and upper bounds for each new value, or each probability",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="refuse unseen levels, new missing values and values far outside the training range",
    )


def run(arguments: Namespace) -> None:
    from lineal.tables.model import load

    load(arguments.model).write_predictions(
        arguments.data,
        arguments.output or sys.stdout.buffer,
        keep=arguments.keep,
        interval=arguments.interval,
        strict=arguments.strict,
        encoding=arguments.encoding,
        sheet=arguments.sheet,
    )
