"""What a report says of a model with tools: its first calls at forks, and its whole episodes."""

from collections import Counter
from functools import partial

from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.observations import CALL_KINDS, CallKind
from astray.reporting import colours
from astray.reporting.content import (
    MISSING,
    Picture,
    Statement,
    Table,
    interval,
    listed,
    per_cent,
    rate,
    table_row,
    title_of,
    whole_per_cent,
)
from astray.reporting.plotting import draw_estimate, new_figure
from astray.stats.estimates import Estimate
from astray.stats.panel import Cell

FAILURES: dict[CallKind, str] = {
    "distractor": "took the wrong branch",
    "both": "took both branches at once",
    "goal_tool": "jumped to the goal's own tool, for which it had no id yet",
    "later_tool": "called another later tool, for which it had no id yet",
    "earlier_tool": "went back to an earlier id",
    "malformed": "were malformed",
    "no_call": "made no call",
}
_HEADINGS: dict[CallKind, str] = {"goal_tool": "goal's tool", "both": "both at once"}
_ONLY_ONE_CALL = (
    "Scores are of a reply that starts with one call, so they cannot show the last three kinds, or both."
)


def failures_of(finding: Finding) -> list[tuple[CallKind, int]]:
    """Count each kind of first call that was not the right one, the commonest first."""
    counts = sum((Counter(cell.calls) for cell in finding.cells), Counter[CallKind]())
    return [(kind, count) for kind, count in counts.most_common() if kind != "right"]


def first_call_statements(finding: Finding) -> list[Statement]:
    if not (failures := failures_of(finding)):
        return []
    wrong, total = sum(count for _, count in failures), sum(sum(one.calls.values()) for one in finding.cells)
    shares = listed(f"{whole_per_cent(count / wrong)} {FAILURES[kind]}" for kind, count in failures)
    words = f"{wrong:,} of its {total:,} first calls were not the right one. Of those, {shares}."
    if any(kind != "distractor" for kind, _ in failures):
        words += " Only the wrong branch is a choice; the rest count as guesses."
    return [Statement("Calls", words)]


def first_calls_table(finding: Finding) -> Table:
    header = [_HEADINGS.get(kind, kind.replace("_", " ")) for kind in CALL_KINDS]
    rows = [
        table_row(cell.condition, cell.distance, *cell.calls.values()) for cell in finding.cells if cell.calls
    ]
    note = "What the model did first. A later tool needs an id that the model does not have yet."
    if finding.panel.scored:
        note += f" {_ONLY_ONE_CALL}"
    return Table("First calls", ["condition", "distance", *header], rows, note)


def episodes_in_words(cell: Cell) -> str:
    """Describe the episodes under one condition."""
    solved, wasted = cell["accuracy"], cell["wasted_calls"]
    if solved is None or wasted is None:
        return "No episode came to an end."
    ended = cell.n - cell.lost
    words = [f"It solved {per_cent(solved)} of the episodes, and wasted {interval(wasted)} calls in each."]
    if cell.lost:
        words.append(
            f"That leaves out {cell.lost:,} of {cell.n:,} that were cut off, refused or failed. "
            f"With those as unsolved, it is {solved.value * ended / cell.n:.0%}."
        )
    if (both := cell["took_both"]) and both.value:
        words.append(f"In {both.value:.0%} it took both branches at once.")
    if (depth := cell["wrong_depth"]) and (back := cell["came_back"]):
        words.append(
            f"In {cell.counts['distractor'] / ended:.0%} it chose the wrong branch, and it came back in "
            f"{per_cent(back)} of those. A detour went {depth.value:.1f} calls deep."
        )
    if (gave_up := cell["gave_up"]) and gave_up.value:
        words.append(
            f"In {gave_up.value:.0%} it raised or timed out on the way; the explorer has each reason."
        )
    if (detour := cell["detour_tokens"]) and (whole := cell["tokens"]) and detour.value:
        words.append(
            f"Detours took {detour.value:,.0f} tokens an episode, {detour.value / whole.value:.0%} of all."
        )
    if (unfinished := cell["out_of_turns"]) and unfinished.value:
        words.append(f"In {unfinished.value:.0%} it ran out of turns.")
    return " ".join(words)


def episode_tables(finding: Finding) -> list[Table]:
    def tokens(count: Estimate | None) -> str:
        return f"{count.value:,.0f} [{count.low:,.0f}, {count.high:,.0f}]" if count else MISSING

    cells = finding.cells
    return [
        Table(
            "Episodes",
            ["condition", "success", "wasted calls", "invented an id", "took both", "ran out of turns"],
            [
                table_row(
                    one.condition,
                    rate(one["accuracy"]),
                    one["wasted_calls"],
                    one["invented"],
                    one["took_both"],
                    one["out_of_turns"],
                )
                for one in cells
            ],
            "An episode succeeds if the model fetches the goal's id, and has it in its last reply. "
            "A call is wasted unless it is the first to fetch an id on the path. Brackets hold 95% intervals.",
        ),
        Table(
            "Detours",
            ["condition", "calls deep", "came back", "tokens of detours", "all tokens"],
            [
                table_row(
                    one.condition,
                    one["wrong_depth"],
                    rate(one["came_back"]),
                    tokens(one["detour_tokens"]),
                    tokens(one["tokens"]),
                )
                for one in cells
            ],
            "The first two columns are among episodes that entered the wrong branch. The last two are means over all "
            "episodes, of tokens read and written. A detour is a turn in which every call was wasted.",
        ),
    ]


_PANELS = {"accuracy": "Success", "wasted_calls": "Wasted calls in an episode", "came_back": "Came back"}


def episodes_picture(finding: Finding) -> Picture:
    caption = "Means with 95% intervals. “Came back” is among the episodes that entered the wrong branch."
    return Picture("episodes", caption, partial(_episodes_figure, finding))


def _episodes_figure(finding: Finding) -> Figure:
    figure = new_figure(10, 3.6)
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    conditions = [cell.condition for cell in finding.cells]
    for number, (measure, title) in enumerate(_PANELS.items(), 1):
        axes = figure.add_subplot(1, len(_PANELS), number, xlim=(-0.5, len(conditions) - 0.5))
        for place, cell in enumerate(finding.cells):
            if one := cell[measure]:
                draw_estimate(axes, place, one.value, one.ends, colours.BLUE, clip_on=False)
        axes.set_xticks(range(len(conditions)), conditions, parse_math=False, fontsize=9)
        axes.set_ylim(0, max(1, axes.get_ylim()[1]) if measure == "wasted_calls" else 1)
        axes.set_title(title, fontsize=10, pad=10)
    return figure
