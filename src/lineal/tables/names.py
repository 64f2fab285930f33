"""Names of columns and terms as users give them; names and numbers as messages show them."""

import math
from collections.abc import Collection, Iterable
from typing import TypeAlias

# Column names, as a list or as one comma-separated string.
Names: TypeAlias = str | Iterable[str]


def split_names(names: Names | None, known: Collection[str] = ()) -> list[str]:
    """The names as a list. In a string, a ``known`` name keeps any commas of its own."""
    if not isinstance(names, str):
        return [] if names is None else [str(name) for name in names]
    parts, found = names.split(","), []
    while parts:
        runs = (
            size for size in range(len(parts), 1, -1) if ",".join(parts[:size]).strip() in known
        )
        size = next(runs, 1)
        found.append(",".join(parts[:size]).strip())
        del parts[:size]
    return [name for name in found if name]


def distinct_names(names: list[str]) -> list[str]:
    """The names, with a counter on any repeat: a column may itself be called "a=b"."""
    taken: dict[str, None] = {}
    for name in names:
        candidate, repeat = name, 1
        while candidate in taken:
            repeat += 1
            candidate = f"{name} #{repeat}"
        taken[candidate] = None
    return list(taken)


def listed(names: list[str], most: int = 5) -> str:
    """Names for a one-line message: 'a', 'b' and 3 more."""
    text = ", ".join(repr(name[:60]) for name in names[:most])
    return text if len(names) <= most else f"{text} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def number(value: float | None, digits: int = 4) -> str:
    """A number to some significant digits, with an exponent only where it is extreme."""
    if value is None:
        return ""
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
