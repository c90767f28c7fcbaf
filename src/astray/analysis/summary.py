"""The one record behind every output. The terminal, the page, the export and the JSON only show it."""

from dataclasses import dataclass

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.ranking import Ranking
from astray.analysis.series import Series
from astray.backends.base import Spent
from astray.models.hf.checkpoints import Checkpoint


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
