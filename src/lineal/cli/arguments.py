"""Arguments that several commands share."""

from argparse import ArgumentParser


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
