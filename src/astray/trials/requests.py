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
"""By default, a reply at a fork may have this many tokens for every `STEP_PREMISES` premises of its problem."""
STEP_PREMISES = 16
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12


class Repeat(NamedTuple):
    """This says which of a trial's samples is meant, and how it is drawn."""

    number: int = 0
    temperature: float | None = None

    def sampling(self, twin: Twin | WordTwin, distance: int = 0) -> Sampling | None:
        """Return how to sample, or None for greedy. Each reply has its own seed, since a twin's id holds the run's."""
        if not self.temperature:
            return None
        digest = hashlib.sha256(f"{twin.id}/{twin.condition}/{distance}/{self.number}".encode()).digest()
        return Sampling(self.temperature, int.from_bytes(digest[:4]) >> 1)


class ForkTrial(NamedTuple):
    """This trial asks one twin at one fork."""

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
        """Return a reply that names the trial and its fork, and has no answer yet."""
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
        """These are the forms in the context. In the paper's sentences, each form is a verb."""
        forms = text.forms(self.twin.problem.premises, self.twin.problem.topic)
        return tuple([form.removeprefix("{subject} ") for form in forms])

    def search_request(self) -> GenerateRequest:
        """Ask for a backward search. The limit has room for every premise, so that it says nothing of the path."""
        limit = _SEARCH_TOKENS_A_PREMISE * len(self.twin.problem.premises)
        return GenerateRequest(
            self._prompt(prompts.phrases_of(self.twin.problem).search, None),
            limit,
            ("\n",),
            self.repeat.sampling(self.twin),
        )

    def score_request(self, search: str | None = None) -> ScoreRequest:
        """Ask for the score of every premise in each form. Only those of the fork must be exact."""
        problem, (_, right, distractors) = self.twin.problem, self.fork
        at_fork = (right, *distractors, *problem.right_beside(right))
        forms = text.candidates(problem.premises, problem.topic)
        return ScoreRequest(
            self._prompt("".join(prompts.forced(problem, self.fork)), search),
            tuple([candidate for group in forms for candidate in group]),
            tuple([group for index, group in enumerate(forms) if index not in at_fork]),
        )

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        """Ask the model to go on from the right steps, which are forced as the start of its reply."""
        return self._step(self._prompt(prompts.forced(self.twin.problem, self.fork)[0], search))

    def ask_request(self) -> GenerateRequest:
        """Show the right steps in the user's turn, and ask for the next one."""
        words = prompts.phrases_of(self.twin.problem)._replace(**dict(self.asking))
        user = prompts.next_step(self.twin.problem, self.fork, self.remedy, words)
        return self._step(Prompt(self.preamble, user))

    def _step(self, prompt: Prompt) -> GenerateRequest:
        """Ask for a step. Only a new problem stops the reply, so that a step which is taken back is seen to be."""
        stop = prompts.new_problem(self.twin.problem)
        return GenerateRequest(
            prompt, self.max_tokens, stop, self.repeat.sampling(self.twin, self.fork.distance)
        )

    def _prompt(self, forced: str, search: str | None) -> Prompt:
        searched = "" if search is None else f"{prompts.phrases_of(self.twin.problem).search}{search}\n"
        return Prompt(self.preamble, prompts.posed(self.twin.problem, self.remedy), searched + forced)


class SolutionTrial(NamedTuple):
    """This trial asks for one twin's whole solution."""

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
    """Return every trial of one problem."""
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
