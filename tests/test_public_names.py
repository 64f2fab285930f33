"""The API reference and the package name the same things."""

import subprocess
import sys
from pathlib import Path

import lineal

REFERENCE = (Path(__file__).parent.parent / "docs" / "api.md").read_text("utf-8")


def test_the_reference_lists_every_public_name():
    methods = [f"model.{name}" for name in dir(lineal.Model) if not name.startswith("_")]
    assert [name for name in [*lineal.__all__, *methods] if f"`{name}" not in REFERENCE] == []


def test_every_name_loads_after_a_bare_import():
    code = "import lineal; lineal.arrays.CodedMatrix; from lineal import *"
    subprocess.run([sys.executable, "-c", code], check=True)
