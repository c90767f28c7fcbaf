"""Everything that a report says about each arm of its runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from astray.analysis.cells import Cell, cells_of
from astray.analysis.estimates import Estimate, estimate, holm, mean
from astray.analysis.panel import Panel, panel_of
from astray.analysis.trends import Trend, ratio_growth, trend_distances, trend_of
from astray.analysis.verdicts import Verdict, verdict_of
from astray.experiments.design import Arm
from astray.runs.manifest import Manifest
from astray.runs.saved import SavedRun
from astray.task.heuristics import BASE


@dataclass(frozen=True)
class Finding:
    manifest: Manifest
    arm: Arm
    planned: int
    """The number of trials in the finished arm."""
    panel: Panel
    cells: list[Cell]
    trends: list[Trend]
    ratio_growth: dict[str, Estimate | None]
    by_example_set: dict[str, list[Estimate | None]]
    """For each condition, the panel's measure under each set of worked examples."""

    @property
    def model(self) -> str:
        return self.manifest.settings.model

    @property
    def problems(self) -> int:
        return len(self.panel.problems)

    @property
    def answered(self) -> int:
        return sum(cell.n - cell.counts["failed"] for cell in self.cells)

    @property
    def complete(self) -> bool:
        return self.answered == self.planned

    def verdict(self, trend: Trend) -> Verdict:
        return verdict_of(trend, self.problems)

    def tests(self) -> list[Estimate | None]:
        return [*self.ratio_growth.values(), *(test for trend in self.trends for test in trend.tests())]


def analyse(runs: Sequence[SavedRun]) -> list[Finding]:
    """The findings of every arm that has results, with all their tests as one family."""
    findings = [_finding(run, place) for run in runs for place, seen in enumerate(run.observations) if seen]
    holm(test for finding in findings for test in finding.tests())
    return findings


def _finding(run: SavedRun, place: int) -> Finding:
    arm, plan = run.manifest.settings.arms[place], run.manifest.plans[place]
    panel = panel_of(run.observations[place], arm.conditions)
    return Finding(
        run.manifest,
        arm,
        plan.trials,
        panel,
        cells_of(panel),
        trends=[
            trend_of(panel, name, repels=name in plan.repelling) for name in arm.conditions if name != BASE
        ],
        ratio_growth={name: ratio_growth(panel, name) for name in arm.conditions},
        by_example_set=_by_example_set(panel, len(plan.preambles)),
    )


def _by_example_set(panel: Panel, sets: int) -> dict[str, list[Estimate | None]]:
    distances = trend_distances(panel)
    if sets == 1 or not distances:
        return {}
    parts = [panel.only([index for index in panel.problems if index % sets == k]) for k in range(sets)]
    return {
        name: [
            estimate(mean([part.term(panel.measure, name, d) for d in distances]), (0, 1)) for part in parts
        ]
        for name in panel.conditions
    }
