"""Print a saved model: its columns, scores and every coefficient."""

from argparse import ArgumentParser, Namespace

from lineal.cli.arguments import add_json, add_model
from lineal.cli.terminal import print_json


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    from lineal.cli.summary import full_summary
    from lineal.tables.model import load

    model = load(arguments.model)
    if arguments.json:
        print_json(model.describe())
    else:
        print(full_summary(model))
