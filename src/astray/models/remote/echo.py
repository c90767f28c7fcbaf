"""This module scores candidates through a completions endpoint that echoes its prompts."""

import math
from collections.abc import Sequence

from openai.types.completion_choice import Logprobs

from astray.models.remote.client import RejectedError

ECHO_SETTINGS = {
    "echo": True,
    "logprobs": 1,
    # Not every server takes 0.
    "max_tokens": 1,
    # Some servers report log-probabilities after scaling by the temperature.
    "temperature": 1,
}
_LOWEST_LOGPROB = -1e30
"""Anything lower stands for minus infinity, and could overflow a sum."""


def candidate_logprobs(
    context: str, candidates: Sequence[str], echoes: Sequence[Logprobs | None]
) -> list[float]:
    """Return each candidate's log-probability. All sums start at the same token, in case one spans the join."""
    if len(echoes) != len(candidates):
        raise RejectedError(f"The server answered {len(candidates)} prompts with {len(echoes)} results.")
    rows = [_prompt_tokens(context + text, echoed) for text, echoed in zip(candidates, echoes, strict=True)]
    start = min(_first_of(text, tokens) for text, (tokens, _) in zip(candidates, rows, strict=True))
    while any(tokens[:start] != rows[0][0][:start] for tokens, _ in rows):
        start -= 1
    return [_total(logprobs[start:]) for _, logprobs in rows]


def _prompt_tokens(text: str, echoed: Logprobs | None) -> tuple[list[str], list[float | None]]:
    """Return the prompt's tokens and their log-probabilities, without the generated token."""
    tokens = (echoed and echoed.tokens) or []
    logprobs: list[float | None] = list((echoed and echoed.token_logprobs) or [])
    if len(tokens) < 2 or len(logprobs) != len(tokens) or not any(logprobs[:-1]):
        raise RejectedError("The server ignores `echo`: it did not score the prompt's tokens.")
    for end in (len(tokens) - 1, len(tokens)):
        # A start-of-text token may come first.
        if "".join(tokens[:end]).endswith(text):
            return tokens[:end], logprobs[:end]
    raise RejectedError("The tokens that the server gave for `echo` do not spell the whole prompt.")


def _first_of(candidate: str, tokens: Sequence[str]) -> int:
    """Return the index of the first token that holds any of the candidate."""
    index, covered = len(tokens), 0
    while covered < len(candidate):
        index -= 1
        covered += len(tokens[index])
    return index


def _total(logprobs: Sequence[float | None]) -> float:
    valid = [value for value in logprobs if value is not None and _LOWEST_LOGPROB < value <= 0]
    if not valid or len(valid) < len(logprobs):
        raise RejectedError("The server's `echo` lacks a log-probability for a candidate's tokens.")
    return math.fsum(valid)
