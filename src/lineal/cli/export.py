"""Print a saved model as one SQL SELECT."""

from argparse import ArgumentParser, Namespace

from lineal.cli.arguments import add_model


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--sql", metavar="DIALECT", required=True, help="sqlite, postgres or duckdb"
    )
    parser.add_argument("--table", metavar="NAME", default="data", help="to read (default: data)")
    parser.add_argument("--keep", metavar="a,b", help="columns to copy into the result")


def run(arguments: Namespace) -> None:
    from lineal.tables.model import load

    print(load(arguments.model).to_sql(arguments.sql, arguments.table, arguments.keep))
