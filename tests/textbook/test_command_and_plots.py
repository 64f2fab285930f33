"""`lineal descend`, and the pictures of a descent."""

import io
import json

import numpy as np
import polars as pl
import pytest

import lineal
from lineal.cli import main
from lineal.report.descent import plot_costs, plot_paths
from lineal.report.style import new_axes, show_literally

pytestmark = pytest.mark.filterwarnings("error:Glyph")


@pytest.fixture
def command(houses, tmp_path, monkeypatch, capsys):
    X, y, labels = houses
    monkeypatch.chdir(tmp_path)
    columns = {"$x^$": X[:, 0], "面积": X[:, 1], "town": np.where(labels, "a", "b"), "price": y}
    pl.DataFrame(columns).write_csv("houses.csv")

    def run(options):
        status = main(["descend", "houses.csv", "--target", "price", *options.split()])
        return status, *capsys.readouterr()

    return run


def test_rates_are_compared_and_drawn(command, tmp_path):
    options = "--learning-rate 0.0001,0.5,9 --scale standard --plot cost.png --contours path.svg"
    status, out, _ = command(options)
    assert status == 0 and "diverged" in out and "too small" in " ".join(out.split())
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")
    assert "$x^$" in (tmp_path / "path.svg").read_text("utf-8")


def test_the_command_agrees_with_the_function(command, houses):
    X, y, labels = houses
    _, out, _ = command("--method newton,gradient --scale standard --degree 2 --alpha 0.1 --json")
    age, area = X[:, :2].T
    terms = np.column_stack([age, area, age**2, age * area, area**2])
    for run in json.loads(out)["runs"]:
        town = labels if "town=a" in run["coefficients"] else 1 - labels
        same = lineal.descend(
            np.column_stack([terms, town]), y, "gaussian", run["method"], None, 0.1, "standard"
        )
        assert list(run["coefficients"].values()) == pytest.approx(same.coef)
        assert run["costs"][:2] == pytest.approx(same.costs[:2])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--learning-rate 0.01", "works"),
        ("--learning-rate fast", "--learning-rate"),
        ("--method adam", "newton"),
        ("--plot houses.csv", "is an input"),
        ("--plot cost.txt", ".png"),
        ("--plot a.png --contours a.png", "same file"),
        ("--contours a.png --parameters rooms,intercept --max-iter 3", "two of"),
        ("--degree 0", "degree"),
    ],
)
def test_refusals_are_one_line(command, options, words):
    status, out, err = command(options)
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err


def test_plots_show_the_runs(houses):
    X, y, _ = houses
    runs = [lineal.descend(X, y, method="lbfgs", scale=scale) for scale in (None, "standard")]
    axes = new_axes()[0]
    assert plot_costs(runs, axes) is axes
    np.testing.assert_array_equal(axes.lines[1].get_ydata(), runs[1].costs)
    assert plot_costs(runs, excess=True).get_yscale() == "log"
    panels = plot_paths(runs, ["x1", "intercept"]).axes
    for run, panel in zip(runs, panels, strict=True):
        np.testing.assert_array_equal(panel.lines[0].get_xydata(), run.thetas[:, [1, 4]])


def test_text_finds_a_font_or_shows_its_code():
    axes = new_axes()[0]
    label = axes.set_xlabel("$a^$ é ⌖ \U0010fffd \x1b")  # the third is only in Matplotlib's STIX
    show_literally(label)
    axes.figure.savefig(io.BytesIO(), format="png")
    assert label.get_text() == r"$a^$ é ⌖ \U0010fffd \x1b"
