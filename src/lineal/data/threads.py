"""One pool of threads for the whole process, and the rules for using it.

Kernels are serial and release the GIL; parallelism comes from here alone. Work started from inside
the pool runs in its own thread, so nested parallel steps cannot deadlock or oversubscribe.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np

from lineal.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def thread_count() -> int:
    """The threads that a pass may use. joblib and Dask set OMP_NUM_THREADS in their workers."""
    if (limit := _limit.get()) is not None:
        return limit
    asked = os.environ.get("LINEAL_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(asked), _cores())) if asked.isdigit() else _cores()


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Use at most ``count`` threads inside the block; None leaves the limit as it is."""
    if count is not None and count < 1:
        raise InputError(f"threads must be 1 or more, not {count}")
    token = _limit.set(_limit.get() if count is None else min(count, _cores()))
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="lineal")


def _start(function: Callable[[Any], None], argument: Any) -> list[Future[None]]:
    """Ask the pool for help. Once the main thread has ended there is none, and none is needed."""
    try:
        return [_pool().submit(function, argument)]
    except RuntimeError:
        return []


def _board() -> Any:
    """See kernels/crew.py. While its first entry is set, no thread waits there."""
    return np.zeros(8, np.int64)


class _Crew:
    """The pool's threads that are waiting for compiled jobs; see kernels/crew.py."""

    def __init__(self) -> None:
        self.board, self.lock = _board(), threading.Lock()
        self.helpers: list[Future[None]] = []


_crew = cache(_Crew)


def with_crew(serve: Callable[[Any], None], shares: int, kernel: Any, *arguments: Any) -> None:
    """Call a kernel that posts its shares on a board. If the crew is busy, it works alone."""
    crew = _crew()
    if shares == 1 or not crew.lock.acquire(blocking=False):
        kernel(_board(), *arguments)
        return
    try:
        crew.board[0] = 0
        crew.helpers = [helper for helper in crew.helpers if not helper.done()]
        for _ in range(shares - 1 - len(crew.helpers)):
            crew.helpers += _start(serve, crew.board)
        kernel(crew.board, *arguments)
    finally:
        crew.lock.release()


def checkpoint() -> None:
    """Stop a worker whose caller has failed or been interrupted. Long loops call this."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise CancelledError


def run_each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, shared between this thread and the pool."""
    helpers = min(thread_count(), len(items)) - 1
    if helpers < 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue, abandoned = iter(range(len(items))), threading.Event()

    def work() -> None:
        _limit.set(1)
        _abandoned.set(abandoned)
        try:
            for position in queue:
                checkpoint()
                results[position] = function(items[position])
        except CancelledError:
            return  # The thread that failed first raises the cause.
        except BaseException:
            abandoned.set()
            raise

    _crew().board[0] = 1  # Dismiss any threads that are waiting there.
    futures = [future for _ in range(helpers) for future in _start(copy_context().run, work)]
    try:
        copy_context().run(work)
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        abandoned.set()
    return results


def interruptibly(function: Callable[[Any], Result], matrix: Any) -> Result:
    """Give a LAPACK routine that may take seconds its own thread, so that Ctrl-C is heard."""
    if len(matrix) < 1200:
        return function(matrix)
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(matrix))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], timeout=0.2).done:
        checkpoint()
    return outcome.result()


class _QuietBlas:
    """Holds BLAS to one thread while any large fit runs.

    BLAS threads spin after each call, and would take cores from the pool. The setting is
    process-wide, so concurrent fits are counted and the last to leave restores it.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.limiter: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limiter = _blas("scipy.linalg" in sys.modules).limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limiter.restore_original_limits()

    def forget_users(self) -> None:
        """In a forked child, the parent's fits are not running."""
        if self.users:
            self.limiter.restore_original_limits()
        self.lock, self.users = threading.Lock(), 0


@cache
def _blas(with_scipy: bool) -> Any:
    """Finding the libraries is slow, and SciPy loads its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


quiet_blas = _QuietBlas()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_crew.cache_clear)
    os.register_at_fork(after_in_child=quiet_blas.forget_users)
