"""The wire format of OpenAI's Responses API, the only one in which its models give a summary of their thinking."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from astray.models.base import Prompt
from astray.models.remote.client import Usage, Written
from astray.models.remote.validation import Finish, finish_of

FEWEST_RESPONSE_TOKENS = 16
"""The API refuses a lower limit."""
_RESPONSE_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "content_filter": "refused",
}


def response_input(prompt: Prompt, cache_mark: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    parts = [
        {"type": "input_text", "text": prompt.shared, **(cache_mark or {})},
        {"type": "input_text", "text": prompt.user},
    ]
    return [{"role": "user", "content": parts if cache_mark else prompt.shared + prompt.user}]


class _ItemPart(BaseModel):
    type: str
    text: str | None = None


class _Item(BaseModel):
    type: str
    content: list[_ItemPart] | None = None
    summary: list[_ItemPart] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class Response(BaseModel):
    status: str
    output: list[_Item]
    incomplete_details: _Incomplete | None = None
    model: str | None = None

    def texts(self, kind: str) -> list[str]:
        return [part.text for part in self._parts if part.type == kind and part.text is not None]

    @property
    def _parts(self) -> list[_ItemPart]:
        return [part for item in self.output for part in (*(item.summary or ()), *(item.content or ()))]

    def written(self, usage: Usage, sent: Mapping[str, Any]) -> Written:
        ended = (self.incomplete_details and self.incomplete_details.reason) or self.status
        refused = any(part.type == "refusal" for part in self._parts)
        whole, summary = ("\n\n".join(self.texts(kind)) for kind in ("reasoning_text", "summary_text"))
        return Written(
            text="".join(self.texts("output_text")),
            finish_reason="refused" if refused else finish_of(ended, _RESPONSE_FINISHES, usage),
            usage=usage,
            sent=sent,
            reasoning=whole or summary,
            served=self.model or "",
            summarised=not whole,
        )
