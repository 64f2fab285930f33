"""Partitions held by Dask workers. Dask does all the scheduling, transport and recovery.

Each partition is a future whose recipe the scheduler knows, so a lost one is made again.
"""

import errno
import logging
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from lineal.data.partitions import Local, Part, Partitions, Shelf
from lineal.data.rows import Result, merge
from lineal.data.spill import size_of
from lineal.data.threads import limit_threads, quiet_blas, thread_count
from lineal.errors import InputError
from lineal.progress import stage

CONNECT_SECONDS = 10
# Ctrl-C reaches every process of the terminal. The client alone acts on it, and ends the others.
_IGNORE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_FAN_IN = 32  # results that one task, or at the end the client, merges


def current_client() -> Any:
    """The Dask client in use, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A client of the scheduler at an address, or of a "local" one started for the block."""
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask; install lineal with its dask extra") from None
    with ExitStack() as stack:
        # Every failure reaches the caller as an error; Dask would also log it, with tracebacks.
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        address = stack.enter_context(local_cluster()) if scheduler == "local" else scheduler
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"no Dask scheduler answers at {scheduler!r} ({_first_line(error)}); "
                "check the address, or use --scheduler local"
            ) from None
        with client, client.as_current():
            yield client


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator[Any]:
    """Worker processes on loopback. Whoever can reach a scheduler can run code on it, so it admits
    only holders of a certificate made for this cluster, and serves no web pages."""
    import dask
    import distributed

    pages = {f"distributed.{role}.http.routes": () for role in ("scheduler", "worker")}
    with (
        dask.config.set(pages),
        distributed.LocalCluster(
            n_workers=workers or thread_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            preload=[_IGNORE_INTERRUPTS],
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@dataclass
class _Held:
    """A value that Dask does not look inside, with the size by which it places and spills it."""

    value: Any

    def __sizeof__(self) -> int:
        return size_of(self.value)


class _Call:
    """A function and its extras, pickled here so that the scheduler only passes on bytes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        import cloudpickle

        self.pickled = cloudpickle.dumps(function)

    def __call__(self, held: _Held | None, extras: bytes) -> _Held:
        part = () if held is None else (held.value,)
        with limit_threads(1), quiet_blas:  # Dask runs a task on each of a worker's threads.
            return _Held(pickle.loads(self.pickled)(*part, *pickle.loads(extras)))


def _merge_all(*results: _Held) -> _Held:
    return _Held(reduce(merge, (held.value for held in results)))


class Clustered(Partitions[Part]):
    """Partitions on the workers of a `distributed` cluster."""

    @classmethod
    def made_by(
        cls, client: Any, function: Callable[[Any], Part], sources: Sequence[Any]
    ) -> "Clustered[Part]":
        """A partition from each of some small sources, such as the names of files to read."""
        return cls(_submit(client, function, [None] * len(sources), [sources]))

    def reduce(
        self,
        function: Callable[..., Result],
        *beside: Sequence[Any],
        doing: str,
        threaded: bool = False,
    ) -> Result:
        if not self.handles:
            return None  # type: ignore[return-value]
        client, level = self.handles[0].client, 0
        futures = _submit(client, function, self.handles, beside)
        while len(futures) > _FAN_IN:
            # Merges go ahead of other tasks, so that results do not pile up on the workers.
            level, step = level + 1, min(_FAN_IN, len(futures) // _FAN_IN + 7)
            futures = [
                client.submit(_merge_all, *futures[top : top + step], pure=False, priority=level)
                for top in range(0, len(futures), step)
            ]
        return _merge_all(*_gather(client, futures, doing)).value  # type: ignore[no-any-return]

    def map(
        self, function: Callable[..., Result], *beside: Sequence[Any], doing: str
    ) -> "Clustered[Result]":
        return Clustered(_submit(self.handles[0].client, function, self.handles, beside))


def _submit(
    client: Any, function: Callable[..., Any], parts: list[Any], beside: Sequence[Sequence[Any]]
) -> list[Any]:
    extras = [pickle.dumps([some[index] for some in beside]) for index in range(len(parts))]
    name = getattr(getattr(function, "func", function), "__name__", "task").strip("_<>")
    with _cluster_errors(client):
        return list(client.map(_Call(function), parts, extras, key=f"lineal_{name}", pure=False))


def _gather(client: Any, futures: list[Any], doing: str) -> list[_Held]:
    from distributed import as_completed

    with stage(doing, len(futures)) as advance, _cluster_errors(client):
        for future in as_completed(futures, loop=client.loop):
            if future.status == "error":
                future.result()
            advance(1)
        return list(client.gather(futures))


@contextmanager
def _cluster_errors(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        problem = "a partition ended every worker that took it; make the partitions smaller"
        raise OSError(errno.ENOMEM, problem, "Dask") from None
    except (CancelledError, CommClosedError, ClosedClientError):
        problem = "the scheduler, or data that it cannot make again, was lost; run the fit again"
        raise OSError(errno.ECONNRESET, problem, "Dask") from None


def hold(function: Callable[..., Part], *collections: Sequence[Any]) -> Partitions[Part]:
    """``function`` of each set of delayed chunks, computed once: on the cluster if there is a
    client, and otherwise by Dask's threads, to be kept by this process."""
    import dask

    client, chunks = current_client(), list(zip(*collections, strict=True))
    if client is not None:
        make = dask.delayed(partial(_held, function), name="lineal_hold", pure=False)
        return Clustered(client.compute([make(*some) for some in chunks]))
    shelf = Shelf()
    put = dask.delayed(lambda *some: shelf.put(function(*some)), pure=False)
    return Local(dask.compute(*(put(*some) for some in chunks), scheduler="threads"))


def _held(function: Callable[..., Any], *chunks: Any) -> _Held:
    return _Held(function(*chunks))


@contextmanager
def reading_partitions(label: str) -> Iterator[None]:
    """Whatever the user's own graph raises is a fault of the input. Its traceback is kept."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (
            errno.ENOSPC,
            errno.ENOMEM,
            errno.ECONNRESET,
        ):
            raise
        raise InputError(
            f"a partition of {label} cannot be computed ({type(error).__name__}: "
            f"{_first_line(error)}); repair or leave out its source"
        ) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
