"""This is what the clients of a user's own server share: JSON over HTTP, chat messages and chat templates."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, Literal, TypeVar

import httpx2
from openai import OpenAI
from openai.types import Model
from pydantic import BaseModel

from astray.models.base import MARK, GenerateRequest, Prompt, common_length
from astray.models.remote import transport
from astray.models.remote.chat import STREAMING, chat, pool_for
from astray.models.remote.client import (
    Connection,
    FatalError,
    RejectedError,
    ServiceError,
    Shape,
    TransientError,
    Written,
    checked,
    error_for,
    merged,
    parse,
    past_window,
    window_is_shared,
)
from astray.models.remote.endpoint import Address, Provider, find_key
from astray.models.remote.messages import Messages, messages_of, tool_fields
from astray.models.remote.transport import BoundedClient, StatusError, unanswered
from astray.models.thinking import THINK_BLOCKS, open_block
from astray.models.thinking import closing as end_of_block

T = TypeVar("T")

_RUN_THE_MODEL = ("/completion", "/api/chat")
"""A host would bill the requests whose paths end in one of these."""
_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size"  # llama-server
    r"|maximum (context|model) length|context length is only"  # vLLM
    r"|(exceeds|longer than) the context length"  # Ollama
)


def decoding(request: GenerateRequest, greedy: Mapping[str, Any], *, every_token: int = 0) -> dict[str, Any]:
    """Return the greedy settings, or those that sample the whole distribution. `every_token` is the top-k for that."""
    if request.sampling is None:
        return dict(greedy)
    return {**greedy, **request.sampling._asdict(), "top_k": every_token, "top_p": 1, "min_p": 0}


class ServerClient:
    """This is the base class of the llama-server, vLLM and Ollama clients. It is thread-safe, and never retries."""

    def __init__(self, connection: Connection, provider: Provider) -> None:
        self._model = connection.model
        self._effort = connection.reasoning_effort
        self._timeout = connection.timeout
        self.reasons = self._effort not in (None, "none")
        address = Address(connection.base_url, provider)
        self.url, self._root = (url.rstrip("/").removesuffix("/v1") for url in (address.url, address.bare))
        self.key = find_key(connection.key_variable, address)
        self._extra_body = connection.extra_body
        key_headers = {"Authorization": f"Bearer {self.key.secret}"} if self.key.secret else {}
        self._pool = pool_for(address, connection.timeout, self.key.secret, key_headers, f"{self._root}/v1")
        self._http = BoundedClient(
            connection.timeout,
            auth=address.login,
            headers=key_headers,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )

    @property
    def prefill(self) -> Literal["never", "exact", "unknown"]:
        return "never" if self.reasons else "exact"

    def _refuse_thinking(self) -> None:
        if self.reasons:
            raise RejectedError(
                "A forced reply leaves no room to think, so a reasoning effort would do nothing."
            )

    def _chat_reply(self, prompt: Prompt, own: Mapping[str, Any], rendered: str) -> Written:
        """Ask the chat endpoint. `rendered` is the end of the prompt, which may open a think block."""
        sent = merged({**own, **STREAMING}, self._extra_body)
        written, has_content = self._through_the_sdk(
            lambda sdk: chat(sdk, self._model, messages_of(prompt), sent, tool_fields(prompt))
        )
        written = checked(written, has_content=has_content, effort=self._effort)
        if not written.usage.input:
            raise TransientError("The reply is garbled: it does not count its tokens.")
        if not written.reasoning:
            text, opened = written.text, open_block(rendered)
            if opened and (THINK_BLOCKS[opened] in text or written.finish_reason == "length"):
                text = opened + text
            text, reasoning = split_reasoning(text)
            written = written._replace(text=text, reasoning=reasoning)
        # A server counts no thinking unless it was started with a parser for it.
        return checked(written._replace(counts_reasoning=False), has_content=has_content, effort=self._effort)

    def _models(self) -> list[Model]:
        return self._through_the_sdk(lambda sdk: list(sdk.models.list().data), is_billed=False)

    def _through_the_sdk(self, send: Callable[[OpenAI], T], *, is_billed: bool = True) -> T:
        """Call one of the endpoints that follow OpenAI's API."""
        try:
            return self._pool.call(send, is_billed=is_billed)
        except StatusError as error:
            raise error.settled_as(self._meaning_of(error.status, error.body, error.headers)) from None

    def _meaning_of(self, status: int, body: str, headers: Mapping[str, str]) -> ServiceError:
        failure = error_for(status, body, headers, key=self.key)
        # Ollama reports an overflow as a 500, which would otherwise be tried again.
        return window_is_shared(str(failure)) or (
            past_window(str(failure)) if _OVERFLOW.search(body) else failure
        )

    def _get(self, path: str, shape: type[Shape], **query: str) -> Shape:
        return parse(shape, self._call("GET", path, params=query or None))

    def _post(self, path: str, shape: type[Shape], body: Mapping[str, Any]) -> Shape:
        return parse(shape, self._call("POST", path, json={**body, "model": self._model}))

    def _call(self, method: str, path: str, **content: Any) -> bytes:
        """Call one of the server's own endpoints, and return the whole body."""
        if is_billed := path.endswith(_RUN_THE_MODEL):
            transport.will_send(whole_request=False)
        try:
            with closing(self._http.request(method, self._root + path, **content)) as response:
                body = response.read()
        except httpx2.HTTPError as error:
            if is_billed:
                transport.was_unanswered(error)
            raise unanswered(error, self._timeout) from error
        status = response.status_code
        if is_billed:
            transport.was_answered(status)
        if not response.is_success:
            raise self._meaning_of(status, response.text, response.headers)
        return body


