"""`crowded`, where effects are in the cued distractor's share."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astray.analysis.findings import Finding
from astray.experiments.crowded import CrowdedExperiment
from astray.reporting import colours
from astray.reporting.content import Picture, Statement
from astray.reporting.names import title_of
from astray.reporting.plotting import add_legend, new_figure
from astray.reporting.views.stepwise import StepwiseView

_CROWDED = (
    "The paper's Figures 4 and 5: how often each kind of premise was picked, with one cued and eight plain "
    "distractors at each fork. In base, “cued” is the distractor that takes the cue in the twins."
)
_KINDS = {
    "right": colours.BLUE,
    "cued distractor": colours.VERMILION,
    "plain distractor": "#F0C27B",
    "other or none": "#DDDDDD",
}


class CrowdedView(StepwiseView):
    name, measures = "crowded", ("cued_share", "cued_preference")
    picks_note = "Cued share is the cued distractor's share of distractor picks; chance is 1/9."
    opening_note = (
        "Only one of the nine wrong turns has the cue. Verdicts rest on its share, which no bar shows. "
        + StepwiseView.opening_note
    )

    def statements(self, finding: Finding) -> list[Statement]:
        words = (
            "Effects here are in the cued distractor's share among the nine distractors, where chance is 1/9. "
            "That distractor also has more premises under it than the plain ones, so it is judged against base."
        )
        return [*super().statements(finding), Statement("Crowded", words)]

    def picture(self, finding: Finding) -> Picture:
        return Picture("picks", _CROWDED, partial(_crowded, finding))

    def chance(self, finding: Finding) -> float:
        cued = finding.panel.measure != finding.panel.leaning
        return 1 / (1 + CrowdedExperiment.plain_distractors) if cued else finding.chance


def _crowded(finding: Finding) -> Figure:
    figure, conditions = new_figure(10, 4), finding.panel.conditions
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    figure.supylabel("Picks", fontsize=10)
    for place, condition in enumerate(conditions, 1):
        axes = figure.add_subplot(1, len(conditions), place, xlabel="Distance")
        draw_picks(axes, finding, condition)
        axes.set_title(condition, fontsize=10, parse_math=False)
    add_legend(figure, figure.axes[0])
    return figure


def draw_picks(axes: Axes, finding: Finding, condition: str) -> None:
    cells = [cell for cell in finding.cells if cell.condition == condition]
    right, wrong, cued = (
        np.array([finding.panel.column(name, condition, cell.distance).sum() for cell in cells])
        for name in ("right", "distractor", "cued_share")
    )
    heights = np.array([right, cued, wrong - cued, np.array([cell.n for cell in cells]) - right - wrong])
    for (kind, colour), height, top in zip(_KINDS.items(), heights, heights.cumsum(axis=0), strict=True):
        axes.bar(
            [str(cell.distance) for cell in cells], height, bottom=top - height, color=colour, label=kind
        )
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
