"""The report's pictures, as SVG files to embed, each with a caption that says how to read it."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes

from lineal.report import curves, errors, shapes
from lineal.report.predictions import Predictions
from lineal.report.style import COLOURS, PageFigure, add_panel, layout
from lineal.report.subjects import TableSubject
from lineal.selection.diagnosis import Diagnosis
from lineal.tables.model_file import ModelFile
from lineal.tables.names import number

MOST_EFFECTS = 12
_WIDE, _SMALL = (4.3, 3.2), (2.3, 1.7)  # inches
_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "lineal",  # the same model gives the same file
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial", "sans-serif"],
    "axes.edgecolor": "#8A9199",
    "xtick.color": "#4A525A",
    "ytick.color": "#4A525A",
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global.


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def _embedded(count: int, small: bool, draw: Callable[[list[Axes]], object]) -> list[str]:
    style = ["default", _STYLE | {"font.size": 8.5 if small else 9.5}]
    with _DRAWING, mpl.style.context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        size = _SMALL if small else _WIDE
        figures = [PageFigure(size) for _ in range(count)]
        draw([add_panel(figure, 1, 1, 1) for figure in figures])
        files = [io.BytesIO() for _ in figures]
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        for figure, file in zip(figures, files, strict=True):
            layout().execute(figure)  # As the figure's own, it would cause a trial drawing.
            figure.savefig(file, format="svg", dpi=200, metadata=blank)
    return [f"data:image/svg+xml;base64,{base64.b64encode(f.getvalue()).decode()}" for f in files]


def _picture(title: str, caption: str, draw: Callable[[Axes], object]) -> Picture:
    return Picture(title, caption, _embedded(1, False, lambda panels: draw(panels[0]))[0])


def effect_pictures(content: ModelFile) -> tuple[list[Picture], list[tuple[str, str]]]:
    """A picture for each of the most important variables; with several classes, their colours."""
    subject = TableSubject(content)
    variables, labels = subject.variables[:MOST_EFFECTS], content.target.labels

    def draw(panels: list[Axes]) -> None:
        shapes.draw_effects(subject, variables, panels)
        for axes in panels:  # The page has the titles and the key, where they can wrap.
            axes.set(xlabel="", ylabel="")
            if (key := axes.get_legend()) is not None:
                key.remove()
            # Slanted names get room of their own, so that every panel is the same height.
            ticks = axes.get_xticklabels()
            slant = max(
                len(one.get_text()) * np.sin(np.radians(one.get_rotation())) for one in ticks
            )
            if slant and (figure := axes.get_figure(root=True)):
                figure.set_figheight(_SMALL[1] + 0.065 * slant - 0.05)

    sources = _embedded(len(variables), True, draw)
    titles = map(shapes.effect_title, variables)
    pictures = [Picture(title, "", at) for title, at in zip(titles, sources, strict=True)]
    drawn = [labels[k] for k in shapes.drawn_outputs(subject.outcome)] if len(labels) > 2 else []
    return pictures, list(zip(drawn, COLOURS, strict=False))


def error_pictures(found: Predictions) -> list[Picture]:
    return [
        _picture(title, caption, partial(draw, found))
        for title, caption, draw in (_for_classes if found.outcome.classes else _for_numbers)(found)
    ]


_Plan = list[tuple[str, str, Callable[[Predictions, Axes], Axes]]]


def _for_numbers(found: Predictions) -> _Plan:
    misses = np.abs(found.actual - found.predicted[:, 0])
    half, most = np.quantile(misses, [0.5, 0.9], weights=found.weights, method="inverted_cdf")
    sizes = (
        f"Half of the predictions are within {number(half, 3)}, and 90% within {number(most, 3)}."
    )
    shape = "A bend in the line calls for --degree 2"
    shape += "." if found.logged else "; a widening cloud, for --log-target."
    return [
        ("Predicted against actual", sizes, errors.draw_predicted),
        ("Residuals", f"A level band is healthy. {shape}", errors.draw_residuals),
    ]


def _for_classes(found: Predictions) -> _Plan:
    outcome, cells = found.outcome, found.confusion()
    right = f"{cells.trace() / cells.sum():.1%} of rows are classed rightly."
    shares = "Shares are of each actual class."
    plan: _Plan = [("Confusion matrix", f"{right} {shares}", errors.draw_confusion)]
    if np.count_nonzero(found.totals()) < 2:
        return plan
    some = "Each class" if len(outcome.classes) <= len(COLOURS) else "Each of the commonest classes"
    each = f" {some} is set against the rest." if len(outcome.classes) > 2 else ""
    honest = "On the diagonal, a probability means what it says: 30% comes true 3 times in 10."
    ranks = "The nearer the top left corner, the better the rows are ranked."
    trade = "Finding more of a class, to the right, means being wrong more often."
    plan = [
        ("Calibration", honest, errors.draw_calibration),
        *plan,
        ("ROC curve", ranks + each, errors.draw_roc),
        ("Precision and recall", trade, errors.draw_precision_recall),
    ]
    if len(outcome.classes) == 2:
        prices = "Give your own prices, as in --cost fn=5,fp=1, and the threshold follows them."
        overlap = "The less the two classes overlap, the fewer errors any threshold makes."
        plan.append(("Predicted probabilities", overlap, errors.draw_probabilities))
        plan.append(("Cost against threshold", prices, errors.draw_cost))
    return plan


def curve_pictures(found: Diagnosis, content: ModelFile) -> list[Picture]:
    captions = {
        "Learning curve": "While a gap remains between the lines, more rows can help.",
        "Penalty curve": "Left of the minimum the model underfits; right of it, it overfits.",
        "Degree curve": "A clear fall to the right means that curves or interactions matter.",
    }
    pictures = []
    for title, curve in zip(captions, (found.learning, found.penalty, found.degree), strict=True):
        if curve is not None:
            caption = captions[title] + (f" Shown: {curve.note}." if curve.note else "")
            pictures.append(
                _picture(title, caption, partial(curves.draw_curve, curve, found.metric))
            )
    if found.path is not None and len(found.path.x) > 1 and found.path.names:
        draw = partial(curves.draw_path, found.path, "alpha", outputs=content.target.labels)
        caption = "Terms that grow first, under the strongest penalty, carry the most signal."
        pictures.append(_picture("Coefficient path", caption, draw))
    return pictures
