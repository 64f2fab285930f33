"""Arguments that several commands share."""

from argparse import ArgumentParser
from typing import Any, TypeAlias

Option: TypeAlias = tuple[str, str, type, str]  # its flag, its value's name and type, and its help

COLUMNS: list[Option] = [
    ("--features", "a,b", str, "use only these columns"),
    ("--drop", "a,b", str, "leave these columns out"),
    ("--categorical", "a,b", str, "treat these numeric columns as categories"),
    ("--weight", "COL", str, "a column of row weights"),
    ("--dates", "ORDER", str, "day-first or month-first, where no cell shows which"),
    ("--decimal", "MARK", str, "point or comma, where no cell shows which"),
]
TARGET: list[Option] = [
    ("--family", "F", str, "gaussian, binomial or multinomial (default: from the target)"),
    ("--positive", "LABEL", str, "the positive class (default: yes, true, 1, or the rarer)"),
]


def add_options(
    parser: ArgumentParser, options: dict[str, list[Option]], default: Any = None
) -> dict[str, Any]:
    """Add a group of options under each title, and return the groups."""
    groups = {title: parser.add_argument_group(title) for title in options}
    for title, group in groups.items():
        for flag, name, kind, about in options[title]:
            group.add_argument(flag, metavar=name, type=kind, default=default, help=about)
    return groups


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file saved by `lineal fit -o`")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="CSV, TSV, Parquet, xlsx or LIBSVM files, a glob, or - for standard input",
    )
    reading = parser.add_argument_group("reading")
    reading.add_argument("--encoding", metavar="E", help="text encoding (default: detected)")
    reading.add_argument("--sheet", metavar="S", help="the workbook's sheet to read")


def add_report(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--report", metavar="FILE", help="also write a report here, as one HTML page"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead")
