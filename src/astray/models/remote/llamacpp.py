"""This is the llama-server client. The server cannot score a text, so it is forced to write each candidate.

A grammar of token ids does the forcing, and the ids that come back are checked. With F16 weights, the scores of
SmolLM2-135M-Instruct differ from those of `hf:` by up to 0.033 nats. That falls to 0.003 if the server is started
with `--flash-attn off --cache-type-k f32 --cache-type-v f32`.

A run of format 1 lacks the think block in its forced prompts, for a model such as Gemma 4 or R1-Distill. The
identity does not show that, so such a run should be made again in a new folder.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from pydantic import BaseModel, Field, RootModel

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.file_hashes import sha256_of
from astray.models.remote import servers
from astray.models.remote.chat import extra
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    RejectedError,
    Scored,
    TokenCount,
    TransientError,
    Usage,
    Written,
    checked,
    merged,
    parse,
    past_window,
)
from astray.models.remote.endpoint import Provider
from astray.models.remote.messages import Messages, messages_of, tool_fields
from astray.models.remote.servers import HELLO, NO_THINKING, Ids, PromptText, ServerClient, decoding

PROVIDER = Provider("http://127.0.0.1:8080", ("LLAMA_API_KEY",))

# Naming the samplers drops penalties, DRY and XTC, whatever the server was started with.
_GREEDY = {"temperature": 0, "samplers": ["temperature"], "mirostat": 0, "cache_prompt": True}
_SCORING = {**_GREEDY, "n_probs": 40, "post_sampling_probs": False, "backend_sampling": False, "stop": []}
_BETWEEN_TEXTS = -1
_UNDERFLOW = -1e30
"""A probability too small for a float32 is reported as the lowest float."""
_STAND_IN_TEMPLATE = (
    "{%-formessageinmessages-%}{{-'<|im_start|>'+message.role+''+message.content+'<|im_end|>'-}}{%-endfor-%}"
    "{%-ifadd_generation_prompt-%}{{-'<|im_start|>assistant'-}}{%-endif-%}"
)
"""This says what the server reports for a model with no template, less its white space."""


class _Slot(BaseModel):
    n_ctx: int = Field(gt=0)


class _Properties(BaseModel):
    default_generation_settings: _Slot
    model_path: str
    chat_template: str = ""


class _Meta(BaseModel):
    n_params: int
    size: int


class _Adapter(BaseModel):
    path: str
    scale: float


class _LlamaTokens(BaseModel):
    tokens: Ids


class _Piece(BaseModel):
    piece: str | list[int]


class _Pieces(BaseModel):
    tokens: list[_Piece]


class _Probability(BaseModel):
    id: int
    logprob: float = Field(le=0)


class _WrittenToken(_Probability):
    top_logprobs: list[_Probability] = []


class _Timings(BaseModel):
    cache_n: TokenCount | Literal[-1] = 0


class _LlamaCompletion(BaseModel):
    content: str
    stop_type: Literal["eos", "word", "limit"]
    truncated: bool
    tokens_evaluated: TokenCount
    tokens_predicted: TokenCount
    timings: _Timings = _Timings()
    model: str = ""
    completion_probabilities: list[_WrittenToken] = []

    @property
    def usage(self) -> Usage:
        return Usage(self.tokens_evaluated, self.tokens_predicted, max(0, self.timings.cache_n))


def connect(connection: Connection) -> Client:
    return LlamaCppClient(connection)


class LlamaCppClient(ServerClient):
    refuses_overflow = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, PROVIDER)
        self._scoring = Lock()

    def identity(self) -> Mapping[str, str]:
        path = self._properties.model_path
        identity = {
            "file": path.replace("\\", "/").rpartition("/")[2],
            "weights": _fingerprint(path),
            "template": _digest(self._properties.chat_template.encode()) if self._chats else "none",
        }
        models = self._models()
        for model in models:
            if (given := extra(model, "meta")) and (len(models) == 1 or model.id == self._model):
                meta = parse(_Meta, json.dumps(given))
                identity |= {"parameters": str(meta.n_params), "bytes": str(meta.size)}
        adapters = self._get("/lora-adapters", RootModel[list[_Adapter]], model=self._model).root
        if used := [f"{_fingerprint(each.path)} at {each.scale}" for each in adapters if each.scale]:
            identity["adapters"] = ", ".join(used)
        return identity

    def write(self, request: GenerateRequest) -> Written:
        if self._chats and not request.prompt.prefill:
            return self._chat(request, self._variables)
        return self.force(request)

    def force(self, request: GenerateRequest) -> Written:
        if request.prompt.system and not self._chats:
            raise RejectedError("It has no chat template.")
        _ = self._variables  # Refuses an effort that the template ignores.
        self._refuse_thinking()
        (ids,) = self._tokenize([self._text(request.prompt).rstrip(" ")])
        sent = {**_decoding(request), "n_predict": self._limit(request, ids), "stop": list(request.stop)}
        sent = merged(sent, self._extra_body)
        reply = self._complete(ids, sent)
        text, reasoning = servers.split_reasoning(reply.content)
        finish: Literal["stop", "length"] = "length" if reply.stop_type == "limit" else "stop"
        written = Written(text, finish, reply.usage, sent, reasoning, reply.model)
        return checked(written, has_content=True, effort=self._effort)

    def score(self, request: ScoreRequest) -> Scored:
        self._refuse_thinking()
        _ = self._variables  # Refuses an effort that the template ignores.
        text = self._text(request.prompt)
        prompt, *wholes = self._tokenize([text.rstrip(" "), *(text + each for each in request.candidates)])
        start = servers.stem_length(prompt, wholes)
        servers.room_after(max(map(len, wholes), default=start), self._window)
        endings = [whole[start:] for whole in wholes]
        self._check_whole_characters(endings)
        # By default the server clears its idle slots for each new task, so two requests in turn would each lose their
        # prompt after every candidate. One at a time, in one slot, the worked examples stay cached too.
        with self._scoring:
            known, usage = self._score_endings(prompt[:start], endings)
        return Scored([known[ending] for ending in endings], usage, _SCORING)

    def _score_endings(self, stem: Ids, endings: Sequence[Ids]) -> tuple[dict[Ids, float], Usage]:
        """Return the log-probabilities of the endings.

        Each step also gives its likeliest rivals', which saves calls.
        """
        known: dict[Ids, float] = {(): 0.0}
        usages = []
        for ending in sorted(endings):
            done = next(ending[:n] for n in range(len(ending), -1, -1) if ending[:n] in known)
            if not (rest := ending[len(done) :]):
                continue
            grammar = "root ::= " + " ".join(f"<[{token}]>" for token in rest)
            settings = {**_SCORING, "grammar": grammar, "n_predict": len(rest), "id_slot": 0}
            reply = self._complete(stem + done, settings)
            usages.append(reply.usage)
            if tuple(step.id for step in reply.completion_probabilities) != rest:
                raise RejectedError("The server did not write the tokens that were forced. Update llama.cpp.")
            for step in reply.completion_probabilities:
                # A token taken from a draft is reported with probability 1 and no rivals.
                if not step.top_logprobs or step.logprob < _UNDERFLOW:
                    raise RejectedError(
                        "The server gave no true probability for a token. Start it without speculative decoding."
                    )
                for each in (step, *step.top_logprobs):
                    if each.logprob > _UNDERFLOW:
                        known.setdefault((*done, each.id), known[done] + each.logprob)
                done = (*done, step.id)
        counts = [(one.input, one.output, one.cache_read) for one in usages]
        return known, Usage(*map(sum, zip(*counts, strict=True)))

    def _check_whole_characters(self, endings: Sequence[Ids]) -> None:
        """Refuse tokens that are part of a character: the server skips their probability, and may abort."""
        tokens = sorted({token for ending in endings for token in ending})
        pieces = self._post("/tokenize", _Pieces, {"content": tokens, "with_pieces": True}).tokens
        if not all(isinstance(each.piece, str) for each in pieces):
            raise RejectedError("llama-server cannot score a candidate whose tokens split a character.")

    def _chat(self, request: GenerateRequest, variables: Mapping[str, Any]) -> Written:
        """Generate by the chat endpoint. Stop strings are not sent, as they would also cut the reasoning."""
        rendered = self._render(messages_of(request.prompt), variables, **tool_fields(request.prompt))
        (ids,) = self._tokenize([rendered])
        sent = {
            **_decoding(request),
            "max_tokens": self._limit(request, ids),
            "chat_template_kwargs": variables,
        }
        written = self._chat_reply(request.prompt, sent, rendered)
        servers.check_not_cut(written.usage.input, len(ids))
        return written

    def _complete(self, ids: Ids, settings: Mapping[str, Any]) -> _LlamaCompletion:
        reply = self._post("/completion", _LlamaCompletion, {**settings, "prompt": ids})
        servers.check_not_cut(reply.tokens_evaluated, len(ids))
        if reply.truncated:
            raise past_window("The server's window ran out.")
        return reply

    def _limit(self, request: GenerateRequest, ids: Ids) -> int:
        """Cap the token limit at the room in the window, or --context-shift would drop part of the prompt."""
        return min(request.max_tokens, servers.room_after(len(ids), self._window))

    def _text(self, prompt: Prompt) -> str:
        """Return the prompt's full text. The prefill is appended after rendering, since a template may trim it."""
        if not self._chats:
            return prompt.plain
        return self._render(messages_of(prompt), NO_THINKING) + self._header + prompt.prefill

    @cached_property
    def _header(self) -> str:
        return servers.reply_header(lambda messages: self._render(messages, NO_THINKING))

    def _render(self, messages: Messages, variables: Mapping[str, Any], **fields: object) -> str:
        body = {"messages": messages, "chat_template_kwargs": variables, **fields}
        return self._post("/apply-template", PromptText, body).prompt

    def _tokenize(self, texts: Sequence[str]) -> list[Ids]:
        """Tokenize texts in one call. The server tokenizes each string of a list alone, and copies numbers."""
        content = [part for text in texts for part in (text, _BETWEEN_TEXTS)]
        tokens = self._post("/tokenize", _LlamaTokens, {"content": content, "parse_special": True}).tokens
        split = [tuple(ids) for between, ids in groupby(tokens, _BETWEEN_TEXTS.__eq__) if not between]
        if len(split) != len(texts):
            raise TransientError(f"The server gave tokens for {len(split)} of {len(texts)} texts.")
        return [ids if ids[: len(self._bos)] == self._bos else self._bos + ids for ids in split]

    @cached_property
    def _bos(self) -> Ids:
        marked, bare = (
            self._post("/tokenize", _LlamaTokens, {"content": "has", "add_special": special}).tokens
            for special in (True, False)
        )
        return servers.bos_of(marked, bare)

    @cached_property
    def _variables(self) -> Mapping[str, Any]:
        if self._effort is not None and not self._chats:
            raise FatalError(
                "This model has no chat template, so it takes no reasoning effort. Leave it out."
            )
        hello = messages_of(HELLO)
        return servers.effort_variables(self._effort, lambda variables: self._render(hello, variables))

    @cached_property
    def _properties(self) -> _Properties:
        return self._get("/props", _Properties, model=self._model)

    @property
    def _window(self) -> int:
        return self._properties.default_generation_settings.n_ctx

    @property
    def _chats(self) -> bool:
        return "".join(self._properties.chat_template.split()) not in ("", _STAND_IN_TEMPLATE)


def _decoding(request: GenerateRequest) -> dict[str, Any]:
    # The server may have been started with a temperature that varies by token. A cached prompt is rounded
    # differently, which is enough to change what a seed draws.
    repeatable = {"dynatemp_range": 0, "cache_prompt": False} if request.sampling else {}
    return decoding(request, _GREEDY) | repeatable


def _fingerprint(path: str) -> str:
    """Identify the weights: by every byte of the file if it is on this machine, else by its path."""
    with suppress(OSError, ValueError):
        if (file := Path(path)).is_absolute() and file.suffix == ".gguf" and file.is_file():
            return f"sha256:{sha256_of(file)[:40]}"
    return f"path {_digest(path.encode())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
