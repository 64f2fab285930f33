"""The report as headless Chromium shows it: on a desk, on a phone and on paper."""

import base64
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NAMES = ["<script>document.title=1</script>", "$x$", "面积", 'a & "b"', "{{ 1 }}", "long_" * 30]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a model's report; and afterwards, check that it fetched nothing and broke nothing."""
    page, path, complaints = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda one: one.url.startswith("data:") or complaints.append(one.url))

    def opened(model, rows):
        model.report(path, rows)
        page.goto(path.as_uri())
        return page

    yield opened
    assert complaints == [path.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for width in (1200, 700, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 8
    page.close()


@pytest.mark.parametrize(
    ("file", "target", "pictures"),
    [
        ("credit.csv", "Status", {"Calibration", "Cost against threshold", "Amount"}),
        ("penguins.csv", "body_mass_g", {"Residuals", "Degree curve", "sex"}),
        ("penguins.csv", "species", {"Confusion matrix", "Coefficient path", "island"}),
    ],
)
def test_the_sections_come_in_order(show, fit, examples, file, target, pictures):
    page = show(fit(examples / file, target), examples / file)
    assert target in page.inner_text("h1") and page.inner_text(".word") == "Verdict: good"
    sections = [one.get_attribute("id") for one in page.locator("section").all()]
    assert sections[:-6] in ([], ["warnings"])
    assert sections[-6:] == ["scores", "effects", "errors", "curves", "columns", "reproduce"]
    assert pictures < set(page.locator("figcaption").all_inner_texts())


def test_names_appear_as_typed(show, fit):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(200, len(NAMES))), schema=NAMES)
    classes = np.array(NAMES[1:])[rows.to_numpy()[:, 1:].argmax(axis=1)]
    rows = rows.with_columns(pl.Series("</title><b>y", classes))
    page = show(fit(rows, "</title><b>y", alpha=0.1), rows)
    assert "</title><b>y" in page.title() and page.locator("script").count() == 0
    for place in (".effects tbody .name", ".columns .name", "figcaption"):
        assert set(NAMES) <= set(page.locator(place).all_inner_texts())
    source = page.get_attribute("img[alt='Chart: Confusion matrix']", "src")
    picture = ElementTree.fromstring(base64.b64decode(source.split(",")[1]))
    assert set(NAMES[1:5]) < set(picture.itertext())


def test_two_thousand_terms_stay_readable(show, fit):
    random = np.random.default_rng(0)
    shop, x = np.arange(40_000) % 2000, random.normal(size=40_000)
    y = random.normal(size=2000)[shop] + x + random.normal(size=40_000)
    rows = pl.DataFrame({"shop": [f"shop {one}" for one in shop], "x": x, "y": y})
    page = show(fit(rows, "y", alpha=1e-4, cv=3), None)
    assert page.locator(".effects tbody tr").count() == 2000
    assert page.evaluate("document.body.scrollHeight") < 6000


def test_a_notebook_shows_the_model_and_keeps_its_own_style(browser, table, fit):
    model = fit(table.rename({"a": NAMES[0]}), "sold", drop="amount,size")
    page = browser.new_page()
    page.set_content(f"<p id='own'>text</p>{model._repr_html_()}")
    assert "Verdict: good" in page.inner_text(".verdict") and NAMES[0] in page.inner_text(
        ".effects"
    )
    assert page.evaluate("getComputedStyle(own).marginTop") == "16px"
