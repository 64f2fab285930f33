"""The pandas and scikit-learn script that does what `lineal fit` and `lineal predict` do.

    commands_peer.py fit DATA TARGET MODEL [DROPPED...]
    commands_peer.py predict MODEL DATA OUTPUT

It is given every saving: the fastest solvers, ten penalties, and a single held-out fifth.
"""

import json
import sys

import joblib
import numpy as np
import pandas as pd


def fit(data, target, output, *dropped):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
    from sklearn.metrics import log_loss, root_mean_squared_error
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.read_csv(data).drop(columns=list(dropped))
    y = table.pop(target)
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, list(table.select_dtypes("number"))),
        remainder=OneHotEncoder(handle_unknown="ignore", min_frequency=5),
    )
    X = columns.fit_transform(table)
    numeric = pd.api.types.is_numeric_dtype(y)
    y = y.to_numpy(float) if numeric else pd.factorize(y)[0]
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    if numeric:
        tuned = RidgeCV(np.logspace(-2, 5, 10)).fit(X_train, y_train)
        score = {"rmse": root_mean_squared_error(y_test, tuned.predict(X_test))}
        final = Ridge(tuned.alpha_)
    else:
        tuned = LogisticRegressionCV(
            scoring="neg_log_loss",
            solver="newton-cholesky",
            l1_ratios=[0],
            use_legacy_attributes=False,
        ).fit(X_train, y_train)
        score = {"log_loss": log_loss(y_test, tuned.predict_proba(X_test))}
        final = LogisticRegression(C=tuned.C_, solver="newton-cholesky")
    joblib.dump(make_pipeline(columns, final.fit(X, y)), output)
    print(json.dumps({"heldout": score}))


def predict(model, data, output):
    probability = joblib.load(model).predict_proba(pd.read_csv(data))[:, 1]
    scored = {"prediction": np.where(probability >= 0.5, "yes", "no"), "probability": probability}
    pd.DataFrame(scored).to_csv(output, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
