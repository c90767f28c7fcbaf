"""The recipe: every setting that decides a training's result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from astray.config.training import NETWORK_STEPS, TrainOptions

Phase = Literal["link", "short", "near", "full"]


class NetworkRecipe(BaseModel):
    """This holds the settings of a network that is trained from scratch."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = NETWORK_STEPS
    layers: int = TrainOptions.layers
    reliability: float = TrainOptions.reliability
    helper: float = TrainOptions.helper
    seed: int = TrainOptions.seed

    def in_words(self) -> str:
        return (
            f"{self.layers} layers, overlap right {self.reliability * 100:g}% of the time, "
            f"helper loss {self.helper:g}, seed {self.seed}"
        )


class Recipe(BaseModel):
    """This holds the settings of a fine-tuning."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = TrainOptions.steps
    link_steps: int = 50
    """This is the length of the first phase, which teaches only which premise can come next."""
    short_steps: int = 60
    """This is the length of the second phase.

    It has many short branches, on which the goal's parent is learned sooner.
    """
    near_steps: int = 30
    """This is the length of the third phase.

    It has longer branches, so that the goal is no leaf, but no far questions.
    """
    contexts: int = TrainOptions.contexts
    """This is the number of contexts in each step."""
    distances: tuple[int, ...] = TrainOptions.distances
    """These are the distances at which every branch is asked without a cue. At distance 1, only one branch is asked."""
    open_weight: float = TrainOptions.open_weight
    """This is the weight in the loss of each open question, and of the link that follows them. Others have 1."""
    cue: str | None = None
    cued: tuple[int, ...] = ()
    """These are the distances at which each context is also asked once with the cue. They may repeat."""
    cue_right: dict[int, float] = {}
    """For each cued distance, this holds how often the cue is on the right premise."""
    domain: str = TrainOptions.domain
    learning_rate: float = TrainOptions.learning_rate
    seed: int = TrainOptions.seed

    def phase_at(self, step: int) -> Phase:
        """Return the phase of a step, counted from 0."""
        if step < self.link_steps:
            return "link"
        if step < self.link_steps + self.short_steps:
            return "short"
        return "near" if step < self.link_steps + self.short_steps + self.near_steps else "full"

    def rate_at(self, step: int) -> float:
        """Return the learning rate at a step. It rises over the first ten steps, and falls over the second half."""
        return self.learning_rate * min(1, (step + 1) / 10, (self.steps - step) / (self.steps / 2))
