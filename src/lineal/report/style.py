"""What every plot shares: its colours, its figure, and users' text shown as they wrote it."""

from contextlib import suppress
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
GREY = "#6B6B6B"
DASHES = ("-", "--", "-.", ":")

PANEL = (6.4, 4.8)  # inches


def new_axes(count: int = 1) -> list[Axes]:
    """Panels on a new figure, two to a row. It bypasses pyplot, and so needs no display."""
    across, down = min(count, 2), (count + 1) // 2
    figure = Figure((PANEL[0] * across, PANEL[1] * down), dpi=120, layout="constrained")
    panels = [figure.add_subplot(down, across, index + 1) for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def axes_or_new(axes: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return new_axes()[0] if axes is None else axes


def show_literally(*texts: Text) -> None:
    """Keep ``$x$`` from becoming maths, and find a font for each character.

    A character that no font on this machine has is written as its code, not as a box.
    """
    for text in texts:
        families, shown = list(text.get_fontfamily()), []
        usual = font_manager.findfont(text.get_fontproperties())
        for character in text.get_text():
            if character != "\n" and not _has(usual, character):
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
