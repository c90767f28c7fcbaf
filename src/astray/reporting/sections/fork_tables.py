"""The tables of picks at forks."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.observations import LOST, OUTCOMES, WHOLE
from astray.reporting.content import MISSING, Table, interval, p_value, span, spoken
from astray.stats.cells import Cell
from astray.stats.estimates import Estimate
from astray.task.heuristics import BASE, cue_of

_PICKS = "Ratio is distractor picks over distractor and right picks. Brackets hold 95% intervals."


def tables(finding: Finding, picks_note: str) -> list[Table]:
    made = [
        counts_table("Picks", finding.cells, f"{_PICKS} {picks_note}".rstrip()),
        _probabilities(finding),
        _successes(finding),
        _pulls(finding),
        _effects(finding),
        _trends(finding),
        _contrasts(finding),
        sets_table(finding),
    ]
    return [table for table in made if table.rows]


def rate(estimate: Estimate | None) -> str:
    return f"{interval(estimate)} n={estimate.n}" if estimate else MISSING


def counts_table(title: str, cells: Sequence[Cell], note: str, *, in_terminal: bool = True) -> Table:
    # Lost trials are rare, and columns of zeros would only widen the table.
    outcomes = [name for name in OUTCOMES if name not in LOST or any(cell.counts[name] for cell in cells)]
    shares = ["ratio", *(["cued_share"] if any(cell["cued_share"] for cell in cells) else [])]
    placed = any(cell.distance != WHOLE for cell in cells)
    rows = [
        [
            cell.condition,
            *[str(cell.distance)] * placed,
            str(cell.n),
            *(str(cell.counts[name]) for name in outcomes),
            *(interval(cell[name]) for name in shares),
        ]
        for cell in cells
    ]
    header = ["condition", *["distance"] * placed, "n", *outcomes, *map(spoken, shares)]
    return Table(title, header, rows, note, in_terminal)


def _probabilities(finding: Finding) -> Table:
    names = list(filter(finding.panel.has, ("preference", "cued_preference", "at_fork", "outside")))
    return Table(
        "Probabilities",
        ["condition", "distance", "n", *map(spoken, names)],
        [
            [cell.condition, str(cell.distance), str(cell.n), *(interval(cell[name]) for name in names)]
            for cell in finding.cells
            if cell["preference"]
        ],
        "Preference is the mean of p(distractor) / (p(distractor) + p(right)). "
        "The last two columns are the probability on the fork's premises, and outside all premises.",
    )


def _successes(finding: Finding) -> Table:
    """Its rows for `base` are the points of the figure of success."""

    def row(condition: str, distance: str, n: int, off_task: bool, *shares: Estimate | None) -> list[str]:
        return [condition, distance, str(n), *map(interval, shares), "off task" if off_task else ""]

    rows = []
    if finding.reach:
        rows += [
            row(BASE, span(one.distances), one.n, one.off_task, one.success, one.picks_at_fork)
            for one in reversed(finding.reach.points)
        ]
        rows += [
            row(one.condition, str(one.distance), one.n, one.off_task, one["success"], one["picks_at_fork"])
            for one in finding.cells
            if one.condition != BASE
        ]
    return Table(
        "Success",
        ["condition", "distance", "n", "success", "picks at the fork", "flag"],
        rows,
        "Success is 1 for the right premise, 0 for a distractor, and chance for a pick away from the fork. "
        "A lost reply is left out.",
    )


def _pulls(finding: Finding) -> Table:
    rows = [
        [trend.condition, label, str(one.n), interval(one, signed=True), p_value(one)]
        for trend in finding.trends
        if trend.pull
        for label, one in [
            *((f"pull at {distance}", one) for distance, one in reversed(trend.pull.by_distance.items())),
            ("mean pull", trend.pull.mean),
            ("growth of the pull", trend.pull.growth),
            ("disruption", trend.disruption),
        ]
        if one
    ]
    note = (
        "Pull is half the difference in wrong turns between the cue on the distractor and on the right premise. "
        "Disruption is the mean of those two rates, less that in base."
    )
    return Table(
        "Pull and disruption", ["condition", "measure", "problems", "estimate", "p (corrected)"], rows, note
    )


def _effects(finding: Finding) -> Table:
    return Table(
        "Effect of each cue",
        ["condition", "distance", "problems", "effect", "p (Holm)"],
        [
            [trend.condition, label, str(one.n) if one else "0", interval(one, signed=True), p_value(one)]
            for trend in finding.trends
            for label, one in [
                *((str(d), e) for d, e in reversed(trend.effect.by_distance.items())),
                ("mean", trend.effect.mean),
            ]
        ],
        f"The paired difference in {spoken(finding.panel.measure)} from base, positive in the cue's direction.",
        in_terminal=False,
    )


def _trends(finding: Finding) -> Table:
    trends = {trend.condition: trend for trend in finding.trends}
    rows = []
    for condition, rise in finding.ratio_growth.items():
        trend = trends.get(condition)
        estimates = [rise, *((trend.effect.growth, trend.log_odds_growth) if trend else (None, None))]
        if any(estimates) or not (finding.arm.design.adaptive or condition != cue_of(condition)):
            rows.append([condition, *(f(one) for one in estimates for f in (interval, p_value))])
    return Table(
        "Growth with distance",
        ["condition", "of the ratio", "p (Holm)", "of the effect", "p (Holm)", "in log-odds", "p (Holm)"],
        rows,
        "The rise of the least-squares line from distance 2 to the farthest. Positive is the paper's direction. "
        "Growth in log-odds is description only.",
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


def sets_table(finding: Finding) -> Table:
    rows = []
    for condition, estimates in finding.by_example_set.items():
        values = [one.value for one in estimates if one]
        spread = f"{max(values) - min(values):.2f}" if len(values) > 1 else MISSING
        rows.append([condition, *map(rate, estimates), spread])
    sets = len(rows[0]) - 2 if rows else 0
    return Table(
        "Spread between sets of worked examples",
        ["condition", *(f"set {number + 1}" for number in range(sets)), "range"],
        rows,
        f"Mean {spoken(finding.panel.measure)}. Each set has its own problems, so the range includes sampling noise.",
        in_terminal=False,
    )
