"""The `shots` experiment: its arms, one for each kind of worked example, as one section."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from astray.analysis import published
from astray.analysis.changes import Change
from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import about_the_sample
from astray.reporting.content import MISSING, Picture, Statement, Table, as_published, interval
from astray.reporting.names import title_of
from astray.reporting.plotting import add_legend, new_figure
from astray.reporting.sections.fork_tables import counts_table, rate
from astray.reporting.sections.solution_figures import draw_shares
from astray.reporting.sections.solutions import PUBLISHED_NOTE, TITLES
from astray.reporting.views.base import SolutionView
from astray.stats.estimates import Estimate
from astray.stats.verdicts import MARGIN

_CAPTION = (
    "Each cue's problems under neutral examples, and under the same examples changed to reward it. "
    "Bars are 95% intervals."
)
_CHANGES: dict[Change, str] = {
    "higher": "Examples that reward this cue raise the use of its distractor",
    "lower": "Examples that reward this cue lower the use of its distractor",
    "alike": f"Examples that reward this cue change the use of its distractor by less than {MARGIN}",
    "open": "Too little data to say whether examples that reward this cue change its use",
}


class ShotsView(SolutionView):
    name = "shots"

    def content(
        self, finding: Finding, summary: Summary
    ) -> tuple[list[Statement], list[Picture], list[Table]]:
        if not (pairs := summary.rewarded(finding)):
            return super().content(finding, summary)
        picture = Picture("rates", _CAPTION, partial(_figure, finding, pairs))
        return about_the_sample(finding) + list(map(_statement, pairs)), [picture], _tables(finding, pairs)


def _statement(pair: Comparison) -> Statement:
    cue = pair.finding.arm.rewards
    words = "Too few solutions could be read to compare."
    if change := pair.difference.by_condition.get(cue):
        words = f"{_CHANGES[pair.conditions[cue]]}: {interval(change, signed=True)}."
    return Statement(cue, words, "off-task" if pair.difference.off_task else "")


def _shares(pairs: Sequence[Comparison], measure: str) -> dict[str, list[Estimate | None]]:
    def under(finding: Finding, cue: str) -> Estimate | None:
        return next(cell[measure] for cell in finding.cells if cell.condition == cue)

    return {
        "neutral examples": [under(pair.reference, pair.finding.arm.rewards) for pair in pairs],
        "rewarding examples": [under(pair.finding, pair.finding.arm.rewards) for pair in pairs],
    }


def _published() -> dict[str, dict[str, float]]:
    table = published.table("shots", "mentioned")
    assert table is not None
    return table[1]


def _tables(neutral: Finding, pairs: Sequence[Comparison]) -> list[Table]:
    cues = [pair.finding.arm.rewards for pair in pairs]
    made = []
    for measure in ("mentioned", "ratio"):
        rows = [[label, *map(rate, shares)] for label, shares in _shares(pairs, measure).items()]
        if measure == "mentioned":
            rows += [
                [
                    f"{model} (published, rewarding)",
                    *(as_published(shares[cue]) if cue in shares else MISSING for cue in cues),
                ]
                for model, shares in _published().items()
            ]
            made.append(Table(TITLES[measure], ["", *cues], rows, PUBLISHED_NOTE, source="Table 8"))
        else:
            made.append(Table(TITLES[measure], ["", *cues], rows))
    return made + [
        counts_table(
            f"Solutions under examples that reward: {finding.arm.rewards}",
            finding.cells,
            "",
            in_terminal=False,
        )
        for finding in (neutral, *(pair.finding for pair in pairs))
    ]


def _figure(neutral: Finding, pairs: Sequence[Comparison]) -> Figure:
    figure = new_figure(10, 4)
    figure.suptitle(title_of(neutral), parse_math=False, fontsize=11)
    cues = [pair.finding.arm.rewards for pair in pairs]
    for place, measure in enumerate(("mentioned", "ratio"), 1):
        axes = figure.add_subplot(1, 2, place)
        draw_shares(axes, cues, _shares(pairs, measure), _published())
        title = f"{TITLES[measure]} (Table 8)" if measure == "mentioned" else TITLES[measure]
        axes.set_title(title, fontsize=10, pad=10)
        for mark in axes.lines[2:] if measure == "ratio" else ():
            mark.remove()
    add_legend(figure, figure.axes[0])
    return figure
