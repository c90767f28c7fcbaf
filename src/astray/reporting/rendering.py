"""From a picture to its files. Each has its caveats in the image, since it may go on a slide alone."""

import io
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from astray.reporting import colours
from astray.reporting.content import Picture, Section

_LINE = 0.14
"""This is the height of a line of the caution, in inches."""


def files_of(
    picture: Picture, section: Section, suffixes: Sequence[str] = ("png", "pdf")
) -> dict[str, bytes]:
    """Draw a picture, and return the content of its files by suffix."""
    return render(picture.draw(), section.caution, suffixes)


def render(figure: Figure, caution: str, suffixes: Sequence[str]) -> dict[str, bytes]:
    """Return a figure's files by suffix. The caution is in the image, since that may go on a slide alone."""
    width, height = figure.get_size_inches()
    figure.set_dpi(min(300, 1500 / width))  # The layout measures text in pixels, so this comes first.
    for axes in figure.axes:
        if not axes.images:
            axes.spines[["top", "right"]].set_visible(False)
    lines = textwrap.wrap(caution, int(17 * width))
    files = {}
    # Publishers refuse Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It would come for every figure.
        _fix_layout(figure)
        # The caution hangs below the figure, so that no layout has to make room for it.
        figure.text(0.01, 0, "\n".join(lines), va="top", size=7, color=colours.CAUTION, parse_math=False)
        frame = Bbox([[0, -_LINE * len(lines)], [width, height]])
        for suffix in suffixes:
            file = io.BytesIO()
            # Without a date, equal figures give equal files.
            metadata = {"CreationDate": None} if suffix == "pdf" else None
            figure.savefig(file, format=suffix, dpi=figure.dpi, metadata=metadata, bbox_inches=frame)
            files[suffix] = file.getvalue()
    return files


def _fix_layout(figure: Figure) -> None:
    """Lay a figure out once, which is slow, and keep its legends from following a larger frame."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
