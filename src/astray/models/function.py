"""This module lets a Python function from a prompt to a reply stand as a model."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence

from astray.errors import AstrayError, UsageError
from astray.models.base import (
    SYSTEM_PROMPT,
    TOOL_CALLING,
    Completion,
    GenerateRequest,
    LocalModel,
    Request,
    ScoreRequest,
)
from astray.models.thinking import find_stop

_TEXT_ONLY = "a function gives only a reply to a whole prompt"


def open_function(function: Callable[[str], str]) -> LocalModel:
    """Wrap a function that is given `Prompt.plain` and returns the reply, whose length it limits itself."""
    return FunctionModel(function)


class FunctionModel:
    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function
        self._name = str(getattr(function, "__name__", type(function).__name__))
        self._opening = uuid.uuid4().hex

    @property
    def identity(self) -> Mapping[str, str]:
        """Return an identity that is new at each opening, since the weights behind a function may change unseen."""
        return {"opening": self._opening}

    @property
    def details(self) -> Mapping[str, str]:
        return {}

    def refusal(self, protocol: str) -> str | None:
        if protocol == SYSTEM_PROMPT:
            return "a function is given one text, and sets any system prompt itself"
        if protocol == TOOL_CALLING:
            return f"{_TEXT_ONLY}, unless it is given as astray.Agent(function)"
        return _TEXT_ONLY if protocol in ("score", "continue") else None

    def prepare(self, requests: Iterable[Request]) -> None:
        for request in requests:
            _require_servable(request)

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        self.prepare(requests)
        return []

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        self.prepare(requests)
        return [self._completion(request) for request in requests]

    def _completion(self, request: GenerateRequest) -> Completion:
        try:
            reply: object = self._function(request.prompt.plain)
        except Exception as error:
            raise AstrayError(
                f"The model function {self._name} raised {type(error).__name__}: {error}"
            ) from error
        if not isinstance(reply, str):
            raise UsageError(
                f"The model function {self._name} returned {type(reply).__name__}, not str. "
                "It must take one prompt and return the text of the reply."
            )
        return Completion(reply[: find_stop("", reply, request.stop)], "stop")


def _require_servable(request: Request) -> None:
    if isinstance(request, ScoreRequest) or request.prompt.prefill:
        raise UsageError(f"This run needs scores or forced replies, but {_TEXT_ONLY}. Use protocol='ask'.")
    if request.prompt.tools:
        raise UsageError(f"This run has tools, but {_TEXT_ONLY}. Give model=astray.Agent(function).")
    if request.sampling:
        raise UsageError(
            "A function takes no temperature. Leave it out and sample inside the function, "
            "or give a loaded model with its tokenizer."
        )
