"""The tables of one set of results: first those of picks at forks, and then those of whole solutions.

To add a table, write a function that returns a `Table`, and list it in `fork_tables_of` or `solution_tables_of`.
The terminal, the page and the export then all have it.
"""

from collections.abc import Sequence

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.published import Shares, published_table
from astray.observations import LOST, OUTCOMES, WHOLE
from astray.reporting.calls import first_calls_table
from astray.reporting.content import MISSING, Table, rate, short, span, spoken, table_row, tested
from astray.reporting.controls import controls_table
from astray.reporting.wording import PUBLISHED_NOTE, RATE_TITLES
from astray.stats.estimates import Estimate
from astray.stats.panel import Cell
from astray.stats.trends import Trend
from astray.task.heuristics import BASE, cue_of

_PICKS = "Ratio is distractor picks over distractor and right picks. Brackets hold 95% intervals."


def fork_tables_of(finding: Finding, picks_note: str) -> list[Table]:
    """Return the tables of an experiment at forks, in order. A table with no rows is left out."""
    tables = [
        counts_table("Picks", finding.cells, f"{_PICKS} {picks_note}".rstrip()),
        first_calls_table(finding),
        _probabilities(finding),
        _successes(finding),
        controls_table(finding.reach),
        _pulls(finding),
        _effects(finding),
        _growth(finding),
        _contrasts(finding),
        example_sets_table(finding),
    ]
    return [table for table in tables if table.rows]


def counts_table(title: str, cells: Sequence[Cell], note: str, *, in_terminal: bool = True) -> Table:
    """Return how often each outcome came, with a row for each cell."""
    # Lost trials are rare, and columns of zeros would only widen the table.
    outcomes = [name for name in OUTCOMES if name not in LOST or any(cell.counts[name] for cell in cells)]
    shares = ["ratio"]
    if any(cell["cued_share"] for cell in cells):
        shares.append("cued_share")
    labels = ["condition"]
    if any(cell.distance != WHOLE for cell in cells):
        labels.append("distance")
    rows = [
        table_row(
            *(getattr(cell, name) for name in labels),
            cell.n,
            *(cell.counts[name] for name in outcomes),
            *(cell[name] for name in shares),
        )
        for cell in cells
    ]
    return Table(title, [*labels, "n", *outcomes, *map(spoken, shares)], rows, note, in_terminal)


def _probabilities(finding: Finding) -> Table:
    names = list(filter(finding.panel.has, ("preference", "cued_preference", "at_fork", "outside")))
    return Table(
        "Probabilities",
        ["condition", "distance", "n", *map(spoken, names)],
        [
            table_row(cell.condition, cell.distance, cell.n, *(cell[name] for name in names))
            for cell in finding.cells
            if cell["preference"]
        ],
        "Preference is the mean of p(distractor) / (p(distractor) + p(right)). "
        "The last two columns are the probability on the fork's premises, and outside all premises.",
    )


def _successes(finding: Finding) -> Table:
    """Return the table of success. Its rows for `base` are the points of the figure of success."""
    rows = []
    if finding.reach:
        for point in reversed(finding.reach.points):
            flag = "off task" if point.off_task else ""
            rows.append(
                table_row(BASE, span(point.distances), point.n, point.success, point.picks_at_fork, flag)
            )
        for cell in finding.cells:
            if cell.condition != BASE:
                flag = "off task" if cell.off_task else ""
                shares = cell["success"], cell["picks_at_fork"]
                rows.append(table_row(cell.condition, cell.distance, cell.n, *shares, flag))
    return Table(
        "Success",
        ["condition", "distance", "n", "success", "picks at the fork", "flag"],
        rows,
        "Success is 1 for the right premise, 0 for a distractor, and chance for a pick away from the fork. "
        "A lost reply is left out.",
    )


def _pulls(finding: Finding) -> Table:
    rows = []
    for trend in finding.trends:
        if pull := trend.pull:
            estimates = {f"pull at {distance}": one for distance, one in reversed(pull.by_distance.items())}
            estimates |= {
                "mean pull": pull.mean,
                "growth of the pull": pull.growth,
                "disruption": trend.disruption,
            }
            rows += [
                table_row(trend.condition, label, one.n, *tested(one))
                for label, one in estimates.items()
                if one
            ]
    return Table(
        "Pull and disruption",
        ["condition", "measure", "problems", "estimate", "p (corrected)"],
        rows,
        "Pull is half the difference in wrong turns between the cue on the distractor and on the right premise. "
        "Disruption is the mean of those two rates, less that in base.",
    )


def _effects(finding: Finding) -> Table:
    rows = []
    for trend in finding.trends:
        if trend.screen and trend.pull:
            continue  # The screen has no `base` to take an effect from.
        estimates = {str(distance): one for distance, one in reversed(trend.effect.by_distance.items())}
        estimates["mean"] = trend.effect.mean
        for label, one in estimates.items():
            rows.append(table_row(trend.condition, label, one.n if one else 0, *tested(one)))
    return Table(
        "Effect of each cue",
        ["condition", "distance", "problems", "effect", "p (Holm)"],
        rows,
        f"The paired difference in {spoken(finding.panel.measure)} from base, positive in the cue's direction.",
        in_terminal=False,
    )


