"""All that decides a training's result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from astray.config.training import TrainOptions

Phase = Literal["link", "short", "near", "full"]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = TrainOptions.steps
    link_steps: int = 50
    """So many of the first steps teach only which premise can come next."""
    short_steps: int = 60
    """So many after those have many short branches, on which the goal's parent is learned sooner."""
    near_steps: int = 30
    """So many after those have longer branches, so that the goal is no leaf, and still no far questions."""
    contexts: int = TrainOptions.contexts
    """For each step."""
    distances: tuple[int, ...] = TrainOptions.distances
    """Each branch of each context is asked, without a cue, at each of these. At distance 1, one branch is."""
    open_weight: float = TrainOptions.open_weight
    """The weight in the loss of each open question, and of the link that follows them. Others have 1."""
    cue: str | None = None
    cued: tuple[int, ...] = ()
    """Each context is also asked once with the cue for each of these distances, which may repeat."""
    cue_right: dict[int, float] = {}
    """For each cued distance, how often the cue is on the right premise."""
    domain: str = TrainOptions.domain
    learning_rate: float = TrainOptions.learning_rate
    seed: int = TrainOptions.seed

    def phase_at(self, step: int) -> Phase:
        """Steps count from 0."""
        if step < self.link_steps:
            return "link"
        if step < self.link_steps + self.short_steps:
            return "short"
        return "near" if step < self.link_steps + self.short_steps + self.near_steps else "full"

    def rate_at(self, step: int) -> float:
        """Rises over the first ten steps, and falls over the second half."""
        return self.learning_rate * min(1, (step + 1) / 10, (self.steps - step) / (self.steps / 2))
