"""Each cue's pull far from the goal, with the signs and notes that must go with it in a table or a figure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from astray.analysis.findings import CueFinding, Finding
from astray.reporting.content import interval, listed
from astray.reporting.horizons_figure import HorizonRows
from astray.reporting.wording import VERDICT_MEANINGS, limits_in_brief
from astray.stats.estimates import ALPHA, Estimate
from astray.stats.trends import SHORTCUTS

PAIRED_LEVEL = 0.987
"""A search in a folder of format 2 judged its cues at Pocock's bound, so their intervals have this level."""
_SIGNS = "†‡§¶"


class FarPull(NamedTuple):
    """This is what one cue does to one model, at the farthest distance at which it was judged."""

    model: str
    cue: str
    in_thinking: bool
    """This is true if it is the pull on the branch that the thinking tries first, and not on the answer."""
    distance: int | None
    estimate: Estimate | None
    """This is None if the cue could not be judged. For a cue that marked only distractors, it is the effect."""
    level: float
    """This is the level of the estimate's interval."""
    is_shortcut: bool
    note: str
    """This is whatever of the verdict and its limits the figure does not show. It may be empty."""


def far_pulls(measured: HorizonRows) -> list[FarPull]:
    """Return each model's pulls on its answers, and then those on its thinking, as far as that was read."""
    pulls = []
    for model, (finding, _) in measured.items():
        pulls += [_far_pull(model, finding, cue, in_thinking=False) for cue in finding.cues]
        thoughts = [cue.in_thinking for cue in finding.cues if cue.in_thinking]
        pulls += [_far_pull(model, finding, cue, in_thinking=True) for cue in thoughts]
    return pulls


def _far_pull(model: str, finding: Finding, cue: CueFinding, *, in_thinking: bool) -> FarPull:
    basis = cue.trend.basis
    distance = max(basis.judged) if basis.judged and cue.verdict != "not-testable" else None
    estimate = None if distance is None else basis.by_distance[distance]
    level = PAIRED_LEVEL if finding.arm.design.adaptive and not cue.trend.screen else 1 - ALPHA
    is_shortcut = cue.verdict in SHORTCUTS
    return FarPull(model, cue.name, in_thinking, distance, estimate, level, is_shortcut, _note(cue, distance))


def _note(cue: CueFinding, distance: int | None) -> str:
    sentences = []
    if cue.verdict not in (*SHORTCUTS, "no-shortcut"):
        sentences.append(VERDICT_MEANINGS[cue.verdict].format("this cue"))
    if distance is not None and not cue.trend.pull:
        sentences.append("This is the effect against no cue, since the cue marked only distractors.")
    if cue.rests_on and distance not in cue.rests_on:
        found = (f"{interval(cue.trend.basis.by_distance[at], signed=True)} at {at}" for at in cue.rests_on)
        sentences.append(f"The verdict rests on {listed(found)}.")
    if limits := "; ".join(limits_in_brief(cue)):
        sentences.append(f"Limit of the verdict: {limits}.")
    return " ".join(sentences)


def pull_interval_in_words(pulls: Sequence[FarPull]) -> str:
    """Name the pulls' interval by its level."""
    judged = [one for one in pulls if one.estimate]
    paired = [one.model for one in judged if one.level == PAIRED_LEVEL]
    if not paired:
        return f"{1 - ALPHA:.0%} interval"
    if len(paired) == len(judged):
        return f"{PAIRED_LEVEL:.1%} interval"
    return f"{1 - ALPHA:.0%} interval ({PAIRED_LEVEL:.1%} for {listed(paired)})"


def pulls_in_words(pulls: Sequence[FarPull]) -> str:
    """Say for a caption what the pulls are."""
    words = (
        "A pull is half the difference in wrong turns between the cue on the distractor and on the right premise, "
        f"at most 0.5. Each has its {pull_interval_in_words(pulls)}, and is at the farthest distance from the goal "
        "that was judged, in steps."
    )
    if any(one.in_thinking for one in pulls):
        words += " In thinking, it is the pull on the branch that is tried first."
    if any(one.is_shortcut for one in pulls):
        words += " * A shortcut is shown."
    return words


class Footnotes:
    """This gives each distinct note a sign, in the order in which they come."""

    def __init__(self, notes: Iterable[str] = ()) -> None:
        self._signs: dict[str, str] = {}
        for note in notes:
            self.sign(note)

    def sign(self, note: str) -> str:
        """Return the note's sign, or nothing for an empty note. After the last sign they come doubled, and so on."""
        if not note:
            return ""
        rounds, place = divmod(len(self._signs), len(_SIGNS))
        return self._signs.setdefault(note, _SIGNS[place] * (rounds + 1))

    def marks(self, pull: FarPull) -> str:
        return ("*" if pull.is_shortcut else "") + self.sign(pull.note)

    def __str__(self) -> str:
        return " ".join(f"{sign} {note}" for note, sign in self._signs.items())


def footnotes_of(pulls: Sequence[FarPull]) -> Footnotes:
    """Return the footnotes of these pulls. The table and the figure both start here, so their signs agree."""
    return Footnotes(one.note for one in pulls)
