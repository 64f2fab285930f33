"""Several fits that share each read of the rows, though each is written as if it ran alone.

Every job gets a thread. A job that needs a pass waits; once all are waiting or done, one scan
serves them together. What a scan holds thus depends on the jobs alone, never on timing.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from lineal.data.rows import Result
from lineal.data.threads import limit_threads, thread_count

Job = TypeVar("Job")


class Request(Protocol):
    @property
    def is_free(self) -> bool:
        """Whether it leaves X unread."""


Scan = Callable[[list[Any]], list[Any]]  # requests, to their results


class _Finished(NamedTuple):
    result: Any
    error: BaseException | None = None


class _JobThread(threading.Thread):
    """Posts either a list of requests, which must be answered, or a _Finished."""

    def __init__(self, work: Callable[[], Any], cores: threading.Semaphore) -> None:
        super().__init__(name="lineal-job", daemon=True)
        self.work, self.cores, self.context = work, cores, copy_context()
        self.posts: SimpleQueue[list[Request] | _Finished] = SimpleQueue()
        self.answers: SimpleQueue[list[Any] | None] = SimpleQueue()

    def run(self) -> None:
        try:
            with self.cores:
                self.posts.put(_Finished(self.context.run(self.work)))
        except BaseException as error:
            self.posts.put(_Finished(None, error))

    def ask(self, requests: list[Any]) -> list[Any]:
        self.posts.put(requests)
        self.cores.release()
        answer = self.answers.get()
        self.cores.acquire()
        if answer is None:
            self.answers.put(None)  # for any later request too
            raise CancelledError
        return answer


def ask(requests: list[Any], scan: Scan) -> list[Any]:
    """The requests' results: from the next shared scan inside a job, and otherwise at once."""
    thread = threading.current_thread()
    return thread.ask(requests) if isinstance(thread, _JobThread) else scan(requests)


def in_lockstep(
    function: Callable[[Job], Result], jobs: Sequence[Job], scan: Scan, at_once: int
) -> list[Result]:
    """``[function(job) for job in jobs]``, with at most ``at_once`` of them under way."""

    def start(job: Job) -> _JobThread:
        def work() -> Result:
            with limit_threads(1):
                return function(job)

        thread = _JobThread(work, cores)
        thread.start()
        return thread

    cores = threading.Semaphore(thread_count())
    results: list[Any] = [None] * len(jobs)
    live: dict[int, _JobThread] = {}
    waiting: dict[int, list[Request]] = {}
    started = 0
    try:
        while live or started < len(jobs):
            while len(live) < at_once and started < len(jobs):
                live[started] = start(jobs[started])
                started += 1
            for index in [index for index in live if index not in waiting]:
                post = live[index].posts.get()
                if not isinstance(post, _Finished):
                    waiting[index] = post
                elif post.error is not None:
                    raise post.error
                else:
                    results[index] = post.result
                    live.pop(index).join()
            if waiting and (len(live) == at_once or started == len(jobs)):
                _serve(waiting, live, scan)
    finally:
        for thread in live.values():
            thread.answers.put(None)
    return results


def _serve(waiting: dict[int, list[Request]], live: dict[int, _JobThread], scan: Scan) -> None:
    """Free requests go first and alone, so that their jobs do not miss the next full scan."""
    free = [index for index, some in waiting.items() if all(one.is_free for one in some)]
    served = sorted(free or waiting)
    results = iter(ask([request for index in served for request in waiting[index]], scan))
    for index in served:
        live[index].answers.put([next(results) for _ in waiting.pop(index)])
