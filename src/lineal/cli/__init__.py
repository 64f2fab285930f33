"""The ``lineal`` command: argument parsing and terminal output, nothing else.

A command is a module here with ``add_arguments(parser)`` and ``run(arguments)``, whose docstring
is its help. It imports the library inside ``run``, so that ``--help`` stays instant.
"""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

from lineal import __version__
from lineal.cli.compiling import announce_compiling
from lineal.cli.progress import progress_line
from lineal.cli.terminal import tell
from lineal.errors import InputError

COMMANDS = ["fit", "predict", "evaluate", "diagnose", "show", "export", "descend"]
_SOLVING = {f"lineal.cli.{name}" for name in ("fit", "diagnose", "descend")}
_LESS_MEMORY = "use fewer columns or a lower --degree, or set LINEAL_RESIDENT_MB to stream the rows"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="lineal",
        description="Linear and logistic regression: a table in, a cross-validated model out.",
        epilog="Start with: lineal fit data.csv --target y -o model.json",
    )
    parser.add_argument("--version", action="version", version=f"lineal {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"lineal.cli.{name}")
        about = module.__doc__ or name
        command = commands.add_parser(name, help=about, description=about)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def as_process() -> int:
    """The `lineal` command, which has the process to itself."""
    # Imports make many lasting objects. Searching them for garbage, or taking them apart at the
    # end, slows a short run.
    gc.set_threshold(200_000)
    status: list[int] = []
    atexit.register(_leave, status)  # The first to be registered runs last.
    status.append(main())
    return status[0]


def _leave(status: list[int]) -> None:
    if status == [0]:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns the exit status: 0 done, 2 bad input or usage, 1 anything else."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 on every system; a terminal gets what it can show.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(argv)
        compiling = announce_compiling if arguments.run.__module__ in _SOLVING else nullcontext
        with warnings.catch_warnings(), progress_line(arguments), compiling():
            warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
            arguments.run(arguments)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 1)
    except MemoryError:
        return _fail(f"out of memory; {_LESS_MEMORY}", 1)
    except OSError as error:
        if error.filename is None:  # standard output failed, and would fail again at exit
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        if isinstance(error, BrokenPipeError):  # the reader has seen enough, as `head` does
            return 0
        return _fail(f"{error.filename or 'output'}: {error.strerror or error}", 1)
    return 0


def _fail(message: str, status: int) -> int:
    tell(f"error: {message}")
    return status
