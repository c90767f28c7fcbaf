"""Putting trials to a model: by `score`, `continue` or `ask` at forks, or for a free solution."""

from collections.abc import Iterator, Sequence

from astray.experiments.base import Arm
from astray.models.base import GenerateRequest, Model, Request
from astray.trials.replies import Reply
from astray.trials.requests import ForkTrial, SolutionTrial, Trial

FREE = "free"
"""Under this protocol the model writes a whole solution. The others ask at forks."""


def protocol_of(arm: Arm, protocol: str) -> str:
    return FREE if arm.free else protocol


def known_requests(trial: Trial, protocol: str) -> Iterator[Request]:
    """Yield the requests that can be checked before the run, because they depend on no reply."""
    if isinstance(trial, SolutionTrial):
        yield trial.request
        return
    yield trial.score_request() if protocol == "score" else _written(trial, protocol, None)
    if _searches_first(trial, protocol):
        yield trial.search_request()


def ask(model: Model, trials: Sequence[Trial], protocol: str) -> list[Reply]:
    """Put these trials of one arm to the model, in as few calls as can be, and return a reply to each."""
    replies = [trial.blank() for trial in trials]
    asked = [(one, reply) for one, reply in zip(trials, replies, strict=True) if isinstance(one, ForkTrial)]
    if not asked:
        _generate(model, [trial.request for trial in trials if isinstance(trial, SolutionTrial)], replies)
        return replies
    if _searches_first(asked[0][0], protocol):
        _search(model, asked)
        asked = [(trial, reply) for trial, reply in asked if reply.finish_reason == "stop"]
    if protocol == "score":
        scores = model.score([trial.score_request(reply.search) for trial, reply in asked])
        for (trial, reply), logprobs in zip(asked, scores, strict=True):
            reply.verbs, reply.logprobs = list(trial.verbs), logprobs
    else:
        requests = [_written(trial, protocol, reply.search) for trial, reply in asked]
        _generate(model, requests, [reply for _, reply in asked])
    return replies


def _searches_first(trial: ForkTrial, protocol: str) -> bool:
    """Whether the search is a request of its own. Under `ask` nothing is forced, so the model searches in its reply."""
    return trial.remedy.searches and protocol != "ask"


def _written(trial: ForkTrial, protocol: str, search: str | None) -> GenerateRequest:
    return trial.continue_request(search) if protocol == "continue" else trial.ask_request()


def _generate(model: Model, requests: Sequence[GenerateRequest], replies: Sequence[Reply]) -> None:
    for reply, completion in zip(replies, model.generate(requests), strict=True):
        reply.text, reply.finish_reason, reply.thinking_tokens = completion


def _search(model: Model, asked: Sequence[tuple[ForkTrial, Reply]]) -> None:
    """Have the model write its backward searches. The forks of one twin share one search."""
    requests = list(dict.fromkeys(trial.search_request() for trial, _ in asked))
    searches = dict(zip(requests, model.generate(requests), strict=True))
    for trial, reply in asked:
        search = searches[trial.search_request()]
        reply.search, reply.finish_reason = search.text, search.finish_reason
