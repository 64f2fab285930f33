"""The commands as users run them."""

import io
import json
import resource
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lineal
from lineal.cli.compiling import announce_compiling
from lineal.cli.terminal import table, width_of
from lineal.tables.names import number
from tests.tables.samples import EXAMPLES, mixed

CREDIT = EXAMPLES / "credit.csv"
MODEL = Path(__file__).parents[1] / "tables" / "format-1.json"


def process(*words, flags=(), **options):
    command = [sys.executable, *flags, "-m", "lineal", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def widest(text):
    """The longest line, apart from commands, which stay on one line to be copied."""
    return max(width_of(line) for line in text.splitlines() if "  lineal fit " not in line)


def test_the_main_job(run):
    printed = run("fit", CREDIT, "--target", "Status", "-o", "model.json").out
    for words in ("bad (positive)", "Income (381)", "no features", "Records=yes (vs no)"):
        assert words in printed
    assert widest(printed) <= 80
    model = lineal.load("model.json")
    assert json.loads(run("show", "model.json", "--json").out) == model.describe()
    assert "--target Status" in run("show", "model.json").out.replace("\n", " ")

    run("predict", "model.json", CREDIT, "-o", "scored.csv", "--keep", "home")
    assert_frame_equal(
        pl.read_csv("scored.csv"), model.predict(CREDIT, keep="Home"), check_exact=True
    )
    assert pl.read_csv("scored.csv").columns == ["Home", "prediction", "probability"]
    assert json.loads(run("evaluate", "model.json", CREDIT, "--json").out) == model.evaluate(CREDIT)
    assert "4,454 rows" in run("evaluate", "model.json", CREDIT).out
    exported = run("export", "model.json", "--sql", "duckdb", "--table", "loans").out
    assert exported == model.to_sql("duckdb", "loans") + "\n"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "spend", "penalty": "lasso", "rule": "1se", "degree": 2, "log_target": True},
        {"target": "churn", "positive": "stayed", "cost": "fn=2", "time": "joined", "cv": 3},
        {"target": "tier", "family": "multinomial", "alpha": 0.1, "weight": "spend", "seed": 4},
        {"target": "spend", "degree": "auto", "group": "tier", "categorical": "member"},
    ],
)
def test_options_mean_the_same_as_in_python(run, options):
    mixed().write_csv("rows.csv")
    options = {**options, "features": "age,city,member,income", "drop": "income", "threads": 2}
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    printed = json.loads(run("fit", "rows.csv", *words, "--json", "-o", "model.json").out)
    assert printed == lineal.fit("rows.csv", **options).describe()
    assert {"rows", "family", "alpha", "intercept", "coefficients", "heldout"} <= set(printed)
    assert widest(run("show", "model.json").out) <= 80


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "absent.csv", "--target", "y"], "absent.csv"),
        (["fit", "empty.csv", "--target", "y"], "empty"),
        (["fit", CREDIT, "--target", "Satus"], "'Status'"),
        (["fit", CREDIT, "--target", "Status", "--degree", "two"], "--degree"),
        (["fit", CREDIT, "--target", "Status", "--cv", "many"], "--cv"),
        (["fit", CREDIT, "--target", "Status", "-o", "no/model.json"], "does not exist"),
        (["fit", "empty.csv", "--target", "y", "-o", "./empty.csv"], "is an input"),
        (["predict", CREDIT, MODEL], "not a lineal model"),
        (["predict", MODEL, EXAMPLES / "penguins.csv"], "'Seniority'"),
        (["show", "absent.json"], "absent.json"),
        (["export", MODEL, "--sql", "oracle"], "sqlite, postgres, duckdb"),
        (["fitt"], "--help"),
        ([], "--help"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, words, message):
    Path("empty.csv").write_text("x,y\n")
    printed = run(*words, status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and message in printed.err


def test_the_options_that_an_ambiguous_file_is_told_to_use_work(run):
    rows = [f"{k % 12 + 1:02}/01/2024;{k + 1},{k * 37 % 900 + 101};{k * k}" for k in range(24)]
    Path("rows.csv").write_text("\n".join(["day;mass;y", *rows]))
    words = ["fit", "rows.csv", "--target", "y", "-o", "model.json"]
    assert "--dates day-first or month-first" in run(*words, status=2).err
    words += ["--dates", "month-first"]
    assert "--decimal comma or point" in run(*words, status=2).err
    run(*words, "--decimal", "comma")
    model = lineal.load("model.json")
    day, mass = model.content.recipe.numbers
    assert (day.high - day.low, mass.low) == (335, 1.101)
    Path("new.csv").write_text("day;mass\n03/01/2024;2,500\n")
    assert_frame_equal(
        model.predict("new.csv"), model.predict({"day": ["2024-03-01"], "mass": [2.5]})
    )
    assert "--dates month-first --decimal comma" in " ".join(run("show", "model.json").out.split())


def test_names_cannot_command_the_terminal(run):
    name = "\x1b[2Jcity\u202e"
    mixed().select("spend", pl.col("city").alias(name)).write_parquet("rows.parquet")
    mixed().select(pl.lit("\x1b]0;x\x07").alias(name)).write_parquet("new.parquet")
    text = "".join(run("fit", "rows.parquet", "--target", "spend", "-o", "model.json"))
    text += run("predict", "model.json", "new.parquet").err + run("show", "model.json").out
    assert "\\x1b[2Jcity" in text and "unseen" in text
    assert not set(text) & set("\x1b\x07\u202e")


def test_tables_align_wide_characters_and_fit_the_line(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = table([["面积", "1"], ["e\u0301", "22"], ["长" * 99 + "end", "333"]], "<>")
    assert {width_of(line) for line in lines} == {80} and "end" in lines[2]
    shown = [number(value) for value in (1234567.8, -0.00123456, 1e-150, 0)]
    assert shown == ["1,234,568", "-0.001235", "1.000e-150", "0"]


def test_standard_input_to_standard_output_with_warnings_apart():
    header, row = CREDIT.read_text().splitlines()[:2]
    done = process("predict", MODEL, "-", input=f"{header}\n{row.replace('rent', 'boat')}\n")
    assert pl.read_csv(io.StringIO(done.stdout)).shape == (1, 2)
    assert done.stderr.startswith("lineal: warning: column 'Home': 1 row")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "polars"}),
        (["predict", MODEL, CREDIT], {"scipy", "numba"}),
        (["show", MODEL], {"scipy", "numba"}),
        (["fit", CREDIT, "--target", "Status"], set()),
    ],
)
def test_commands_import_only_what_they_need(words, unwanted):
    done = process(*words, flags=["-X", "importtime"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "lineal.cli" in imported
    assert not imported & {"sklearn", "pandas", "matplotlib", *unwanted}


def test_a_full_disk_loses_nothing(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    output = tmp_path / "scored.csv"
    output.write_text("old")
    done = process("predict", MODEL, CREDIT, "-o", output, flags=["-B"], preexec_fn=small_disk)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "scored.csv" in done.stderr
    assert (output.read_text(), list(tmp_path.iterdir())) == ("old", [output])


def test_a_file_on_standard_input_is_not_overwritten(tmp_path):
    data = tmp_path / "loans.csv"
    data.write_bytes(CREDIT.read_bytes())
    with data.open() as file:
        assert process("predict", MODEL, "-", "-o", data, stdin=file).returncode == 2
    assert data.read_bytes() == CREDIT.read_bytes()


def test_a_reader_that_stops_early_is_no_error():
    command = [sys.executable, "-m", "lineal", "predict", MODEL, CREDIT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.close()
        assert (running.stderr.read(), running.wait()) == (b"", 0)


@pytest.mark.parametrize(("cache", "words"), [(True, "will reuse"), (False, "NUMBA_CACHE_DIR")])
def test_compiling_is_announced_once_and_truly(capsys, monkeypatch, tmp_path, cache, words):
    import numba

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with announce_compiling():
        assert numba.njit(cache=cache)(lambda: 1)() + numba.njit(lambda: 2)() == 3
    [line] = capsys.readouterr().err.splitlines()
    assert "compiling" in line and words in line
