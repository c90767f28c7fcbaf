"""The requests that the scoring benchmarks send."""

from astray.experiments.base import Arm
from astray.experiments.trials import ForkTrial, trials_of
from astray.models.base import ScoreRequest

ARM = Arm(experiment="stepwise", n=300)
PROBLEMS_A_SET = ARM.n // ARM.example_sets


def problems(count: int, example_set: int = 0) -> list[list[ForkTrial]]:
    """The first problems of a default run that have this set of worked examples, in the run's order."""
    return [trials_of(ARM, example_set + number * ARM.example_sets) for number in range(count)]


def two_candidates(trial: ForkTrial) -> ScoreRequest:
    """The fork's right premise and its distractor, each through the last verb."""
    request, verbs = trial.score_request(), len(trial.verbs)
    premises = (trial.fork.right, trial.fork.distractors[0])
    return request._replace(candidates=tuple(request.candidates[(each + 1) * verbs - 1] for each in premises))
