"""Kernels on disk: never stale, and never a reason for a fit to fail."""

import importlib
import sys
from pathlib import Path

import numba
import pytest

from lineal import InputError
from lineal.kernels import cache

SOURCES = {
    "__init__": "",
    "numbers": "SHIFT = 100\n",
    "deep": "from lineal.kernels.compiling import helper\n@helper\ndef unit():\n    return 1\n",
    "near": """
from lineal.kernels.compiling import helper
from toy.deep import unit
@helper
def double(x):
    return 2 * unit() * x
""",
    "top": """
from lineal.kernels.compiling import kernel
from toy import near
from toy.numbers import SHIFT
@kernel
def apply(x):
    return near.double(x) + SHIFT
""",
}


class Package:
    """A package of kernels that can be edited, and imported afresh as by a new process."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def forget(self):
        cache._fingerprint.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def start(self):
        self.forget()
        return importlib.import_module("toy.top").apply

    def run(self, value=3):
        """The kernel's answer, and whether it was compiled."""
        apply = self.start()
        return apply(value), bool(apply.stats.cache_misses)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def files(self):
        return sorted(self.folder.parent.glob("cache/*/*"))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    package = Package(tmp_path / "toy")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    yield package
    package.forget()


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        (("top", "+", "-"), -94),
        (("near", "2", "3"), 109),
        (("deep", "1", "5"), 130),
        (("numbers", "100", "200"), 206),
    ],
)
def test_an_edit_to_anything_inside_a_kernel_compiles_it_again(toy, edit, answer):
    assert toy.run() == (106, True)
    toy.edit(*edit)
    assert toy.run() == (answer, True)
    assert toy.run() == (answer, False)
    assert len(toy.files()) == 1


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_for_the_new(toy):
    old = toy.start()
    toy.edit("deep", "1", "5")
    assert old(3) == 106
    assert toy.run() == (130, True)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:500], lambda data: data[:900] + b"\xff" * 9 + data[909:]],
    ids=["empty", "truncated", "altered"],
)
def test_a_damaged_file_is_replaced(toy, damage):
    toy.run()
    (file,) = toy.files()
    file.write_bytes(damage(file.read_bytes()))
    assert toy.run() == (106, True)
    assert toy.run() == (106, False)


def test_a_full_disk_loses_only_the_cache(toy, monkeypatch):
    def write_half(path, data):
        with open(path, "wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert toy.run() == (106, True)
    assert toy.files() == []


def test_processes_that_start_together_keep_each_others_signatures(toy):
    first, second = toy.start(), toy.start()
    assert (first(3), second(0.25)) == (106, 100.5)
    assert (toy.run(3), toy.run(0.25)) == ((106, False), (100.5, False))


def test_disabling_the_compiler_is_refused_by_name(toy, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        toy.start()
