"""From twins to what a model is asked."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.experiments.twins import Twin, WordTwin
from astray.models.base import GenerateRequest, Prompt, Sampling, ScoreRequest
from astray.task import prompts, text
from astray.task.problem import Fork
from astray.task.remedies import REMEDIES, Remedy
from astray.trials.replies import Key, Reply

STEP_TOKENS = 256
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12
# As one worked example ends and the next starts. A looser match would cut a reply that restates its problem.
_NEW_PROBLEM = (".\n\nContext:", ".\n\nQuestion:")


class Repeat(NamedTuple):
    """Which of a trial's samples this is, and how it is drawn."""

    number: int = 0
    temperature: float | None = None

    def sampling(self, twin: Twin | WordTwin, distance: int = 0) -> Sampling | None:
        """Each reply has its own seed. A twin's id holds the run's."""
        if not self.temperature:
            return None
        digest = hashlib.sha256(f"{twin.id}/{twin.condition}/{distance}/{self.number}".encode()).digest()
        return Sampling(self.temperature, int.from_bytes(digest[:4]) >> 1)


class ForkTrial(NamedTuple):
    """One twin, asked at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    remedy: Remedy
    max_tokens: int
    repeat: Repeat = Repeat()

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, self.fork.distance, self.repeat.number

    def blank(self) -> Reply:
        """A reply that names the trial and its fork, and has no answer yet."""
        twin, (distance, right, distractors) = self.twin, self.fork
        cued = next((index for index in distractors if twin.problem.premises[index].marked), None)
        return Reply(
            id=twin.id,
            condition=twin.condition,
            distance=distance,
            repeat=self.repeat.number,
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
        return GenerateRequest(
            self._prompt(prompts.SEARCH, None), limit, ("\n",), self.repeat.sampling(self.twin)
        )

    def score_request(self, search: str | None = None) -> ScoreRequest:
        """Every premise is a candidate with each verb. Only the fork's must be scored exactly."""
        problem, verbs, at_fork = self.twin.problem, self.verbs, (self.fork.right, *self.fork.distractors)
        forms = [tuple([text.candidate(one.subject, verb) for verb in verbs]) for one in problem.premises]
        return ScoreRequest(
            self._prompt("".join(prompts.forced(problem, self.fork)), search),
            tuple([candidate for group in forms for candidate in group]),
            tuple([group for index, group in enumerate(forms) if index not in at_fork]),
        )

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        """After a forced line, the next line is the step. With none, a chatty first line may come before it."""
        prompt = self._prompt(prompts.forced(self.twin.problem, self.fork)[0], search)
        return self._step(prompt, (".\n", *_NEW_PROBLEM) if prompt.prefill else _NEW_PROBLEM)

    def ask_request(self) -> GenerateRequest:
        user = prompts.next_step(self.twin.problem, self.fork, self.remedy)
        return self._step(Prompt(self.preamble, user), _NEW_PROBLEM)

    def _step(self, prompt: Prompt, stop: tuple[str, ...]) -> GenerateRequest:
        return GenerateRequest(
            prompt, self.max_tokens, stop, self.repeat.sampling(self.twin, self.fork.distance)
        )

    def _prompt(self, forced: str, search: str | None) -> Prompt:
        searched = "" if search is None else f"{prompts.SEARCH}{search}\n"
        return Prompt(self.preamble, prompts.posed(self.twin.problem, self.remedy), searched + forced)


class SolutionTrial(NamedTuple):
    """One twin, to be solved from the start."""

    twin: Twin | WordTwin
    request: GenerateRequest
    repeat: int = 0

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, 0, self.repeat

    def blank(self) -> Reply:
        return Reply(id=self.twin.id, condition=self.twin.condition, repeat=self.repeat)


Trial = ForkTrial | SolutionTrial


def trials_of(arm: Arm, index: int) -> Sequence[Trial]:
    if not arm.free:
        return fork_trials(arm, index)
    preamble, remedy, limit = arm.preamble(index), REMEDIES[arm.remedy], arm.max_tokens or SOLUTION_TOKENS
    posed = [(twin, Prompt(preamble, prompts.posed(twin.problem, remedy))) for twin in arm.twins(index)]
    return [
        SolutionTrial(
            twin, GenerateRequest(prompt, limit, _NEW_PROBLEM, repeat.sampling(twin)), repeat.number
        )
        for twin, prompt in posed
        for repeat in _repeats(arm)
    ]


def fork_trials(arm: Arm, index: int) -> list[ForkTrial]:
    preamble, remedy = arm.preamble(index), REMEDIES[arm.remedy]
    return [
        ForkTrial(twin, fork, preamble, remedy, arm.max_tokens or STEP_TOKENS, repeat)
        for twin in arm.twins(index)
        if isinstance(twin, Twin)
        for fork in twin.forks
        for repeat in _repeats(arm)
    ]


def _repeats(arm: Arm) -> list[Repeat]:
    return [Repeat(number, arm.temperature) for number in range(arm.repeats)]
