"""Cross-validation against plain loops over separate fits."""

import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal.data import Dataset
from lineal.selection import choose, cross_validate, leave_one_out, nested_score
from lineal.solvers import Fitter, Settings
from tests.engine.oracle import FAMILIES, make_data, objective


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize(("n", "p", "store"), [(150, 6, np.asarray), (60, 700, sparse.csr_array)])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_fold_is_scaled_and_fitted_on_its_own_rows(family, n, p, store, l1_ratio):
    X, y = make_data(0, n, p, family, density=0.5)
    fold, weight = np.arange(n) % 3, np.linspace(0.5, 2, n)
    X[fold == 0, 0] *= 5
    data = Dataset.from_arrays(store(X), y, weight, fold=fold)
    cv = cross_validate(data, Settings(family, l1_ratio, standardize=True), [0.2, 0.05])
    for k in range(3):
        train, test = fold != k, fold == k
        options = {"sample_weight": weight[train], "standardize": True}
        path = lineal.fit_path(X[train], y[train], family, l1_ratio, [0.05], **options)
        loss = objective(
            X[test], y[test], path.coefs[0], path.intercepts[0], family, 0, 0, weight[test]
        )
        assert cv.losses[k, 1] == pytest.approx(loss * (2 if family == "gaussian" else 1), rel=2e-3)


def test_least_squares_reads_the_rows_once():
    X, y = make_data(1, 500, 8)
    cv = cross_validate(Dataset.from_arrays(X, y, fold=np.arange(500) % 10), Settings())
    assert cv.path.passes == 1


def test_the_rules():
    alphas = np.array([4.0, 3, 2, 1])
    losses = np.array([[9, 2.3, 1.0, 3], [9, 2.3, 3.0, 3]])  # at alpha 2: mean 2, standard error 1
    assert choose(alphas, losses, "min") == 2
    assert choose(alphas, losses, "1se") == 1


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_the_grid_grows_until_the_best_is_inside_it(l1_ratio):
    X, y = make_data(2, 300, 6)
    X[:, 0] *= 1e5
    cv = cross_validate(
        Dataset.from_arrays(X, y, fold=np.arange(300) % 5), Settings(l1_ratio=l1_ratio), 30
    )
    assert len(cv.alphas) > 30
    assert (np.diff(cv.alphas) < 0).all()
    assert cv.mean_losses[cv.best] < 1.3  # the noise has variance 1


def test_a_class_missing_from_a_training_set_is_named():
    X, _ = make_data(3, 60, 3)
    data = Dataset.from_arrays(X, np.arange(60) == 7, fold=np.arange(60) % 5, labels=["no", "yes"])
    with pytest.raises(lineal.InputError, match="class 'yes' is missing"):
        cross_validate(data, Settings("binomial"))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_an_outer_model_never_sees_its_fold(family):
    X, y = make_data(4, 200, 10, family)
    fold, alphas = np.arange(200) % 4, np.geomspace(0.3, 1e-3, 12)

    def outer_model(y):
        data = Dataset.from_arrays(X, y, fold=fold)
        return nested_score(cross_validate(data, Settings(family), alphas), [2])[0]

    first, second = outer_model(y), outer_model(np.where(fold == 2, 1 - y, y))
    assert (first.fold, first.alpha) == (2, second.alpha)
    np.testing.assert_allclose(first.coef, second.coef, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p"), [(40, 5), (15, 40)])
def test_leave_one_out_equals_refitting(n, p, intercept):
    X, y = make_data(5, n, p)
    X[:, 0] *= 1e6
    weight, alphas = np.linspace(1, 2, n), np.array([1.0, 0.01])
    fitter = Fitter(
        Dataset.from_arrays(X, y, weight), Settings(l1_ratio=0.0, fit_intercept=intercept)
    )
    found = leave_one_out(fitter, alphas, keep_residuals=True)
    for i in range(0, n, 4):
        rest = weight * (np.arange(n) != i)
        scaled = alphas * weight.sum() / rest.sum()
        path = lineal.fit_path(
            X, y, "gaussian", 0.0, scaled, sample_weight=rest, fit_intercept=intercept
        )
        expected = y[i] - path.coefs @ X[i] - path.intercepts
        np.testing.assert_allclose(found.residuals[:, 0, i], expected, rtol=1e-6)
    np.testing.assert_allclose(found.errors, found.residuals**2 @ weight / weight.sum())
