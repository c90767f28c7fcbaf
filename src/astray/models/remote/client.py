"""This module defines what the client of every service offers, and how a service's reply is judged.

A client makes one attempt, from any thread, and never retries. A failure becomes a `ServiceError` whose class says
what the run should do. A success must be whole, and shows whether the model thought. Unknown is never taken for no.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from astray.models.base import GenerateRequest, ScoreRequest
from astray.models.remote.endpoint import ApiKey
from astray.models.thinking import THINK_BLOCKS, THINKING, has_thinking, missing_opening, without_thinking
from astray.tool_use import ToolCall


@dataclass(frozen=True)
class Connection:
    model: str
    base_url: str | None = None
    """This is the URL as the user gave it. It may hold a password, so never show or store it."""
    reasoning_effort: str | None = None
    timeout: float = 960
    """A service may be silent for this many seconds. Hidden thinking and a flex queue can each take 900."""
    key_variable: str | None = None
    """This is the environment variable that holds the key, in place of the service's usual ones."""
    service_tier: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """These fields of the user's are added to every request that runs the model."""


def merged(own: Mapping[str, Any], extras: Mapping[str, Any]) -> dict[str, Any]:
    """Return a request's settings with the user's. Where both have a table, its fields are joined."""
    both = dict(own)
    for name, value in extras.items():
        is_table = isinstance(value, Mapping) and isinstance(own.get(name), Mapping)
        if not is_table and own.get(name, value) != value:
            raise FatalError(
                f"--extra-body may not change {name}, which astray sets for this run. Leave it out."
            )
        both[name] = merged(own[name], value) if is_table else value
    return both


TIER_RATES = {"flex": 0.5, "priority": 2.0}
"""Each tier is billed at this multiple of the usual price."""


def rate_of(tier: str | None) -> float:
    return TIER_RATES.get(tier or "", 1.0)


class Usage(NamedTuple):
    input: int = 0
    """This counts all of the prompt's tokens, cached or not. It is zero if the service does not say."""
    output: int = 0
    """This counts all generated tokens, reasoning included."""
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    rate: float = 1.0
    """The tier that the reply names is billed at this multiple of the price."""


class Written(NamedTuple):
    text: str
    """This is the reply as the service gave it. It may hold a stop string, or repeat the prefill."""
    finish_reason: Literal["stop", "length", "refused", "restarted"]
    usage: Usage
    sent: Mapping[str, Any]
    """This holds every setting in the request, as JSON: all but the model's name and the prompt."""
    reasoning: str = ""
    served: str = ""
    """This is the model's name as the service reports it, which may be a dated snapshot."""
    summarised: bool = False
    """This says whether `reasoning`, if there is any, is a summary of the thinking."""
    sealed: bool = False
    """This says whether the reply has a thinking block whose text is withheld."""
    counts_reasoning: bool = False
    """This says whether the service counted the reasoning apart, so that a zero in `usage` is its word."""
    provider: str = ""
    """A router says which of its providers answered."""
    refusal: str = ""
    """This is the reason that the service gives for a refusal."""
    calls: tuple[ToolCall, ...] = ()
    native: str = ""
    """This is as in `Turn`."""


class Scored(NamedTuple):
    logprobs: list[float]
    usage: Usage
    sent: Mapping[str, Any]


class ServiceError(Exception):
    """This is a failed call, with its cause in one line. Secrets are removed from it before anyone sees it."""

    usage: Usage | None = None
    """This says what the attempt is billed for, if it got a reply that cannot be used."""
    status: int | None = None
    """This is the HTTP status, where a client needs to know it."""


