"""Figures at the size in which a paper prints them, so that their lettering is not shrunk."""

from collections.abc import Callable
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from astray.reporting.content import Picture
from astray.reporting.plotting import COLUMN_WIDTH, PAGE_WIDTH

_LETTERING = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 8, "figure.labelsize": 8}


def in_both_sizes(name: str, caption: str, draw: Callable[[float], Figure]) -> list[Picture]:
    """Return a figure at the widths of a page and of a column, so that its lettering is not shrunk in print.

    `draw` takes the width.
    """

    def in_print(width: float) -> Figure:
        with matplotlib.rc_context(_LETTERING):  # type: ignore[arg-type]
            figure = draw(width)
        for axes in figure.axes:
            axes.tick_params(labelsize=7.5)
        return figure

    return [
        Picture(name, caption, partial(in_print, PAGE_WIDTH)),
        Picture(f"{name}-column", caption, partial(in_print, COLUMN_WIDTH)),
    ]
