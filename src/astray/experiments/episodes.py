"""This module plays whole episodes: the model calls tools until it answers, and astray gives their results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from astray.errors import PromptTooLongError
from astray.models.base import Completion, GenerateRequest, Model
from astray.models.remote.client import PastWindowError
from astray.task.domains.tools import result_of
from astray.task.problem import Problem
from astray.tool_use import Turn

TURNS_A_TOOL = 2
"""By default an episode may have this many turns for each tool, so that a model which tries them all can finish."""


class Opening(NamedTuple):
    """This is how an episode starts."""

    problem: Problem
    request: GenerateRequest
    max_turns: int


class Played(NamedTuple):
    turns: list[Turn]
    last: Completion
    """This is the reply of the last turn. If it has calls, the episode has run out of turns."""
    thinking_tokens: int | None


def turn_of(completion: Completion) -> Turn:
    """Return a reply as a turn whose calls have no results yet."""
    return Turn(completion.text, completion.calls, (), completion.tokens, completion.native)


def play(model: Model, openings: Sequence[Opening]) -> list[Played]:
    """Play the episodes side by side, so that a local model writes a turn of each in one batch."""
    turns: list[list[Turn]] = [[] for _ in openings]
    replies: list[list[Completion]] = [[] for _ in openings]
    going = list(range(len(openings)))
    while going:
        requests = [_request_after(openings[place].request, turns[place]) for place in going]
        for place, completion in zip(list(going), _replies_to(model, requests), strict=True):
            opening, turn = openings[place], turn_of(completion)
            if completion.finish_reason == "stop" and len(turns[place]) < opening.max_turns:
                turn = replace(turn, results=tuple(result_of(opening.problem, call) for call in turn.calls))
            turns[place].append(turn)
            replies[place].append(completion)
            if not turn.results:
                going.remove(place)
    return [
        Played(own, said[-1], sum(one.thinking_tokens or 0 for one in said) or None)
        for own, said in zip(turns, replies, strict=True)
    ]


def _replies_to(model: Model, requests: Sequence[GenerateRequest]) -> list[Completion]:
    """An episode that outgrows the window is cut off there, and does not end the run."""
    try:
        return model.generate(requests)
    except (PromptTooLongError, PastWindowError):
        if not requests[0].prompt.turns:
            raise
    if len(requests) == 1:
        return [Completion("", "length")]
    return [reply for request in requests for reply in _replies_to(model, [request])]


def _request_after(first: GenerateRequest, turns: Sequence[Turn]) -> GenerateRequest:
    """Each turn is sampled with a seed of its own."""
    sampling = first.sampling and first.sampling._replace(seed=(first.sampling.seed + len(turns)) % 2**31)
    return first._replace(prompt=first.prompt._replace(turns=tuple(turns)), sampling=sampling)
