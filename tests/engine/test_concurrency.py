"""Fits beside other threads, after a fork, when interrupted, and without a writable cache."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import lineal
from lineal.data import limit_threads
from lineal.data.threads import checkpoint, interruptibly, run_each, thread_count
from tests.engine.oracle import make_data

CREDIT = Path(__file__).parents[2] / "examples" / "credit.csv"
X, y = make_data(0, 30_000, 60, "binomial")


def fit(_=None):
    return lineal.fit_path(X, y, "binomial", 1.0, 6).coefs


def test_fits_from_several_threads_agree_and_restore_blas():
    with threadpool_limits(2, "blas"):
        before = [pool["num_threads"] for pool in threadpool_info()]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(fit, range(8)))
        assert [pool["num_threads"] for pool in threadpool_info()] == before
    assert all((result == results[0]).all() for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_can_fit():
    expected = fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(fit).get(60) == expected).all()


def test_the_thread_count_changes_nothing_beyond_the_promise():
    with limit_threads(1):
        alone = fit()
    np.testing.assert_allclose(alone, fit(), atol=1e-4)


@pytest.mark.skipif(thread_count() < 2, reason="needs two threads")
def test_an_interrupt_stops_the_other_threads():
    started, stopped = threading.Event(), threading.Event()

    def job(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(20)
            raise KeyboardInterrupt
        started.set()
        try:
            for _ in range(20_000):
                checkpoint()
                stopped.wait(0.001)
        except BaseException:
            stopped.set()
            raise

    with pytest.raises(KeyboardInterrupt):
        run_each(job, range(2))
    assert stopped.wait(20)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_an_interrupt_is_heard_during_a_long_factorisation():
    release, main = threading.Event(), threading.main_thread().ident

    def factorise(_):
        signal.pthread_kill(main, signal.SIGINT)
        release.wait(60)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interruptibly(factorise, range(5000))
    finally:
        release.set()
        signal.signal(signal.SIGINT, previous)


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    ).stdout


FITS = """
import numpy as np, lineal
from numba.core import event
X = np.random.default_rng(0).normal(size=(50, 3))
with event.install_recorder("numba:compile") as compiled:
    lineal.fit_path(X, X[:, 0] + X[:, 1] ** 2 > 1, "binomial")
    slope = lineal.fit_path(X, 2 * X[:, 0], alphas=[0.5]).coefs[0, 0]
print(len(compiled.buffer), round(slope + 0.5 / X[:, 0].var(), 9))
"""


def test_a_second_process_compiles_nothing():
    run(FITS)
    assert run(FITS).split() == ["0", "2.0"]


def test_the_main_job_imports_no_scipy_solvers_once_compiled():
    job = f"import sys, lineal; lineal.fit({str(CREDIT)!r}, 'Status')"
    job += "; print(bool({'scipy.linalg', 'scipy.sparse'} & set(sys.modules)))"
    run(job)
    assert run(job).strip() == "False"


def test_a_narrower_cpu_with_nowhere_to_cache_still_fits():
    nowhere = "from numba.core import caching; caching.CacheImpl._locator_classes = []\n"
    count, slope = run(nowhere + FITS, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="").split()
    assert int(count) > 0
    assert slope == "2.0"


def test_a_thread_can_fit_after_the_main_one_has_ended():
    program = """
import threading, numpy as np, lineal
X = np.random.default_rng(0).normal(size=(30_000, 60))
def fit():
    threading.main_thread().join()
    print(lineal.fit_path(X, X[:, 0] > X[:, 1] + 1, "binomial", 0.0, [0.1]).converged[0])
lineal.fit_path(X, X[:, 0] > 0, "binomial", 0.0, [0.1])
threading.Thread(target=fit).start()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr
