"""Fits that share scans: same answers, few reads, and a clean end on any failure."""

import os
import signal
import threading
import time
from functools import partial

import numpy as np
import pytest

from lineal.data import Dataset
from lineal.selection import cross_validate
from lineal.solvers import Settings
from tests.scale.samples import ROWS, objective, problem, spilled

FOLD = np.arange(ROWS) % 5


def weight_of(rows):
    return rows.weights.sum()


def jobs_have_ended():
    for thread in threading.enumerate():
        if thread.name == "lineal-job":
            thread.join(5)
    return all(thread.name != "lineal-job" for thread in threading.enumerate())


@pytest.fixture
def data():
    return spilled(*problem("gaussian"), FOLD)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_cross_validation_agrees_with_memory_and_reads_seldom(family, l1_ratio):
    (X, y), settings = problem(family), Settings(family, l1_ratio)
    data = spilled(X, y, FOLD)
    found = cross_validate(data, settings, alphas=12)
    expected = cross_validate(Dataset.from_arrays(X, y, fold=FOLD), settings, alphas=12)
    assert found.best == expected.best
    np.testing.assert_allclose(found.alphas, expected.alphas, rtol=1e-9)
    for i, alpha in enumerate(found.alphas):
        ours, theirs = (
            objective(X, y, family, l1_ratio, alpha, path.coef(i), path.intercepts[i])
            for path in (found.path, expected.path)
        )
        assert ours == pytest.approx(theirs, rel=1e-7)
    scans = data.executor.source.scans
    assert scans == 1 if family == "gaussian" else scans < data.reads[0] / 4


def test_the_same_run_gives_the_same_bits():
    X, y = problem("binomial")
    runs = [cross_validate(spilled(X, y, FOLD), Settings("binomial"), alphas=6) for _ in range(2)]
    np.testing.assert_array_equal(runs[0].losses, runs[1].losses)


def test_jobs_keep_their_own_views_and_take_as_many_scans_as_the_longest(data):
    def job(k):
        own = data.in_folds(np.arange(5) <= k)
        own.reduce(weight_of, cost=0) if k % 2 else None
        return [own.reduce(weight_of) for _ in range(k + 1)]

    results = data.executor.together(job, range(5))
    assert results == [[ROWS / 5 * (k + 1)] * (k + 1) for k in range(5)]
    assert data.executor.source.scans == 5


def test_nested_jobs_join_the_outer_scan(data):
    def outer(_):
        return data.executor.together(lambda _: data.reduce(weight_of), range(3))

    assert data.executor.together(outer, range(4)) == [[ROWS] * 3] * 4
    assert data.executor.source.scans == 1


def test_jobs_beyond_the_limit_wait_their_turn(data):
    assert data.executor.together(lambda k: k + data.reduce(weight_of), range(100)) == [
        k + ROWS for k in range(100)
    ]
    assert data.executor.source.scans == 2


def fail(rows):
    raise ZeroDivisionError


def interrupt(rows):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(5)


@pytest.mark.parametrize(
    ("trouble", "error"),
    [
        (lambda data: fail(None), ZeroDivisionError),
        (partial(Dataset.reduce, task=fail), ZeroDivisionError),
        (partial(Dataset.reduce, task=interrupt), KeyboardInterrupt),
    ],
    ids=["in a job", "in a task", "Ctrl-C"],
)
def test_trouble_reaches_the_caller_and_ends_every_job(data, trouble, error, interruptible):
    def job(k):
        data.reduce(weight_of)
        while True:
            trouble(data) if k == 2 else data.reduce(weight_of)

    with pytest.raises(error):
        data.executor.together(job, range(4))
    assert jobs_have_ended()
