"""CSV and its relatives, parsed one run of whole rows at a time.

Polars parses each run. It pads short rows without a word and refuses stray quotes, so a run that
it cannot be shown to have got right goes to the `csv` module, which can name the row at fault.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from lineal.errors import InputError
from lineal.tables.reading import cells, layout
from lineal.tables.reading.cells import Batch, Types, numbered, without_empty_rows
from lineal.tables.reading.decoding import TextFile

HEAD_BYTES = 1 << 16
LONGEST_ROW = 64 << 20
_BYTE_ORDER_MARK = "\ufeff"


@dataclass
class DelimitedPart:
    """The rows of a text file from byte `start` of its UTF-8 form to `stop`."""

    file: TextFile
    label: str
    names: list[str]
    notes: list[str]
    separator: str
    width: int  # Cells in a row, counting the empty ones that trailing separators make.
    bytes_per_row: float
    keep_empty_rows: bool
    first_row: int
    start: int
    stop: int | None = None

    def batches(self, columns: Sequence[str], plain: Types, size: int) -> Iterator[Batch]:
        row = self.first_row
        for run in self._runs(size):
            lines, blank_lines = _regular_lines(run)
            parsed = self._parse_quickly(lines, plain)
            if parsed is None and plain:  # Perhaps only a number with a sign or a space.
                parsed = self._parse_quickly(lines, {})
            if parsed is None:
                batch, row = self._parse_carefully(run, row)
            else:
                batch, row = numbered(parsed, row), row + parsed.height + blank_lines
            yield batch if self.keep_empty_rows else without_empty_rows(batch)

    def split(self, size: int) -> list["DelimitedPart"]:
        if not self.file.is_plain or self.file.path.stat().st_size <= size:
            return [self]
        # A line end may lie inside quotes, so only a scan from the top finds where rows start.
        starts, offset, row = [(self.start, self.first_row)], self.start, self.first_row
        for run in self._runs(min(size, cells.BATCH_BYTES)):
            if offset - starts[-1][0] >= size:
                starts.append((offset, row))
            offset, row = offset + len(run), row + (run.count(b"\n") or run.count(b"\r"))
        if not self.file.is_plain:
            return [self]
        stops = [start for start, _ in starts[1:]] + [offset]
        return [
            replace(self, start=start, stop=stop, first_row=row)
            for (start, row), stop in zip(starts, stops, strict=True)
        ]

    def estimate_rows(self) -> int:
        return round(((self.stop or self.file.estimate_bytes()) - self.start) / self.bytes_per_row)

    def _runs(self, size: int) -> Iterator[bytes]:
        """The text in runs of whole rows."""
        seek = self.start if self.file.is_plain else 0
        skip, pending = self.start - seek, b""
        for block in self.file.blocks(size, seek, self.stop):
            text, skip = pending + block[skip:], max(0, skip - len(block))
            end = _end_of_whole_rows(text, self.separator)
            pending = text[end:]
            if len(pending) > LONGEST_ROW:
                opening = cells.shown(pending[:60].decode(errors="replace"))
                raise InputError(
                    f"{self.label}: the row that starts {opening} "
                    f"runs past {LONGEST_ROW >> 20} MB; close its quote"
                )
            if end:
                yield text[:end]
        if pending:
            yield pending

    def _parse_quickly(self, run: bytes, plain: Types) -> pl.DataFrame | None:
        """The run's cells, or None if anything about its shape is in doubt."""
        quoted = b'"' in run
        if self.width == 1 or (b"\r" in run and re.search(rb"\r(?!\n)", run)):
            return None
        spare = [f"\0{i}" for i in range(self.width - len(self.names))]
        schema = {name: plain.get(name, pl.String) for name in self.names + spare}
        try:
            frame = pl.read_csv(
                run,
                has_header=False,
                separator=self.separator,
                schema=schema,
                null_values=dict.fromkeys(plain, "NA") or None,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if any(frame[name].null_count() < frame.height for name in spare):
            return None
        text = frame.select(pl.col(pl.String))
        if quoted and any(c.item() for c in text.select(pl.all().str.contains('^ +"').any())):
            return None  # Polars takes a quote after a space for text.
        # Polars refuses long rows. A short one would have left a null in the last column.
        if frame[:, -1].has_nulls():
            separators = run.count(self.separator.encode())
            if quoted:
                inside = pl.all().str.count_matches(self.separator, literal=True).sum()
                separators -= sum(column.item() for column in text.select(inside))
            if separators != frame.height * (self.width - 1):
                return None
        return frame.drop(spare)

    def _parse_carefully(self, run: bytes, first_row: int) -> tuple[Batch, int]:
        """The run's cells and the next row's number, or an error that names the row at fault."""
        try:
            # An open quote swallows the added last line, and so gives itself away.
            text = run.decode() + ("" if run.endswith((b"\n", b"\r")) else "\n") + "end"
        except UnicodeDecodeError:
            raise self.file.undecodable() from None
        *rows, last = layout.csv_reader(io.StringIO(text, newline=""), self.separator)
        if last != ["end"]:
            raise InputError(
                f"{self.label}, row {first_row + len(rows)}: a quote is opened and never closed; "
                "close it or remove it"
            )
        width = len(self.names)
        kept, numbers = [], []
        for number, row in enumerate(rows, first_row):
            if len(row) != width:
                if any(map(str.strip, row[width:] if len(row) > width else row)):
                    raise self._ragged(number, row)
                if len(row) <= 1 < width:  # A blank line.
                    continue
                row = (row + [""] * width)[:width]
            kept.append(row)
            numbers.append(number)
        frame = pl.DataFrame(kept, dict.fromkeys(self.names, pl.String), orient="row")
        frame = frame.select(pl.all().replace("", None))
        return Batch(frame, pl.Series(numbers, dtype=pl.Int64)), first_row + len(rows)

    def _ragged(self, number: int, row: list[str]) -> InputError:
        remedy = (
            f"put quotes around any value that holds {self.separator!r}"
            if len(row) > len(self.names)
            else "complete the row, or delete it if it is a note"
        )
        return InputError(
            f"{self.label}, row {number} ({cells.shown(self.separator.join(row))}) has {len(row)} "
            f"cell{'s' * (len(row) != 1)} but the header has {len(self.names)}; {remedy}"
        )


def open_delimited(file: TextFile, *, keep_empty_rows: bool) -> DelimitedPart:
    head = _head(file)
    mark = _BYTE_ORDER_MARK if head.startswith(_BYTE_ORDER_MARK) else ""
    head = head.removeprefix(mark)
    separator = layout.find_separator(head)
    rows, ends = layout.head_rows(head, separator)
    header = layout.find_header(rows, file.label)
    if not separator.isascii() or any("\0" in name for name in rows[header]):
        raise InputError(
            f"{file.label} does not look like a table; "
            "save it as CSV, Parquet or xlsx, or name its encoding with --encoding"
        )
    below = rows[header + 1 :]
    names = layout.column_names(rows[header][: layout.named_width(rows[header], below)], file.label)
    file.notes += layout.skipped_note(rows, header, file.label)
    stored = head[ends[header] : ends[-1]].encode(file.encoding or "ascii", "replace")
    return DelimitedPart(
        file=file,
        label=file.label,
        names=names,
        notes=file.notes,
        separator=separator,
        width=max(len(names), len(below[0]) if below else 0),
        bytes_per_row=max(1, len(stored) / max(1, len(below))),
        keep_empty_rows=keep_empty_rows,
        first_row=header + 2,
        start=len((mark + head[: ends[header]]).encode()),
    )


def _head(file: TextFile) -> str:
    """The first whole lines: a few dozen at least, even in a very wide table."""
    head, feeds, returns = bytearray(), 0, 0
    for block in islice(file.blocks(HEAD_BYTES), LONGEST_ROW // HEAD_BYTES // 8):
        head += block
        feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
        if len(head) >= HEAD_BYTES and max(feeds, returns) > 40:
            del head[head.rfind(b"\n") + 1 or head.rfind(b"\r") + 1 :]
            break
    try:
        return head.decode()
    except UnicodeDecodeError:
        raise file.undecodable() from None


def _regular_lines(run: bytes) -> tuple[bytes, int]:
    """The run with line ends that Polars knows and no blank lines at its end; how many it had."""
    if b"\n" not in run:
        run = run.replace(b"\r", b"\n")
    if not run.endswith((b"\n\n", b"\n\r\n")):
        return run, 0
    lines = run.rstrip(b"\r\n")
    return lines + b"\n", run.count(b"\n", len(lines)) - 1


def _end_of_whole_rows(text: bytes, separator: str) -> int:
    """The offset just past the last line end that is not inside a quoted cell."""
    # A final "\r" may be half of "\r\n".
    end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
    if text.find(b'"', 0, end) < 0 or text.count(b'"', 0, end) % 2 == 0:
        return end
    # Either a cell is still open, or a quote stands inside a cell, as in 5" pipe.
    cell = rb'(?: *"(?:[^"]++|"")*+"|(?! *"))[^%b\r\n]*+' % re.escape(separator.encode())
    row = rb"%b(?:%b%b)*+(?:\r\n|\r|\n)" % (cell, re.escape(separator.encode()), cell)
    whole_rows = re.compile(rb"(?:%b)*+" % row).match(text, 0, end)
    return whole_rows.end() if whole_rows else 0
