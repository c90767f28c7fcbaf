"""The vLLM client. Forced and scored prompts go as token ids, so that the server cannot rewrite them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, Field

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.prefixes import MARK, common_length
from astray.models.remote import templated
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    RejectedError,
    Scored,
    TransientError,
    Usage,
    Written,
)
from astray.models.remote.http import ServerClient
from astray.models.remote.templated import NO_THINKING, Ids, PromptText, Turns
from astray.models.thinking import closing

DEFAULT_URL = "http://127.0.0.1:8000"
KEY_VARIABLE = "VLLM_API_KEY"

# Whatever is left out is taken from the model's generation_config.json.
_GREEDY = {"temperature": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_SCORING = {**_GREEDY, "echo": True, "logprobs": 1, "max_tokens": 0, "return_tokens_as_token_ids": True}
_CLAMPED = -9999
"""What vLLM reports in place of minus infinity."""
_HELLO = Prompt("", "Hello")


class _VllmModel(BaseModel):
    id: str
    root: str | None = None
    parent: str | None = None


class _VllmModels(BaseModel):
    data: list[_VllmModel]


class _VllmTokens(BaseModel):
    tokens: Ids
    max_model_len: int


class _Logprobs(BaseModel):
    tokens: list[str] = []
    token_logprobs: list[float | None] = []


class _VllmChoice(BaseModel):
    index: int
    text: str
    finish_reason: Literal["stop", "length"]
    logprobs: _Logprobs | None = None


class _VllmCompletion(BaseModel):
    choices: list[_VllmChoice] = Field(min_length=1)
    usage: templated.TokenCounts
    model: str = ""


def connect(connection: Connection) -> Client:
    return VllmClient(connection, DEFAULT_URL, KEY_VARIABLE)


class VllmClient(ServerClient):
    refuses_overflow = True

    def identity(self) -> Mapping[str, str]:
        """The weights behind the served name: `root` is their hub id or folder, and an adapter has a parent."""
        models = {each.id: each for each in self._get("/v1/models", _VllmModels).data}
        if (model := models.get(self._model)) is None:
            raise FatalError(f"The server has no model {self._model!r}. It serves: {', '.join(models)}.")
        identity = {"weights": model.root or model.id}
        if model.parent:
            parent = models.get(model.parent)
            identity["base"] = parent.root if parent and parent.root else model.parent
        return identity

    def write(self, request: GenerateRequest) -> Written:
        variables = self._variables
        if self._chats and not request.prompt.prefill:
            return self._chat(request, variables)
        self._refuse_thinking()
        ids = self._prompt_ids(request.prompt)
        sent = {**_GREEDY, "max_tokens": self._limit(request, ids), "stop": list(request.stop)}
        reply = self._post("/v1/completions", _VllmCompletion, {**sent, "prompt": ids})
        templated.check_not_cut(reply.usage.prompt_tokens, len(ids))
        text, reasoning = templated.split_reasoning(reply.choices[0].text)
        return Written(text, reply.choices[0].finish_reason, reply.usage.usage, sent, reasoning, reply.model)

    def score(self, request: ScoreRequest) -> Scored:
        self._refuse_thinking()
        _ = self._variables  # Refuses an effort that the template ignores.
        if not request.candidates:
            return Scored([], Usage(), _SCORING)
        prompt = request.prompt
        wholes = {each: self._ids(prompt, each) for each in dict.fromkeys(request.candidates)}
        batch = list(wholes.values())
        start = templated.stem_length(
            self._prompt_ids(prompt._replace(prefill=prompt.prefill.rstrip(" "))), batch
        )
        templated.room_after(max(map(len, batch)), self._bare.max_model_len)
        reply = self._post("/v1/completions", _VllmCompletion, {**_SCORING, "prompt": batch})
        choices = sorted(reply.choices, key=lambda choice: choice.index)
        if [choice.index for choice in choices] != list(range(len(batch))):
            raise TransientError(
                f"The server's {len(choices)} replies do not match the {len(batch)} prompts."
            )
        scores = {
            each: _sum(choice, wholes[each], start) for each, choice in zip(wholes, choices, strict=True)
        }
        return Scored([scores[each] for each in request.candidates], reply.usage.usage, _SCORING)

    def _chat(self, request: GenerateRequest, variables: Mapping[str, Any]) -> Written:
        """Generate by the chat endpoint. Stop strings are not sent, as they would also cut the reasoning."""
        messages = templated.turns(request.prompt)
        ids = self._render(messages, variables)
        sent = {**_GREEDY, "max_tokens": self._limit(request, ids), "chat_template_kwargs": variables}
        if self.reasons:
            # gpt-oss is rendered without its template, and reads the effort only from here.
            sent["reasoning_effort"] = self._effort
        reply = self._post("/v1/chat/completions", templated.ChatResponse, {**sent, "messages": messages})
        return reply.written(sent, self._generation_prompt, self._effort)

    def _limit(self, request: GenerateRequest, ids: Ids) -> int:
        """Cap the token limit at the room in the window. The server refuses more, even for a short reply."""
        return min(request.max_tokens, templated.room_after(len(ids), self._bare.max_model_len))

    def _prompt_ids(self, prompt: Prompt) -> Ids:
        if not self._chats or prompt.prefill[-1:].strip():
            return self._ids(prompt, "")
        # A template may trim a final newline. It survives before a word, whose own tokens are then dropped.
        one, other = self._ids(prompt, "A"), self._ids(prompt, "7")
        ids = one[: common_length(one, other)]
        blank = prompt.prefill[len(prompt.prefill.rstrip()) :]
        if not self._detokenize(ids).endswith(blank):
            raise RejectedError("This model's tokens cannot end a prompt where the forced text ends.")
        return ids

    def _ids(self, prompt: Prompt, more: str) -> Ids:
        if self._chats:
            return self._render(templated.turns(prompt, self._closing + prompt.prefill + more), NO_THINKING)
        ids = self._tokenize(prompt.plain + more).tokens
        return ids if ids[: len(self._lead)] == self._lead else self._lead + ids

    def _render(self, messages: Turns, variables: Mapping[str, Any]) -> Ids:
        """The token ids of a chat under the server's template, which writes its own BOS."""
        begun = messages[-1]["role"] == "assistant"
        body = {
            "messages": messages,
            "continue_final_message": begun,
            "add_generation_prompt": not begun,
            "add_special_tokens": False,
            "chat_template_kwargs": variables,
        }
        return self._post("/tokenize", _VllmTokens, body).tokens

    @cached_property
    def _closing(self) -> str:
        """The text that closes a think block which the template opens before every reply."""
        text = self._detokenize(self._render(templated.turns(_HELLO, MARK), NO_THINKING))
        if not text.endswith(MARK):
            raise RejectedError("The server closes a forced reply instead of continuing it.")
        return closing(text.removesuffix(MARK))

    @cached_property
    def _generation_prompt(self) -> str:
        return self._detokenize(self._render(templated.turns(_HELLO), self._variables))

    @cached_property
    def _variables(self) -> Mapping[str, Any]:
        hello = templated.turns(_HELLO)
        return templated.effort_variables(
            self._effort, lambda variables: self._render(hello, variables) if self._chats else None
        )

    @cached_property
    def _chats(self) -> bool:
        try:
            self._render(templated.turns(_HELLO), templated.FIXED_DATE)
        except (RejectedError, TransientError) as error:
            if "must provide a chat template" not in str(error):
                raise
            return False
        return True

    @cached_property
    def _bare(self) -> _VllmTokens:
        return self._tokenize("has")

    @cached_property
    def _lead(self) -> Ids:
        return templated.bos_of(self._tokenize("has", special=True).tokens, self._bare.tokens)

    def _tokenize(self, text: str, *, special: bool = False) -> _VllmTokens:
        return self._post("/tokenize", _VllmTokens, {"prompt": text, "add_special_tokens": special})

    def _detokenize(self, ids: Ids) -> str:
        return self._post("/detokenize", PromptText, {"tokens": ids}).prompt


def _sum(choice: _VllmChoice, ids: Ids, start: int) -> float:
    """The log-probability of `ids[start:]`, from an echo that is checked token by token."""
    echoed = choice.logprobs or _Logprobs()
    if echoed.tokens[: len(ids)] != [f"token_id:{token}" for token in ids]:
        raise RejectedError(
            "The server ignores `echo`: it gave no log-probabilities for the prompt's tokens."
        )
    values = [each for each in echoed.token_logprobs[start : len(ids)] if each is not None]
    if len(values) != len(ids) - start or not all(_CLAMPED < each <= 0 for each in values):
        raise RejectedError("The server gave no true log-probability for a token. Check its --logprobs-mode.")
    return sum(values)
