"""What the client of each service offers. A client makes one attempt, from any thread, and never retries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from astray.models.base import GenerateRequest, ScoreRequest
from astray.models.remote.endpoint import Key


@dataclass(frozen=True)
class Connection:
    model: str
    base_url: str | None = None
    """This is the URL as the user gave it. It may hold a password, so never show or store it."""
    reasoning_effort: str | None = None
    timeout: float = 300
    """One attempt may take this many seconds."""
    key_variable: str | None = None
    """This is the environment variable that holds the key, in place of the service's usual ones."""


class Usage(NamedTuple):
    input: int = 0
    """This counts all of the prompt's tokens, cached or not. It is zero if the service does not say."""
    output: int = 0
    """This counts all generated tokens, reasoning included."""
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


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
    """The service refused, or would cut, a prompt that is longer than its window."""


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
    def key(self) -> Key:
        """Return the key that goes with each request, if any."""

    @property
    def timeout(self) -> float:
        """Return the seconds that one attempt may take. An attempt may be several requests."""

    def identity(self) -> Mapping[str, str]:
        """Return what the server reports about the weights that it serves, if anything. This may send a request."""

    def write(self, request: GenerateRequest) -> Written:
        """Generate one reply: sampled as asked, else greedy if allowed. Stop strings go only where accepted."""

    def force(self, request: GenerateRequest) -> Written:
        """Continue the prefill, even an empty one, with thinking off if the service has a switch for it."""

    def score(self, request: ScoreRequest) -> Scored:
        """Score the candidates. Raise `RejectedError` if the service cannot give exact log-probabilities."""
