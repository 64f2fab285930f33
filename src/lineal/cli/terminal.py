"""Putting text on a terminal: aligned, readable, and unable to send it commands."""

import json
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Sequence

# Controls, separators and the marks that reorder text: each could forge or hide output.
_UNSAFE = [*range(32), *range(127, 160), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def harmless(text: str) -> str:
    return text.translate(_ESCAPES)


def tell(message: str) -> None:
    """One line on standard error."""
    print(f"lineal: {harmless(message)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def line_width() -> int:
    return min(max(shutil.get_terminal_size((100, 24)).columns, 60), 100)


def width_of(text: str) -> int:
    """How many cells the text takes: two for a wide character, none for a combining one."""
    if text.isascii():
        return len(text)
    shown = (one for one in text if unicodedata.category(one) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(one) in "WF" else 1 for one in shown)


def heading(title: str, aside: str = "") -> list[str]:
    title = harmless(title)
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    shown = f"\x1b[1m{title}\x1b[0m" if styled else title
    if width_of(f"{title} ({aside})") > line_width():
        return ["", shown, *paragraph(aside)]
    return ["", f"{shown} ({harmless(aside)})" if aside else shown]


def paragraph(text: str, lead: str = "  ") -> list[str]:
    """Wrapped text that starts with ``lead`` and hangs beneath it."""
    text = harmless(text)
    room = (line_width() - len(lead)) * len(text) // max(width_of(text), 1)
    lines = textwrap.wrap(text, max(room, 10), break_on_hyphens=False)
    return [(" " * len(lead) if index else lead) + line for index, line in enumerate(lines)]


def table(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Rows as aligned lines. ``alignment`` has "<" or ">" for each column.

    Where the lines would not fit, the widest left-aligned cells lose their middles.
    """
    cells = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    text_columns = [index for index, side in enumerate(alignment) if side == "<"]
    for _ in range(sum(widths) + 2 * len(widths) - line_width()):
        widest = max(text_columns, key=widths.__getitem__)
        if widths[widest] <= 16:
            break
        widths[widest] -= 1
    return [
        "".join(f"  {_fit(*cell)}" for cell in zip(row, widths, alignment, strict=True)).rstrip()
        for row in cells
    ]


def _fit(text: str, width: int, side: str) -> str:
    if width_of(text) > width:
        head, tail = text[: width // 2], text[-(width // 2) :]
        while width_of(text := f"{head}…{tail}") > width:
            head, tail = (head[:-1], tail) if len(head) > len(tail) else (head, tail[1:])
    padding = " " * (width - width_of(text))
    return text + padding if side == "<" else padding + text


def on_the_point(numbers: Sequence[str]) -> list[str]:
    """Numbers padded on the right, so that their decimal points line up when right-aligned."""
    tails = [len(text) - text.index(".") if "." in text else 0 for text in numbers]
    longest = max(tails, default=0)
    return [text + " " * (longest - tail) for text, tail in zip(numbers, tails, strict=True)]
