"""From what a service wrote to the continuation that was asked for."""

from astray.models.base import Completion, GenerateRequest
from astray.models.remote.client import Written
from astray.models.remote.probe import Prefill
from astray.models.thinking import find_stop, missing_opening


def completion_of(written: Written, request: GenerateRequest, prefill: Prefill | None) -> Completion:
    """Cut a service's reply to the continuation. One that restarts its turn is marked, so it is never a pick."""
    if written.finish_reason in ("refused", "restarted"):
        return Completion(written.text, written.finish_reason)
    text, forced = written.text, request.prompt.prefill.strip()
    if forced and prefill != "exact":
        if text.lstrip().startswith(forced):
            text = text.lstrip().removeprefix(forced)
        elif text.strip() and (
            prefill == "repeated" or text.lstrip().startswith(forced.split("\n")[0].rstrip("."))
        ):
            return Completion(text, "restarted")
    if (at := find_stop(missing_opening(text), text, request.stop)) is not None:
        return Completion(text[:at], "stop")
    return Completion(text, written.finish_reason)
