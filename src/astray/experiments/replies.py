"""What a model gave for one trial, as it is saved."""

from pydantic import BaseModel


class Reply(BaseModel):
    """A trial at a fork holds the fork too, so that scores are analysed without reading the problems."""

    id: str
    condition: str
    distance: int | None = None
    right: int | None = None
    distractors: list[int] | None = None
    cued: int | None = None
    """The one distractor that takes the cue, where the others stay plain."""
    search: str | None = None
    """The model's own backward search, under that remedy."""
    text: str | None = None
    finish_reason: str | None = None
    verbs: list[str] | None = None
    logprobs: list[float] | None = None
    """For each premise in context order, its subject with each of `verbs`, in nats."""
