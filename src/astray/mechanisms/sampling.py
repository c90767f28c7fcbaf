"""Which trials of a run are looked into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.models.base import ScoreRequest
from astray.runs.manifest import Manifest
from astray.runs.results import read_results
from astray.task.draw import Draw
from astray.task.heuristics import BASE, cues_in
from astray.trials.replies import Key, Reply
from astray.trials.requests import ForkTrial, fork_trials

WATCHED_CELLS = 3
"""This is the fewest cells of each problem in which the lens and attention are read. They cost little."""


class AnsweredTrial(NamedTuple):
    """This is a trial with the run's reply to it."""

    trial: ForkTrial
    reply: Reply

    @property
    def request(self) -> ScoreRequest:
        return self.trial.score_request(self.reply.search)

    def candidates(self, premises: Sequence[int]) -> tuple[str, ...]:
        forms, every = len(self.trial.verbs), self.request.candidates
        return tuple(every[premise * forms + form] for premise in premises for form in range(forms))


class TwinPair(NamedTuple):
    """This is a pair of twins at one distance. A run with no cue has only `base`."""

    base: AnsweredTrial
    cued: AnsweredTrial | None


@dataclass(frozen=True)
class Selection:
    arm: int
    index: int
    seed: int
    changed: list[TwinPair]
    """These are the cells that get patches and knock-outs."""
    watched: list[TwinPair]


def sample(folder: Path, manifest: Manifest, place: int, arm: Arm, n: int, cells: int) -> list[Selection]:
    """Return the arm's first `n` finished problems, those with the same worked examples together."""
    replies: dict[int, dict[Key, Reply]] = {}
    for result in read_results(folder, manifest):
        if result.arm == place:
            for reply in result.replies:
                replies.setdefault(result.index, {}).setdefault(reply.key, reply)
    indices = sorted(sorted(replies)[:n], key=lambda index: index % arm.example_sets)
    trials = {index: fork_trials(arm, index) for index in indices}
    sampled = []
    for index in indices:
        dealt = _cells_in_turn(arm, index, trials[index], replies[index])
        changed, watched = (
            [cell for cell in part if cell] for part in (dealt[:cells], dealt[cells:WATCHED_CELLS])
        )
        if changed:
            sampled.append(Selection(place, index, arm.seed, changed, watched))
    return sampled


def _cells_in_turn(
    arm: Arm, index: int, trials: list[ForkTrial], replies: dict[Key, Reply]
) -> list[TwinPair | None]:
    """Return the problem's cells in turn. None stands for one whose search the model did not finish.

    In each round of as many problems as there are cells, every cell takes every turn once.
    From round to round, a cell moves on to the next branch.
    """
    asked: dict[tuple[int, str], list[AnsweredTrial | None]] = {}
    for trial in trials:
        reply = replies.get(trial.key)
        usable = reply and not (reply.search is not None and reply.lost)
        asked.setdefault((trial.fork.distance, trial.twin.condition), []).append(
            AnsweredTrial(trial, reply) if reply and usable else None
        )
    # At distance 1 the right premise names the goal, so there is nothing to look ahead for.
    deck = [cell for cell in asked if cell[0] > 1 and cell[1] in (cues_in(arm.conditions) or [BASE])]
    if not deck:
        return []
    lap, turn = divmod(index, len(deck))
    order = Draw(arm.seed, lap, "explain/cells").shuffled(deck)
    order = order[turn:] + order[:turn]
    branch = (lap + deck.index(order[0])) % len(asked[order[0]])
    dealt: list[TwinPair | None] = []
    for distance, condition in order:
        base, cued = asked[distance, BASE][branch], asked[distance, condition][branch]
        dealt.append(TwinPair(base, None if condition == BASE else cued) if base and cued else None)
    return dealt