class TransientError(ServiceError):
    """Another attempt may work, as after a time-out, a lost connection, a rate limit, a 5xx or a garbled reply."""

    is_busy = False
    """Whether the service turned the request away for now, as at a rate limit. That costs nothing."""
    is_unreached = False
    """Whether no connection was made. That costs nothing either."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RejectedError(ServiceError):
    """This request will not work, though others may. The service may also lack what the request needs."""


class FatalError(ServiceError):
    """No request will work, as with a bad key, a spent quota or an unknown model. The message names the fix."""


class LimitTooLowError(FatalError):
    """The limit on a reply cannot hold the thinking that was asked for."""


class PastWindowError(FatalError):
    """The service refused, or would cut, a prompt that is longer than its window or has too many tools."""


class Client(Protocol):
    """This calls one service.

    Creating it sends nothing, and raises `UsageError` for a bad setting or no key or extra.
    """

    @property
    def prefill(self) -> Literal["never", "exact", "unknown"]:
        """Return `exact` if a prefill is always either continued or rejected, and `unknown` if that takes a probe."""

    @property
    def reasons(self) -> bool:
        """Return whether the model is expected to think before it replies, and so to need more tokens."""

    @property
    def refuses_overflow(self) -> bool:
        """Return whether the service is certain to refuse, and not to cut, a prompt past its window."""

    @property
    def url(self) -> str:
        """Return where requests go. It may hold a password."""

    @property
    def key(self) -> ApiKey:
        """Return the key that goes with each request, if any."""

    def identity(self) -> Mapping[str, str]:
        """Return what the server reports about the weights that it serves, if anything. This may send a request."""

    def write(self, request: GenerateRequest) -> Written:
        """Generate one reply: sampled as asked, else greedy if allowed. Stop strings go only where accepted."""

    def force(self, request: GenerateRequest) -> Written:
        """Continue the prefill, even an empty one, with thinking off if the service has a switch for it."""

    def score(self, request: ScoreRequest) -> Scored:
        """Score the candidates. Raise `RejectedError` if the service cannot give exact log-probabilities."""


_LONGEST_DETAIL = 2000
_TOO_MANY_TOOLS = re.compile(
    r"(too many|maximum|at most|more than|exceeds?)\b[\w ]{0,30}\b(tools|functions|function[ _]?declarations)\b"
    r"|\b(tools|functions|function[ _]?declarations)\b.{0,40}(too long|too many|maximum|at most|exceed)",
    re.IGNORECASE,
)


def in_one_line(status: int, detail: str) -> str:
    return f"HTTP {status}: {' '.join(detail.split())[:_LONGEST_DETAIL].rstrip('.')}."


def error_for(status: int, detail: str, headers: Mapping[str, str], *, key: ApiKey) -> ServiceError:
    """Return the error that an HTTP status usually means.

    Clients pick out their service's quota and window errors first.
    """
    said = in_one_line(status, detail)
    if status in (408, 409, 429) or status >= 500:
        error = TransientError(said, _retry_after(headers))
        error.is_busy = status in (429, 503, 529)
        return error
    if 300 <= status < 400:
        return FatalError(f"HTTP {status}: the address redirects. Give the final address as --base-url.")
    if status in (401, 403):
        return FatalError(f"{said} {key.advice}")
    if status == 402:
        return spent_quota(said)
    if status == 404:
        return FatalError(f"{said} Check the model's name, and --base-url.")
    if _TOO_MANY_TOOLS.search(detail):
        return PastWindowError(
            f"{said} A problem has more tools than the service takes: use a shorter distance."
        )
    return RejectedError(said)


def spent_quota(said: str) -> FatalError:
    return FatalError(f"{said} The quota is spent: add credit, raise the limit, or wait for it to renew.")


def past_window(said: str) -> FatalError:
    return PastWindowError(
        f"{said} A prompt is past the model's window: use --shots none, or a larger window."
    )


def window_is_shared(said: str) -> TransientError | None:
    """Return the error for llama-server's complaint that the requests in flight do not fit its window together."""
    if "context size has been exceeded" not in said.lower():
        return None
    return TransientError(
        f"{said} The server's slots share one window. Lower --concurrency, or give the server a larger one."
    )


def refused_effort(said: str, effort: str) -> FatalError:
    return FatalError(
        f"{said} The model does not take --reasoning-effort {effort}: change it or leave it out."
    )


