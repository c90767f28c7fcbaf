"""From a picture to its files. Each has its caveats in the image, since it may go on a slide alone."""

import io
import textwrap
import warnings

import matplotlib
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from astray.reporting import colours
from astray.reporting.content import Picture, Section

_LINE = 0.14
"""The height of a caveat's line, in inches."""


def files_of(picture: Picture, section: Section) -> dict[str, bytes]:
    """By suffix."""
    return render(picture.draw(), section.caution)


def render(figure: Figure, caution: str) -> dict[str, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    width, height = figure.get_size_inches()
    figure.set_dpi(min(300, 1500 / width))  # Before the layout, which measures text in pixels.
    lines = textwrap.wrap(caution, int(17 * width))
    # Publishers refuse Type 3 fonts; leaving the date out makes equal figures equal files.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It would come for every figure.
        _fix_layout(figure)
        # The caveat hangs below the figure, so that no layout has to make room for it.
        figure.text(0.01, 0, "\n".join(lines), va="top", size=7, color=colours.CAUTION, parse_math=False)
        frame = Bbox([[0, -_LINE * len(lines)], [width, height]])
        figure.savefig(png, format="png", dpi=figure.dpi, bbox_inches=frame)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None}, bbox_inches=frame)
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _fix_layout(figure: Figure) -> None:
    """Lay it out once, which is slow, and keep the legends from following a larger frame."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
