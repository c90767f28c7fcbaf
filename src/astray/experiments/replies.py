"""What a model gave for one trial, as it is saved."""

from collections.abc import Sequence

from pydantic import BaseModel

from astray.experiments.trials import Trial
from astray.models.base import Backend


class Reply(BaseModel):
    """Holds the fork too, so that scores are analysed without reading the problems."""

    id: str
    condition: str
    distance: int
    right: int
    distractors: list[int]
    verbs: list[str]
    logprobs: list[float]
    """For each premise in context order, its subject with each of `verbs`, in nats."""


def ask(backend: Backend, trials: Sequence[Trial]) -> list[Reply]:
    scores = backend.score([trial.score_request() for trial in trials])
    return [
        Reply(
            id=trial.twin.id,
            condition=trial.twin.condition,
            distance=trial.fork.distance,
            right=trial.fork.right,
            distractors=list(trial.fork.distractors),
            verbs=list(trial.verbs),
            logprobs=logprobs,
        )
        for trial, logprobs in zip(trials, scores, strict=True)
    ]