def _growth(finding: Finding) -> Table:
    trends = {trend.condition: trend for trend in finding.trends}
    rows = []
    for condition in finding.arm.conditions:
        ratio, effect, log_odds = finding.ratio_growth.get(condition), None, None
        if trend := trends.get(condition):
            effect, log_odds = trend.effect.growth, trend.log_odds_growth
        # A sweep lists each cue even with nothing to show, so that its export always has this table.
        is_always_listed = condition == cue_of(condition) and not finding.arm.design.adaptive
        if ratio or effect or log_odds or is_always_listed:
            rows.append(table_row(condition, *tested(ratio), *tested(effect), *tested(log_odds)))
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
        [table_row(distance, one.n, *tested(one)) for distance, one in reversed(contrasts.items()) if one],
        "In base, the right branch's log-probability less the mean of the others', with each branch asked in turn. "
        "It is exactly 0 if the question is ignored, whatever the model's biases.",
        in_terminal=False,
    )


def example_sets_table(finding: Finding) -> Table:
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


_COUNTED = (
    "Among solutions that could be read, to problems whose {} is known. "
    "Here n counts those problems, not their solutions. "
)
_KNOWN = {"mentioned": "distractor", "accuracy": "answer"}


def solution_tables_of(finding: Finding) -> list[Table]:
    """Return the tables of whole solutions, in order. A table with no rows is left out."""
    tables = [
        counts_table(
            "Solutions",
            finding.cells,
            "Right: it used only needed premises. Distractor: a step used one. Other: it invented a premise, its "
            "steps cannot be followed, a word problem's solution shows no calculation, or the problem has no known "
            "distractor. "
            "Ratio is distractor / (distractor + right), and n counts solutions.",
        ),
        *(_beside_the_paper(finding, measure) for measure in ("mentioned", "accuracy")),
        effects_on_solutions(finding.trends),
        _courses(finding.cells),
        counts_table(
            "The step at each distance, until the first wrong turn",
            finding.turns,
            "Other is an invented premise. A solution counts at a distance only if it got there without a wrong turn.",
            in_terminal=False,
        ),
        example_sets_table(finding),
        _left_out(finding),
    ]
    return [table for table in tables if table.rows]


def _beside_the_paper(finding: Finding, measure: str) -> Table:
    conditions = finding.arm.conditions
    source, theirs = published_table(finding.arm.experiment, measure)
    rows, note = [], _COUNTED.format(_KNOWN[measure])
    if theirs or finding.panel.has(measure):
        rows.append([short(finding.model), *(rate(cell[measure]) for cell in finding.cells)])
    if theirs:
        rows += _published_rows(theirs, conditions, "published")
        note += PUBLISHED_NOTE
    return Table(RATE_TITLES[measure], ["model", *conditions], rows, note, source=source)


def _published_rows(theirs: Shares, conditions: Sequence[str], label: str) -> list[list[str]]:
    """Return a row for each of the paper's models, with every digit that the paper prints."""

    def printed(share: float | None) -> str:
        if share is None:
            return MISSING
        return f"{share:.4f}" if 0 < share < 0.001 else f"{share:.3f}"

    return [
        [f"{model} ({label})", *(printed(shares.get(name)) for name in conditions)]
        for model, shares in theirs.items()
    ]


def effects_on_solutions(trends: Sequence[Trend]) -> Table:
    rows = [
        table_row(trend.condition, *tested(trend.effect.mean), *tested(trend.mention_effect))
        for trend in trends
    ]
    header = ["condition", "on use", "p (Holm)", "on mention", "p (Holm)"]
    note = "The paired difference from base, positive in the cue's direction. The verdict rests on use."
    return Table("Effect of each cue", header, rows, note, in_terminal=False)


def _courses(cells: Sequence[Cell]) -> Table:
    names = ("minimal", "came_back", "invented", "slipped")
    return Table(
        "How solutions go",
        ["condition", "minimal", "came back", "invented a premise", "arithmetic slip"],
        [[cell.condition, *(rate(cell[name]) for name in names)] for cell in cells if cell["invented"]],
        "“Minimal” leaves out solutions that cannot be followed. "
        "“Came back” is among solutions with a wrong turn. A slip does not count as a wrong turn.",
        in_terminal=False,
    )


def _left_out(finding: Finding) -> Table:
    reasons = finding.arm.data.left_out if finding.arm.data else {}
    rows = [[reason, f"{count:,}"] for reason, count in reasons.items()]
    return Table(
        "Problems left out",
        ["reason", "problems"],
        rows,
        "They could not be rewritten safely.",
        in_terminal=False,
    )


def reward_tables(neutral: Finding, pairs: Sequence[Comparison]) -> list[Table]:
    """Return the tables of `shots`, which set each cue's rewarding examples against the neutral ones."""
    cues = [pair.finding.arm.rewards for pair in pairs]

    def rows(measure: str) -> list[list[str]]:
        return [[label, *map(rate, shares)] for label, shares in reward_shares(pairs, measure).items()]

    source, theirs = published_table("shots", "mentioned")
    mentions = rows("mentioned") + _published_rows(theirs, cues, "published, rewarding")
    tables = [
        Table(RATE_TITLES["mentioned"], ["", *cues], mentions, PUBLISHED_NOTE, source=source),
        Table(RATE_TITLES["ratio"], ["", *cues], rows("ratio")),
    ]
    for finding in (neutral, *(pair.finding for pair in pairs)):
        title = f"Solutions under examples that reward: {finding.arm.rewards}"
        tables.append(counts_table(title, finding.cells, "", in_terminal=False))
    return tables


def reward_shares(pairs: Sequence[Comparison], measure: str) -> dict[str, list[Estimate | None]]:
    """Return a measure of each cue's problems, under neutral examples and under those that reward the cue."""

    def under(finding: Finding, cue: str) -> Estimate | None:
        return next(cell[measure] for cell in finding.cells if cell.condition == cue)

    return {
        "neutral examples": [under(pair.reference, pair.finding.arm.rewards) for pair in pairs],
        "rewarding examples": [under(pair.finding, pair.finding.arm.rewards) for pair in pairs],
    }
