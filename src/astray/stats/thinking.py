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
from astray.stats.panel import Panel, panel_of
from astray.stats.trends import Profile, Trend, trend_distances
from astray.task.heuristics import BASE, cue_of

Measures = Literal["lookahead", "written search", "mixed", "unknown"]
"""What a horizon measures. Horizons of different kinds must not be pooled or ranked."""
NEARLY_ALL = 0.95
FEWEST_READ = 0.5
"""With a first branch in a smaller share of a cue's trials, its thinking does not count as read."""


class ThinkingShare(NamedTuple):
    thought: int
    replies: int

    @property
    def share(self) -> float:
        return self.thought / max(1, self.replies)


@dataclass(frozen=True)
class Habit:
    """How often a model thinks before it answers. A reply that was lost counts neither way."""

    by_distance: dict[int, ThinkingShare]
    unknown: int
    """How many replies do not show whether the model thought."""
    in_reply: int
    """How many have their thinking in the visible reply, with no tags or channel of its own."""

    def at(self, distances: Sequence[int]) -> ThinkingShare:
        shares = [self.by_distance[distance] for distance in distances]
        return ThinkingShare(sum(one.thought for one in shares), sum(one.replies for one in shares))

    @property
    def overall(self) -> ThinkingShare:
        """Among the replies that need lookahead. A model may well answer at distance 1 without thinking."""
        return self.at([distance for distance in self.by_distance if distance != 1] or list(self.by_distance))

    @property
    def measures(self) -> Measures:
        if self.overall.share >= NEARLY_ALL:
            return "written search"
        if any(one.thought for one in self.by_distance.values()):
            return "mixed"
        return "unknown" if self.unknown or not self.by_distance else "lookahead"


class _FirstBranch(NamedTuple):
    """A thought as a pick at its fork, so that pulls and verdicts are those of picks."""

    problem: int
    condition: str
    distance: int
    outcome: Outcome
    """`failed` where no branch could be read, which leaves the trial out of every share."""
    backtracked: float = math.nan
    backward: float = math.nan
    tokens: float = math.nan


class ThinkingCell(NamedTuple):
    condition: str
    distance: int
    n: int
    read: int
    """The trials in which a first branch could be read."""
    first_wrong: Estimate | None
    backtracked: Estimate | None
    backward: Estimate | None
    tokens: Estimate | None


@dataclass(frozen=True)
class CueInThinking:
    read: float
    """The share of the cue's trials in which a first branch could be read, on the side where that is less."""
    trend: Trend | None
    """Of the first branch. None if none was read."""
    token_cost: Profile
    """Thinking tokens with the cue on the distractor, less those in `base`."""


@dataclass(frozen=True)
class Thinking:
    panel: Panel
    cells: list[ThinkingCell]
    cues: dict[str, CueInThinking]

    def changes(self, cell: ThinkingCell) -> tuple[Estimate | None, ...]:
        """The pull and the effect of the cell's cue on the first branch, and its cost in tokens."""
        cue = self.cues.get(cell.condition)
        trend = cue and cue.trend
        profiles = trend and trend.pull, trend and trend.effect, cue and cue.token_cost
        return tuple(one.by_distance.get(cell.distance) if one else None for one in profiles)

    def problems_at(self, distances: Collection[int]) -> int:
        """How many problems have a reply at any of these distances."""
        places = [self.panel.distances.index(distance) for distance in distances]
        replies = np.sum([self.panel.sums[name][:, places] for name in OUTCOMES], axis=(0, 1, 2))
        return int(np.count_nonzero(replies))

    def tests(self) -> list[Estimate | None]:
        trends = [one.trend for one in self.cues.values() if one.trend]
        return [test for trend in trends for test in trend.tests()]


def sources_of(seen: Sequence[Observation]) -> Counter[ThinkingSource]:
    return Counter(one.thought.source for one in seen if one.thought)


def habit_of(seen: Sequence[Observation]) -> Habit:
    thoughts = [one.thought for one in seen if one.thought and one.outcome not in NO_REPLY]
    replies = Counter(one.distance for one in thoughts)
    thought = Counter(one.distance for one in thoughts if one.source in THOUGHT)
    return Habit(
        {distance: ThinkingShare(thought[distance], replies[distance]) for distance in sorted(replies)},
        unknown=sum(one.source == "unknown" for one in thoughts),
        in_reply=sum(one.in_reply for one in thoughts),
    )


def thinking_of(
    seen: Sequence[Observation], like: Panel, cues: Sequence[str], trend: Callable[[Panel, str], Trend]
) -> Thinking | None:
    """None if no reply shows thinking. `like` is the panel of the answers, and `trend` judges a cue as for them."""
    sources = sources_of(seen)
    if not any(sources[name] for name in THOUGHT):
        return None
    # Were hidden thinking common, counting only the replies without any would select the easy trials.
    some_shown = sources["text"] + sources["summary"] > sources["hidden"]
    panel = panel_of(
        [_first_branch(one, some_shown) for one in seen if one.thought], like.conditions, like.guess
    )
    cells = [_cell(panel, name, distance) for name in panel.conditions for distance in panel.distances[::-1]]
    cells = [cell for cell in cells if cell.n]
    # A thought that shows no branch is no lost reply, so a trend does not see it at all.
    branches = replace(panel, sums=panel.sums | {"failed": np.zeros_like(panel.sums["failed"])})
    found = {}
    for cue in cues:
        names = {cell.condition for cell in cells if cue_of(cell.condition) == cue}
        if sides := [[cell for cell in cells if cell.condition == name] for name in names]:
            read = min(sum(cell.read for cell in own) / sum(cell.n for cell in own) for own in sides)
            found[cue] = CueInThinking(read, trend(branches, cue) if read else None, _token_cost(panel, cue))
    return Thinking(panel, cells, found)


def _first_branch(one: Observation, some_shown: bool) -> _FirstBranch:
    """`some_shown` says that the model shows its thinking when it has any.

    A reply of such a model that has none first tried the branch that it picked.
    """
    assert one.thought is not None
    thought, wrong, backtracked = one.thought, one.thought.first_wrong, one.thought.backtracked
    picked = isinstance(one, ForkObservation) and one.outcome in ("right", "distractor")
    if some_shown and picked and thought.source not in THOUGHT:
        wrong, backtracked = float(one.outcome == "distractor"), 0.0
    outcome: Outcome = "failed" if math.isnan(wrong) else "distractor" if wrong else "right"
    return _FirstBranch(
        one.problem, one.condition, thought.distance, outcome, backtracked, thought.backward, thought.tokens
    )


def _cell(panel: Panel, condition: str, distance: int) -> ThinkingCell:
    wrong, read = panel.parts("ratio", condition, distance)
    return ThinkingCell(
        condition,
        distance,
        int(sum(panel.column(name, condition, distance).sum() for name in OUTCOMES)),
        int(read.sum()),
        proportion(wrong, read),
        proportion(*panel.parts("backtracked", condition, distance)),
        proportion(*panel.parts("backward", condition, distance)),
        _count(panel.term("tokens", condition, distance), 0),
    )


def _count(term: Term, least: float = -math.inf) -> Estimate | None:
    """A count has no upper bound, so one problem gives no interval for it."""
    return estimate(term, (least, math.inf)) if term.n > 1 else None


def _token_cost(panel: Panel, cue: str) -> Profile:
    """On the problems that have both conditions, if any do: other contexts may be of another size."""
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
    overall = _count(mean([terms[one] for one in judged])) if judged else None
    return Profile({one: _count(term) for one, term in terms.items() if term.n}, judged, overall, None)
