"""The page `report.html`, which is one offline file, and the verdict that opens it.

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

from astray.analysis.findings import MOST_POINTS, Finding, group_neighbours
from astray.analysis.published import CREDIT
from astray.analysis.summary import Summary
from astray.errors import printable
from astray.files import clear_stale, inside, replacing
from astray.observations import WHOLE, Outcome
from astray.reporting.advice import caveats_in_brief, caveats_in_full, next_step
from astray.reporting.calls import episodes_in_words, first_call_statements
from astray.reporting.comparison import all_horizons_pictures
from astray.reporting.content import Picture, Section, Statement, caution, counted, names_of, short, slug
from astray.reporting.controls import failures_in_words
from astray.reporting.explorer import Sample, abridged, explorer_of, sample_of
from astray.reporting.methods import methods_paragraph
from astray.reporting.plotting import files_of
from astray.reporting.sections import quality_sections, view_of
from astray.reporting.wording import (
    VERDICT_MEANINGS,
    horizon_in_a_sentence,
    limits_in_full,
    ranking_in_words,
    second_horizon,
    thinking_on_all_cues,
    verdict_meaning,
)
from astray.stats.panel import Cell, cells_of, panel_of
from astray.task.heuristics import BASE, cue_of, parts_of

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
    images = _write_figures(_by_priority(sections), figures)
    shown = _sections_that_fit(sections)
    # Where there are checkpoints, their section is the opening.
    opening = opening_of(summary) if findings and not summary.series else None
    html = template("page.html.j2").render(
        opening=opening,
        leading=opening.picture.name if opening and opening.picture else "",
        next_step=next_step(findings, page.folders),
        title=_title(page.sections),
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


def _title(sections: Sequence[Section]) -> str:
    leading = [one for one in sections if one.overview] or sections
    return leading[0].title if leading else "an empty shard"


def _by_priority(sections: Sequence[Section]) -> list[Section]:
    """Return the sections in the order in which they get room: the overviews, smallest first, and then the rest."""
    return [one for one in reversed(sections) if one.overview] + [one for one in sections if not one.overview]


def _sections_that_fit(sections: Sequence[Section]) -> list[Section]:
    """Return the sections that the page has room for."""
    room, kept = MOST_TEXT_BYTES, set()
    for section in _by_priority(sections):
        html = template("section.html.j2").render(section=section, images={}, leading="")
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


MOST_SHOWN = 6
_NO_HORIZONS = "To rank the models, each needs a horizon, which astray measure finds."
_CUES = {
    BASE: "no cue",
    "overlap": "the wrong turn has the goal's name in it",
    "position": "the wrong turn comes before the right step in the text",
    "negative": "the wrong turn is a denial, which should repel",
    "negation": "the wrong turn ends in a negated aside",
    "placebo": "the wrong turn has someone else's name",
    "recency": "the wrong turn comes after the right step in the text",
}
_AT_A_FORK = {
    "right": "right step",
    "wrong": "wrong turn",
    "other": "something else",
    "lost": "no usable reply",
}
_IN_A_SOLUTION = _AT_A_FORK | {"right": "no wrong turn", "other": "invented, or cannot tell"}


class Bar(NamedTuple):
    label: str
    n: int
    counts: dict[str, int]
    """The keys are `right`, `wrong`, `other` and `lost`."""


class BarPanel(NamedTuple):
    title: str
    note: str
    bars: list[Bar]


class Opening(NamedTuple):
    """This is the top of the page: the verdict and one figure, for a reader who is new to all this."""

    model: str
    """This is empty if there are several models."""
    lead: str
    """This says who plans farther, if there are several to compare."""
    picture: Picture | None
    """This shows their horizons."""
    verdicts: list[Statement]
    cautions: list[str]
    title: str
    kinds: dict[str, str]
    panels: list[BarPanel]
    caption: str
    caution: str
    """This stands under the bars, which may be copied without the rest."""


def opening_of(summary: Summary) -> Opening:
    findings = summary.asked_for
    named = sorted(
        zip(names_of(findings), findings, strict=True),
        key=lambda one: (one[1].arm.rewards != "none", one[1].arm.design.rank),
    )
    lead = named[0][1]
    named = [one for one in named if one[1].arm.rewards == lead.arm.rewards]
    if len(named) > MOST_SHOWN:
        names = {id(one): name for name, one in named}
        named = [(names[id(one)], one) for one in summary.ranking.by_prominence([one for _, one in named])]
        lead = named[0][1]
    shown = named[:MOST_SHOWN]
    alone = len({one.model for one in findings}) == 1
    cautions = [
        statement.words if alone else f"{one.model[:200]}: {statement.words}"
        for _, one in shown
        for statement in caveats_in_full(one)
    ]
    if len(named) > len(shown):
        cautions.append(f"These are {len(shown)} of {len(named)} sets of results. The rest follow.")
    statements = [
        Statement(
            f"{name if len(findings) > 1 else one.arm.experiment}, {counted(one.problems, 'problem')}",
            _verdict(one, summary),
        )
        for name, one in shown
    ]
    peers = [(name, one) for name, one in shown if one.arm.experiment == lead.arm.experiment]
    source = f"From the {lead.arm.experiment} experiment. " if len(peers) < len(shown) else ""
    horizons = all_horizons_pictures(findings) if len(findings) > 1 else []
    return Opening(
        lead.model[:200] if alone else "",
        ranking_in_words(summary) or ("" if alone else _NO_HORIZONS),
        horizons[0] if horizons else None,
        statements,
        list(dict.fromkeys(cautions)),
        _bars_title(lead),
        _IN_A_SOLUTION if lead.arm.free else _AT_A_FORK,
        _panels(peers),
        source + _bars_caption([one for _, one in peers]),
        caution(caveats_in_brief([one for _, one in peers])),
    )


def _verdict(finding: Finding, summary: Summary) -> str:
    words = [horizon_in_a_sentence(finding, finding.reach)] if finding.reach else []
    if failures := failures_in_words(finding, second_horizon(finding, summary)):
        words.append(failures)
    words += [statement.words for statement in first_call_statements(finding)]
    if finding.arm.free and finding.arm.has_tools:
        words.append(episodes_in_words(finding.cells[0]))
    for verdict in VERDICT_MEANINGS:
        # Cues share a sentence only if the same limits follow it.
        by_limits: dict[tuple[str, ...], list[str]] = {}
        for cue in finding.cues:
            if cue.verdict == verdict:
                by_limits.setdefault(tuple(limits_in_full(cue)), []).append(cue.name)
        for limits, names in by_limits.items():
            words += [verdict_meaning(verdict, names), *limits]
    if note := thinking_on_all_cues(finding):
        words.append(f"Those are its answers; {note}.")
    return " ".join(words) or "No cue was set against a plain problem, so there is no verdict."


def _bars_title(lead: Finding) -> str:
    if lead.arm.free:
        return "How often did the model's solution take a wrong turn?"
    return "Which way did the model go at the fork, by how many steps were left?"


def _bars_caption(peers: Sequence[Finding]) -> str:
    lead = peers[0]
    words = "Each bar is all of the n replies in its row. The tables below have the counts and 95% intervals."
    if lead.arm.free:
        return words
    chances = list(dict.fromkeys(f"{one.chance:.0%}" for one in peers))
    guess = f"A guess between the fork's sentences takes a wrong turn {' or '.join(chances)} of the time"
    if len(chances) > 1:
        guess += ", by the number of branches"
    scored = [one.panel.scored for one in peers]
    if any(scored):
        choice = "A choice" if all(scored) else "Under the score protocol, a choice"
        words += f" {choice} is the most probable sentence; effects use the exact probabilities."
    return f"{guess}. {words} {view_of(lead).opening_note}".rstrip()


def _panels(peers: Sequence[tuple[str, Finding]]) -> list[BarPanel]:
    """Return the panels of bars. Several arms are set side by side without a cue, and a single one under each cue."""
    if len(peers) == 1:
        [(_, lead)] = peers
        return [_bar_panel(name[:60], lead, name) for name in lead.arm.conditions]
    every = [name for name, _ in peers]
    return [_bar_panel(short(name, 70, every), one, one.arm.conditions[0]) for name, one in peers]


def _bar_panel(title: str, finding: Finding, condition: str) -> BarPanel:
    cells = [cell for cell in finding.cells if cell.condition == condition and cell.n]
    note = "the same cue, on the right step" if condition != cue_of(condition) else _CUES.get(condition, "")
    cue = finding.cue(cue_of(condition))
    if cue and cue.trend.screen and cue.trend.screen.beside:
        cells = _cells_among_other_cues(finding, condition)
        note = "; ".join(filter(None, [note, "other cues are on either side"]))
    groups = group_neighbours(sorted(cell.distance for cell in cells), MOST_POINTS)[::-1]
    return BarPanel(
        title, note, [_bar([cell for cell in cells if cell.distance in group]) for group in groups]
    )


def _cells_among_other_cues(finding: Finding, condition: str) -> list[Cell]:
    """Return the cells of the trials that have this condition beside just the cues that it was last screened with."""
    cue = finding.cue(cue_of(condition))
    assert cue is not None
    assert cue.trend.screen is not None
    group = {cue.name, *cue.trend.screen.beside}
    trials = [
        one._replace(condition=condition)
        for one in finding.observations
        if condition in (parts := parts_of(one.condition)) and set(map(cue_of, parts)) == group
    ]
    return cells_of(panel_of(trials, [condition])) if trials else []


def _bar(cells: Sequence[Cell]) -> Bar:
    """Return one bar for the cells of neighbouring distances, of which the farthest is first."""
    outcomes: dict[str, Outcome] = {"right": "right", "wrong": "distractor", "other": "other"}
    counts = {kind: sum(cell.counts[outcome] for cell in cells) for kind, outcome in outcomes.items()}
    far, n = cells[0].distance, sum(cell.n for cell in cells)
    label = "" if far == WHOLE else counted(far, "step")
    if len(cells) > 1:
        label = f"{cells[-1].distance}–{label}"
    return Bar(label, n, counts | {"lost": n - sum(counts.values())})
