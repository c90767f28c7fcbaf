"""`stepwise`, beside the paper's Figure 3."""

from functools import partial

from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.analysis.published import CREDIT, figure_3
from astray.reporting.content import Picture
from astray.reporting.names import title_of
from astray.reporting.plotting import add_legend, draw_curves, new_figure
from astray.reporting.sections.fork_figures import curves_of
from astray.reporting.views.base import ForkView

ABOUT_THE_PUBLISHED = (
    f"restate the counts of {CREDIT}. Those models wrote the whole step, under other worked examples. Their base "
    "curves are the authors' unpublished “neutral” counts, which we read as no cue."
)
_FIGURE_3 = (
    "The paper's Figure 3: among picks at the fork, the share that took the distractor, with 95% intervals. The "
    f"dotted line is chance. The small panels {ABOUT_THE_PUBLISHED}"
)


class StepwiseView(ForkView):
    name = "stepwise"
    opening_note = "In this design more than the distance changes from row to row."

    def limit(self, finding: Finding) -> str:
        return (
            "In this design the forced history, the number of usable premises and the subtrees all change with "
            "distance. A policy that never changes can draw a falling curve, so no curve here shows a change of "
            "strategy. The horizon experiment can tell."
        )

    def picture(self, finding: Finding) -> Picture:
        return Picture("ratio", _FIGURE_3, partial(_beside_the_paper, finding))


def _beside_the_paper(finding: Finding) -> Figure:
    figure = new_figure(10, 4.6)
    grid = figure.add_gridspec(2, 3, width_ratios=(2.1, 1, 1))
    ours = figure.add_subplot(grid[:, 0], ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(ours, curves_of(finding.cells, "ratio"), title=title_of(finding), level=0.5)
    for place, (model, curves) in enumerate(figure_3().items()):
        axes = figure.add_subplot(grid[place // 2, 1 + place % 2], ylim=(0, 1), facecolor="#F5F5F5")
        draw_curves(axes, curves, title=f"{model} (published, n = 300)", level=0.5, small=True)
    add_legend(figure, ours)
    return figure
