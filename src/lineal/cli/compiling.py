"""Saying why a command pauses while Numba compiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lineal.cli.terminal import tell

_KEPT = "compiling the solvers that this job needs; later runs will reuse them"
_NOT_KEPT = (
    "compiling the solvers, as every run must until NUMBA_CACHE_DIR names a folder "
    "that can be written"
)


@contextmanager
def announce_compiling() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, start: Any) -> None:
            if not self.told:
                self.told = True
                tell(_KEPT if start.data["dispatcher"].stats.cache_path else _NOT_KEPT)

        def on_end(self, _: object) -> None:
            """Numba's listeners must have this method."""

    with event.install_listener("numba:compile", Announcer()):
        yield
