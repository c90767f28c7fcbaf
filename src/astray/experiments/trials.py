"""From twins to what a model is asked."""

from functools import lru_cache
from typing import NamedTuple

from astray.experiments.catalog import twins_of
from astray.experiments.design import Arm, Twin
from astray.models.base import GenerateRequest, Prompt, Request, ScoreRequest
from astray.task import prompts, text
from astray.task.examples import SETS, example_set
from astray.task.problem import Fork
from astray.task.remedies import REMEDIES, Remedy

_SEARCH_TOKENS_A_PREMISE = 12


class Trial(NamedTuple):
    """One twin, asked at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    remedy: Remedy
    verbs: tuple[str, ...]
    """Every verb in the context. A subject is scored with each, so the verb gives no premise away."""

    def search_request(self) -> GenerateRequest:
        """Leaves room for a search through every premise, so that the limit says nothing of the path."""
        problem = self.twin.problem
        prompt = Prompt(self.preamble, prompts.posed(problem, self.remedy), prompts.SEARCH)
        return GenerateRequest(prompt, _SEARCH_TOKENS_A_PREMISE * len(problem.premises), stop=("\n",))

    def score_request(self, search: str | None = None) -> ScoreRequest:
        """Candidates run through the verb, because `Judy` is a prefix of `Judy's mother`."""
        problem = self.twin.problem
        searched = "" if search is None else f"{prompts.SEARCH}{search}\n"
        prefill = searched + "".join(prompts.forced(problem, self.fork))
        candidates = [f" {premise.subject} {verb}" for premise in problem.premises for verb in self.verbs]
        return ScoreRequest(
            Prompt(self.preamble, prompts.posed(problem, self.remedy), prefill), tuple(candidates)
        )

    def known_requests(self) -> list[Request]:
        """What can be checked before the run: all that does not depend on a reply."""
        return [self.score_request(), *([self.search_request()] if self.remedy.searches else [])]


def example_sets(arm: Arm) -> int:
    """How many sets of worked examples rotate over the problems. Problem `i` has set `i % sets`."""
    return SETS if arm.shots == "generated" else 1


@lru_cache(maxsize=64)
def preamble_of(arm: Arm, number: int) -> str:
    remedy = REMEDIES[arm.remedy]
    if arm.shots == "generated":
        return prompts.preamble(prompts.worked(example_set(arm.seed, number, arm.domain), remedy), remedy)
    return prompts.preamble(arm.shots_text, remedy)


def trials_of(arm: Arm, index: int) -> list[Trial]:
    preamble, remedy = preamble_of(arm, index % example_sets(arm)), REMEDIES[arm.remedy]
    return [
        Trial(twin, fork, preamble, remedy, text.verbs(twin.problem.premises, twin.problem.topic))
        for twin in twins_of(arm, index)
        for fork in twin.forks
    ]
