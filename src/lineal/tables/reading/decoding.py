"""A text file, compressed or not and in any encoding, as a stream of UTF-8 blocks."""

import codecs
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from lineal.errors import InputError

_BYTES_TO_JUDGE = 4 << 20
_COMPRESSION = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}
# What spreadsheets save. On a few accented cells, a free choice among all encodings is often wrong.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")


@dataclass
class TextFile:
    """A file of text. `encoding` stays None for as long as only ASCII has been met."""

    path: Path
    label: str
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def compression(self) -> str | None:
        with self.path.open("rb") as file:
            start = file.read(8)
        return next((name for magic, name in _COMPRESSION.items() if start.startswith(magic)), None)

    @property
    def is_plain(self) -> bool:
        """Whether offsets in the blocks are offsets in the file."""
        return self.compression is None and self.encoding in (None, "utf-8")

    def blocks(self, size: int, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The text as UTF-8; of a plain file, optionally only the bytes from `start` to `stop`."""
        decoder = None
        with self._opened() as file:
            file.seek(start)
            while block := file.read(size if stop is None else min(size, stop - file.tell())):
                if self.encoding is None and not block.isascii():
                    block += file.readline(1 << 16)  # so that no character is cut in two
                    self._detect(block)
                if self.encoding in (None, "utf-8"):  # The parser validates UTF-8 itself.
                    yield block
                else:
                    decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
                    yield decoder.decode(block).encode()
            if decoder:
                decoder.decode(b"", final=True)

    def undecodable(self) -> InputError:
        return InputError(
            f"{self.label} is not {self.encoding} text throughout; "
            "name its encoding with --encoding, or save it as UTF-8"
        )

    def estimate_bytes(self) -> int:
        """The size once uncompressed, judged from the first few megabytes."""
        size = self.path.stat().st_size
        if (compression := self.compression) is None:
            return size
        with self.path.open("rb") as raw, import_module(compression).open(raw) as file:
            return int(len(file.read(_BYTES_TO_JUDGE)) * size / raw.tell())

    def _detect(self, block: bytes) -> None:
        import chardet

        # Only lines with other than ASCII tell encodings apart, and they may come late in a file.
        evidence = b"\n".join(re.findall(rb"(?m)^[^\n\x80-\xff]*+[\x80-\xff].*", block))
        guess = chardet.detect(evidence, include_encodings=_ENCODINGS, compat_names=False)
        self.encoding = _canonical(guess["encoding"] or "utf-8")
        if not self.encoding.startswith("utf"):
            self.notes.append(f"Read {self.label} as {self.encoding}; --encoding overrules that.")

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        from lzma import LZMAError

        try:
            compression = self.compression
            with (import_module(compression).open if compression else open)(
                self.path, "rb"
            ) as file:
                yield file
        except UnicodeError:
            raise self.undecodable() from None
        except (OSError, EOFError, zlib.error, LZMAError) as error:
            raise InputError(f"cannot read {self.label}: {error}; export it again") from None


def checked_encoding(encoding: str | None) -> str | None:
    """The canonical name of the user's `--encoding`."""
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        return _canonical(encoding)
    except LookupError:
        raise InputError(
            f"unknown --encoding {encoding!r}; try utf-8, utf-16, windows-1252 or gbk"
        ) from None


def _canonical(encoding: str) -> str:
    """A byte-order mark is passed on, so that such a file can still be read by byte ranges."""
    return codecs.lookup(encoding).name.removesuffix("-sig")
