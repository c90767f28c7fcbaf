"""`stepwise`, beside the paper's Figure 3."""

from astray.analysis.findings import Finding
from astray.reporting.content import Picture
from astray.reporting.sections.fork_figures import ratio_picture_beside_the_paper
from astray.reporting.views.base import ForkView


class StepwiseView(ForkView):
    """This shows `stepwise` beside the paper's Figure 3."""

    opening_note = "In this design more than the distance changes from row to row."

    def limit(self, finding: Finding) -> str:
        return (
            "In this design the forced history, the number of usable premises and the subtrees all change with "
            "distance. A policy that never changes can draw a falling curve, so no curve here shows a change of "
            "strategy. The horizon experiment can tell."
        )

    def picture(self, finding: Finding) -> Picture:
        return ratio_picture_beside_the_paper(finding)
