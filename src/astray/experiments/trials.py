"""From twins to what a model is asked."""

from typing import NamedTuple

from astray.experiments.catalog import twins_of
from astray.experiments.design import Arm, Twin, WordTwin
from astray.experiments.preambles import preamble_of
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.task import prompts, text
from astray.task.problem import Fork
from astray.task.remedies import REMEDIES, Remedy

STEP_TOKENS = 256
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12
# As one worked example ends and the next starts. A looser match would cut a reply that restates its problem.
_NEW_PROBLEM = (".\n\nContext:", ".\n\nQuestion:")


class Trial(NamedTuple):
    """One twin, asked at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    remedy: Remedy
    max_tokens: int

    @property
    def verbs(self) -> tuple[str, ...]:
        """Every verb in the context. A subject is scored with each, so the verb gives no premise away."""
        return text.verbs(self.twin.problem.premises, self.twin.problem.topic)

    def search_request(self) -> GenerateRequest:
        """Leaves room for a search through every premise, so that the limit says nothing of the path."""
        limit = _SEARCH_TOKENS_A_PREMISE * len(self.twin.problem.premises)
        return GenerateRequest(self._prompt(prompts.SEARCH, None), limit, stop=("\n",))

    def score_request(self, search: str | None = None) -> ScoreRequest:
        problem, verbs = self.twin.problem, self.verbs
        candidates = [text.candidate(premise.subject, verb) for premise in problem.premises for verb in verbs]
        return ScoreRequest(
            self._prompt("".join(prompts.forced(problem, self.fork)), search), tuple(candidates)
        )

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        """After a forced line, the next line is the step. With none, a chatty first line may come before it."""
        prompt = self._prompt(prompts.forced(self.twin.problem, self.fork)[0], search)
        return GenerateRequest(
            prompt, self.max_tokens, (".\n", *_NEW_PROBLEM) if prompt.prefill else _NEW_PROBLEM
        )

    def ask_request(self) -> GenerateRequest:
        user = prompts.next_step(self.twin.problem, self.fork, self.remedy)
        return GenerateRequest(Prompt(self.preamble, user), self.max_tokens, _NEW_PROBLEM)

    def _prompt(self, forced: str, search: str | None) -> Prompt:
        searched = "" if search is None else f"{prompts.SEARCH}{search}\n"
        return Prompt(self.preamble, prompts.posed(self.twin.problem, self.remedy), searched + forced)


def trials_of(arm: Arm, index: int) -> list[Trial]:
    preamble, remedy = preamble_of(arm, index), REMEDIES[arm.remedy]
    return [
        Trial(twin, fork, preamble, remedy, arm.max_tokens or STEP_TOKENS)
        for twin in twins_of(arm, index)
        if isinstance(twin, Twin)
        for fork in twin.forks
    ]


def solution_request(arm: Arm, index: int, twin: Twin | WordTwin) -> GenerateRequest:
    prompt = Prompt(preamble_of(arm, index), prompts.posed(twin.problem, REMEDIES[arm.remedy]))
    return GenerateRequest(prompt, arm.max_tokens or SOLUTION_TOKENS, _NEW_PROBLEM)
