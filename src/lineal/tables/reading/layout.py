"""Where the table lies among a file's first rows: its separator, its header and its names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, zip_longest

from lineal.errors import InputError
from lineal.tables.reading.cells import MISSING

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 200
_SEPARATORS = "\t;|,"  # On a tie the comma loses, for it also occurs inside numbers and text.
_FIGURE = re.compile(r"\W*\d[\d\W]*(?:[eE][-+]?\d+)?")
_LONGEST_PREAMBLE = 30


def find_separator(head: str) -> str:
    """The separator that gives the most rows one width.

    `csv.Sniffer` is no use here: title rows and decimal commas both defeat it.
    """
    if declared := re.match(r'"?sep=(.)"?[,;\t]*[\r\n]', head, re.IGNORECASE):
        return declared[1]

    splits = {
        one: list(filter(_used, head_rows(head, one)[0])) if one in head else []
        for one in _SEPARATORS
    }

    def regularity(separator: str) -> tuple[int, bool]:
        rows = splits[separator]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, separator == ","
        width, count = widths.most_common(1)[0]
        first = next(row for row in rows if len(row) > 1)
        # With a name per column on top, a ragged row or a trailing separator changes nothing.
        return count + (first is rows[0]) + (len(first) == width), False

    best = max(_SEPARATORS, key=regularity)
    rows = splits[best]
    split = [row for row in rows if len(row) > 1]
    if best == "," and split and len(rows[0]) == 1 and all(map(_FIGURE.fullmatch, split[0])):
        return ";"  # One column, of numbers that hold commas.
    return best


def head_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset in `head` at which each ends."""
    stream = io.StringIO(head, newline="")
    rows, ends = [], []
    for row in islice(csv_reader(stream, separator), HEAD_ROWS):
        rows.append(row)
        ends.append(stream.tell())
    return rows, ends


def csv_reader(stream: io.StringIO, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
    return csv.reader(stream, delimiter=separator, skipinitialspace=True)


def find_header(rows: Rows, label: str) -> int:
    """The index of the row of column names, below any titles, export details and group names."""
    used = [i for i, row in enumerate(rows) if _used(row) and not row[0].startswith("sep=")]
    if not used:
        raise InputError(f"{label} is empty; it needs a row of column names and rows of data")
    width = _typical_width([rows[i] for i in used])
    wide = list(islice((i for i in used if _spans(rows[i], width)), _LONGEST_PREAMBLE)) or used
    for above, candidate in pairwise(wide[:_LONGEST_PREAMBLE]):
        set_apart = not _used(rows[candidate - 1])
        fuller = above == wide[0] and _filled(rows[candidate][1:]) > _filled(rows[above][1:])
        if (set_apart or fuller) and _names_figures(rows[candidate], rows[candidate + 1 :]):
            return candidate
    return wide[0]


def column_names(header: Sequence[str], label: str) -> list[str]:
    """Trimmed, distinct names. A column without one is called by its position."""
    names = [name.strip() or unnamed(i) for i, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        first, second, *_ = (i + 1 for i, name in enumerate(names) if name == repeated[0])
        raise InputError(
            f"{label}: columns {first} and {second} are both named {repeated[0]!r}; "
            "give each column its own name, in one header row"
        )
    return names


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def named_width(header: Sequence[str], below: Rows) -> int:
    """How many columns there are, leaving out those at the end with neither name nor values."""
    width = len(header)
    while width > 1 and not any(_used(row[width - 1 : width]) for row in (header, *below)):
        width -= 1
    return width


def skipped_note(rows: Rows, header: int, label: str) -> list[str]:
    if not any(_used(row) and not row[0].startswith("sep=") for row in rows[:header]):
        return []
    return [f"Took row {header + 1} of {label} as the header and skipped the rows above it."]


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _used(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))


def _typical_width(rows: Rows) -> int:
    """The number of columns in use, which neither titles nor one overlong row can sway."""
    lengths = Counter(len(row) for row in rows if len(row) > 1) or Counter([1])
    length = max(lengths, key=lambda n: (lengths[n], n))
    return sum(map(_used, islice(zip_longest(*rows, fillvalue=""), length)))


def _spans(row: Sequence[str], width: int) -> bool:
    over_an_index = not row[0].strip()  # pandas and R leave the first name blank.
    return 2 * (_filled(row) + over_an_index) > width


def _names_figures(row: Sequence[str], below: Rows) -> bool:
    """Whether `row` is all words, one of which stands over a column of figures."""
    words = {i: cell.strip() for i, cell in enumerate(row) if cell.strip()}
    if any(word in MISSING or _FIGURE.fullmatch(word) for word in words.values()):
        return False
    for i in words:
        cells = [r[i].strip() for r in below[:20] if len(r) > i and r[i].strip() not in MISSING]
        if cells and all(map(_FIGURE.fullmatch, cells)):
            return True
    return False
