"""From one or more runs to their summary, with all their tests as one family."""

from collections.abc import Sequence

from astray.analysis.comparisons import comparison_of
from astray.analysis.differences import difference_of
from astray.analysis.findings import finding_of
from astray.analysis.measurements import measurements_of
from astray.analysis.pairing import pairs_of
from astray.analysis.ranking import Ranking, ranking_of
from astray.analysis.series import checkpoints_of, series_of
from astray.analysis.summary import Summary
from astray.runs.run import SavedRun
from astray.stats.estimates import holm


def analyse(runs: Sequence[SavedRun]) -> Summary:
    """Estimate everything, correct the tests for their number, and only then draw each conclusion, once."""
    measured = [measurements_of(run) for run in runs]
    arms = [one for run in measured for one in run]
    several = len(arms) > 1
    pairs = pairs_of(measured) if several else []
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
        ranking=ranking_of(findings) if several else Ranking(groups=[], alone=[], unrankable=[]),
        checkpoints=checkpoints,
        series=series_of(findings, checkpoints) if checkpoints else [],
        tests=tests,
    )
