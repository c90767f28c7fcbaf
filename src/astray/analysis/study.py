"""The analysis of one or more runs, with all their tests as one family."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from astray.analysis.comparisons import Comparison, comparisons_of
from astray.analysis.findings import Finding, findings_of
from astray.analysis.series import Series, checkpoints_of, series_of
from astray.models.hf.checkpoints import Checkpoint
from astray.runs.saved import SavedRun
from astray.stats import verdicts
from astray.stats.estimates import holm
from astray.stats.sizes import size_to_settle
from astray.stats.trends import Trend


@dataclass(frozen=True)
class Analysis:
    runs: list[list[Finding]]
    comparisons: list[Comparison]
    tests: int

    @property
    def findings(self) -> list[Finding]:
        return [finding for run in self.runs for finding in run]

    @cached_property
    def checkpoints(self) -> dict[str, Checkpoint]:
        """By the key of the run."""
        return checkpoints_of(self.findings)

    @cached_property
    def series(self) -> list[Series]:
        """None, unless some training was measured at several steps."""
        series = series_of(self.findings, self.checkpoints)
        return series if any(len(one.points) > 1 for one in series) else []

    def rewarded(self, neutral: Finding) -> list[Comparison]:
        """The comparisons of `shots` in which this finding has the neutral examples."""
        pairs = [one for one in self.comparisons if one.reference is neutral and one.changed == ["rewards"]]
        return pairs if neutral.arm.rewards == "none" else []

    def size_needed(self, finding: Finding, trend: Trend) -> int | None:
        """About how many problems would settle what the trend's verdict leaves open, if anything."""
        question = (
            None if finding.arm.design.adaptive else verdicts.open_question(trend, verdicts.verdict_of(trend))
        )
        return size_to_settle(question, finding.problems, verdicts.MARGIN, self.tests)


def analyse(runs: Sequence[SavedRun]) -> Analysis:
    findings = [findings_of(run) for run in runs]
    comparisons = comparisons_of(findings)
    family = [test for run in findings for finding in run for test in finding.tests()]
    family += [test for comparison in comparisons for test in comparison.tests()]
    return Analysis(findings, comparisons, holm(family))
