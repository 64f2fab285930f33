"""Folds, and the honesty of the held-out score."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import lineal
from lineal.tables.fitting import problem_of
from tests.tables.samples import FEATURES, fitted, mixed


def folds_of(model, source):
    labelled = problem_of(model.content, source).labelled
    labels = labelled.examples.parts.each(labelled.encoder.labels, labelled.before, doing="")
    return np.concatenate([fold for _, fold in labels])


@pytest.mark.parametrize("options", [{}, {"group": "shop"}, {"time": "joined"}])
def test_folds_and_model_do_not_depend_on_how_rows_are_split(tmp_path, options):
    table = mixed().with_columns(shop=pl.int_range(pl.len()) % 23).sort("churn", "city")
    for index, (start, stop) in enumerate([(0, 7), (7, 250), (250, 400)]):
        table[start:stop].write_parquet(tmp_path / f"{index}.parquet")
    sources = table, str(tmp_path / "*.parquet")
    whole, parts = (lineal.fit(one, "churn", features=FEATURES[:4], **options) for one in sources)
    assert (folds_of(whole, sources[0]) == folds_of(parts, sources[1])).all()
    for field in ("alpha", "coefficients", "heldout"):
        assert whole.describe()[field] == pytest.approx(parts.describe()[field], rel=1e-7)


def test_folds_are_stratified_balanced_and_seeded():
    folds = folds_of(fitted("tier", cv=7), mixed())
    for rows in [folds, *(folds[mixed()["tier"] == tier] for tier in ("low", "mid", "top"))]:
        assert np.ptp(np.bincount(rows, minlength=7)) <= 1
    assert (folds != folds_of(fitted("tier", cv=7, seed=1), mixed())).mean() > 0.5


def test_groups_stay_together_so_that_remembering_them_earns_nothing():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 10)
    table = pl.DataFrame(random.normal(size=(40, 39))[patient]).with_columns(
        patient=10**17 + patient, y=random.normal(size=40)[patient]
    )
    naive = lineal.fit(table, "y", drop="patient", penalty="ridge")
    honest = lineal.fit(table, "y", group="patient", penalty="ridge")
    assert naive.describe()["heldout"]["r2"] > 0.9 > 0.1 > honest.describe()["heldout"]["r2"]
    assert (np.ptp(folds_of(honest, table).reshape(40, 10), axis=1) == 0).all()
    assert "patient" not in honest.describe()["coefficients"]


def test_time_folds_only_ever_test_on_later_rows():
    random = np.random.default_rng(0)
    day, x = random.permutation(300) // 3, random.normal(size=300)
    table = pl.DataFrame({"day": day, "x": x, "y": x * np.where(day < 60, 1, -1) + x * x / 9})
    model = lineal.fit(table, "y", time="day", features="x")
    folds = folds_of(model, table)
    for train, test in problem_of(model.content, table).splits:
        assert day[train[folds]].max() < day[test[folds]].min()
    shuffled = lineal.fit(table, "y", features="x")
    assert model.describe()["heldout"]["rmse"] > 1.1 * shuffled.describe()["heldout"]["rmse"]


def test_tuning_on_noise_earns_no_score():
    gains = []
    for seed in range(8):
        table = pl.DataFrame(np.random.default_rng(seed).normal(size=(40, 61)))
        model = lineal.fit(table, "column_0").describe()
        gains.append(model["baseline"]["rmse"] - model["heldout"]["rmse"])
    assert np.mean(gains) < 0


def test_the_heldout_score_is_that_of_refitting_without_each_fold():
    table, options = mixed(), {"features": ("age", "city"), "alpha": 0.1}
    model = lineal.fit(table, "spend", **options)
    folds, errors = folds_of(model, table), []
    for fold in range(5):
        refit = lineal.fit(table.filter(folds != fold), "spend", **options)
        errors.append(refit.evaluate(table.filter(folds == fold))["mae"])
    assert model.describe()["heldout"]["mae"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(("name", "target"), [("credit_data", "Status"), ("ames", "price")])
def test_real_tables_score_as_well_as_a_careful_pipeline(public_data, name, target):
    path = public_data / "tables" / f"{name}.csv"
    model = lineal.fit(path, target)
    table = pl.read_csv(path, infer_schema_length=None).drop("Order", "PID", strict=False)
    X, y = table.drop(target).to_pandas(), table[target].to_numpy()
    numbers = list(X.select_dtypes("number"))
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
            numbers,
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", min_frequency=5, sparse_output=False),
    )
    folds = PredefinedSplit(folds_of(model, path))
    if target == "price":
        peer = make_pipeline(columns, RidgeCV(np.logspace(-2, 4, 25)))
        ours = model.describe()["heldout"]["rmse"]
        theirs = root_mean_squared_error(y, cross_val_predict(peer, X, y, cv=folds))
    else:
        tuned = LogisticRegressionCV(
            scoring="neg_log_loss",
            solver="newton-cholesky",
            l1_ratios=[0],
            use_legacy_attributes=False,
        )
        chances = cross_val_predict(
            make_pipeline(columns, tuned), X, y, cv=folds, method="predict_proba"
        )
        ours, theirs = model.describe()["heldout"]["log_loss"], log_loss(y, chances)
    assert ours <= 1.01 * theirs


def test_noise_that_separates_without_a_penalty_scores_as_noise():
    """A fold that started from the fit to all rows would already classify its held-out rows."""
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(90, 60))).with_columns(y=np.arange(90) % 2 == 0)
    with pytest.warns(lineal.ConvergenceWarning, match="separation"):
        model = lineal.fit(table, "y", penalty="none")
    assert model.describe()["heldout"]["auc"] < 0.75
