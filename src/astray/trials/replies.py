"""What a model gave for one trial, as it is saved."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from astray.observations import Outcome

Key = tuple[str, str, int, int]
"""What tells the trials of one problem apart: id, condition, distance and repeat."""
LogProbability = Annotated[float, Field(allow_inf_nan=False, le=0.01)]
"""Rounding in a server may take a certain token a little over zero."""


class Reply(BaseModel):
    """A trial at a fork holds the fork too, so that scores are analysed without reading the problems."""

    model_config = ConfigDict(extra="forbid")

    id: str
    condition: str
    distance: int | None = None
    repeat: int = 0
    right: int | None = None
    distractors: list[int] | None = None
    cued: int | None = None
    """The one distractor that takes the cue, where the others stay plain."""
    also_right: list[int] | None = None
    """Where several routes lead to the goal, the other premises of the fork that are on one."""
    search: str | None = None
    """The model's own backward search, under that remedy."""
    text: str | None = None
    finish_reason: Literal["stop", "length", "refused", "restarted"] | None = None
    verbs: list[str] | None = None
    logprobs: list[LogProbability] | None = None
    """For each premise in context order, its start in each of the forms that `verbs` lists, in nats."""
    reasoning: str | None = None
    """The thinking that a service sent apart from the text."""
    summarised: bool = False
    """Whether `reasoning` is the service's summary, and not the thinking itself."""
    thinking_tokens: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """As counted or billed. Zero proves that there was no thinking, and None that the count is unknown."""
    served: str | None = None
    """The model's name as the service reported it."""
    sent: dict[str, Any] | None = None
    """The settings in the request to a remote model."""
    error: str | None = None
    """Why the trial failed. A resumed run asks it again."""

    @property
    def key(self) -> Key:
        return self.id, self.condition, self.distance or 0, self.repeat

    @property
    def lost(self) -> Outcome | None:
        """Why there is nothing to read, if that is so."""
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
