"""Saving and loading: nothing changes, nothing is lost, and damage is noticed."""

import errno
import json
import math
import os
import stat
from functools import reduce
from operator import getitem
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import lineal
from lineal import InputError
from lineal.cli.summary import full_summary
from tests.tables.samples import EXAMPLES, TARGETS, fitted, mixed, quietly

FORMAT_1 = Path(__file__).with_name("format-1.json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.mark.parametrize("target", TARGETS)
def test_loading_gives_the_same_model_to_the_bit(folder, target):
    model = fitted(target, degree=2)
    model.save(folder / "model.json")
    loaded = lineal.load(folder / "model.json")
    assert loaded.content == model.content
    assert_frame_equal(loaded.predict(mixed()), model.predict(mixed()), check_exact=True)


@settings(max_examples=10)
@given(st.lists(st.text(min_size=1), min_size=3, max_size=3))
def test_any_text_survives_saving(folder, texts):
    name, *levels = (f"{index}x{text}x" for index, text in enumerate(texts))
    table = pl.DataFrame({name: levels * 10, "y": range(20)})
    model = lineal.fit(table, "y", penalty="none")
    model.save(folder / "text.json")
    assert_frame_equal(lineal.load(folder / "text.json").predict(table), model.predict(table))


def test_a_file_of_format_1_still_predicts_what_its_coefficients_say():
    saved = json.loads(FORMAT_1.read_text())
    row = pl.read_csv(EXAMPLES / "credit.csv").row(0, named=True)
    terms = saved["coefficients"]
    margin = saved["intercept"] + sum(
        terms.get(f"{name}={value}", 0) if isinstance(value, str) else terms.get(name, 0) * value
        for name, value in row.items()
    )
    scored = lineal.load(FORMAT_1).predict(pl.DataFrame([row]))
    assert scored["probability"][0] == pytest.approx(1 / (1 + 2.718281828459045**-margin))


def test_another_layout_of_the_same_json_loads(folder):
    text = json.dumps(json.loads(FORMAT_1.read_text()), sort_keys=True, indent=1)
    (folder / "windows.json").write_text(text.replace(".0,", ","), "utf-8-sig", newline="\r\n")
    rewritten, original = lineal.load(folder / "windows.json"), lineal.load(FORMAT_1)
    assert (rewritten.content, repr(rewritten)) == (original.content, repr(original))


@given(st.data())
def test_a_truncated_or_altered_file_is_refused(folder, data):
    whole = FORMAT_1.read_bytes().rstrip()
    digits = [
        index for index, byte in enumerate(whole) if byte in b"1234" and whole[index - 1] in b" -"
    ]
    cut, place = data.draw(st.integers(0, len(whole) - 1)), data.draw(st.sampled_from(digits))
    for damaged in (whole[:cut], whole[:place] + b"7" + whole[place + 1 :]):
        (folder / "damaged.json").write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged\.json"):
            lineal.load(folder / "damaged.json")


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


ODD = [
    None,
    -1,
    0,
    2,
    1e308,
    -1e308,
    5e-324,
    10**30,
    float("nan"),
    "",
    "date",
    "\ud800",
    True,
    [],
    {},
    [1.0],
    "delete",
]


@pytest.fixture(scope="module")
def originals(folder):
    """Saved models of each family, with dates, powers, costs and weights, and rows to score."""
    found = [(FORMAT_1.read_text(), pl.read_csv(EXAMPLES / "credit.csv", n_rows=3))]
    for model in (
        fitted("spend", ("age", "city"), degree=2, log_target=True),
        fitted("churn", ("income", "member"), cost="fn=2", weight="spend"),
        fitted("tier", ("age", "joined")),
    ):
        model.save(folder / "original.json")
        found.append(((folder / "original.json").read_text(), mixed(3)))
    return found.__getitem__  # Hypothesis would print a list in full.


@settings(max_examples=300)
@given(st.integers(0, 3), st.integers(0, 10**6), st.sampled_from(ODD))
def test_an_edited_file_works_or_is_refused_clearly(folder, originals, which, place, value):
    text, rows = originals(which)
    fields = json.loads(text)
    del fields["checksum"]
    options = list(places(fields))
    node, key = options[place % len(options)]
    node[key] = value
    if value == "delete":
        del node[key]
    works_or_is_refused(folder, fields, rows)


@pytest.mark.parametrize(
    ("which", "path", "value"),
    [
        (1, ("target", "smearing"), 5e-324),
        (1, ("recipe", "numbers", 0, "sd"), 5e-324),
        (1, ("uncertainty", "errors", "df"), 5e-324),
        (1, ("uncertainty", "scatter_df"), 5e-324),
        (1, ("uncertainty", "scatter"), 1e308),
        (2, ("uncertainty", "errors", "std_errors", 1), 1e308),
        (2, ("target", "classes", 0, "share"), 5e-324),
        (2, ("coefficients", "income"), 1e308),
        (3, ("uncertainty", "errors", "debiasing", 1), 1e308),
    ],
)
def test_values_at_the_ends_of_the_floats_do_not_overflow(folder, originals, which, path, value):
    text, rows = originals(which)
    fields = json.loads(text)
    del fields["checksum"]
    reduce(getitem, path[:-1], fields)[path[-1]] = value
    works_or_is_refused(folder, fields, rows, interval=0.9)


def works_or_is_refused(folder, fields, rows, interval=None):
    (folder / "edited.json").write_text(json.dumps(fields))
    try:
        model = lineal.load(folder / "edited.json")
        assert full_summary(model) and model.describe()
        scored = quietly(model.predict, rows)
        quietly(model.predict, rows, interval=interval)
        quietly(model.evaluate, rows)
        assert model.to_sql("sqlite")
    except InputError as error:
        assert "\n" not in str(error)
    else:
        for column in scored.select(pl.col(pl.Float64)):
            low, high = (-math.inf, math.inf) if column.name == "prediction" else (0, 1)
            assert column.is_finite().all() and column.is_between(low, high).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2, "novelty": 1}', "newer format 2"),
        ("a,b\n1,2\n", "not a lineal model"),
        ('{"a":' * 100_000, "damaged"),
    ],
    ids=["newer", "table", "nested"],
)
def test_other_files_are_refused(folder, text, message):
    (folder / "other.json").write_text(text)
    with pytest.raises(InputError, match=message):
        lineal.load(folder / "other.json")


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch, step, failure):
    def fail(*_):
        raise failure

    model, path = lineal.load(FORMAT_1), tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(failure)):
        model.save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "private.json", tmp_path / "latest.json"
    path.touch(0o600)
    link.symlink_to(path)
    lineal.load(FORMAT_1).save(link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert lineal.load(path).content == lineal.load(FORMAT_1).content


def test_no_output_replaces_an_input(tmp_path):
    data, link, saved = tmp_path / "data.csv", tmp_path / "link.csv", tmp_path / "model.json"
    mixed().write_csv(data)
    link.symlink_to(data)
    model = lineal.fit(data, "spend", features="age")
    model.save(saved)
    before = data.read_bytes(), saved.read_bytes()
    for attempt in (
        lambda: model.save(link),
        lambda: lineal.load(saved).write_predictions(str(tmp_path / "d*.csv"), link),
        lambda: lineal.load(saved).write_predictions(data, saved),
    ):
        with pytest.raises(InputError, match="is an input"):
            attempt()
    assert (data.read_bytes(), saved.read_bytes()) == before
