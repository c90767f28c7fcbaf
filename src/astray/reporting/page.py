"""The page `report.html`, which is one offline file.

Its HTML, style and scripts are in `templates/`.
"""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from astray.analysis.published import CREDIT
from astray.analysis.summary import Summary
from astray.errors import printable
from astray.files import clear_stale, inside, replacing
from astray.reporting.advice import caveats_in_brief, next_step
from astray.reporting.content import Section, listed, short, slug
from astray.reporting.explorer import Sample, abridged, explorer_of, sample_of
from astray.reporting.methods import methods_paragraph
from astray.reporting.opening import opening_of
from astray.reporting.plotting import files_of
from astray.reporting.sections import quality_sections

PAGE = "report.html"
# With the explorer's limit, these leave half a megabyte for the rest.
MOST_IMAGE_BYTES = 4_500_000
MOST_TEXT_BYTES = 2_500_000
_SCRIPTS = ("elements", "downloads", "tree", "trial", "explorer")


class Page(NamedTuple):
    summary: Summary
    sections: Sequence[Section]
    folders: Sequence[str]
    """These are the run folders that a suggested command names."""
    sample: Sample | None = None
    """These are the explorer's trials, if they are not to be drawn from run folders."""


def write_page(page: Page, folder: Path) -> None:
    """Write `report.html`, one offline file under 10 MB, and its figures as files of their own."""
    summary, findings = page.summary, page.summary.findings
    sections = _with_distinct_names([*page.sections, *quality_sections(findings)])
    clear_stale(folder, PAGE)
    clear_stale(figures := inside(folder, "figures"))
    # Where there are checkpoints, their section is the opening.
    opening = opening_of(summary) if findings and not summary.series else None
    drawn = _by_priority(sections)
    if opening and opening.picture:
        drawn.insert(0, Section("", "", [], [opening.picture], caveats=caveats_in_brief(summary.asked_for)))
    images = _write_figures(drawn, figures)
    shown = _sections_that_fit(sections)
    html = template("page.html.j2").render(
        opening=opening,
        next_step=next_step(findings, page.folders),
        title=_title(summary, folder),
        sections=shown,
        left_out=len(sections) - len(shown),
        images=images,
        explorer=explorer_of(findings, page.sample or sample_of(summary.runs)),
        methods=abridged(methods_paragraph(summary), 50_000) if findings else "",
        credit=CREDIT,
        script="\n".join(
            files("astray.reporting").joinpath(f"templates/scripts/{one}.js").read_text("utf-8")
            for one in _SCRIPTS
        ),
    )
    with replacing(folder / PAGE) as file:
        file.write(printable(html).encode())


def _with_distinct_names(sections: Sequence[Section]) -> list[Section]:
    """Return the sections, each with a name that no other has."""
    taken, named = Counter[str](), []
    for section in sections:
        taken[name := section.name or slug(section.title)] += 1
        named.append(replace(section, name=f"{name}--{taken[name]}" if taken[name] > 1 else name))
    return named


def _title(summary: Summary, folder: Path) -> str:
    """Name the run by its models, its experiments and its folder."""
    findings = summary.asked_for
    if not findings:
        return f"An empty shard ({folder.resolve().name})"
    models = list(dict.fromkeys(one.model for one in findings))
    who = (
        listed(short(model, 60, models) for model in models) if len(models) <= 3 else f"{len(models)} models"
    )
    return f"{who}: {listed(one.arm.experiment for one in findings)} ({folder.resolve().name})"


def _by_priority(sections: Sequence[Section]) -> list[Section]:
    """Return the sections in the order in which they get room: the overviews, smallest first, and then the rest."""
    return [one for one in reversed(sections) if one.overview] + [one for one in sections if not one.overview]


def _sections_that_fit(sections: Sequence[Section]) -> list[Section]:
    """Return the sections that the page has room for."""
    room, kept = MOST_TEXT_BYTES, set()
    for section in _by_priority(sections):
        html = template("section.html.j2").render(section=section, images={})
        # Its title stands in the list of contents too.
        size = len(html.encode(errors="replace")) + html.index("<dl>") * 4
        if size <= room:
            room -= size
            kept.add(id(section))
    return [section for section in sections if id(section) in kept]


def _write_figures(sections: Sequence[Section], folder: Path) -> dict[str, str]:
    """Write each picture as PNG and PDF, and give in base 64 the PNGs that the page has room for."""
    room, images = MOST_IMAGE_BYTES, {}
    for picture, section in ((picture, one) for one in sections for picture in one.pictures):
        rendered = files_of(picture, section)
        for suffix, content in rendered.items():
            with replacing(folder / f"{picture.name}.{suffix}") as file:
                file.write(content)
        if len(image := base64.b64encode(rendered["png"]).decode()) <= room:
            room -= len(image)
            images[picture.name] = image
    return images


@cache
def template(name: str) -> Template:
    """Return an HTML template, which escapes all that it is given."""
    loader = PackageLoader("astray.reporting")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["slug"] = slug
    return environment.get_template(name)
