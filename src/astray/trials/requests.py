"""From twins to what a model is asked."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.experiments.twins import Twin, WordTwin
from astray.models.base import GenerateRequest, Prompt, Sampling, ScoreRequest
from astray.task import prompts, text
from astray.task.problem import Fork, Problem
from astray.task.remedies import REMEDIES, Remedy
from astray.trials.replies import Key, Reply

STEP_TOKENS = 256
"""The default limit on a reply at a fork, for every `STEP_PREMISES` premises of its problem."""
STEP_PREMISES = 16
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12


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
    asking: tuple[tuple[str, str], ...] = ()
    """Phrases in place of the domain's, for a run that began with other words."""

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
            also_right=twin.problem.right_beside(right) or None,
        )

    @property
    def verbs(self) -> tuple[str, ...]:
        """Every form in the context, which in the paper's sentences is a verb."""
        forms = text.forms(self.twin.problem.premises, self.twin.problem.topic)
        return tuple([form.removeprefix("{subject} ") for form in forms])

    def search_request(self) -> GenerateRequest:
        """Leaves room for a search through every premise, so that the limit says nothing of the path."""
        limit = _SEARCH_TOKENS_A_PREMISE * len(self.twin.problem.premises)
        return GenerateRequest(
            self._prompt(prompts.phrases_of(self.twin.problem).search, None),
            limit,
            ("\n",),
            self.repeat.sampling(self.twin),
        )

    def score_request(self, search: str | None = None) -> ScoreRequest:
        """Every premise is a candidate in each form. Only the fork's must be scored exactly."""
        problem, (_, right, distractors) = self.twin.problem, self.fork
        at_fork = (right, *distractors, *problem.right_beside(right))
        forms = text.candidates(problem.premises, problem.topic)
        return ScoreRequest(
            self._prompt("".join(prompts.forced(problem, self.fork)), search),
            tuple([candidate for group in forms for candidate in group]),
            tuple([group for index, group in enumerate(forms) if index not in at_fork]),
        )

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        return self._step(self._prompt(prompts.forced(self.twin.problem, self.fork)[0], search))

    def ask_request(self) -> GenerateRequest:
        words = prompts.phrases_of(self.twin.problem)._replace(**dict(self.asking))
        user = prompts.next_step(self.twin.problem, self.fork, self.remedy, words)
        return self._step(Prompt(self.preamble, user))

    def _step(self, prompt: Prompt) -> GenerateRequest:
        """Only a new problem stops the reply. A stop at the end of a step would hide that it is taken back."""
        stop = prompts.new_problem(self.twin.problem)
        return GenerateRequest(
            prompt, self.max_tokens, stop, self.repeat.sampling(self.twin, self.fork.distance)
        )

    def _prompt(self, forced: str, search: str | None) -> Prompt:
        searched = "" if search is None else f"{prompts.phrases_of(self.twin.problem).search}{search}\n"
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
            twin,
            GenerateRequest(prompt, limit, prompts.new_problem(twin.problem), repeat.sampling(twin)),
            repeat.number,
        )
        for twin, prompt in posed
        for repeat in _repeats(arm)
    ]


def fork_trials(arm: Arm, index: int) -> list[ForkTrial]:
    preamble, remedy = arm.preamble(index), REMEDIES[arm.remedy]
    return [
        ForkTrial(twin, fork, preamble, remedy, arm.max_tokens or step_limit(twin.problem), repeat)
        for twin in arm.twins(index)
        if isinstance(twin, Twin)
        for fork in twin.forks
        for repeat in _repeats(arm)
    ]


def step_limit(problem: Problem) -> int:
    """Leave room to walk one branch to its end, so that a reply is not cut before it can take the branch back."""
    return STEP_TOKENS * math.ceil(len(problem.premises) / STEP_PREMISES)


def _repeats(arm: Arm) -> list[Repeat]:
    return [Repeat(number, arm.temperature) for number in range(arm.repeats)]
