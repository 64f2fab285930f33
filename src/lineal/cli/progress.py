"""One line on a terminal that says how far long work has got."""

import sys
import time
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext

from lineal.progress import listening

_PATIENCE = 1.0  # seconds before anything is shown, so that quick commands stay silent
_INTERVAL = 0.1
_BAR = 20


class _Line:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.due, self.width = self.started + _PATIENCE, 0

    def __call__(self, state: tuple[str, float] | None) -> None:
        now = time.monotonic()
        if state is None:
            self._draw("")
        elif now >= self.due:
            doing, share = state
            minutes, seconds = divmod(int(now - self.started), 60)
            bar = ("#" * int(share * _BAR)).ljust(_BAR, ".")
            self._draw(f"{minutes}:{seconds:02} {bar} {share:4.0%} {doing}")
            self.due = now + _INTERVAL

    def _draw(self, text: str) -> None:
        # The cursor goes back to the margin, so that any message is written over the line.
        if text or self.width:
            print(text.ljust(self.width), end="\r", file=sys.stderr, flush=True)
        self.width = len(text)


def progress_line(arguments: Namespace) -> AbstractContextManager[None]:
    """Shown only on a terminal, and not among predictions that are being printed there."""
    prints_rows = "keep" in arguments and not getattr(arguments, "output", None)
    shown = sys.stderr.isatty() and not (prints_rows and sys.stdout.isatty())
    return listening(_Line()) if shown else nullcontext()
