"""What a model gave for one trial, as it is saved."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from astray.observations import Outcome

Key = tuple[str, str, int, int]
"""The id, condition, distance and repeat tell the trials of one problem apart."""
LogProbability = Annotated[float, Field(allow_inf_nan=False, le=0.01)]
"""Rounding in a server may take a certain token a little over zero."""


class Reply(BaseModel):
    """A reply is what a model gave for one trial, as it is saved.

    It holds the trial's fork too, so that scores can be analysed without reading the problems.
    """

    model_config = ConfigDict(extra="forbid")

    id: str
    condition: str
    distance: int | None = None
    repeat: int = 0
    right: int | None = None
    distractors: list[int] | None = None
    cued: int | None = None
    """This one distractor takes the cue, where the others stay plain."""
    also_right: list[int] | None = None
    """Where several routes lead to the goal, these other premises of the fork are on one."""
    search: str | None = None
    """This is the model's own backward search, under that remedy."""
    text: str | None = None
    finish_reason: Literal["stop", "length", "refused", "restarted"] | None = None
    verbs: list[str] | None = None
    logprobs: list[LogProbability] | None = None
    """These are in nats. Each premise, in context order, has one for each of the forms that `verbs` lists."""
    reasoning: str | None = None
    """The service sent this thinking apart from the text."""
    summarised: bool = False
    """Whether `reasoning` is the service's summary, and not the thinking itself."""
    thinking_tokens: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """These were counted or billed. Zero proves that there was no thinking, and None means that it is unknown."""
    served: str | None = None
    """The service reported this name for its model."""
    sent: dict[str, Any] | None = None
    """The request to a remote model had these settings."""
    error: str | None = None
    """This says why the trial failed. A resumed run asks it again."""

    @property
    def key(self) -> Key:
        return self.id, self.condition, self.distance or 0, self.repeat

    @property
    def lost(self) -> Outcome | None:
        """This says why there is nothing to read, or is None if there is something."""
        if self.error is not None:
            return "failed"
        if self.finish_reason == "refused":
            return "refused"
        if self.finish_reason == "restarted":
            return "unreadable"
        if self.logprobs is not None or (self.text and not self.text.isspace()):
            return None
        if self.finish_reason == "length":
            return "truncated"
        return "empty"

    @property
    def asked_again(self) -> bool:
        """Whether a resumed run asks this trial again, because an outage or a filter may have passed."""
        return self.lost in ("failed", "refused", "empty")
