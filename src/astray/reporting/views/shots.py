"""The `shots` experiment: its arms, one for each kind of worked example, as one section."""

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import about_the_sample
from astray.reporting.content import Content
from astray.reporting.sections.fork_words import reward_statement
from astray.reporting.sections.solution_figures import rewards_picture
from astray.reporting.sections.solutions import reward_tables
from astray.reporting.views.base import SolutionView


class ShotsView(SolutionView):
    """This shows the arms of `shots`, one for each kind of worked example, as one section."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        pairs = summary.rewarded(finding)
        if not pairs:
            return super().content(finding, summary)
        statements = [*about_the_sample(finding), *map(reward_statement, pairs)]
        return Content(statements, [rewards_picture(finding, pairs)], reward_tables(finding, pairs))
