"""This module reads replies in OpenAI's wire format, which vLLM and llama-server speak too, through its SDK."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from openai import BaseModel, OpenAI, Stream
from openai.types import CompletionUsage
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from astray.models.remote.client import Finish, Usage, Written, count_of, finish_of, rate_of
from astray.models.remote.endpoint import Address
from astray.models.remote.transport import NO_KEY, LateError, Pool, is_streamed
from astray.tool_use import ToolCall

Event = TypeVar("Event")
Whole = TypeVar("Whole", bound=BaseModel)

STREAMING = {"stream": True, "stream_options": {"include_usage": True}}
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn", "tool_calls"), "stop"),
    **dict.fromkeys(("length", "model_length"), "length"),
    "content_filter": "refused",
}


def pool_for(
    address: Address, timeout: float, secret: str, key_headers: Mapping[str, str] | None, url: str = ""
) -> Pool[OpenAI]:
    """`key_headers` is as for `Pool`, and `url` stands in for the address's own."""
    return Pool(
        address,
        timeout,
        key_headers,
        lambda http: OpenAI(
            api_key=secret or NO_KEY,
            base_url=url or address.bare,
            default_query=address.query,
            timeout=timeout,
            max_retries=0,
            http_client=http,
        ),
    )


def events_of(answer: Stream[Event] | Whole, whole: type[Whole]) -> Iterator[Event | Whole]:
    """Yield the events of a stream. A service that does not stream gives one, which is its whole reply."""
    if not isinstance(answer, Stream):
        yield answer
        return
    with answer:
        if is_streamed(answer.response):
            yield from answer
        else:
            yield whole.model_construct(**answer.response.json())


def extra(part: BaseModel, name: str) -> Any:
    """Return a field that a service adds to OpenAI's own."""
    return (part.model_extra or {}).get(name)


def raise_if_failed(part: BaseModel, usage: Usage | None) -> None:
    """Raise the error that a router such as OpenRouter puts in a reply after it has answered 200."""
    if error := extra(part, "error"):
        raise LateError(error, usage)


def usage_of(counts: CompletionUsage | None, tier: str | None = None) -> Usage:
    if counts is None:
        return Usage()
    read, wrote = counts.prompt_tokens_details, counts.completion_tokens_details
    prompt, completion = count_of(counts.prompt_tokens), count_of(counts.completion_tokens)
    # Some compatible services count reasoning only in the total.
    rest = count_of(counts.total_tokens) - prompt if prompt else 0
    unlisted = 0 if counts.completion_tokens is None else rest - completion
    return Usage(
        input=prompt,
        output=max(completion, rest),
        cache_read=count_of(read and read.cached_tokens),
        cache_write=count_of(read and getattr(read, "cache_write_tokens", None)),
        reasoning=max(count_of(wrote and wrote.reasoning_tokens), unlisted),
        rate=rate_of(tier),
    )


class Chat(NamedTuple):
    written: Written
    has_content: bool


def chat(sdk: OpenAI, model: str, messages: Any, sent: Mapping[str, Any], tools: Mapping[str, Any]) -> Chat:
    """Ask for a chat completion, and put its chunks together. `tools` is the field that has them, if any."""
    answer = sdk.chat.completions.create(
        model=model, messages=messages, stream=sent.get("stream", False), extra_body={**sent, **tools}
    )
    texts, thoughts, refusals = list[str](), list[str](), list[str]()
    counts = finish = tier = None
    calls = _Calls()
    served = provider = ""
    event: ChatCompletionChunk | ChatCompletion
    for event in events_of(answer, ChatCompletion):
        counts, tier = event.usage or counts, event.service_tier or tier
        served, provider = event.model or served, extra(event, "provider") or provider
        for part in (event, *(event.choices or ())):
            raise_if_failed(part, usage_of(counts, tier) if counts else None)
        if event.choices:
            finish = event.choices[0].finish_reason or finish
            said = event.choices[0].message if isinstance(event, ChatCompletion) else event.choices[0].delta
            if said is not None or isinstance(event, ChatCompletion):
                _add(said, texts, thoughts)
                refusals.append(said.refusal or "")
                calls.add(said)
            # A stream need not name its content if that is empty.
            if not isinstance(event, ChatCompletion) and finish:
                texts.append("")
    usage, refusal = usage_of(counts, tier), "".join(refusals)
    details = counts and counts.completion_tokens_details
    written = Written(
        text="".join(texts),
        finish_reason="refused" if refusal else finish_of(finish, _FINISHES, usage),
        usage=usage,
        sent=sent,
        reasoning="".join(thoughts),
        served=served,
        counts_reasoning=bool(details) and getattr(details, "reasoning_tokens", None) is not None,
        provider=provider,
        refusal=refusal,
        calls=tuple(calls.made.values()),
        native=calls.native(),
    )
    return Chat(written, has_content=bool(texts))


class _Calls:
    """This puts a reply's tool calls together, with the thinking that must go back beside them."""

    def __init__(self) -> None:
        self.made: dict[int, ToolCall] = {}
        self._thinking: dict[str, Any] = {}

    def add(self, said: ChatCompletionMessage | ChoiceDelta) -> None:
        part: Any
        for part in said.tool_calls or ():
            place = getattr(part, "index", None)
            if place is None:  # A whole reply does not number its calls.
                place = len(self.made)
            so_far, function = self.made.get(place, ToolCall("", "")), part.function
            self.made[place] = ToolCall(
                (function and function.name) or so_far.name,
                so_far.arguments + ((function and function.arguments) or ""),
                part.id or so_far.id,
            )
            if signature := extra(part, "extra_content"):  # Gemini signs each call.
                self._thinking.setdefault("extra_contents", {})[str(list(self.made).index(place))] = signature
        # DeepSeek wants the first of these back, and OpenRouter the second.
        for name in ("reasoning_content", "reasoning_details"):
            if piece := extra(said, name):
                self._thinking[name] = self._thinking[name] + piece if name in self._thinking else piece

    def native(self) -> str:
        return json.dumps(self._thinking) if self.made and self._thinking else ""


def _add(said: ChatCompletionMessage | ChoiceDelta, texts: list[str], thoughts: list[str]) -> None:
    thoughts.append(extra(said, "reasoning_content") or extra(said, "reasoning") or "")
    content: Any = said.content
    if not isinstance(content, list):
        texts += [] if content is None else [content]
        return
    # While it reasons, Mistral gives its content as a list of typed parts.
    for part in content:
        if part["type"] == "text":
            texts.append(part["text"])
        elif part["type"] == "thinking":
            thoughts += [inner["text"] for inner in part["thinking"] if inner["type"] == "text"]
