"""The size of each trial of a run, as far as it is known before any reply."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.experiments.base import CUE_STAGES, Arm, Twin
from astray.experiments.trials import ForkTrial, SolutionTrial, Trial, known_requests, trials_of
from astray.models.base import GenerateRequest, ScoreRequest
from astray.runs.run import TrialPlace

BYTES_A_TOKEN = 3.7
_STEP_TOKENS, _LATER_STEP_TOKENS, _SOLUTION_TOKENS = 45, 35, 160
_TOKENS_A_TURN = 60
"""A call and its result add about this much to every later prompt of an episode."""


class Size(NamedTuple):
    """The size of one trial, over all its requests."""

    arm: int
    experiment: str
    condition: str
    distance: int
    requests: int
    read: float
    """The tokens of its prompts, judged by their bytes."""
    written: int
    """The tokens of a usual reply, without thinking."""
    limit: int
    """The limit on its replies, without the room for thinking. Zero if it is only scored."""
    tests_cues: bool = False
    """Whether a search asks it only once the horizon is found."""
    turns: int = 1
    """The figures above are for an episode of so many turns, each of which may think."""
    most_turns: int = 1


def distance_of(trial: Trial) -> int:
    """Count the steps to the goal: from the fork, or for a whole solution from the start."""
    if isinstance(trial, ForkTrial):
        return trial.fork.distance
    return max(1, trial.twin.problem.distance()) if isinstance(trial.twin, Twin) else 1


def usual_turns(trial: Trial) -> int:
    """Guess how often a trial's request is sent. An episode is taken to go half way into the wrong branch."""
    if not (isinstance(trial, SolutionTrial) and trial.max_turns):
        return 1
    return min(trial.max_turns, 3 * distance_of(trial) // 2)


def usual_reply(trial: Trial, protocol: str) -> int:
    """Guess the tokens of a usual reply, without thinking. Under `continue`, that is the rest of the solution."""
    if isinstance(trial, SolutionTrial) and trial.max_turns:
        return _STEP_TOKENS
    if not isinstance(trial, ForkTrial):
        return _SOLUTION_TOKENS
    later_steps = trial.fork.distance - 1 if protocol == "continue" and not trial.direct else 0
    return _STEP_TOKENS + _LATER_STEP_TOKENS * later_steps


def sizes_of(arms: Sequence[Arm], protocol: str, *, rereads: bool) -> Iterator[tuple[TrialPlace, Size]]:
    """A service that `rereads` is billed the whole prompt for each candidate that it scores."""
    for place, arm in enumerate(arms):
        cued = {
            index for block, indices in arm.placed_blocks() if block.stage in CUE_STAGES for index in indices
        }
        for index in range(arm.n):
            for trial in trials_of(arm, index):
                turns = usual_turns(trial)
                requests = list(known_requests(trial, protocol)) * turns
                limits = [one.max_tokens for one in requests if isinstance(one, GenerateRequest)]
                read = 0
                for request in requests:
                    readings = len(request.candidates) if rereads and isinstance(request, ScoreRequest) else 1
                    read += request.prompt.size * readings
                size = Size(
                    place,
                    arm.experiment,
                    trial.twin.condition,
                    distance_of(trial),
                    len(requests),
                    read / BYTES_A_TOKEN + _TOKENS_A_TURN * turns * (turns - 1) / 2,
                    sum(min(limit, usual_reply(trial, protocol)) for limit in limits),
                    sum(limits),
                    index in cued,
                    turns,
                    trial.max_turns + 1 if isinstance(trial, SolutionTrial) else 1,
                )
                yield (place, index, trial.key), size
