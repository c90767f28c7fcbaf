"""All that decides a training's result."""

from pydantic import BaseModel, ConfigDict


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = 150
    link_steps: int = 50
    """So many of the first steps teach only which premise can come next."""
    short_steps: int = 70
    """So many after those have many short branches, on which the goal's parent is learned sooner."""
    contexts: int = 2
    """For each step."""
    distances: tuple[int, ...] = (1, 2, 3, 4)
    """Each branch of each context is asked, without a cue, at each of these. At distance 1, one branch is."""
    cue: str | None = None
    cued: tuple[int, ...] = ()
    """Each context is also asked once with the cue for each of these distances, which may repeat."""
    cue_right: dict[int, float] = {}
    """For each cued distance, how often the cue is on the right premise."""
    domain: str = "apples"
    learning_rate: float = 1.5e-4
    seed: int = 0

    def rate_at(self, step: int) -> float:
        """Rises over the first ten steps, and falls over the last quarter. Steps count from 0."""
        return self.learning_rate * min(1, (step + 1) / 10, (self.steps - step) / (self.steps / 4))
