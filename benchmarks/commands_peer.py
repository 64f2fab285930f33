"""The pandas and scikit-learn script that does what lineal's commands do.

    commands_peer.py fit DATA TARGET MODEL SEARCH [DROPPED...]
    commands_peer.py predict MODEL DATA OUTPUT
    commands_peer.py evaluate MODEL DATA TARGET
    commands_peer.py show MODEL

It is given every saving: the fastest solvers, ten penalties, and a single held-out fifth. SEARCH is
`ridge`; `lasso`, which tries that too; or `degree`, which tries degrees 1 to 3 with ridge alone.
"""

import json
import sys

import joblib
import numpy as np
import pandas as pd


def fit(data, target, output, search, *dropped):
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline

    table = pd.read_csv(data).drop(columns=list(dropped))
    y = table.pop(target)
    numeric = pd.api.types.is_numeric_dtype(y)
    y = y.to_numpy(float) if numeric else pd.factorize(y)[0]
    candidates = []
    for degree in (1, 2, 3) if search == "degree" else (1,):
        columns = encoder(table, degree)
        X = columns.fit_transform(table)
        split = train_test_split(X, y, test_size=0.2, random_state=0)
        tuned = regressions(search, *split) if numeric else classifications(*split)
        candidates += [(*one, columns, X) for one in tuned]
    _, score, final, columns, X = min(candidates, key=lambda one: one[0])
    joblib.dump(make_pipeline(columns, final.fit(X, y)), output)
    print(json.dumps({"heldout": {"rmse" if numeric else "log_loss": score}}))


def encoder(table, degree):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

    names = list(table.select_dtypes("number"))
    steps = [SimpleImputer(add_indicator=degree == 1), StandardScaler()]
    flags = []
    if degree > 1:
        steps += [PolynomialFeatures(degree, include_bias=False), StandardScaler()]
        flags = [(MissingIndicator(), names)]
    levels = OneHotEncoder(handle_unknown="ignore", min_frequency=5)
    return make_column_transformer((make_pipeline(*steps), names), *flags, remainder=levels)


def regressions(search, X_train, X_test, y_train, y_test):
    """For each penalty: its cross-validated loss, its held-out score, and the model to refit."""
    from sklearn.linear_model import Lasso, LassoCV, Ridge, RidgeCV
    from sklearn.metrics import root_mean_squared_error as rmse

    tuned = RidgeCV(np.logspace(-2, 5, 10)).fit(X_train, y_train)
    yield -tuned.best_score_, rmse(y_test, tuned.predict(X_test)), Ridge(tuned.alpha_)
    if search == "lasso":
        tuned = LassoCV(alphas=10, eps=0.01).fit(X_train, y_train)
        loss = tuned.mse_path_.mean(axis=1).min()
        yield loss, rmse(y_test, tuned.predict(X_test)), Lasso(tuned.alpha_)


def classifications(X_train, X_test, y_train, y_test):
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
    from sklearn.metrics import log_loss

    tuned = LogisticRegressionCV(
        scoring="neg_log_loss",
        solver="newton-cholesky",
        l1_ratios=[0],
        use_legacy_attributes=False,
    ).fit(X_train, y_train)
    score = log_loss(y_test, tuned.predict_proba(X_test))
    final = LogisticRegression(C=tuned.C_, solver="newton-cholesky")
    yield -tuned.scores_.mean(axis=0).max(), score, final


def predict(model, data, output):
    probability = joblib.load(model).predict_proba(pd.read_csv(data))[:, 1]
    scored = {"prediction": np.where(probability >= 0.5, "yes", "no"), "probability": probability}
    pd.DataFrame(scored).to_csv(output, index=False)


def evaluate(model, data, target):
    from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

    table = pd.read_csv(data)
    y, probability = pd.factorize(table[target])[0], joblib.load(model).predict_proba(table)[:, 1]
    print(log_loss(y, probability), roc_auc_score(y, probability))
    print(accuracy_score(y, probability >= 0.5))


def show(model):
    pipeline = joblib.load(model)
    print(pd.Series(pipeline[-1].coef_[0], pipeline[0].get_feature_names_out()))


if __name__ == "__main__":
    {one.__name__: one for one in (fit, predict, evaluate, show)}[sys.argv[1]](*sys.argv[2:])
