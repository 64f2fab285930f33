"""SGD's shortcuts (leaving columns out, compiling the epochs) do not change what it computes."""

import copy
import itertools

import numba
import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import linear_model

import lineal
from lineal import InputError, SGDClassifier, SGDRegressor
from lineal.kernels.stochastic.rows import shuffle


@pytest.fixture
def words():
    """Counts in 30 of 90 columns. Ten more come into use in the second half of the rows."""
    random = np.random.default_rng(0)
    X = np.zeros((120, 90))
    X[:, ::3] = random.poisson(0.2, (120, 30))
    X[60:, 1:30:3] = random.poisson(0.3, (60, 10))
    X[70] = 0.0
    return X, 5 + X @ random.normal(size=90) + random.normal(0, 0.3, 120)


@pytest.mark.parametrize(
    "options", [{}, {"penalty": "l1"}, {"average": True}, {"standardize": True}]
)
def test_empty_columns_change_nothing(words, options):
    X, y = words
    used = X.any(axis=0)
    model = SGDRegressor(alpha=0.01, random_state=0, warm_start=True, **options)
    wide, narrow = copy.copy(model), copy.copy(model)
    for _ in range(2):
        wide.fit(sparse.csr_array(X), y)
        narrow.fit(sparse.csr_array(X[:, used]), y)
        np.testing.assert_allclose(wide.coef_[used], narrow.coef_, atol=1e-12)
        assert not wide.coef_[~used].any() and wide.gap_ == pytest.approx(narrow.gap_)


def test_an_empty_column_keeps_its_start_and_its_bounds(words):
    X, y = sparse.csr_array(words[0]), words[1]
    assert SGDRegressor(penalty=None).fit(X, y, coef_init=np.arange(90.0) == 2).coef_[2] == 1
    assert SGDRegressor(bounds=(0.5, None), max_iter=3, tol=None).fit(X, y).coef_.min() == 0.5


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("average", [False, 30])
@pytest.mark.parametrize("year", [0, 2000])
def test_a_sparse_stream_is_a_dense_one_without_a_penalty(words, rows, average, year):
    X, y = words
    X[:, 5] = year * (1 + np.arange(120) % 7 / 200)
    predictions = []
    for store in (np.asarray, sparse.csr_array):
        model = SGDRegressor(penalty=None, average=average, random_state=0)
        for top in range(0, 120, rows):
            model.partial_fit(store(X[top : top + rows]), y[top : top + rows])
        predictions.append(model.predict(X))
    np.testing.assert_allclose(*predictions, atol=1e-3)


@pytest.mark.parametrize("penalty", ["l2", None])
def test_a_plain_sparse_stream_is_scikit_learns(words, penalty):
    X, labels = words[0], np.digitize(words[1], [4, 6])
    options = {"loss": "log_loss", "alpha": 0.1, "penalty": penalty, "shuffle": False}
    ours, peer = SGDClassifier(precondition=False, **options), linear_model.SGDClassifier(**options)
    for rows in np.split(np.arange(120), 24):
        ours.partial_fit(sparse.csr_array(X[rows]), labels[rows], classes=[0, 1, 2])
        peer.partial_fit(X[rows], labels[rows], classes=[0, 1, 2])
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-9)


def test_a_bad_entry_is_named_by_its_own_column(words):
    X, y = words
    model = SGDRegressor().partial_fit(sparse.csr_array(X), y)
    X[3, 42] = np.nan
    for call in (model.partial_fit, model.fit):
        with pytest.raises(InputError, match="column 42, row 3"):
            call(sparse.csr_array(X), y)


def test_a_stream_cannot_change_its_columns(sample):
    model = SGDRegressor().partial_fit(*sample[:2]).set_params(degree=2)
    with pytest.raises(InputError, match="shape"):
        model.partial_fit(*sample[:2])


def test_rows_with_no_entries_give_the_mean():
    model = SGDRegressor(random_state=0).fit(sparse.csr_array((50, 4)), np.arange(50.0))
    assert not model.coef_.any() and model.intercept_[0] == pytest.approx(24.5, abs=0.3)


@pytest.mark.parametrize("rate", ["invscaling", "adaptive"])
def test_watching_the_epochs_does_not_change_them(houses, rate, capsys):
    model = SGDRegressor("huber", learning_rate=rate, random_state=0)
    quiet, loud = (copy.copy(model).set_params(verbose=level) for level in (0, 1))
    assert (quiet.fit(*houses[:2]).coef_ == loud.fit(*houses[:2]).coef_).all()
    assert capsys.readouterr().out.count("Epoch") == quiet.n_iter_ == loud.n_iter_


def test_every_order_of_the_rows_is_as_likely():
    @numba.njit
    def draw(out):
        for k in range(len(out)):
            shuffle(np.arange(4), k % 50, k // 50 * 4, out[k])

    draw(orders := np.empty((12_000, 4), np.intp))
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert list(map(tuple, found)) == list(itertools.permutations(range(4)))
    assert stats.chisquare(counts).pvalue > 0.001


def test_the_gap_sees_past_repeated_columns(sample):
    X, y, _ = sample
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.ones(200)])
    least = np.mean((lineal.LinearRegression().fit(X, y).predict(X) - y) ** 2)
    model = SGDRegressor("squared_epsilon_insensitive", epsilon=0, penalty=None, eta0=1e-3)
    model.set_params(max_iter=3, tol=None, random_state=0).fit(X, y)
    assert model.gap_ == pytest.approx(1 - least / np.mean((model.predict(X) - y) ** 2))
