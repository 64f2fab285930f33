"""Redraw docs/images by running the examples that make them: `python scripts/draw_pictures.py`.

The report's screenshot needs Chromium on PATH.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

from lineal.report.style import COLOURS

PROJECT = Path(__file__).resolve().parent.parent
STYLE = {
    "axes.prop_cycle": mpl.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 90,
}


def run_examples(page: Path) -> None:
    names: dict[str, object] = {}
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        exec(code, names)
    plt.close("all")


def photograph(report: Path, picture: str) -> None:
    """The page down to its twelfth effect."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 968, "height": 1400}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri())
        last = page.locator(".effects tbody tr").nth(11).bounding_box()
        clip = {"x": 0, "y": 0, "width": 968, "height": last["y"] + last["height"] + 2}
        page.screenshot(path=picture, clip=clip)


def main() -> None:
    mpl.use("agg")
    mpl.rcParams.update(STYLE)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(PROJECT / "examples", "examples")
        for page in ("plots.md", "guide.md"):
            run_examples(PROJECT / "docs" / page)
        photograph(Path("credit.html"), "report.png")
        for picture in Path().glob("*.png"):
            with Image.open(picture) as image:  # A palette makes the file a third of the size.
                small = image.convert("RGB").quantize()
            small.save(PROJECT / "docs" / "images" / picture.name, optimize=True)


if __name__ == "__main__":
    main()
