"""What our Inspect tasks store in a log, so that it can be read without the generator or the data file."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from astray.experiments.base import Arm
from astray.harnesses.inspect_logs import completion_of, separate_thinking_of
from astray.models.thinking import find_stop
from astray.observations import Observation
from astray.runs.manifest import Plan
from astray.runs.problems import problem_of
from astray.task.problem import Problem
from astray.task.words import WordProblem
from astray.trials.observing import observe
from astray.trials.protocols import FREE
from astray.trials.replies import Reply

if TYPE_CHECKING:
    from inspect_ai.model import ModelOutput

KEY = "astray"
"""This is the key of our records in the metadata of a task and of each of its samples."""
PROTOCOL = "ask"


class TaskRecord(BaseModel):
    """This is what a task stores about itself in a log."""

    format: Literal[1] = 1
    arms: list[Arm]
    plans: list[Plan]


class TrialRecord(BaseModel):
    """This is what a task stores about one trial, in that trial's sample."""

    arm: int
    index: int
    blank: Reply
    stop: list[str]
    twin: dict[str, Any]
    """This is its line of `problems.jsonl`."""

    @property
    def problem(self) -> Problem | WordProblem:
        return problem_of(self.twin["structure"])

    def reply(self, output: "ModelOutput", max_tokens: int | None) -> Reply:
        """Return the reply, cut at a stop string. A provider would match that string inside the thinking too."""
        text, finish_reason, _ = completion_of(output, max_tokens)
        if (end := find_stop("", text, self.stop)) is not None:
            text, finish_reason = text[:end], "stop"
        reasoning, summarised, tokens = separate_thinking_of(output)
        thinking = {"reasoning": reasoning or None, "summarised": summarised, "thinking_tokens": tokens}
        return self.blank.model_copy(update={"text": text, "finish_reason": finish_reason, **thinking})

    def observe(self, reply: Reply) -> Observation:
        return observe(self.index, reply, FREE if reply.distance is None else PROTOCOL, lambda: self.problem)
