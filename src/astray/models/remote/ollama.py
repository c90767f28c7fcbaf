"""This is the Ollama client. It uses the native API, the only one that can be told not to cut a long prompt."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from astray.models.base import GenerateRequest, ScoreRequest
from astray.models.remote import servers
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    RejectedError,
    Scored,
    TokenCount,
    Usage,
    Written,
    checked,
)
from astray.models.remote.endpoint import Provider
from astray.models.remote.servers import ServerClient, decoding

PROVIDER = Provider("http://127.0.0.1:11434", ("OLLAMA_API_KEY",), cloud_url="https://ollama.com")

_OLDEST = (0, 13)
"""Older servers may accept `truncate` and `shift` and ignore them."""
_GREEDY = {"temperature": 0, "top_k": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}


class _Version(BaseModel):
    version: str


class _Tag(BaseModel):
    name: str
    digest: str


class _Tags(BaseModel):
    models: list[_Tag]


class _Thinking(BaseModel):
    values: list[bool | str] = []


class _ModelInfo(BaseModel):
    thinking: _Thinking | None = None


class _OllamaMessage(BaseModel):
    content: str | None = None
    thinking: str | None = None


class _OllamaChat(BaseModel):
    message: _OllamaMessage
    done: Literal[True]
    done_reason: Literal["stop", "length"]
    prompt_eval_count: TokenCount = 0
    prompt_eval_cached_count: TokenCount = 0
    eval_count: TokenCount = 0
    model: str = ""


def connect(connection: Connection) -> Client:
    return OllamaClient(connection, PROVIDER)


class OllamaClient(ServerClient):
    prefill: Literal["unknown"] = "unknown"
    # It is asked to refuse, but whether it does depends on the model's runner.
    refuses_overflow = False

    def identity(self) -> Mapping[str, str]:
        """Identify the model by its digest, which covers the weights, template and Modelfile settings."""
        tags = self._get("/api/tags", _Tags).models
        for tag in tags:
            if tag.name.lower() in (self._model.lower(), f"{self._model.lower()}:latest"):
                return {"digest": tag.digest}
        raise FatalError(f"The server has no model {self._model!r}. Run: ollama pull {self._model}")

    def write(self, request: GenerateRequest) -> Written:
        return self.force(request) if request.prompt.prefill else self._chat(request, self._settings)

    def force(self, request: GenerateRequest) -> Written:
        self._refuse_thinking()
        # Any model accepts this, also one that cannot think.
        return self._chat(request, {**self._settings, "think": False})

    def _chat(self, request: GenerateRequest, settings: Mapping[str, Any]) -> Written:
        """Generate one reply. Stop strings are not sent: they would replace the model's, and cut reasoning."""
        sent = {**settings, "options": {**decoding(request, _GREEDY), "num_predict": request.max_tokens}}
        messages = servers.turns(request.prompt, request.prompt.prefill or None)
        reply = self._post("/api/chat", _OllamaChat, {**sent, "messages": messages})
        text, reasoning = reply.message.content or "", reply.message.thinking or ""
        if not reasoning:
            text, reasoning = servers.split_reasoning(text)
        usage = Usage(reply.prompt_eval_count, reply.eval_count, reply.prompt_eval_cached_count)
        written = Written(text, reply.done_reason, usage, sent, reasoning, reply.model)
        return checked(written, has_content=reply.message.content is not None, effort=self._effort)

    def score(self, request: ScoreRequest) -> Scored:
        raise RejectedError("Ollama gives no log-probabilities for a given text.")

    @cached_property
    def _settings(self) -> Mapping[str, Any]:
        version = self._get("/api/version", _Version).version
        # A build from source calls itself 0.0.0.
        if version != "0.0.0" and tuple(map(int, re.findall(r"\d{1,9}", version)[:2])) < _OLDEST:
            raise FatalError(f"Ollama {version} may cut a long prompt without saying so. Update it.")
        settings = {"stream": False, "truncate": False, "shift": False}
        return settings if self._effort is None else {**settings, "think": self._think(self._effort)}

    def _think(self, effort: str) -> bool | str:
        """Return the `think` setting for the effort. An unlisted level is refused: Ollama would use its default."""
        shown = self._post("/api/show", _ModelInfo, {})
        levels = {"none" if each is False else each: each for each in (shown.thinking or _Thinking()).values}
        if effort not in levels:
            named = ", ".join(each for each in levels if isinstance(each, str))
            fix = f"Choose from: {named}." if named else "Leave it out, or update Ollama."
            raise FatalError(f"Ollama lists no reasoning effort {effort!r} for this model. {fix}")
        return levels[effort]
