"""The examples in the README, in docs/ and in docstrings run as they are written."""

import doctest
import re
import shlex
import shutil
import warnings
from importlib import import_module
from pathlib import Path

import matplotlib as mpl
import pytest

from lineal.cli import main

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
MODULES = [
    ".".join(file.relative_to(PROJECT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(PROJECT.glob("src/**/*.py"))
    if ">>> " in file.read_text("utf-8")
]
BLOCK = re.compile(r"^```(python|sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Some examples are there to show a warning.
        yield
    import_module("matplotlib.pyplot").close("all")


def commands_in(block):
    """The arguments of each `lineal` line, up to any pipe or redirection."""
    for line in block.replace("\\\n", " ").splitlines():
        if match := re.match(r"(?:\$ )?(?:\S*/)?lineal (.*)", line):
            words = shlex.split(match[1], comments=True)
            ends = [index for index, word in enumerate(words) if word in ("|", ">", "&&")]
            yield words[: min(ends, default=None)]


def can_run(words):
    """Not if it stands for the reader's own files, or needs a cluster."""
    first_option = next((i for i, word in enumerate(words) if word.startswith("-")), None)
    inputs = words[1:first_option]
    absent = [name for name in inputs if not any(Path().glob(name))]
    own = [name for name in absent if not name.startswith("examples/")]
    return not (own or "--scheduler" in words or "-" in words or words[0].startswith("-"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_from_top_to_bottom(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            above = "\n" * text.count("\n", 0, block.start(2))  # so that errors give the true line
            exec(compile(above + code, page, "exec"), names)
            continue
        for words in filter(can_run, commands_in(code)):
            assert "--help" in words or main(words) == 0, shlex.join(words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_and_pictures_exist(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_docstring_examples_hold(name):
    results = doctest.testmod(import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert results.attempted and not results.failed
