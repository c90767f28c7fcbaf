"""What the thinking shows: the branch that it takes first, how a cue moves that, and what the cue costs in tokens."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from astray.observations import (
    NO_REPLY,
    OUTCOMES,
    THOUGHT,
    ForkObservation,
    Observation,
    Outcome,
    ThinkingSource,
)
from astray.stats.estimates import Estimate, Term, estimate, mean, proportion
from astray.stats.panel import FirstBranch, Panel, Pick, panel_of
from astray.stats.trends import Profile, Trend, trend_distances
from astray.task.heuristics import BASE, side_of

HorizonKind = Literal["lookahead", "written search", "mixed", "unknown"]
"""This is what a horizon measures. Horizons of different kinds must not be pooled or ranked."""
NEARLY_ALL = 0.95
FEWEST_READ = 0.5
"""A cue's thinking counts as read only if this share of its trials show a first branch."""


class ThinkingShare(NamedTuple):
    with_thinking: int
    replies: int

    @property
    def share(self) -> float:
        return self.with_thinking / max(1, self.replies)


@dataclass(frozen=True)
class ThinkingHabit:
    """This is how often a model thinks before it answers. A reply that was lost counts neither way."""

    by_distance: dict[int, ThinkingShare]
    unknown: int
    """This many replies do not show whether the model thought."""
    in_reply: int
    """This many have their thinking in the visible reply, with no tags or channel of its own."""

    def at(self, distances: Sequence[int]) -> ThinkingShare:
        shares = [self.by_distance[distance] for distance in distances]
        return ThinkingShare(sum(one.with_thinking for one in shares), sum(one.replies for one in shares))

    @property
    def overall(self) -> ThinkingShare:
        """Return the share among replies that need lookahead. A model may well answer at distance 1 at once."""
        return self.at([distance for distance in self.by_distance if distance != 1] or list(self.by_distance))

    @property
    def horizon_kind(self) -> HorizonKind:
        if self.overall.share >= NEARLY_ALL:
            return "written search"
        if any(one.with_thinking for one in self.by_distance.values()):
            return "mixed"
        return "unknown" if self.unknown or not self.by_distance else "lookahead"


class ThinkingCell(NamedTuple):
    condition: str
    distance: int
    n: int
    read: int
    """In this many trials, a first branch could be read."""
    first_wrong: Estimate | None
    backtracked: Estimate | None
    backward: Estimate | None
    tokens: Estimate | None


@dataclass(frozen=True)
class CueInThinking:
    read: float
    """A first branch could be read in this share of the cue's trials, on the side where that is less."""
    trend: Trend | None
    """This is what the cue does to the first branch. It is None if no branch was read."""
    token_cost: Profile
    """These are the thinking tokens with the cue on the distractor, less those in `base`."""


@dataclass(frozen=True)
class ThinkingEstimates:
    """This is all that is estimated from one arm's thinking."""

    panel: Panel
    cells: list[ThinkingCell]
    cues: dict[str, CueInThinking]

    def changes(self, cell: ThinkingCell) -> tuple[Estimate | None, ...]:
        """Return the pull and the effect of the cell's cue on the first branch, and its cost in tokens."""
        cue = self.cues.get(cell.condition)
        if cue is None:
            return None, None, None
        pull, effect = (cue.trend.pull, cue.trend.effect) if cue.trend else (None, None)
        profiles = pull, effect, cue.token_cost
        return tuple(one.by_distance.get(cell.distance) if one else None for one in profiles)

    def problems_at(self, distances: Collection[int]) -> int:
        """Count the problems that have a reply at any of these distances."""
        places = [self.panel.distances.index(distance) for distance in distances]
        replies = np.sum([self.panel.sums[name][:, places] for name in OUTCOMES], axis=(0, 1, 2))
        return int(np.count_nonzero(replies))

    def tests(self) -> list[Estimate | None]:
        trends = [one.trend for one in self.cues.values() if one.trend]
        return [test for trend in trends for test in trend.tests()]


def thinking_sources_of(observations: Sequence[Observation]) -> Counter[ThinkingSource]:
    return Counter(one.thought.source for one in observations if one.thought)


def habit_of(observations: Sequence[Observation]) -> ThinkingHabit:
    thoughts = [one.thought for one in observations if one.thought and one.outcome not in NO_REPLY]
    replies = Counter(one.distance for one in thoughts)
    with_thinking = Counter(one.distance for one in thoughts if one.source in THOUGHT)
    return ThinkingHabit(
        {distance: ThinkingShare(with_thinking[distance], replies[distance]) for distance in sorted(replies)},
        unknown=sum(one.source == "unknown" for one in thoughts),
        in_reply=sum(one.in_reply for one in thoughts),
    )


