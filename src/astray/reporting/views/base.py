"""The neutral views, which serve any experiment that has none of its own."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import about_the_sample
from astray.reporting.content import Content, Picture, Statement
from astray.reporting.sections.fork_figures import effect_pictures, ratio_picture
from astray.reporting.sections.fork_tables import fork_tables_of
from astray.reporting.sections.fork_words import cue_statements, curve_statements, solution_statements
from astray.reporting.sections.solution_figures import solution_pictures
from astray.reporting.sections.solutions import solution_tables_of


class View:
    """A view chooses the statements, pictures and tables of one experiment.

    To give an experiment its own, subclass `ForkView` or `SolutionView`, and list it in `VIEWS`.
    """

    opening_note = ""
    """This is added to the caption of the page's first figure."""
    extra_measures: Sequence[str] = ()
    """The JSON's cells have these estimates besides the usual ones."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        """Return the statements, pictures and tables of the finding's section."""
        raise NotImplementedError

    def method(self, finding: Finding) -> str:
        """Return a clause for the methods paragraph, if the design needs one of its own."""
        return ""


class SolutionView(View):
    """This serves any experiment of whole solutions that has no view of its own."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        return Content(
            [*about_the_sample(finding), *solution_statements(finding)],
            solution_pictures(finding),
            solution_tables_of(finding),
        )


class ForkView(View):
    """This serves any experiment at forks that has no view of its own."""

    picks_note = ""
    """This is added to the note under the table of picks."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        statements = [*about_the_sample(finding), *self.statements(finding), *cue_statements(finding)]
        if limit := self.limit(finding):
            statements.append(Statement("Limit", limit))
        return Content(statements, self.pictures(finding), fork_tables_of(finding, self.picks_note))

    def limit(self, finding: Finding) -> str:
        """Say what the design cannot show, if anything."""
        return ""

    def statements(self, finding: Finding) -> list[Statement]:
        return curve_statements(finding)

    def pictures(self, finding: Finding) -> list[Picture]:
        return [self.picture(finding), *effect_pictures(finding, self.chance(finding))]

    def picture(self, finding: Finding) -> Picture:
        return ratio_picture(finding)

    def chance(self, finding: Finding) -> float:
        """Return the level of chance in the measure that effects are in."""
        return finding.chance
