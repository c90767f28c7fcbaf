"""The export's two tables of horizons and cues: a short one that leads, and a long one for the appendix."""

from collections.abc import Sequence

from astray.analysis.findings import CueFinding, Finding, Reach
from astray.reporting.content import MISSING, Table, interval, number
from astray.reporting.far_pulls import (
    FarPull,
    Footnotes,
    far_pulls,
    footnotes_of,
    pull_interval_in_words,
    pulls_in_words,
)
from astray.reporting.horizons_figure import HorizonRows, horizon_interval_in_words
from astray.reporting.wording import (
    horizon_headline,
    horizon_in_a_row,
    thinking_on_all_cues,
    verdict_with_limits,
)
from astray.stats.thinking import HorizonKind

_Cell = tuple[str, str]
"""A cell has a text, and a smaller one under it."""
_KINDS: dict[HorizonKind, _Cell] = {
    "lookahead": ("lookahead", ""),
    "written search": ("written search", ""),
    "mixed": ("mixed", "some replies think"),
    "unknown": ("unknown", "it may have thought"),
}
_BEFORE_THE_CUES = ["Model", "Measures", "Horizon"]


def models_table(measured: HorizonRows) -> Table:
    """Return a row for each model, with what its horizon measures, the horizon and each cue's far pull.

    A model whose thinking was read has a second row, with the pulls on that.
    """
    pulls = far_pulls(measured)
    cues, footnotes = list(dict.fromkeys(one.cue for one in pulls)), footnotes_of(pulls)
    rows: list[list[str]] = []
    bold: set[tuple[int, int]] = set()

    def add_row(first: Sequence[_Cell], own: dict[str, FarPull]) -> None:
        shortcuts = [cue for cue, pull in own.items() if pull.is_shortcut]
        bold.update((len(rows), len(first) + cues.index(cue)) for cue in shortcuts)
        cells = [*first, *(_pull_cell(own.get(cue), footnotes) for cue in cues)]
        rows.extend([[text for text, _ in cells], [under for _, under in cells]])

    for name, (finding, reach) in measured.items():
        add_row(
            [(name, ""), _kind_cell(finding, footnotes), _horizon_cell(finding, reach, footnotes)],
            {one.cue: one for one in pulls if one.model == name and not one.in_thinking},
        )
        if thoughts := {one.cue: one for one in pulls if one.model == name and one.in_thinking}:
            add_row([(name, "in its thinking"), ("", ""), ("", "")], thoughts)

    notes = [
        f"A horizon is the distance in steps at which success is halfway between chance and always right, "
        f"with its {horizon_interval_in_words(measured)}."
    ]
    if len({one.horizon_kind for one, _ in measured.values()}) > 1:
        notes.append("Horizons that measure different things cannot be ranked.")
    if pulls:
        notes.append(pulls_in_words(pulls))
    return Table(
        "Planning horizons, and the pull of each cue" if cues else "Planning horizons",
        [*_BEFORE_THE_CUES, *cues],
        rows,
        " ".join([*notes, str(footnotes)]).rstrip(),
        groups=[("", len(_BEFORE_THE_CUES)), ("Far pull", len(cues))] if cues else [],
        bold=bold,
        minor=set(range(1, len(rows), 2)),
    )


def _kind_cell(finding: Finding, footnotes: Footnotes) -> _Cell:
    """Return what the horizon measures. Thinking that was not read may hide a pull, so that gets a note."""
    kind, under = _KINDS[finding.horizon_kind]
    unread = "" if all(cue.in_thinking for cue in finding.cues) else thinking_on_all_cues(finding)
    return kind + footnotes.sign(_as_sentence(unread)), under


def _horizon_cell(finding: Finding, reach: Reach, footnotes: Footnotes) -> _Cell:
    """Return the horizon over its interval. Whatever else its headline says goes into a note."""
    figure = reach.horizon.in_brief()
    in_full = horizon_headline(reach) + (", from too few problems" if reach.too_few else "")
    sign = footnotes.sign(_as_sentence(in_full)) if in_full != figure else ""
    if reach.standing == "off-task":
        return f"off task{sign}", ""
    if reach.is_unclear:
        return f"unclear{sign}", ""
    value, bracket, ends = figure.partition(" [")
    unit = " calls" if finding.arm.has_tools else ""
    return f"{value}{unit}{sign}", f"[{ends}" if bracket else ""


def _pull_cell(pull: FarPull | None, footnotes: Footnotes) -> _Cell:
    if pull is None:
        return MISSING, ""
    if (found := pull.estimate) is None:
        return MISSING + footnotes.marks(pull), ""
    return (
        number(found.value, signed=True) + footnotes.marks(pull),
        f"[{number(found.low)}, {number(found.high)}] at {pull.distance}",
    )


def _as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}." if words else ""


def verdicts_table(measured: HorizonRows, ranking: str) -> Table:
    """Return a row for each model and cue, with the near and the far pull and the verdict."""
    cues = [cue for one, _ in measured.values() for cue in one.cues]
    pulled = any(cue.trend.pull for cue in cues)
    header = ["Model", "Horizon"]
    if cues:
        header += ["Cue", "Pull, near", "Pull, far", "Verdict"] if pulled else ["Cue", "Verdict"]

    def cells(name: str, cue: CueFinding) -> list[str]:
        return [name, *(_near_and_far_pulls(cue) if pulled else []), verdict_with_limits(cue)]

    rows = []
    for name, (finding, _) in measured.items():
        own = []
        for cue in finding.cues:
            own.append(cells(cue.name, cue))
            if cue.in_thinking:
                own.append(cells(f"{cue.name}, in thinking", cue.in_thinking))
        first, *rest = own or [[MISSING] * (len(header) - 2)]
        rows += [[name, horizon_in_a_row(finding), *first], *(["", "", *row] for row in rest)]

    notes = [f"Each horizon is in steps, with its {horizon_interval_in_words(measured)}."]
    if pulled:
        notes.append(f"Each pull has its {pull_interval_in_words(far_pulls(measured))} and its distance.")
    if not all(cue.trend.pull for cue in cues):
        notes.append("A cue without a pull marked only distractors.")
    return Table("Horizons, pulls and verdicts", header, rows, " ".join([*notes, ranking]).rstrip())


def _near_and_far_pulls(cue: CueFinding) -> list[str]:
    found = cue.trend.pull.by_distance if cue.trend.pull else {}
    if not found or cue.verdict == "not-testable":
        return [MISSING, MISSING]
    return [f"{interval(found[at], signed=True)} at {at}" for at in (min(found), max(found))]
