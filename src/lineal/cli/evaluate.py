"""Measure a saved model on rows whose target is known."""

from argparse import ArgumentParser, Namespace

from lineal.cli.arguments import add_data, add_json, add_model
from lineal.cli.terminal import print_json


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    from lineal.cli.summary import evaluation_summary
    from lineal.tables.model import load

    model = load(arguments.model)
    scores = model.evaluate(arguments.data, encoding=arguments.encoding, sheet=arguments.sheet)
    if arguments.json:
        print_json(scores)
    else:
        print(evaluation_summary(model, scores))
