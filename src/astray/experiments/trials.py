"""From twins to what a model is asked."""

from functools import lru_cache
from typing import NamedTuple

from astray.experiments.catalog import twins_of
from astray.experiments.design import Arm, Twin
from astray.models.base import Prompt, ScoreRequest
from astray.task import prompts, text
from astray.task.examples import SETS, example_set
from astray.task.problem import Fork


class Trial(NamedTuple):
    """One twin, asked at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    verbs: tuple[str, ...]
    """Every verb in the context. A subject is scored with each, so the verb gives no premise away."""

    def score_request(self) -> ScoreRequest:
        """Candidates run through the verb, because `Judy` is a prefix of `Judy's mother`."""
        problem = self.twin.problem
        prompt = Prompt(self.preamble, prompts.posed(problem), "".join(prompts.forced(problem, self.fork)))
        candidates = [f" {premise.subject} {verb}" for premise in problem.premises for verb in self.verbs]
        return ScoreRequest(prompt, tuple(candidates))


def example_sets(arm: Arm) -> int:
    """How many sets of worked examples rotate over the problems. Problem `i` has set `i % sets`."""
    return SETS if arm.shots == "generated" else 1


@lru_cache(maxsize=64)
def preamble_of(arm: Arm, number: int) -> str:
    if arm.shots == "generated":
        return prompts.preamble(prompts.worked(example_set(arm.seed, number, arm.domain)))
    return prompts.preamble(arm.shots_text)


def trials_of(arm: Arm, index: int) -> list[Trial]:
    preamble = preamble_of(arm, index % example_sets(arm))
    trials = []
    for twin in twins_of(arm, index):
        verbs = tuple(sorted({text.verb(premise, twin.problem.topic) for premise in twin.problem.premises}))
        trials += [Trial(twin, fork, preamble, verbs) for fork in twin.forks]
    return trials