Ids = tuple[int, ...]

HELLO = Prompt("", "Hello")
FIXED_DATE = {"date_string": "26 Jul 2024"}
"""This is a fixed date for chat templates. Llama's print today's otherwise, so scores would depend on the day."""
NO_THINKING = {**FIXED_DATE, "enable_thinking": False, "thinking": False}
_THINKING = {**FIXED_DATE, "enable_thinking": True, "thinking": True}


class PromptText(BaseModel):
    prompt: str


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reply and the reasoning before it, from a server that leaves think tags in the text."""
    for start, end in THINK_BLOCKS.items():
        if text.lstrip().startswith(start):
            reasoning, _, reply = text.lstrip().removeprefix(start).partition(end)
            return reply.lstrip(), reasoning.strip()
    return text, ""


def reply_header(render: Callable[[Messages], str]) -> str:
    """Return what goes between the template's generation prompt and a forced reply, so that it is no thinking.

    That is what a finished reply has there, such as gpt-oss's `final` channel, and the end of an open block.
    """
    asked = messages_of(HELLO)
    # Servers rewrite a last message from the assistant, so another follows it.
    begun, (finished, found, _) = render(asked), render([*messages_of(HELLO, MARK), *asked]).partition(MARK)
    header = finished.removeprefix(begun) if found and finished.startswith(begun) else ""
    return header + end_of_block(begun + header)


def effort_variables(
    effort: str | None, *renders: Callable[[Mapping[str, Any]], object]
) -> Mapping[str, Any]:
    """Return the template's variables for an effort. Servers accept any, so the rendering shows if they count.

    Each of the `renders` is tried until one shows a difference.
    """
    if effort is None:
        return FIXED_DATE
    if effort == "none":
        wanted, other = NO_THINKING, _THINKING
    else:
        wanted = {**_THINKING, "reasoning_effort": effort}
        other = {**_THINKING, "reasoning_effort": "low" if effort not in ("minimal", "low") else "high"}
    for render in renders:
        rendered = render(wanted)
        try:
            if rendered != render(other):
                return wanted
        except RejectedError:
            return wanted  # A model that refuses another effort does read it.
    raise FatalError(f"This model's prompt has no place for the reasoning effort {effort!r}. Leave it out.")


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
