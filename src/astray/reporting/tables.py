"""The tables of one finding."""

from astray.analysis.findings import Finding
from astray.experiments.observations import OUTCOMES
from astray.reporting.content import MISSING, Table, interval, p_value


def tables(finding: Finding) -> list[Table]:
    made = [
        _picks(finding),
        _probabilities(finding),
        _effects(finding),
        _trends(finding),
        _contrasts(finding),
        _sets(finding),
    ]
    return [table for table in made if table.rows]


def _picks(finding: Finding) -> Table:
    # The last three outcomes are rare, and columns of zeros would only widen the table.
    outcomes = OUTCOMES[:3] if not any(finding.panel.sums[name].any() for name in OUTCOMES[3:]) else OUTCOMES
    return Table(
        "Picks",
        ["condition", "distance", "n", *outcomes, "ratio"],
        [
            [cell.condition, str(cell.distance), str(cell.n)]
            + [str(cell.counts[outcome]) for outcome in outcomes]
            + [interval(cell.ratio)]
            for cell in finding.cells
        ],
        "Ratio is distractor picks over distractor and right picks. Brackets hold 95% intervals.",
    )


def _probabilities(finding: Finding) -> Table:
    return Table(
        "Probabilities",
        ["condition", "distance", "n", "preference", "at the fork", "on no premise"],
        [
            [cell.condition, str(cell.distance), str(cell.n)]
            + [interval(one) for one in (cell.preference, cell.at_fork, cell.outside)]
            for cell in finding.cells
            if cell.preference
        ],
        "Preference is the mean of p(distractor) / (p(distractor) + p(right)).",
    )


def _effects(finding: Finding) -> Table:
    return Table(
        "Effect of each cue",
        ["condition", "distance", "problems", "effect", "p (Holm)"],
        [
            [trend.condition, label, str(one.n) if one else "0", interval(one, signed=True), p_value(one)]
            for trend in finding.trends
            for label, one in [
                *((str(d), e) for d, e in reversed(trend.by_distance.items())),
                ("mean", trend.effect),
            ]
        ],
        f"The paired difference in {finding.panel.measure} from base, positive in the cue's direction.",
        in_terminal=False,
    )


def _trends(finding: Finding) -> Table:
    trends = {trend.condition: trend for trend in finding.trends}
    rows = []
    for condition, rise in finding.ratio_growth.items():
        trend = trends.get(condition)
        estimates = [rise, *((trend.growth, trend.log_odds_growth) if trend else (None, None))]
        rows.append([condition, *(f(one) for one in estimates for f in (interval, p_value))])
    return Table(
        "Growth with distance",
        ["condition", "of the ratio", "p (Holm)", "of the effect", "p (Holm)", "in log-odds", "p (Holm)"],
        rows,
        "The rise of the least-squares line from distance 2 to the farthest. Positive is the paper's direction.",
        in_terminal=False,
    )


def _contrasts(finding: Finding) -> Table:
    contrasts = finding.horizon.contrasts if finding.horizon else {}
    return Table(
        "Mirrored contrast",
        ["distance", "problems", "log-odds", "p (Holm)"],
        [
            [str(d), str(one.n), interval(one, signed=True), p_value(one)]
            for d, one in reversed(contrasts.items())
            if one
        ],
        "In base, the right branch's log-probability less the mean of the others', with each branch asked in turn. "
        "It is exactly 0 if the question is ignored, whatever the model's biases.",
        in_terminal=False,
    )


def _sets(finding: Finding) -> Table:
    rows = []
    for condition, estimates in finding.by_example_set.items():
        values = [one.value for one in estimates if one]
        spread = f"{max(values) - min(values):.2f}" if len(values) > 1 else MISSING
        rows.append(
            [condition, *(f"{interval(one)} n={one.n}" if one else MISSING for one in estimates), spread]
        )
    sets = len(rows[0]) - 2 if rows else 0
    return Table(
        "Spread between sets of worked examples",
        ["condition", *(f"set {number + 1}" for number in range(sets)), "range"],
        rows,
        f"Mean {finding.panel.measure}. Each set has its own problems, so the range includes sampling noise.",
        in_terminal=False,
    )
