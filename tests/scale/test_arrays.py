"""Dask arrays and frames give the model that the same rows give in memory."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import lineal
from lineal import InputError
from tests.scale.samples import ROWS, chunked, dask_frame, objective, problem, table

WEIGHT = np.arange(ROWS) % 4 * 1.0


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_a_path_reaches_the_same_objective(client, family):
    (X, y), alphas = problem(family), [0.02, 0.0]
    lazy = chunked(X, known=False), chunked(y, known=False)
    found = lineal.fit_path(*lazy, family, 0.5, alphas, sample_weight=chunked(WEIGHT, known=False))
    expected = lineal.fit_path(X, y, family, 0.5, alphas, sample_weight=WEIGHT)
    for i, alpha in enumerate(alphas):
        ours, theirs = (
            objective(X, y, family, 0.5, alpha, path.coef(i), path.intercepts[i], WEIGHT)
            for path in (found, expected)
        )
        assert ours == pytest.approx(theirs, rel=1e-7)


LAYOUTS = {
    "cut by column": lambda X, y: (da.from_array(X, (200, 2)), da.from_array(y, 70)),
    "y in memory": lambda X, y: (chunked(X, known=False), y),
    "unknown and unlike": lambda X, y: (
        chunked(X, [0, 100, ROWS], known=False),
        chunked(y, [0, 500, ROWS], known=False),
    ),
    "sparse": lambda X, y: (da.from_array(X, (400, -1)).map_blocks(sparse.csr_array), y),
    "frame": lambda X, y: (dask_frame(pd.DataFrame(X)), dask_frame(pd.Series(y))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_works_without_a_cluster(spill_folder, layout):
    X, y = problem("binomial")
    found = lineal.fit_path(*LAYOUTS[layout](X, y), "binomial", alphas=[0.01], offset=X[:, 3])
    expected = lineal.fit_path(X, y, "binomial", alphas=[0.01], offset=X[:, 3])
    np.testing.assert_allclose(found.coefs, expected.coefs, atol=1e-8)


ESTIMATORS = [
    ("gaussian", lineal.LinearRegression(degree=3)),
    ("gaussian", lineal.Lasso(0.05, positive=True)),
    ("gaussian", lineal.RidgeCV()),
    ("gaussian", lineal.RidgeCV(cv=KFold(4))),
    ("gaussian", lineal.ElasticNetCV(l1_ratio=[0.3, 1.0], alphas=10, degree=2, standardize=True)),
    ("binomial", lineal.LogisticRegression(class_weight="balanced", l1_ratio=1.0)),
    ("multinomial", lineal.LogisticRegressionCV(Cs=3, cv=4)),
]


@pytest.mark.parametrize(("family", "estimator"), ESTIMATORS, ids=str)
def test_estimators_agree_with_memory(family, estimator):
    X, y = problem(family)
    y = y if family == "gaussian" else np.array(["m", "z", "a"])[y]
    expected = clone(estimator).fit(X, y, WEIGHT)
    lazy_X, lazy_y = chunked(X, known=False), chunked(y, known=False)
    found = clone(estimator).fit(lazy_X, lazy_y, WEIGHT)
    for name in {"alpha_", "C_", "l1_ratio_", "mse_path_", "best_score_"} & set(vars(expected)):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-7)
    for label, scores in getattr(expected, "scores_", {}).items():
        np.testing.assert_allclose(found.scores_[label], scores, rtol=1e-4)
    method = "predict" if family == "gaussian" else "predict_proba"
    ours = getattr(found, method)(lazy_X).compute()
    np.testing.assert_allclose(ours, getattr(expected, method)(X), atol=1e-4)
    assert found.score(lazy_X, lazy_y, WEIGHT) == pytest.approx(found.score(X, y, WEIGHT))


def test_text_columns_of_a_frame_become_the_same_levels(client):
    rows = table()["age", "city", "plan", "churn"].to_pandas()
    lazy, columns = dask_frame(rows), ["city", "age", "plan"]
    found = lineal.LogisticRegression(degree=2).fit(lazy[columns], lazy["churn"])
    expected = lineal.LogisticRegression(degree=2).fit(rows[columns], rows["churn"])
    assert found.terms_ == expected.terms_
    assert "city=Tromsø" in found.terms_
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-7)
    assert (found.predict(lazy[columns]).compute() == expected.predict(rows[columns])).all()


def test_several_targets_and_a_summary():
    X, y = problem("gaussian")
    Y = np.column_stack([y, y * y])
    found, expected = lineal.Ridge().fit(chunked(X), chunked(Y)), lineal.Ridge().fit(X, Y)
    np.testing.assert_allclose(found.predict(chunked(X)).compute(), expected.predict(X), atol=1e-8)
    model = lineal.LinearRegression().fit(X, y)
    errors = (model.summary(*rows)["std_error"] for rows in [(X, y), (chunked(X), y)])
    np.testing.assert_allclose(*errors, rtol=1e-8)


def test_each_chunk_is_computed_once_and_predict_computes_none():
    (X, y), calls = problem("binomial"), []

    def counted(chunk):
        calls.append(1)
        return chunk

    lazy = da.from_array(X, (300, -1)).map_blocks(counted, meta=X[:0])
    model = lineal.LogisticRegressionCV(Cs=3).fit(lazy, y)
    predictions = model.predict_log_proba(lazy, offset=X[:, 0])
    assert (len(calls), predictions.shape) == (3, (ROWS, 2))
    expected = model.predict_log_proba(X, offset=X[:, 0])
    model.fit(X, 1 - y)
    np.testing.assert_allclose(predictions.compute(), expected)


def test_too_wide_is_refused_before_any_row_is_computed():
    X = da.from_delayed(dask.delayed(pytest.fail)("computed"), (10, 6000), float)
    for fit in (lineal.fit_path, lineal.Lasso().fit, lineal.LogisticRegression(l1_ratio=1).fit):
        with pytest.raises(InputError, match=r"6,000 coefficients.*ridge"):
            fit(X, np.arange(10) % 2)


def test_a_ridge_fit_has_no_such_limit():
    X = sparse.random_array((200, 6000), density=0.01, rng=0, format="csr")
    y = np.arange(200) % 2
    lazy = da.from_array(X.toarray(), (80, -1)).map_blocks(sparse.csr_array)
    values = [
        objective(X, y, "binomial", 0, 0.01, path.coef(0), path.intercepts[0])
        for path in (lineal.fit_path(rows, y, "binomial", 0.0, [0.01]) for rows in (lazy, X))
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-7)


def test_bad_input_is_named_by_its_place_in_the_whole():
    X, y = problem("gaussian")
    bad_X, bad_y = X.copy(), y.copy()
    bad_X[720, 2] = bad_y[720] = np.nan
    for estimator, arrays, message in [
        (lineal.Ridge(), (chunked(bad_X), y), "NaN in column 2, row 720"),
        (lineal.Ridge(), (chunked(X), chunked(bad_y)), "from row 700, y has NaN .* row 20"),
        (lineal.Ridge(), (chunked(X), y[1:]), "900 rows but y"),
        (lineal.Ridge(), (chunked(X[:0], [0, 0]), y[:0]), "no rows"),
        (lineal.LassoCV(cv=KFold(shuffle=True)), (chunked(X), y), "unshuffled KFold"),
        (lineal.RidgeCV(cv=3, scoring="r2"), (chunked(X), y), "scoring needs"),
        (lineal.LogisticRegression(), (chunked(X), np.ones(ROWS)), "only one class"),
    ]:
        with pytest.raises(InputError, match=message):
            estimator.fit(*arrays)
