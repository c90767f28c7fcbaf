"""The paper's Figures 3, 4 and 5, with a panel for each model."""

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.analysis.published import figure_3
from astray.reporting.content import Section
from astray.reporting.joint.settings import joint_section
from astray.reporting.joint.sizes import in_both_sizes
from astray.reporting.names import findings_by_row
from astray.reporting.plotting import (
    COLUMN_WIDTH,
    DISTANCE_LABEL,
    Curves,
    add_legend,
    draw_curves,
    new_figure,
    styles_of,
)
from astray.reporting.sections.fork_figures import ABOUT_THE_PUBLISHED, RATIO_CAPTION, curves_of, draw_picks

_Panels = Mapping[str, Callable[[Axes], None]]
"""Each panel has a title, and a function that draws it."""


def paper_figures(findings: Sequence[Finding], *, published: bool) -> list[Section]:
    return [
        section
        for experiment, figures in _FIGURES.items()
        if (own := [one for one in findings if one.arm.experiment == experiment])
        for section in figures(own, published)
    ]


def _ratio_figure(findings: Sequence[Finding], published: bool) -> Iterator[Section]:
    curves = {title: curves_of(one.cells, "ratio") for title, one in _titled(findings).items()}
    curves |= {f"{model} (published)\nn = 300": its for model, its in figure_3().items() if published}
    styles = styles_of([condition for its in curves.values() for condition in its])
    panels = {title: partial(_draw_ratios, curves=its, styles=styles) for title, its in curves.items()}
    caption = f"{RATIO_CAPTION} The published panels {ABOUT_THE_PUBLISHED}" if published else RATIO_CAPTION
    yield _figure_section(3, caption, findings, partial(_grid, panels, "Ratio of distractor picks"))


def _pick_figures(findings: Sequence[Finding], _published: bool) -> Iterator[Section]:
    for number, cue in ((4, "overlap"), (5, "position")):
        if own := [one for one in findings if cue in one.arm.conditions]:
            bars = {
                title: partial(draw_picks, finding=one, condition=cue) for title, one in _titled(own).items()
            }
            caption = f"How often each kind of premise was picked, with one {cue} and eight plain distractors a fork."
            yield _figure_section(number, caption, own, partial(_grid, bars, "Picks"))


_FIGURES: dict[str, Callable[[Sequence[Finding], bool], Iterator[Section]]] = {
    "stepwise": _ratio_figure,
    "crowded": _pick_figures,
}
"""These make the paper's figures of each of its experiments."""


def _figure_section(
    number: int, caption: str, findings: Sequence[Finding], draw: Callable[[float], Figure]
) -> Section:
    pictures = in_both_sizes(
        name := f"figure-{number}", f"{caption} After the paper's Figure {number}.", draw
    )
    return joint_section(name, findings, pictures=pictures)


def _titled(findings: Sequence[Finding]) -> dict[str, Finding]:
    return {
        f"{textwrap.fill(name, 22)}\nn = {one.problems:,}{', off task' if one.off_task else ''}": one
        for name, [one, *_] in findings_by_row(findings).items()
    }


def _draw_ratios(axes: Axes, curves: Curves, styles: Mapping[str, tuple[str, str]]) -> None:
    draw_curves(axes, curves, title="", level=0.5, small=True, styles=styles)
    axes.set_ylim(0, 1)


def _grid(panels: _Panels, measure: str, width: float) -> Figure:
    rows = math.ceil(len(panels) / (2 if width == COLUMN_WIDTH else 4))
    columns = math.ceil(len(panels) / rows)
    lines = max(title.count("\n") for title in panels)
    figure = new_figure(width, 0.75 + rows * (1.45 + 0.13 * lines))
    for place, (title, draw) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, place + 1)
        draw(axes)
        axes.set_title(title, parse_math=False)
        label = DISTANCE_LABEL if columns == 1 else "Steps left"
        axes.set_xlabel(label if place + columns >= len(panels) else "")
        if place % columns == 0:
            axes.set_ylabel(measure)
    add_legend(figure, *figure.axes)
    return figure
