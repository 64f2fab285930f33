"""Values that do not fit in memory, kept in a temporary file and mapped back one at a time.

The file has no name, so no other user can open it, and the system frees it however the process
ends. It holds only what this process pickled.
"""

import mmap
import os
import pickle
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from lineal.errors import InputError

RESIDENT_BYTES = 400 << 20
_ALIGNMENT = 64
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _machine_memory() -> int:
    """The bytes of memory that this machine, or this container, has."""
    if not hasattr(os, "sysconf"):
        return 8 << 30
    limits = [Path(name).read_text().strip() for name in _CONTAINER_LIMITS if os.path.exists(name)]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdecimal())])


def room_bytes() -> int:
    """The most memory that rows may take, where there is a reason to have them all at hand."""
    asked = os.environ.get("LINEAL_RESIDENT_MB", "")
    if asked and not asked.isdecimal():
        raise InputError(f"LINEAL_RESIDENT_MB is {asked!r}; give a whole number of megabytes")
    return int(asked) << 20 if asked else _machine_memory() // 3


def resident_bytes() -> int:
    """The size above which rows are otherwise spilled. It is low because the system keeps a spill
    file in its cache while there is room, so that streaming costs little."""
    room = room_bytes()
    return room if os.environ.get("LINEAL_RESIDENT_MB") else min(RESIDENT_BYTES, room // 3)


def size_of(value: Any) -> int:
    """The bytes that a value holds: its ``nbytes``, or else those of all the arrays within it."""
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    return sum(part.nbytes for part in _taken_apart(value))


def _taken_apart(value: Any) -> list[memoryview]:
    """The value's pickle, then the arrays that it refers to, which are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def _folder() -> str:
    """/tmp is often held in memory, so /var/tmp comes first unless TMPDIR says otherwise."""
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return "/var/tmp" if on_disk else tempfile.gettempdir()


class SpillFile:
    """Closed, and so removed, when the last of its values is dropped."""

    def __init__(self) -> None:
        self.folder, self.lock = _folder(), threading.Lock()
        self.file = tempfile.TemporaryFile(buffering=0, prefix="lineal-", dir=self.folder)  # noqa: SIM115
        self.end = 0
        weakref.finalize(self, self.file.close)

    def write(self, value: Any) -> "Spilled":
        parts, spans = _taken_apart(value), []
        with self.lock:
            start = self.end = _round_up(self.end, mmap.ALLOCATIONGRANULARITY)
            for part in parts:
                top = _round_up(self.end, _ALIGNMENT) if part.nbytes else self.end
                self._write_at(top, part)
                self.end = top + part.nbytes
                spans.append(slice(top - start, self.end - start))
        return Spilled(self, start, spans)

    def _write_at(self, offset: int, data: memoryview) -> None:
        try:
            self.file.seek(offset)
            while data.nbytes:
                data = data[self.file.write(data) :]
        except OSError as error:
            remedy = "the rows need a temporary file here; set TMPDIR to a folder with more room"
            raise OSError(error.errno, f"{error.strerror} ({remedy})", self.folder) from None


class Spilled(NamedTuple):
    """Where a value lies in a spill file."""

    owner: SpillFile
    start: int
    spans: list[slice]

    def read(self) -> Any:
        """The value, with its arrays mapped read-only. Only pages that are used are read, and they
        leave the resident set when the value is dropped."""
        file, length = self.owner.file.fileno(), self.spans[-1].stop
        memory = memoryview(mmap.mmap(file, length, access=mmap.ACCESS_READ, offset=self.start))
        head, *buffers = (memory[span] for span in self.spans)
        return pickle.loads(head, buffers=buffers)


def _round_up(offset: int, unit: int) -> int:
    return -(-offset // unit) * unit