def refused_temperature(said: str) -> FatalError:
    return FatalError(
        f"{said} The model does not take this --temperature: leave it out, or try --temperature 1, "
        "which is all that many reasoning models allow."
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the pause that the service asks for, in seconds. The header holds a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        return max(0.0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    return None


_UNSEEN = 32
"""A reply without thinking is billed at most this many tokens beyond its text, for marks and a stop string."""
_USUALLY_UNSEEN = 8
_UNSEEN_A_CALL = 40
"""The marks around a tool call take at most this many tokens."""
_TOKENIZERS_DIFFER = 1.5
_WORDS = re.compile(r"[A-Za-z ]")
_EMPTY_BLOCK = re.compile(
    "|".join(
        rf"\A\s*(?:{re.escape(start)}\s*)?{re.escape(end)}(?=\s*\S)" for start, end in THINK_BLOCKS.items()
    )
)
"""This says how a model starts an answer for which it does not think."""
_SUMMARISES = re.compile(r"claude(?!-3)|gemini|(?:^|[/:])(?:gpt-\d|o\d\b)")


def summarises(model: str) -> bool:
    """Return whether the model's maker gives out only a summary of its thinking, whichever service passes it on."""
    return _SUMMARISES.search(model.lower()) is not None


def service_reports_thinking(written: Written) -> bool:
    """Return whether the service itself says that the model thought."""
    return bool(written.reasoning.strip() or written.usage.reasoning or written.sealed)


def certainly_thought(written: Written) -> bool:
    """Return whether the model certainly thought: by the service's word, tags in the text, or the bill."""
    return service_reports_thinking(written) or _is_tagged(written.text) or _is_overbilled(written)


def may_have_thought(written: Written) -> bool:
    """Return whether it thought, or may have been cut off as it began to: at a tag, or by a limit spent on no reply."""
    text = _EMPTY_BLOCK.sub("", written.text)
    return (
        certainly_thought(written)
        or THINKING.search(text) is not None
        or any(end in text for end in THINK_BLOCKS.values())
        or (written.finish_reason == "length" and not (written.text or written.calls))
    )


def thinking_tokens(written: Written) -> int | None:
    """Return the service's count, or else an estimate from the billed output.

    It is zero only if the counts prove that.
    """
    if written.usage.reasoning:
        return written.usage.reasoning
    if not (billed := written.usage.output):
        return None
    if certainly_thought(written):
        visible = _likely_tokens(without_thinking(_with_calls(written))[0].strip())
        # A bill below what all the text would take shows that this tokenizer needs fewer tokens.
        shown = _likely_tokens(written.reasoning + _with_calls(written))
        return max(1, billed - round(visible * billed / max(billed, shown)))
    if written.counts_reasoning:
        return 0
    marks = _USUALLY_UNSEEN + _UNSEEN_A_CALL * len(written.calls)
    explained = billed <= _TOKENIZERS_DIFFER * _likely_tokens(_with_calls(written)) + marks
    return 0 if explained else None


def _with_calls(written: Written) -> str:
    return written.text + "".join(map(str, written.calls))


def _is_tagged(text: str) -> bool:
    return has_thinking(missing_opening(text) + text)


def _is_overbilled(written: Written) -> bool:
    """Return whether more tokens are billed than the text has bytes. A refusal may be billed for withheld text."""
    most = len(_with_calls(written).encode(errors="replace")) + _UNSEEN + _UNSEEN_A_CALL * len(written.calls)
    return written.finish_reason != "refused" and written.usage.output > most


def _likely_tokens(text: str) -> float:
    """Estimate a text's tokens. Four English letters or spaces make a token, and so does any other character."""
    others = len(_WORDS.sub("", text))
    return others + (len(text) - others) / 4


Finish = Literal["stop", "length", "refused"]
TokenCount = Annotated[int, Field(ge=0, le=10**9)]
"""This is a number of tokens. A reply with any other value is garbled, and must not reach the bill."""
Shape = TypeVar("Shape", bound=BaseModel)
_COUNT = TypeAdapter[int](TokenCount)
_TEXTS = TypeAdapter(list[Annotated[str, Field(strict=True, max_length=2**30)]])


def count_of(value: object) -> int:
    """Return a count from an SDK's reply, which the SDK does not check. One that is missing is zero."""
    return 0 if value is None else _COUNT.validate_python(value)


def garbled(error: Exception) -> TransientError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "body"
        return TransientError(f"The reply is garbled ({place}: {first['msg']}).")
    said = str(error).encode(errors="replace").decode()[:200]
    return TransientError(f"The reply is garbled ({type(error).__name__}: {said}).")


def parse(shape: type[Shape], body: str | bytes) -> Shape:
    """Read the reply of a server's own endpoint."""
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        raise garbled(error) from None


def finish_of(reason: str | None, meanings: Mapping[str, Finish], usage: Usage | None = None) -> Finish:
    """Translate a finish reason. An unknown one, such as an abort, may leave half an answer, so it raises."""
    if reason is None or reason not in meanings:
        # A stream that just ends has counted only its beginning.
        raise _billed(
            TransientError(f"The reply broke off (finish reason {reason!r})."), usage if reason else None
        )
    return meanings[reason]


def checked(written: Written, *, has_content: bool, effort: str | None) -> Written:
    """Refuse a reply that is not whole, is not text, or has thinking that was turned off."""
    try:
        _TEXTS.validate_python(
            [written.text, written.reasoning, written.served, written.provider, written.refusal]
            + [part for call in written.calls for part in (call.name, call.arguments, call.id)]
        )
    except ValidationError as error:
        raise _billed(garbled(error), written.usage) from None
    if (
        not (has_content or written.calls)
        and written.finish_reason == "stop"
        and not service_reports_thinking(written)
    ):
        raise _billed(
            TransientError("The reply has no content, and gives no reason for that."), written.usage
        )
    if effort == "none" and certainly_thought(written):
        tokens = thinking_tokens(written)
        said = f"The model reasoned{f' for about {tokens:,} tokens' if tokens else ''}, though told not to."
        raise _billed(refused_effort(said, effort), written.usage)
    return written


def _billed(error: ServiceError, usage: Usage | None) -> ServiceError:
    error.usage = usage
    return error
