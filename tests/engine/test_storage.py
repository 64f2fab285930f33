"""The same numbers give the same model however they are stored, and X is not copied."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

import lineal
from lineal.arrays import CodedMatrix
from lineal.data import Dataset, as_block
from tests.engine.oracle import FAMILIES, make_data


def untidy_csr(X):
    """Entries in reverse order, each split in two."""
    rows, columns = np.nonzero(X[:, ::-1])
    columns = X.shape[1] - 1 - columns
    starts = np.append(0, 2 * np.count_nonzero(X, axis=1).cumsum())
    return sparse.csr_matrix((X[rows, columns].repeat(2) / 2, columns.repeat(2), starts), X.shape)


def wide_indices(X):
    matrix = sparse.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


STORAGE = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype("f4"),
    "fortran float32": lambda X: np.asfortranarray(X, "f4"),
    "big-endian": lambda X: X.astype(">f8"),
    "sliced": lambda X: np.c_[X, X].repeat(2, axis=0)[::2, : X.shape[1]],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "lists": lambda X: X.tolist(),
    "csr": sparse.csr_array,
    "coo float32": lambda X: sparse.coo_matrix(X.astype("f4")),
    "csc int64": wide_indices,
    "untidy csr": untidy_csr,
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_storage_does_not_change_the_model(storage, family):
    X, y = make_data(0, 203, 11, family, density=0.4)
    X[:, 2] = X[:, 2] * 10 + 1980
    X = X.astype("f4").astype("f8")
    options = {"family": family, "l1_ratio": 0.5, "alphas": [0.01], "standardize": True}
    stored, plain = (
        lineal.fit_path(STORAGE[storage](X), y, **options),
        lineal.fit_path(X, y, **options),
    )
    np.testing.assert_allclose(stored.coefs, plain.coefs, atol=1e-10)
    np.testing.assert_allclose(stored.intercepts, plain.intercepts, atol=1e-8)


def coded(n, seed=0):
    random = np.random.default_rng(seed)
    numeric = random.normal(size=(n, 3)) + np.array([0, 50, 1e7])
    codes = np.c_[random.integers(-1, 4, n), random.integers(0, 30, n)].astype("i4")
    indicators = np.c_[codes[:, :1] == np.arange(4), codes[:, 1:] == np.arange(30)]
    return CodedMatrix(numeric, codes, (4, 30)), np.c_[numeric, indicators]


def blocks():
    matrix, full = coded(301)
    numbers = make_data(1, 301, 131, density=0.3)[0]
    yield as_block(matrix), full
    for storage in ("fortran", "float32", "sliced", "csr"):
        yield as_block(STORAGE[storage](numbers)), numbers
    expanded = Dataset.from_arrays(numbers[:, :5], numbers[:, 0], degree=3).resident.block
    yield expanded, PolynomialFeatures(3, include_bias=False).fit_transform(numbers[:, :5])


@pytest.mark.parametrize(("block", "X"), list(blocks()))
def test_every_block_agrees_with_numpy(block, X):
    random = np.random.default_rng(2)
    n, p = X.shape

    def check(ours, expected):
        np.testing.assert_allclose(ours, expected, rtol=2e-6, atol=2e-6 * np.abs(expected).max())

    for count in (1, 2, 11):
        across, down = random.normal(size=(p, count)).T, random.normal(size=(n, count)).T
        check(block.times(across), across @ X.T)
        check(block.transposed_times(down), down @ X)
    rows, chosen = np.arange(3, n, 2), random.permutation(p)[:17]
    centre, weights = X.mean(axis=0), random.random(n)
    extra = np.array([random.normal(size=len(rows)), np.ones(len(rows))])
    Z = np.c_[X[rows] - centre, extra.T]
    for first, scale in ((0, None), (p - 9, None), (0, np.full(p, 0.5))):
        ours = block.gram(rows, weights[rows], centre, extra, first, scale)
        check(ours, (Z.T * weights[rows] @ Z)[first:])
    check(block.row_gram(centre, centre**0), (X - centre) @ (X - centre).T)
    check(block.moments(weights, centre)[1], weights @ (X - centre) ** 2)
    check(block.columns(chosen).slice(5, 50).to_array(), X[5:50, chosen])
    check(block.take(rows).to_csc().toarray(), X[rows])


@pytest.mark.parametrize("family", FAMILIES)
def test_codes_equal_indicator_columns(family):
    matrix, full = coded(600)
    y = make_data(3, 600, 2, family)[1]
    ours, theirs = (lineal.fit_path(X, y, family, 0.5, [1e-3]).coefs for X in (matrix, full))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_degree_equals_expanding_first(family, interaction_only):
    X, y = make_data(4, 200, 4, family)
    expand = PolynomialFeatures(3, interaction_only=interaction_only, include_bias=False)
    options = {"family": family, "l1_ratio": 0.5, "alphas": [0.02], "standardize": True}
    ours = lineal.fit_path(X + 1, y, degree=3, interaction_only=interaction_only, **options)
    theirs = lineal.fit_path(expand.fit_transform(X + 1), y, **options)
    np.testing.assert_allclose(ours.coefs, theirs.coefs, atol=1e-6)


@pytest.mark.parametrize(("inputs", "degree"), [(14, 2), (7, 3), (3, 7)])
def test_a_tall_polynomial_fit_from_distinct_moments_equals_expanding_first(inputs, degree):
    X, y = make_data(6, 9000, inputs)
    X, options = 0.5 * X + 0.1, {"alphas": [1e-3], "sample_weight": np.arange(9000) % 3}
    expanded = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    ours = lineal.fit_path(X, y, l1_ratio=0.0, degree=degree, **options)
    np.testing.assert_allclose(
        ours.coefs, lineal.fit_path(expanded, y, l1_ratio=0.0, **options).coefs, atol=1e-7
    )


def peak_bytes(function):
    function()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_mapped_read_only_array_is_not_copied(tmp_path, order, family):
    X, y = make_data(5, 300_000, 80, family)
    np.save(tmp_path / "X.npy", np.asarray(X, "f4", order=order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(lambda: lineal.fit_path(X, y, family, 0.0, [1e-5])) < X.nbytes / 3


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array((5000, 40_000), density=5e-4, format="csr", rng=0)
    y = X @ np.cos(np.arange(40_000))
    for l1_ratio in (0.0, 1.0):
        options = {"l1_ratio": l1_ratio, "alphas": [0.02], "standardize": True}
        assert peak_bytes(lambda: lineal.fit_path(X, y, **options)) < 5000 * 40_000 * 8 / 20  # noqa: B023
