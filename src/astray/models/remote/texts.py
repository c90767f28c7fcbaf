"""From what a service wrote to the continuation that was asked for."""

import re

from astray.models.base import Completion, GenerateRequest
from astray.models.remote.client import Written
from astray.models.remote.probe import Prefill

THINKING = re.compile(r"</?think>|\[/?THINK\]")
_END_OF_THINKING = re.compile(r"(</think>|\[/THINK\])\s*")


def completion_of(written: Written, request: GenerateRequest, prefill: Prefill | None) -> Completion:
    """A reply that starts its turn again is marked, so that it never counts as a pick."""
    text, forced = written.text, request.prompt.prefill.strip()
    if forced and prefill != "exact":
        if text.lstrip().startswith(forced):
            text = text.lstrip().removeprefix(forced)
        elif text.strip() and (
            prefill == "repeated" or text.lstrip().startswith(forced.split("\n")[0].rstrip("."))
        ):
            return Completion(text, "restarted")
    marks = list(THINKING.finditer(text))
    closed = marks and _END_OF_THINKING.match(text, marks[-1].start())
    start = closed.end() if closed else len(text) if marks else 0
    if stops := [found for stop in request.stop if (found := text.find(stop, start)) >= 0]:
        return Completion(text[: min(stops)], "stop")
    return Completion(text, written.finish_reason)
