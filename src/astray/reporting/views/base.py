"""The neutral views, which serve any experiment that has none of its own."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import about_the_sample
from astray.reporting.content import Picture, Statement, Table
from astray.reporting.sections import fork_figures, fork_tables, fork_words, solution_figures, solutions

VIEWS: dict[str, "View"] = {}


class View:
    """Subclass `ForkView` or `SolutionView` with an experiment's `name`, in a file of this package."""

    name: ClassVar[str] = ""
    opening_note = ""
    """Added to the caption of the page's first figure."""
    measures: Sequence[str] = ()
    """Estimates that the JSON's cells have besides the usual ones."""

    def __init_subclass__(cls) -> None:
        VIEWS.update({cls.name: cls()} if cls.name else {})

    def content(
        self, finding: Finding, summary: Summary
    ) -> tuple[list[Statement], list[Picture], list[Table]]:
        raise NotImplementedError


class SolutionView(View):
    def content(
        self, finding: Finding, summary: Summary
    ) -> tuple[list[Statement], list[Picture], list[Table]]:
        return (
            solutions.statements(finding),
            solution_figures.pictures(finding),
            solutions.tables(finding),
        )


class ForkView(View):
    picks_note = ""
    """Added to the note under the table of picks."""

    def content(
        self, finding: Finding, summary: Summary
    ) -> tuple[list[Statement], list[Picture], list[Table]]:
        said = [*about_the_sample(finding), *self.statements(finding), *fork_words.cues(finding)]
        if limit := self.limit(finding):
            said.append(Statement("Limit", limit))
        return said, self.pictures(finding), fork_tables.tables(finding, self.picks_note)

    def limit(self, finding: Finding) -> str:
        """What the design cannot show, if anything."""
        return ""

    def statements(self, finding: Finding) -> list[Statement]:
        return fork_words.curve(finding)

    def pictures(self, finding: Finding) -> list[Picture]:
        return [self.picture(finding), *fork_figures.effects(finding, self.chance(finding))]

    def picture(self, finding: Finding) -> Picture:
        return Picture("ratio", fork_figures.RATIO, partial(fork_figures.ratios, finding))

    def chance(self, finding: Finding) -> float:
        """Of the measure that effects are in."""
        return finding.chance


def view_of(finding: Finding) -> View:
    return VIEWS.get(finding.arm.experiment) or (SolutionView() if finding.arm.free else ForkView())
