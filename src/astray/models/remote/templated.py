"""Chat messages, and what llama-server and vLLM share: a chat template, its tokens and OpenAI's chat format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from astray.models.base import Prompt
from astray.models.prefixes import MARK, common_length
from astray.models.remote.client import FatalError, RejectedError, TransientError, Usage, Written
from astray.models.remote.statuses import past_window
from astray.models.remote.validation import Count, checked
from astray.models.thinking import THINK_BLOCKS, closing, open_block

Ids = tuple[int, ...]
Turns = list[dict[str, Any]]

HELLO = Prompt("", "Hello")
FIXED_DATE = {"date_string": "26 Jul 2024"}
"""This is a fixed date for chat templates. Llama's print today's otherwise, so scores would depend on the day."""
NO_THINKING = {**FIXED_DATE, "enable_thinking": False, "thinking": False}
_THINKING = {**FIXED_DATE, "enable_thinking": True, "thinking": True}


class PromptText(BaseModel):
    prompt: str


class _TokenDetails(BaseModel):
    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class TokenCounts(BaseModel):
    prompt_tokens: Count
    completion_tokens: Count
    prompt_tokens_details: _TokenDetails | None = None
    completion_tokens_details: _TokenDetails | None = None

    @property
    def usage(self) -> Usage:
        return Usage(
            self.prompt_tokens,
            self.completion_tokens,
            cache_read=(self.prompt_tokens_details or _TokenDetails()).cached_tokens or 0,
            reasoning=(self.completion_tokens_details or _TokenDetails()).reasoning_tokens or 0,
        )


class _ChatMessage(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _ChatChoice(BaseModel):
    message: _ChatMessage
    finish_reason: Literal["stop", "length"]


class ChatResponse(BaseModel):
    choices: list[_ChatChoice] = Field(min_length=1)
    usage: TokenCounts
    model: str = ""

    def written(self, sent: Mapping[str, Any], rendered: str, effort: str | None) -> Written:
        """Return the reply, split from its reasoning. `rendered` is the prompt's end, which may open a think block."""
        message, finish = self.choices[0].message, self.choices[0].finish_reason
        text, reasoning = message.content or "", message.reasoning or message.reasoning_content or ""
        if not reasoning:
            opened = open_block(rendered)
            if opened and (THINK_BLOCKS[opened] in text or finish == "length"):
                text = opened + text
            text, reasoning = split_reasoning(text)
        written = Written(text, finish, self.usage.usage, sent, reasoning, self.model)
        return checked(written, has_content=message.content is not None, effort=effort)


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reply and the reasoning before it, from a server that leaves think tags in the text."""
    for start, end in THINK_BLOCKS.items():
        if text.lstrip().startswith(start):
            reasoning, _, reply = text.lstrip().removeprefix(start).partition(end)
            return reply.lstrip(), reasoning.strip()
    return text, ""


def turns(prompt: Prompt, reply: str | None = None, cache_mark: Mapping[str, Any] | None = None) -> Turns:
    """Return the prompt as chat messages. `cache_mark` holds the fields that ask a service to cache the shared part."""
    parts = [
        {"type": "text", "text": prompt.shared, **(cache_mark or {})},
        {"type": "text", "text": prompt.user},
    ]
    asked = [{"role": "user", "content": parts if cache_mark else prompt.shared + prompt.user}]
    return asked if reply is None else [*asked, {"role": "assistant", "content": reply}]


def reply_header(render: Callable[[Turns], str]) -> str:
    """Return what goes between the template's generation prompt and a forced reply, so that it is no thinking.

    That is what a finished reply has there, such as gpt-oss's `final` channel, and the end of an open block.
    """
    asked = turns(HELLO)
    # Servers rewrite a last message from the assistant, so another follows it.
    begun, (finished, found, _) = render(asked), render([*turns(HELLO, MARK), *asked]).partition(MARK)
    header = finished.removeprefix(begun) if found and finished.startswith(begun) else ""
    return header + closing(begun + header)


def effort_variables(effort: str | None, render: Callable[[Mapping[str, Any]], object]) -> Mapping[str, Any]:
    """Return the template's variables for an effort. Servers accept any, so the rendering shows if they count."""
    if effort is None:
        return FIXED_DATE
    if effort == "none":
        wanted, other = NO_THINKING, _THINKING
    else:
        wanted = {**_THINKING, "reasoning_effort": effort}
        other = {**_THINKING, "reasoning_effort": "low" if effort not in ("minimal", "low") else "high"}
    rendered = render(wanted)
    try:
        ignored = rendered == render(other)
    except RejectedError:
        # A model that refuses another effort does read it.
        ignored = False
    if ignored:
        raise FatalError(
            f"This model's prompt has no place for the reasoning effort {effort!r}. Leave it out."
        )
    return wanted


def room_after(tokens: int, window: int) -> int:
    """Return how many tokens a reply may have. One is held back, because servers differ on a full window."""
    if (room := window - tokens - 1) < 1:
        raise past_window(f"A prompt has {tokens:,} tokens, and the server's window holds {window:,}.")
    return room


def check_not_cut(read: int, sent: int) -> None:
    if read < sent:
        raise past_window(f"The server read {read:,} of a prompt's {sent:,} tokens.")


def stem_length(prompt: Ids, wholes: Sequence[Ids]) -> int:
    """Return where scoring starts. If a token spans the join for any candidate, it starts before that for all."""
    kept = [common_length(prompt, whole) for whole in wholes]
    if not all(0 < count < len(whole) for count, whole in zip(kept, wholes, strict=True)):
        raise RejectedError("A prompt or a candidate has no tokens of its own.")
    return min(kept, default=len(prompt))


def bos_of(marked: Ids, bare: Ids) -> Ids:
    """Return the BOS, if any, from one word's tokens with and without special ones. An EOS has no place in a text."""
    if not bare or bare[0] not in marked:
        raise TransientError("The server's tokens for a word are garbled.")
    return marked[: marked.index(bare[0])]
