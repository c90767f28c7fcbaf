"""`report.html`, one offline file, and its figures as files of their own."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined

from astray.analysis.published import CREDIT
from astray.files import replacing
from astray.reporting.content import Picture, Section

PAGE = "report.html"


def write_page(sections: Sequence[Section], folder: Path) -> Path:
    images = {
        picture.name: _save(picture, folder / "figures") for one in sections for picture in one.pictures
    }
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    html = templates.get_template("page.html.j2").render(sections=sections, images=images, credit=CREDIT)
    with replacing(folder / PAGE) as file:
        file.write(html.encode())
    return folder / PAGE


def _save(picture: Picture, folder: Path) -> str:
    """Write the PNG and the PDF, and give the PNG in base 64."""
    figure, png, pdf = picture.draw(), io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    figure.set_layout_engine("none")  # The layout is done, and doing it again is slow.
    # Publishers refuse Type 3 fonts; leaving the date out makes equal figures equal files.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    for suffix, content in (("png", png), ("pdf", pdf)):
        with replacing(folder / f"{picture.name}.{suffix}") as file:
            file.write(content.getvalue())
    return base64.b64encode(png.getvalue()).decode()
