"""What a reply with a success status must hold to count as an answer."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from astray.models.remote.client import ServiceError, TransientError, Usage, Written
from astray.models.remote.statuses import refused_effort
from astray.models.thinking import THINK_BLOCKS, THINKING

Finish = Literal["stop", "length", "refused"]
Count = Annotated[int, Field(ge=0, le=10**9)]
"""A number of tokens. A reply with any other value is garbled, and must not reach the bill."""
Shape = TypeVar("Shape", bound=BaseModel)
_EMPTY_BLOCK = re.compile(
    "|".join(
        rf"\A\s*(?:{re.escape(start)}\s*)?{re.escape(end)}(?=\s*\S)" for start, end in THINK_BLOCKS.items()
    )
)
"""How a model starts an answer for which it does not think."""


def parse(shape: type[Shape], body: str | bytes) -> Shape:
    """Validate a reply against its schema. The SDKs do not, so a garbled one could pass for an empty answer."""
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "body"
        raise TransientError(f"The reply is garbled ({place}: {first['msg']}).") from None


def finish_of(reason: str | None, meanings: Mapping[str, Finish], usage: Usage | None = None) -> Finish:
    """Translate a finish reason. An unknown one, such as an abort, may leave half an answer, so it raises."""
    if reason is None or reason not in meanings:
        raise _billed(TransientError(f"The reply broke off (finish reason {reason!r})."), usage)
    return meanings[reason]


def has_reasoned(written: Written) -> bool:
    return bool(written.reasoning.strip() or written.usage.reasoning)


def shows_thinking(written: Written) -> bool:
    """Whether there is any sign of thinking: its text, its count, its tags, or a limit spent on no reply."""
    text = _EMPTY_BLOCK.sub("", written.text)
    return (
        has_reasoned(written)
        or THINKING.search(text) is not None
        or any(end in text for end in THINK_BLOCKS.values())
        or (written.finish_reason == "length" and not written.text)
    )


def checked(written: Written, *, has_content: bool, effort: str | None) -> Written:
    if not has_content and written.finish_reason == "stop" and not has_reasoned(written):
        raise _billed(
            TransientError("The reply has no content, and gives no reason for that."), written.usage
        )
    if effort == "none" and has_reasoned(written):
        raise _billed(refused_effort("The model reasoned, though told not to.", effort), written.usage)
    return written


def _billed(error: ServiceError, usage: Usage | None) -> ServiceError:
    error.usage = usage
    return error
