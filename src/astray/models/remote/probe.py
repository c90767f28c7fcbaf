"""Small requests that test what a service really does, since it may answer 200 and ignore a setting."""

import math
import re
from collections.abc import Callable
from typing import Literal

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import PastWindowError, RejectedError, Scored, Written
from astray.models.remote.evidence import may_have_thought

Write = Callable[[GenerateRequest], Written]
Prefill = Literal["exact", "continued", "repeated"]

COUNTING = "This is a connection check. Count from one to ten in words, on one line."
_STARTED = "Qz7: one, two, three,"
_PROBE_TOKENS = 16
_PADDING = "\n(This is a connection check." + " Please reply with one word." * 4 + ")"
# Our prompts have 3 to 4 characters a token. No tokenizer comes near twice that.
_MOST_CHARACTERS_A_TOKEN = 7


def probe_request(user: str, prefill: str = "", shared: str = "") -> GenerateRequest:
    return GenerateRequest(Prompt(shared, user, prefill), _PROBE_TOKENS)


def check_scores(score: Callable[[ScoreRequest], Scored]) -> None:
    """Refuse a service whose scores are not real log-probabilities: a longer text must be less likely."""
    scores = score(ScoreRequest(Prompt("", COUNTING, _STARTED), (" four", " four, nine", " banana"))).logprobs
    if (
        len(scores) != 3
        or not all(math.isfinite(one) and one <= 0 for one in scores)
        or scores[1] >= scores[0]
    ):
        raise RejectedError("its log-probabilities are not those of the text that was sent")


def find_prefill(write: Write, plain: Written) -> Prefill:
    """Return how an unknown service treats a last message from the assistant, given its reply without one."""
    # A closed turn shows in the count: it takes several tokens of the template, where a word takes one.
    extra = write(probe_request(COUNTING, "The")).usage.input - plain.usage.input
    if plain.usage.input and extra > 2:
        raise RejectedError("it closes the prefilled turn and starts a new one")
    text = write(probe_request(COUNTING, _STARTED)).text
    if not re.match(r"\s*(and )?four\b", text.removeprefix(_STARTED)):
        raise RejectedError("it did not continue a prefilled reply")
    return "repeated" if text.startswith(_STARTED) else "continued"


def thinks_when_forced(force: Write) -> bool:
    """Return whether forced replies think. Refuse a model that does so only with, or only without, a prefill.

    The farthest fork has no steps to force, so such a model would think at one distance and not the others.
    """
    empty, started = (may_have_thought(force(probe_request(COUNTING, prefill))) for prefill in ("", _STARTED))
    if empty != started:
        raise RejectedError("it would think at some distances and not at others, as a prefill decides that")
    return started


def tokens_a_character(write: Write, longest: Prompt, plain: Written) -> float | None:
    """Return the tokens per character, or None without usable counts. Refuse a service that cuts `longest`."""
    short, long = (
        probe_request(longest.user + tail, shared=longest.shared) for tail in ("\n(Check.)", _PADDING)
    )
    counted, more = write(short).usage.input, write(long).usage.input
    if counted <= plain.usage.input:
        return None
    size = len(short.prompt.plain)
    if more <= counted or counted * _MOST_CHARACTERS_A_TOKEN < size:
        raise PastWindowError(
            f"It silently cuts long prompts: it counted {counted:,} tokens in {size:,} characters, and {more:,} in a "
            "longer one. Give the server a larger context, or use --shots none."
        )
    return counted / size