def first_branches(observations: Sequence[Observation]) -> list[FirstBranch]:
    """Return the branch that each reply worked on first. The list is empty if no reply had any thinking."""
    sources = thinking_sources_of(observations)
    if not any(sources[name] for name in THOUGHT):
        return []
    # Were hidden thinking common, counting only the replies without any would select the easy trials.
    shows_its_thinking = sources["text"] + sources["summary"] > sources["hidden"]
    return [_first_branch(one, shows_its_thinking) for one in observations if one.thought]


def those_read(branches: Sequence[FirstBranch]) -> list[FirstBranch]:
    """A thought that shows no branch is no lost reply, so a trend does not see it at all."""
    return [one for one in branches if one.outcome != "failed"]


def share_read(branches: Sequence[FirstBranch], cue: str) -> float | None:
    """Return the share of a cue's trials that show a first branch, on the side where that is less."""
    sides: dict[str, list[bool]] = {}
    for one in branches:
        if side := side_of(one.condition, cue) or (cue if one.condition == cue else None):
            sides.setdefault(side, []).append(one.outcome != "failed")
    return min((sum(read) / len(read) for read in sides.values()), default=None)


def thinking_of(
    observations: Sequence[Observation],
    like: Panel,
    cues: Sequence[str],
    trend: Callable[[Sequence[Pick], Panel, str], Trend],
    of_one_size: Collection[int] | None = None,
) -> ThinkingEstimates | None:
    """Return the estimates of the thinking, or None if no reply had any.

    `like` is the panel of the answers, and `trend` judges a cue in the same way as for them. If the problems differ
    in size, a cue's cost in tokens is taken only among those that are `of_one_size`.
    """
    if not (branches := first_branches(observations)):
        return None
    panel = panel_of(branches, like.conditions, like.guess)
    cells = [
        _cell(panel, name, distance) for name in panel.conditions for distance in reversed(panel.distances)
    ]
    read = replace(panel, sums=panel.sums | {"failed": np.zeros_like(panel.sums["failed"])})
    alike = (
        panel if of_one_size is None else panel.only([one for one in panel.problems if one in of_one_size])
    )
    found = {}
    for cue in cues:
        if (share := share_read(branches, cue)) is not None:
            in_thinking = trend(those_read(branches), read, cue) if share else None
            found[cue] = CueInThinking(share, in_thinking, _token_cost(alike, cue))
    return ThinkingEstimates(panel, [cell for cell in cells if cell.n], found)


def _first_branch(one: Observation, shows_its_thinking: bool) -> FirstBranch:
    """Return the branch that a reply worked on first.

    If a model shows its thinking whenever it has any, then a reply with none first tried the branch that it
    picked.
    """
    assert one.thought is not None
    thought, wrong, backtracked = one.thought, one.thought.first_wrong, one.thought.backtracked
    picked = isinstance(one, ForkObservation) and one.outcome in ("right", "distractor")
    if shows_its_thinking and picked and thought.source not in THOUGHT:
        wrong, backtracked = float(one.outcome == "distractor"), 0.0
    outcome: Outcome = "failed" if math.isnan(wrong) else "distractor" if wrong else "right"
    return FirstBranch(
        one.problem, one.condition, thought.distance, outcome, backtracked, thought.backward, thought.tokens
    )


def _cell(panel: Panel, condition: str, distance: int) -> ThinkingCell:
    wrong, read = panel.parts("ratio", condition, distance)
    return ThinkingCell(
        condition,
        distance,
        panel.count(OUTCOMES, condition, [distance]),
        int(read.sum()),
        proportion(wrong, read),
        proportion(*panel.parts("backtracked", condition, distance)),
        proportion(*panel.parts("backward", condition, distance)),
        _token_estimate(panel.term("tokens", condition, distance), 0),
    )


def _token_estimate(term: Term, least: float = -math.inf) -> Estimate | None:
    """Estimate a number of tokens. It has no upper bound, so one problem gives no interval."""
    return estimate(term, (least, math.inf)) if term.n > 1 else None


def _token_cost(panel: Panel, cue: str) -> Profile:
    """Return a cue's cost on the problems that have both conditions, if any do. Others may be of another size."""
    counted = [
        np.sum([panel.column("n_tokens", name, one) for one in panel.distances], axis=0)
        for name in (cue, BASE)
    ]
    if paired := [panel.problems[place] for place in np.flatnonzero(counted[0] * counted[1])]:
        panel = panel.only(paired)
    terms: dict[int, Term] = {
        one: panel.term("tokens", cue, one) - panel.term("tokens", BASE, one) for one in panel.distances
    }
    judged = [one for one in trend_distances(panel) if terms[one].n > 1]
    overall = _token_estimate(mean([terms[one] for one in judged])) if judged else None
    return Profile(
        {one: _token_estimate(term) for one, term in terms.items() if term.n}, judged, overall, None
    )
