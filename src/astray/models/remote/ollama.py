"""This is the Ollama client. It uses the native API, the only one that can be told not to cut a long prompt.

Replies are read with the types of Ollama's SDK. Its client cannot send that setting, so the requests are our own.
"""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from ollama import ChatResponse, ListResponse, ShowResponse
from pydantic import BaseModel, ValidationError

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote import servers
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    Finish,
    RejectedError,
    Scored,
    TokenCount,
    Usage,
    Written,
    checked,
    count_of,
    finish_of,
    garbled,
    merged,
    parse,
)
from astray.models.remote.endpoint import Provider
from astray.models.remote.messages import Messages, messages_of, tool_fields
from astray.models.remote.servers import ServerClient, decoding
from astray.tool_use import ToolCall

PROVIDER = Provider("http://127.0.0.1:11434", ("OLLAMA_API_KEY",), cloud_url="https://ollama.com")

_OLDEST = (0, 13)
"""Older servers may accept `truncate` and `shift` and ignore them."""
_GREEDY = {"temperature": 0, "top_k": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_FINISHES: dict[str, Finish] = {"stop": "stop", "length": "length"}
_LEVELS = ["low", "medium", "high"]
_STOP = re.compile(r"""^stop +("(?:[^"\\]|\\["\\nrt]|\\u[0-9a-f]{4})*")$""", re.MULTILINE)


class _Version(BaseModel):
    version: str


class _Shown(ShowResponse):
    modelinfo: Mapping[str, Any] | None = None
    """The SDK requires this, but the server leaves it out when it is empty."""
    thinking: dict[str, Any] | None = None
    """Newer servers list the `values` that `think` takes."""


class _Chunk(ChatResponse):
    prompt_eval_cached_count: TokenCount = 0


class _Failure(BaseModel):
    error: str | None = None


def connect(connection: Connection) -> Client:
    return OllamaClient(connection, PROVIDER)


def _messages(prompt: Prompt) -> Messages:
    """Ollama takes a call's arguments as an object, and ties a result to its call by the tool's name."""
    messages = messages_of(prompt._replace(turns=()), prompt.prefill or None)
    for turn in prompt.turns:
        calls = [{"function": {"name": call.name, "arguments": call.parsed}} for call in turn.calls]
        messages.append({"role": "assistant", "content": turn.text, "tool_calls": calls})
        for call, result in zip(turn.calls, turn.results, strict=True):
            messages.append({"role": "tool", "tool_name": call.name, "content": result})
    return messages


class OllamaClient(ServerClient):
    prefill: Literal["unknown"] = "unknown"
    # It is asked to refuse, but whether it does depends on the model's runner.
    refuses_overflow = False

    def identity(self) -> Mapping[str, str]:
        """Identify the model by its digest, which covers the weights, template and Modelfile settings."""
        for tag in self._get("/api/tags", ListResponse).models:
            name = (tag.model or tag.name or "").lower()
            if tag.digest and name in (self._model.lower(), f"{self._model.lower()}:latest"):
                return {"digest": tag.digest}
        raise FatalError(f"The server has no model {self._model!r}. Run: ollama pull {self._model}")

    def write(self, request: GenerateRequest) -> Written:
        return self.force(request) if request.prompt.prefill else self._chat(request, self._settings)

    def force(self, request: GenerateRequest) -> Written:
        self._refuse_thinking()
        # Any model accepts this, also one that cannot think.
        return self._chat(request, {**self._settings, "think": False})

    def _chat(self, request: GenerateRequest, settings: Mapping[str, Any]) -> Written:
        """Generate one reply. It is streamed, so that a long one is never silent for long."""
        options = {**decoding(request, _GREEDY), "num_predict": request.max_tokens}
        # Stop strings would cut the thinking too. Those that are sent replace the model's own.
        if request.stop and not (self.reasons or (self._can_think and settings.get("think") is not False)):
            options["stop"] = [*self._own_stops, *request.stop]
        sent = merged({**settings, "options": options}, self._extra_body)
        asked = {"messages": _messages(request.prompt), **tool_fields(request.prompt), "model": self._model}
        body = self._call("POST", "/api/chat", json={**sent, **asked})
        chunks = list(map(self._chunk_in, body.splitlines() or [b""]))
        last, contents = (
            chunks[-1],
            [one.message.content for one in chunks if one.message.content is not None],
        )
        text, reasoning = "".join(contents), "".join(one.message.thinking or "" for one in chunks)
        if not reasoning:
            text, reasoning = servers.split_reasoning(text)
        try:
            usage = Usage(
                count_of(last.prompt_eval_count), count_of(last.eval_count), last.prompt_eval_cached_count
            )
        except ValidationError as error:
            raise garbled(error) from None
        # The server ends a reply that repeats one token without marking it as done. It would do so again.
        finish = finish_of(last.done_reason, _FINISHES, usage) if last.done else "length"
        called = [call.function for chunk in chunks for call in chunk.message.tool_calls or ()]
        calls = tuple(ToolCall.of(one.name, dict(one.arguments)) for one in called)
        written = Written(text, finish, usage, sent, reasoning, last.model or "", calls=calls)
        return checked(written, has_content=bool(contents), effort=self._effort)

    def _chunk_in(self, line: bytes) -> _Chunk:
        if b'"error"' in line and (error := parse(_Failure, line).error):
            raise self._meaning_of(500, error, {})
        return parse(_Chunk, line)

    def score(self, request: ScoreRequest) -> Scored:
        raise RejectedError("Ollama gives no log-probabilities for a given text.")

    @cached_property
    def _settings(self) -> Mapping[str, Any]:
        version = self._get("/api/version", _Version).version
        # A build from source calls itself 0.0.0.
        if version != "0.0.0" and tuple(map(int, re.findall(r"\d{1,9}", version)[:2])) < _OLDEST:
            raise FatalError(f"Ollama {version} may cut a long prompt without saying so. Update it.")
        settings = {"stream": True, "truncate": False, "shift": False}
        return settings if self._effort is None else {**settings, "think": self._think(self._effort)}

    @cached_property
    def _shown(self) -> _Shown:
        return self._post("/api/show", _Shown, {})

    @property
    def _can_think(self) -> bool:
        return "thinking" in (self._shown.capabilities or ())

    @property
    def _own_stops(self) -> list[str]:
        """Return the stop strings of the model's Modelfile."""
        return [json.loads(quoted) for quoted in _STOP.findall(self._shown.parameters or "")]

    def _think(self, effort: str) -> bool | str:
        """Return the `think` setting for the effort. An unlisted level is refused: Ollama would use its default."""
        values = (self._shown.thinking or {}).get("values")
        if values is None:  # Before September 2026, a server tells only whether the model can think.
            family = self._shown.details.family if self._shown.details else None
            values = [False] if not self._can_think else _LEVELS if family == "gptoss" else [False, True]
        switches: dict[bool | str, str] = {False: "none", True: "on"}
        levels = {switches.get(each, str(each)): each for each in values}
        if effort not in levels:
            fix = f"Leave it out, or choose from: {', '.join(levels)}."
            raise FatalError(f"Ollama lists no reasoning effort {effort!r} for this model. {fix}")
        level: bool | str = levels[effort]
        return level
