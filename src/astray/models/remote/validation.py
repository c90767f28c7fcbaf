"""What a reply with a success status must hold to count as an answer."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from astray.models.remote.client import ServiceError, TransientError, Usage, Written
from astray.models.remote.evidence import certainly_thought, service_reports_thinking, thinking_tokens
from astray.models.remote.statuses import refused_effort

Finish = Literal["stop", "length", "refused"]
Count = Annotated[int, Field(ge=0, le=10**9)]
"""This is a number of tokens. A reply with any other value is garbled, and must not reach the bill."""
Shape = TypeVar("Shape", bound=BaseModel)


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


def checked(written: Written, *, has_content: bool, effort: str | None) -> Written:
    if not has_content and written.finish_reason == "stop" and not service_reports_thinking(written):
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
