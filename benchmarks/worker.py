"""One library's own process: it reads a JSON request a line, and writes a JSON reply a line."""

import contextlib
import ctypes
import importlib
import importlib.metadata
import json
import os
import re
import sys
import time
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.problem import Problem

DISTRIBUTIONS = {"intelex": "scikit-learn-intelex"}
STATUS = Path("/proc/self/status")


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1])


def watch_memory():
    """Return a function that gives the peak of resident memory above today's (Linux only)."""
    if not STATUS.exists():
        return lambda: None
    # Freed memory that the allocator still holds would hide as much new use.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's high-water mark
    before = resident_bytes("VmRSS")
    return lambda: resident_bytes("VmHWM") - before


class Worker:
    def __init__(self, library, module):
        self.library = library
        self.module_name = f"benchmarks.contenders.{module}"
        self.limits = contextlib.ExitStack()

    def prepare(self, folder, options):
        self.limits.close()
        self.problem = self.read = self.fitted = None  # frees the last problem first
        self.module = importlib.import_module(self.module_name)
        if "blas_threads" in options:
            self.limits.enter_context(threadpool_limits(options.pop("blas_threads")))
        self.widen = options.pop("widen", False)
        self.options = options
        problem = Problem.load(Path(folder))
        if self.library != "lineal":  # lineal warms up on the whole problem, to compile its engine
            self.problem = self.module.arrange(problem.thumbnail())
            self.run(None, 1)
        self.problem = self.module.arrange(problem)
        return {}

    def widened_fit(self, tolerance):
        problem = replace(self.problem, X=self.problem.X.astype(float))
        fit, self.read = self.module.prepare(problem, tolerance, **self.options)
        return fit()

    def run(self, tolerance, repeats):
        fit, self.read = self.module.prepare(self.problem, tolerance, **self.options)
        self.fitted = None
        extra_memory = watch_memory()
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            self.fitted = self.widened_fit(tolerance) if self.widen else fit()
            seconds.append(time.perf_counter() - start)
        return {"seconds": seconds, "memory": extra_memory()}

    def answer(self, file):
        self.read(self.fitted).save(file)
        kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
        version = importlib.metadata.version(DISTRIBUTIONS.get(self.library, self.library))
        return {"version": version, "kernels": sorted(kernels)}


def serve(worker):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    for line in sys.stdin:
        request = json.loads(line)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default" if worker.library == "lineal" else "ignore")
                reply = getattr(worker, request.pop("command"))(**request)
        except Exception as error:
            traceback.print_exc(limit=-3)
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Worker(*sys.argv[1:]))
