"""An arm that asks the problems of a run folder, in the words that they were first asked in."""

from collections.abc import Sequence
from typing import Self

from pydantic import PrivateAttr

from astray.experiments.base import Arm, Block, Twins
from astray.experiments.trials import ForkTrial, Trial, fork_trials, trials_of
from astray.models.base import GenerateRequest
from astray.runs.manifest import Plan
from astray.task.domains import topic_named

_STEP_TOKENS = 256


class StoredArm(Arm):
    """It equals the arm that it was made from, and is saved as that arm. It never calls the generator."""

    _plan: Plan = PrivateAttr()
    _problems: Sequence[Twins] = PrivateAttr()

    @classmethod
    def of(cls, arm: Arm, plan: Plan, problems: Sequence[Twins]) -> Self:
        stored = cls(**dict(arm))
        stored._plan, stored._problems = plan, problems
        return stored

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def example_sets(self) -> int:
        return len(self._plan.preambles)

    def twins(self, index: int) -> Twins:
        return self._problems[index]

    def worked_examples(self, number: int) -> str:
        return self._plan.preambles[number]

    def trials(self, index: int) -> Sequence[Trial]:
        """Return a problem's trials, with the requests that the run began with."""
        if self.free:
            return trials_of(self, index)
        trials = [
            trial._replace(asking=tuple(self._plan.asking.items())) for trial in fork_trials(self, index)
        ]
        return [ShortStepTrial.of(trial, self) for trial in trials] if self._plan.short_steps else trials

    def extended(self, blocks: Sequence[Block]) -> Arm:
        """There are no further problems, so a search that has ended stays ended under newer rules."""
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Arm) and dict(self) == dict(other)

    def __hash__(self) -> int:
        return hash((self.experiment, self.n, self.seed))


class ShortStepTrial(ForkTrial):
    """A trial whose reply ends as those of its run did: at a fixed limit, and after a forced line with the next."""

    @classmethod
    def of(cls, trial: ForkTrial, arm: Arm) -> "ShortStepTrial":
        return cls(*trial._replace(max_tokens=arm.max_tokens or _STEP_TOKENS))

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        request = super().continue_request(search)
        if not request.prompt.prefill:
            return request
        line_end = topic_named(self.twin.problem.topic).step[-1] + "\n"
        return request._replace(stop=(line_end, *request.stop))
