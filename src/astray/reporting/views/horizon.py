"""`horizon`: how far the model plans, from a sweep."""

from astray.analysis.findings import Finding
from astray.reporting.content import Picture, Statement
from astray.reporting.sections.horizon_figures import horizon_pictures
from astray.reporting.sections.horizon_words import horizon_statements
from astray.reporting.views.base import ForkView


class HorizonView(ForkView):
    """This shows how far the model plans, from a sweep."""

    picks_note = "Each problem is asked once for each branch, so n counts questions."

    def statements(self, finding: Finding) -> list[Statement]:
        return horizon_statements(finding, finding.reach) if finding.reach else []

    def pictures(self, finding: Finding) -> list[Picture]:
        return [*horizon_pictures(finding), *super().pictures(finding)]
