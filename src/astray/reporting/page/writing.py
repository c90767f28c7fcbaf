"""`report.html`, one offline file under 10 MB, and its figures as files of their own."""

import base64
import io
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.figure import Figure

from astray.analysis.published import CREDIT
from astray.analysis.study import Analysis
from astray.files import clear_stale, inside, replacing
from astray.reporting.content import Picture, Section
from astray.reporting.methods import methods_paragraph
from astray.reporting.page.explorer import explorer_of
from astray.reporting.page.opening import opening_of
from astray.reporting.page.sample import Sample, sample_of
from astray.reporting.sections.quality import quality_sections
from astray.runs.cases import cut

PAGE = "report.html"
# With the explorer's limit, these leave half a megabyte for the rest.
MOST_IMAGE_BYTES = 4_500_000
MOST_TEXT_BYTES = 2_500_000


class Page(NamedTuple):
    analysis: Analysis
    sections: Sequence[Section]
    sample: Sample | None = None
    """The explorer's trials, if they are not to be drawn from run folders."""


def write_page(page: Page, folder: Path) -> Path:
    analysis, findings = page.analysis, page.analysis.findings
    sections = [*page.sections, *quality_sections(findings)]
    clear_stale(folder, PAGE)
    clear_stale(figures := inside(folder, "figures"))
    images = _images([picture for one in _by_claim(sections) for picture in one.pictures], figures)
    shown = _fitting(sections)
    html = _template("page.html.j2").render(
        # Where there are checkpoints, their section is the opening.
        opening=opening_of(findings) if findings and not analysis.series else None,
        title=_title(page.sections),
        sections=shown,
        left_out=len(sections) - len(shown),
        images=images,
        explorer=explorer_of(findings, page.sample or sample_of(analysis.runs)),
        methods=cut(methods_paragraph(analysis), 50_000) if findings else "",
        credit=CREDIT,
        style=files(__package__).joinpath("page.css").read_text("utf-8"),
        script=files(__package__).joinpath("explorer.js").read_text("utf-8"),
    )
    with replacing(folder / PAGE) as file:
        file.write(html.encode(errors="replace"))
    return folder / PAGE


@cache
def _template(name: str) -> Template:
    loader = PackageLoader(__package__, ".")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(name)


def _title(sections: Sequence[Section]) -> str:
    leading = [one for one in sections if one.overview] or sections
    return leading[0].title if leading else "an empty shard"


def _by_claim(sections: Sequence[Section]) -> list[Section]:
    """The sections in the order in which they get room: overviews from the last (the smallest), then the rest."""
    return [one for one in reversed(sections) if one.overview] + [one for one in sections if not one.overview]


def _fitting(sections: Sequence[Section]) -> list[Section]:
    """The sections that the page has room for."""
    room, kept = MOST_TEXT_BYTES, set()
    for section in _by_claim(sections):
        html = _template("section.html.j2").render(section=section, images={})
        # Its title stands in the list of contents too.
        size = len(html.encode(errors="replace")) + html.index("<dl>") * 4
        if size <= room:
            room -= size
            kept.add(id(section))
    return [section for section in sections if id(section) in kept]


def _images(pictures: Sequence[Picture], folder: Path) -> dict[str, str]:
    """Write each as PNG and PDF, and give in base 64 the PNGs that the page has room for."""
    room, images = MOST_IMAGE_BYTES, {}
    for picture in pictures:
        rendered = render(picture.draw())
        for suffix, content in rendered.items():
            with replacing(folder / f"{picture.name}.{suffix}") as file:
                file.write(content)
        if len(image := base64.b64encode(rendered["png"]).decode()) <= room:
            room -= len(image)
            images[picture.name] = image
    return images


def render(figure: Figure) -> dict[str, bytes]:
    png, pdf = io.BytesIO(), io.BytesIO()
    # Publishers refuse Type 3 fonts; leaving the date out makes equal figures equal files.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It would come for every figure.
        figure.savefig(png, format="png", dpi=150)
        figure.set_layout_engine("none")  # The layout is done, and doing it again is slow.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
