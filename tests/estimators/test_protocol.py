"""scikit-learn's own checks of the estimator protocol."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal

NAMES = [
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "LogisticRegression",
    "LogisticRegressionCV",
]


@parametrize_with_checks([getattr(lineal, name)() for name in NAMES])
def test_scikit_learn_check(estimator, check):
    check(estimator)
