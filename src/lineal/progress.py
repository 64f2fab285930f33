"""How long work reports where it has got to. Nothing is shown unless someone is listening."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Hears what is being done and the share of it that is complete; or None when it has ended.
Listener = Callable[[tuple[str, float] | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(doing: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each amount done. ``total`` may be an estimate."""
    listener, done = _listener.get(), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        if listener is not None:
            listener((doing, min(done / max(total, 1), 1.0)))

    advance(0)
    try:
        yield advance
    finally:
        if listener is not None:
            listener(None)
