"""Putting problems to a model: by `score`, `continue` or `ask` at forks, or for a free solution."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from astray.experiments.catalog import twins_of
from astray.experiments.design import Arm, Twin, WordTwin
from astray.experiments.replies import Reply
from astray.experiments.trials import Trial, solution_request, trials_of
from astray.models.base import GenerateRequest, Model, Request

PROTOCOLS = ("score", "continue", "ask")
FREE = "free"


def protocol_of(arm: Arm, protocol: str) -> str:
    return FREE if arm.free else protocol


def known_requests(arm: Arm, index: int, protocol: str) -> Iterator[Request]:
    """What can be checked before the run: all that does not depend on a reply."""
    if arm.free:
        yield from (solution_request(arm, index, twin) for twin in twins_of(arm, index))
    for trial in trials_of(arm, index):
        yield trial.score_request() if protocol == "score" else _written(trial, protocol, None)
        if _searches_first(trial, protocol):
            yield trial.search_request()


def ask(backend: Model, arm: Arm, indices: Sequence[int], protocol: str) -> list[list[Reply]]:
    """The replies for each of these problems, from as few calls as can be."""
    if arm.free:
        twins = [twins_of(arm, index) for index in indices]
        requests = [
            solution_request(arm, index, twin)
            for index, group in zip(indices, twins, strict=True)
            for twin in group
        ]
        replies = [[Reply(id=twin.id, condition=twin.condition) for twin in group] for group in twins]
        _generate(backend, requests, [reply for group in replies for reply in group])
        return replies
    trials = [trials_of(arm, index) for index in indices]
    flat = iter(ask_at_forks(backend, [trial for group in trials for trial in group], protocol))
    return [[next(flat) for _ in group] for group in trials]


class Question(NamedTuple):
    """One trial, to be asked by itself."""

    reply: Reply
    """Blank: it only names the trial."""
    ask: Callable[[Model], Reply]


def questions_of(arm: Arm, index: int, protocol: str) -> list[Question]:
    def solve(twin: Twin | WordTwin, model: Model) -> Reply:
        _generate(
            model,
            [solution_request(arm, index, twin)],
            [reply := Reply(id=twin.id, condition=twin.condition)],
        )
        return reply

    def pick(trial: Trial, model: Model) -> Reply:
        return ask_at_forks(model, [trial], protocol)[0]

    if arm.free:
        return [
            Question(Reply(id=one.id, condition=one.condition), partial(solve, one))
            for one in twins_of(arm, index)
        ]
    return [Question(_blank(trial), partial(pick, trial)) for trial in trials_of(arm, index)]


def ask_at_forks(backend: Model, trials: Sequence[Trial], protocol: str) -> list[Reply]:
    replies = [_blank(trial) for trial in trials]
    asked = list(zip(trials, replies, strict=True))
    if _searches_first(trials[0], protocol):
        _search(backend, asked)
        asked = [(trial, reply) for trial, reply in asked if reply.finish_reason == "stop"]
    if protocol == "score":
        scores = backend.score([trial.score_request(reply.search) for trial, reply in asked])
        for (trial, reply), logprobs in zip(asked, scores, strict=True):
            reply.verbs, reply.logprobs = list(trial.verbs), logprobs
    else:
        requests = [_written(trial, protocol, reply.search) for trial, reply in asked]
        _generate(backend, requests, [reply for _, reply in asked])
    return replies


def _blank(trial: Trial) -> Reply:
    twin, (distance, right, distractors) = trial.twin, trial.fork
    cued = next((index for index in distractors if twin.problem.premises[index].marked), None)
    return Reply(
        id=twin.id,
        condition=twin.condition,
        distance=distance,
        right=right,
        distractors=list(distractors),
        cued=cued,
    )


def _searches_first(trial: Trial, protocol: str) -> bool:
    """Under `ask` nothing is forced on the reply, so the model can search within it."""
    return trial.remedy.searches and protocol != "ask"


def _written(trial: Trial, protocol: str, search: str | None) -> GenerateRequest:
    return trial.continue_request(search) if protocol == "continue" else trial.ask_request()


def _generate(backend: Model, requests: Sequence[GenerateRequest], replies: Sequence[Reply]) -> None:
    for reply, completion in zip(replies, backend.generate(requests), strict=True):
        reply.text, reply.finish_reason = completion


def _search(backend: Model, asked: Sequence[tuple[Trial, Reply]]) -> None:
    """The forks of one twin share one search."""
    requests = list(dict.fromkeys(trial.search_request() for trial, _ in asked))
    searches = dict(zip(requests, backend.generate(requests), strict=True))
    for trial, reply in asked:
        reply.search, reply.finish_reason = searches[trial.search_request()]
