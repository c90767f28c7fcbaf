"""From twins to what a model is asked."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.experiments.twins import Twin, WordTwin
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.task import prompts, text
from astray.task.problem import Fork
from astray.task.remedies import REMEDIES, Remedy
from astray.trials.replies import Key, Reply

STEP_TOKENS = 256
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12
# As one worked example ends and the next starts. A looser match would cut a reply that restates its problem.
_NEW_PROBLEM = (".\n\nContext:", ".\n\nQuestion:")


class ForkTrial(NamedTuple):
    """One twin, asked at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    remedy: Remedy
    max_tokens: int

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, self.fork.distance

    def blank(self) -> Reply:
        """A reply that names the trial and its fork, and has no answer yet."""
        twin, (distance, right, distractors) = self.twin, self.fork
        cued = next((index for index in distractors if twin.problem.premises[index].marked), None)
        return Reply(
            id=twin.id,
            condition=twin.condition,
            distance=distance,
            right=right,
            distractors=list(distractors),
            cued=cued,
        )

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


class SolutionTrial(NamedTuple):
    """One twin, to be solved from the start."""

    twin: Twin | WordTwin
    request: GenerateRequest

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, 0

    def blank(self) -> Reply:
        return Reply(id=self.twin.id, condition=self.twin.condition)


Trial = ForkTrial | SolutionTrial


def trials_of(arm: Arm, index: int) -> Sequence[Trial]:
    if not arm.free:
        return fork_trials(arm, index)
    preamble, remedy, limit = arm.preamble(index), REMEDIES[arm.remedy], arm.max_tokens or SOLUTION_TOKENS
    return [
        SolutionTrial(
            twin, GenerateRequest(Prompt(preamble, prompts.posed(twin.problem, remedy)), limit, _NEW_PROBLEM)
        )
        for twin in arm.twins(index)
    ]


def fork_trials(arm: Arm, index: int) -> list[ForkTrial]:
    preamble, remedy = arm.preamble(index), REMEDIES[arm.remedy]
    return [
        ForkTrial(twin, fork, preamble, remedy, arm.max_tokens or STEP_TOKENS)
        for twin in arm.twins(index)
        if isinstance(twin, Twin)
        for fork in twin.forks
    ]
