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
    search: str | None = None
    """The model's own backward search, under that remedy."""
    finish_reason: str | None = None
    verbs: list[str] | None = None
    logprobs: list[float] | None = None
    """For each premise in context order, its subject with each of `verbs`, in nats."""


def ask(backend: Backend, trials: Sequence[Trial]) -> list[Reply]:
    replies = [
        Reply(
            id=trial.twin.id,
            condition=trial.twin.condition,
            distance=trial.fork.distance,
            right=trial.fork.right,
            distractors=list(trial.fork.distractors),
        )
        for trial in trials
    ]
    asked = list(zip(trials, replies, strict=True))
    if trials[0].remedy.searches:
        _search(backend, asked)
    asked = [(trial, reply) for trial, reply in asked if reply.finish_reason != "length"]
    scores = backend.score([trial.score_request(reply.search) for trial, reply in asked])
    for (trial, reply), logprobs in zip(asked, scores, strict=True):
        reply.verbs, reply.logprobs = list(trial.verbs), logprobs
    return replies


def _search(backend: Backend, asked: Sequence[tuple[Trial, Reply]]) -> None:
    """The forks of one twin share one search."""
    requests = list(dict.fromkeys(trial.search_request() for trial, _ in asked))
    searches = dict(zip(requests, backend.generate(requests), strict=True))
    for trial, reply in asked:
        search = searches[trial.search_request()]
        reply.search, reply.finish_reason = search.text, search.finish_reason
