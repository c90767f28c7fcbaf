"""From one or more runs to the `Summary` behind every output. All their tests are corrected as one family."""

from collections.abc import Sequence
from dataclasses import dataclass

from astray.analysis.comparisons import (
    Comparison,
    Ranking,
    comparison_of,
    difference_of,
    pairs_of,
    ranking_of,
)
from astray.analysis.findings import Finding, finding_of
from astray.analysis.measurements import measurements_of
from astray.analysis.series import Series, checkpoints_of, series_of
from astray.backends.base import Spent
from astray.models.hf.checkpoints import Checkpoint
from astray.runs.run import SavedRun
from astray.stats.estimates import holm


@dataclass(frozen=True)
class Summary:
    """This is the one record behind every output. The terminal, the page, the export and the JSON only show it."""

    runs: list[list[Finding]]
    """Each run has a finding for each arm that has results."""
    comparisons: list[Comparison]
    ranking: Ranking
    checkpoints: dict[str, Checkpoint]
    """The keys are those of the runs."""
    series: list[Series]
    """This is empty, unless some training was measured at several steps."""
    tests: int
    """Holm's correction covers this many tests."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for run in self.runs for finding in run]

    @property
    def asked_for(self) -> list[Finding]:
        """Return the findings of the arms themselves, without the second searches that controls called for."""
        return [finding for finding in self.findings if not finding.follows_up]

    def follow_up_of(self, finding: Finding) -> Finding | None:
        own = (one for one in self.findings if (one.folder, one.place) == (finding.folder, finding.place))
        return next((one for one in own if one.follows_up and one is not finding), None)

    @property
    def complete(self) -> bool:
        return all(run and run[0].complete for run in self.runs)

    @property
    def missing(self) -> int:
        """Count the trials that have no result yet."""
        return sum(run[0].missing for run in self.runs if run)

    @property
    def spent(self) -> Spent:
        return sum((run[0].service.spent for run in self.runs if run), Spent())

    @property
    def remedies(self) -> list[Comparison]:
        """Return the comparisons of a remedy with none, the best first."""
        return sorted((one for one in self.comparisons if one.is_remedy), key=lambda one: -one.benefit)

    def rewarded(self, neutral: Finding) -> list[Comparison]:
        """Return the comparisons of `shots` in which this finding has the neutral examples."""
        pairs = [one for one in self.comparisons if one.reference is neutral and one.changed == ["rewards"]]
        return pairs if neutral.arm.rewards == "none" else []


def analyse(runs: Sequence[SavedRun]) -> Summary:
    """Estimate everything, correct the tests for their number, and only then draw each conclusion, once."""
    measured = [measurements_of(run) for run in runs]
    arms = [one for run in measured for one in run]
    # A second search belongs to its arm, and is set against nothing else.
    asked = [[one for one in run if not one.follows_up] for run in measured]
    several = sum(map(len, asked)) > 1
    pairs = pairs_of(asked) if several else []
    differences = [difference_of(one, reference) for one, reference in pairs]

    family = [test for one in arms for test in one.tests()]
    family += [test for one in differences for test in one.tests()]
    tests = holm(family)

    found = {id(one): finding_of(one, tests) for one in arms}
    findings = list(found.values())
    trained = [finding for finding in findings if not finding.spec.startswith("sim:")]
    checkpoints = checkpoints_of(trained) if trained else {}
    return Summary(
        runs=[[found[id(one)] for one in run] for run in measured],
        comparisons=[
            comparison_of(found[id(one)], found[id(reference)], difference)
            for (one, reference), difference in zip(pairs, differences, strict=True)
        ],
        ranking=ranking_of([one for one in findings if not one.follows_up])
        if several
        else Ranking(groups=[], alone=[], unrankable=[]),
        checkpoints=checkpoints,
        series=series_of(findings, checkpoints) if checkpoints else [],
        tests=tests,
    )
