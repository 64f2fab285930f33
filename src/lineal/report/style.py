"""What every plot shares: its colours, its figure, and users' text shown as they wrote it."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import Formatter, LogLocator, NullLocator

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
GREY = "#6B6B6B"
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")

PANEL = (6.4, 4.2)  # inches


class PageFigure(Figure):
    """A figure whose text a browser will draw, with the fonts of the reader's machine."""


def layout() -> TightLayoutEngine:
    """It measures the labels once; the constrained layout does so twice, which is slow."""
    return TightLayoutEngine(pad=0.6)


def new_axes(count: int = 1, size: tuple[float, float] = PANEL, across: int = 2) -> list[Axes]:
    """Panels on a new figure. It needs no display, but shows in a notebook or by ``plt.show``."""
    across, down = min(count, across), -(-count // across)
    create: Any = Figure
    if sys.modules.keys() & {"matplotlib.pyplot", "ipykernel"}:
        from matplotlib.pyplot import figure as create
    figure = create(figsize=(size[0] * across, size[1] * down), dpi=120, layout=layout())
    return [add_panel(figure, down, across, index + 1) for index in range(count)]


def add_panel(figure: Figure, *place: int) -> Axes:
    axes: Axes = figure.add_subplot(*place)
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])  # Ticks take most of a drawing's time.
    return axes


def axes_or_new(axes: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return new_axes()[0] if axes is None else axes


def shortened(text: str, most: int = 30) -> str:
    """Long names often differ only at their ends, so the middle goes."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most + most // 2 :]}"


def label_axes(axes: Axes, across: str, up: str) -> Axes:
    show_literally(axes.set_xlabel(across), axes.set_ylabel(up))
    return axes


def label_ticks(axis: Axis, names: Sequence[str], room: int = 36) -> None:
    """Names at 0, 1, 2 and so on; slanted, if they need more than ``room`` characters."""
    axis.set_ticks(range(len(names)), names)
    show_literally(*(labels := axis.get_ticklabels()))
    axis.set_ticklabels([label.get_text() for label in labels])  # Or drawing would undo it.
    if isinstance(axis, XAxis) and len(names) * max(map(len, names)) > room:
        crowded: dict[str, Any] = {"rotation": 90, "va": "center"} if 2 * len(names) > room else {}
        for label in labels:
            label.set(**{"rotation": 40, "ha": "right", "rotation_mode": "anchor"} | crowded)


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """Names are put in afterwards, since Matplotlib hides any that starts with an underscore."""
    if entries:
        handles, names = zip(*entries, strict=True)
        usual: dict[str, Any] = {
            "fontsize": "small",
            "handlelength": 1.6,
            "frameon": True,
            "edgecolor": "none",
        }
        key = axes.legend(handles, ["-"] * len(names), **usual | options)
        key.set_in_layout("bbox_to_anchor" in options)  # Any other is inside the axes.
        texts = key.get_texts()
        for text, name in zip(texts, names, strict=True):
            text.set_text(name)
        show_literally(*texts)


class _Plain(Formatter):
    """All the ticks of an axis with the same decimals. Years get no thousands' separator."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.fix_minus(f"{x:,.10g}")

    def format_ticks(self, values: list[float]) -> list[str]:
        values = [float(value) for value in values]
        step = max(values, default=0) - min(values, default=0)
        largest = max(map(abs, values), default=0)
        if not (step and 1e-4 <= largest < 1e12):
            return [self(value if abs(value) > 1e-9 * step else 0.0) for value in values]
        exact = (d for d in range(12) if all(abs(round(v, d) - v) <= 1e-6 * step for v in values))
        comma = "" if min(values) > 1800 and largest < 2200 else ","
        form = f"z{comma}.{next(exact, 12)}f"
        return [self.fix_minus(format(value, form)) for value in values]


def plain_numbers(axis: Axis) -> None:
    """Ticks such as 250,000, with no offset or multiplier hidden in a corner."""
    axis.set_major_formatter(_Plain())
    if isinstance(axis, XAxis) and max(map(abs, axis.get_data_interval())) >= 1e4:
        axis.axes.locator_params("x", nbins=4)


def log_scale(axis: Axis) -> None:
    (axis.axes.set_xscale if isinstance(axis, XAxis) else axis.axes.set_yscale)("log")
    low, high = sorted(axis.get_data_interval())
    narrow = 0 < low < high < 100 * low
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=6))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_locator(NullLocator())


def show_literally(*texts: Text) -> None:
    """Keep ``$x$`` from becoming maths, and find a font for each character.

    A character that no font on this machine has is written as its code, not as a box.
    """
    for text in texts:
        families, shown = list(text.get_fontfamily()), []
        usual = font_manager.findfont(text.get_fontproperties())
        on_page = isinstance(text.get_figure(root=True), PageFigure)
        for character in text.get_text():
            left = character == "\n" or (on_page and character.isprintable())
            if not (left or _has(usual, character)):
                family = _family_with(character) if character.isprintable() else None
                families += [family] if family else []
                character = character if family else ascii(character)[1:-1]
            shown.append(character)
        text.set_text("".join(shown))
        text.set(parse_math=False, usetex=False, fontfamily=list(dict.fromkeys(families)))


def _has(path: str, character: str) -> bool:
    return bool(font_manager.get_font(path).get_char_index(ord(character)))


@cache
def _family_with(character: str) -> str | None:
    # Matplotlib's own list of fonts is cached on disk, and misses those installed since.
    bundled = font_manager.findSystemFonts([f"{mpl.get_data_path()}/fonts/ttf"])
    for path in [*sorted(font_manager.findSystemFonts()), *sorted(bundled)]:
        with suppress(OSError, RuntimeError):  # Bitmap and damaged fonts cannot be drawn.
            name = font_manager.get_font(path).family_name
            # A "last resort" font has a box for everything.
            if _has(path, character) and "LastResort" not in name.replace(" ", ""):
                font_manager.fontManager.addfont(path)
                return name
    return None
