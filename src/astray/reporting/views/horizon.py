"""`horizon`: how far the model plans, from a sweep."""

from astray.analysis.findings import Finding
from astray.reporting.content import Picture, Statement
from astray.reporting.sections import horizon_figures, horizon_words
from astray.reporting.views.base import ForkView


class HorizonView(ForkView):
    name = "horizon"
    picks_note = "Each problem is asked once for each branch, so n counts questions."

    def statements(self, finding: Finding) -> list[Statement]:
        return horizon_words.statements(finding, finding.reach) if finding.reach else []

    def pictures(self, finding: Finding) -> list[Picture]:
        return [*horizon_figures.pictures(finding), *super().pictures(finding)]
