"""This is the vLLM client. Forced and scored prompts go as token ids, so that the server cannot rewrite them.

Scores come from an echo of each whole prompt, which skips the server's prefix cache. The client follows vLLM's
source, and has met only a stand-in.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from openai import OpenAI
from openai.types.completion_choice import Logprobs
from pydantic import BaseModel, TypeAdapter

from astray.models.base import MARK, GenerateRequest, Prompt, ScoreRequest, common_length
from astray.models.remote import servers
from astray.models.remote.chat import extra, usage_of
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    Finish,
    RejectedError,
    Scored,
    TokenCount,
    TransientError,
    Usage,
    Written,
    checked,
    merged,
)
from astray.models.remote.endpoint import Provider
from astray.models.remote.messages import Messages, messages_of, tool_fields
from astray.models.remote.servers import HELLO, NO_THINKING, Ids, PromptText, ServerClient, decoding
from astray.models.thinking import THINK_BLOCKS

T = TypeVar("T")

PROVIDER = Provider("http://127.0.0.1:8000", ("VLLM_API_KEY",))

# Whatever is left out is taken from the model's generation_config.json.
_GREEDY = {"temperature": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_SCORING = {**_GREEDY, "echo": True, "logprobs": 1, "max_tokens": 0, "return_tokens_as_token_ids": True}
_CLAMPED = -9999
"""This says what vLLM reports in place of minus infinity."""


class _VllmTokens(BaseModel):
    tokens: Ids
    max_model_len: TokenCount


class _Choice(NamedTuple):
    """This is what astray takes from one choice of a completion."""

    text: str
    finish_reason: Finish
    echo: list[tuple[str, float | None]]


_CHOICES = TypeAdapter(list[_Choice])


def connect(connection: Connection) -> Client:
    return VllmClient(connection)


class VllmClient(ServerClient):
    refuses_overflow = True

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, PROVIDER)
        self._without_variables: set[str] = set()
        """These are the routes that have refused a template's variables."""

    def identity(self) -> Mapping[str, str]:
        """Return the weights behind the served name: `root` is their hub id or folder, and an adapter has a parent."""
        models = {each.id: each for each in self._models()}
        if (model := models.get(self._model)) is None:
            raise FatalError(
                f"The server has no model {self._model!r}. It serves: {', '.join(map(str, models))}."
            )
        identity = {"weights": str(extra(model, "root") or model.id)}
        if parent := extra(model, "parent"):
            identity["base"] = str((parent in models and extra(models[parent], "root")) or parent)
        if self._chats and self._adds_thinking:
            identity["prompt_format"] = "chat+empty-think"
        return identity

    @property
    def _adds_thinking(self) -> bool:
        """Return whether the generation prompt has a think block that a given reply lacks.

        Runs with and without that block in their forced replies must not be mixed, so the identity records it.
        """
        begun = self._unthinking(messages_of(HELLO))
        try:
            given = self._unthinking(messages_of(HELLO, MARK)).partition(MARK)[0]
        except RejectedError:
            # Mistral's tokenizers have no such block, and take no last turn of the assistant.
            return False
        return any(begun.count(start) > given.count(start) for start in THINK_BLOCKS)

    def write(self, request: GenerateRequest) -> Written:
        if self._chats and not request.prompt.prefill:
            return self._chat(request, self._variables)
        return self.force(request)

    def force(self, request: GenerateRequest) -> Written:
        if request.prompt.system and not self._chats:
            raise RejectedError("It has no chat template.")
        _ = self._variables  # Refuses an effort that the template ignores.
        self._refuse_thinking()
        (ids,) = self._ids(request.prompt, ())
        sent = {**_decoding(request), "max_tokens": self._limit(request, ids), "stop": list(request.stop)}
        sent = merged(sent, self._extra_body)
        [choice], usage, served = self._complete(ids, 1, sent)
        servers.check_not_cut(usage.input, len(ids))
        text, reasoning = servers.split_reasoning(choice.text)
        written = Written(text, choice.finish_reason, usage, sent, reasoning, served)
        return checked(written, has_content=True, effort=self._effort)

    def score(self, request: ScoreRequest) -> Scored:
        self._refuse_thinking()
        _ = self._variables  # Refuses an effort that the template ignores.
        if not request.candidates:
            return Scored([], Usage(), _SCORING)
        distinct = list(dict.fromkeys(request.candidates))
        prompt, *batch = self._ids(request.prompt, distinct)
        wholes, start = dict(zip(distinct, batch, strict=True)), servers.stem_length(prompt, batch)
        servers.room_after(max(map(len, batch)), self._bare.max_model_len)
        choices, usage, _ = self._complete(batch, len(batch), _SCORING)
        scores = {
            each: _sum(choice, wholes[each], start) for each, choice in zip(wholes, choices, strict=True)
        }
        return Scored([scores[each] for each in request.candidates], usage, _SCORING)

    def _complete(self, prompt: Any, count: int, sent: Mapping[str, Any]) -> tuple[list[_Choice], Usage, str]:
        """Return the choice for each of `count` prompts, the usage, and the name of the model."""

        def send(sdk: OpenAI) -> tuple[list[_Choice], Usage, str]:
            # The SDK would check every token id in turn, so the prompt goes with the server's own fields.
            reply = sdk.completions.create(
                model=self._model, prompt=None, extra_body={**sent, "prompt": prompt}
            )
            choices = sorted(reply.choices, key=lambda choice: choice.index)
            if reply.usage is None or [choice.index for choice in choices] != list(range(count)):
                raise TransientError(f"The server's {len(choices)} replies do not match the {count} prompts.")
            taken = [(one.text, one.finish_reason, _echo_in(one.logprobs)) for one in choices]
            return _CHOICES.validate_python(taken), usage_of(reply.usage), reply.model or ""

        return self._through_the_sdk(send)

    def _chat(self, request: GenerateRequest, variables: Mapping[str, Any]) -> Written:
        """Generate by the chat endpoint. Stop strings are not sent, as they would also cut the reasoning."""
        prompt, rendered = request.prompt, self._generation_prompt
        ids = self._render(messages_of(prompt), variables, **tool_fields(prompt))
        settings = {**_decoding(request), "max_tokens": self._limit(request, ids)}
        return self._with_variables(
            "chat", variables, lambda fields: self._chat_reply(prompt, {**settings, **fields}, rendered)
        )

    def _prompt_of_a_chat(self, variables: Mapping[str, Any]) -> object:
        """Return the token ids that a real chat has. `/tokenize` drops the effort, which gpt-oss reads."""
        messages: Any = messages_of(HELLO)

        def send(fields: Mapping[str, Any]) -> object:
            body = {**fields, "return_token_ids": True}
            return self._through_the_sdk(
                lambda sdk: extra(
                    sdk.chat.completions.create(
                        model=self._model, messages=messages, max_tokens=1, extra_body=body
                    ),
                    "prompt_token_ids",
                ),
                is_billed=False,
            )

        return self._with_variables("chat", variables, send) if self._chats else None

    def _with_variables(
        self, route: str, variables: Mapping[str, Any], send: Callable[[Mapping[str, Any]], T]
    ) -> T:
        """Call `send` with the fields that carry the template's variables to this route."""
        # gpt-oss and Mistral's models are rendered without a template, and read the effort only from here.
        effort = {name: value for name, value in variables.items() if name == "reasoning_effort"}
        if route not in self._without_variables:
            try:
                return send({"chat_template_kwargs": variables, **effort})
            except RejectedError as error:
                if "Mistral" not in str(error):
                    raise
        reply = send(effort)
        self._without_variables.add(route)
        return reply

    def _limit(self, request: GenerateRequest, ids: Ids) -> int:
        """Cap the token limit at the room in the window. The server refuses more, even for a short reply."""
        return min(request.max_tokens, servers.room_after(len(ids), self._bare.max_model_len))

    def _ids(self, prompt: Prompt, candidates: Sequence[str]) -> list[Ids]:
        """Return the token ids of the forced prompt, and then of the prompt with each candidate."""
        text = self._header + prompt.prefill if self._chats else prompt.plain
        texts = [text.rstrip(" "), *(text + each for each in candidates)]
        if self._chats:
            begun = self._render(messages_of(prompt), NO_THINKING)
            return [self._extended(begun, each) for each in texts]
        plain = [self._tokenize(each).tokens for each in texts]
        return [ids if ids[: len(self._bos)] == self._bos else self._bos + ids for ids in plain]

    def _extended(self, begun: Ids, text: str) -> Ids:
        """Return a generation prompt's ids with a text after them, split into tokens as if the two were one text."""
        sample, spelled = self._sample
        if spelled[-1:] != begun[-1:]:
            # No text spells a Mistral tokenizer's control tokens, and it starts afresh after each.
            return begun + self._tokenize(text).tokens
        whole = self._tokenize(sample + text).tokens
        kept = common_length(spelled, whole)
        stem = begun[: len(begun) - len(spelled) + kept]
        if stem + spelled[kept:] != begun:
            raise RejectedError("This model's tokens cannot join a forced reply to its prompt.")
        return stem + whole[kept:]

    def _render(self, messages: Messages, variables: Mapping[str, Any], **tools: object) -> Ids:
        """Return the token ids of a chat and its generation prompt. The server's template writes its own BOS."""
        body = {"messages": messages, "add_generation_prompt": True, "add_special_tokens": False, **tools}
        return self._with_variables(
            "tokenize",
            variables,
            lambda fields: self._post("/tokenize", _VllmTokens, {**body, **fields}).tokens,
        )

    def _unthinking(self, messages: Messages) -> str:
        return self._detokenize(self._render(messages, NO_THINKING))

    @cached_property
    def _sample(self) -> tuple[str, Ids]:
        """Return a short prompt that ends as every forced one begins its reply, and the ids that its text spells."""
        text = self._unthinking(messages_of(HELLO))
        return text, self._tokenize(text).tokens

    @cached_property
    def _header(self) -> str:
        header = servers.reply_header(self._unthinking)
        # A tokenizer that starts afresh writes that space itself.
        afresh = self._sample[1][-1:] != self._render(messages_of(HELLO), NO_THINKING)[-1:]
        return header.lstrip(" ") if afresh else header

    @cached_property
    def _generation_prompt(self) -> str:
        return self._detokenize(self._render(messages_of(HELLO), self._variables))

    @cached_property
    def _variables(self) -> Mapping[str, Any]:
        hello = messages_of(HELLO)
        return servers.effort_variables(
            self._effort,
            lambda variables: self._render(hello, variables) if self._chats else None,
            self._prompt_of_a_chat,
        )

    @cached_property
    def _chats(self) -> bool:
        try:
            self._render(messages_of(HELLO), servers.FIXED_DATE)
        except (RejectedError, TransientError) as error:
            if "must provide a chat template" not in str(error):
                raise
            return False
        return True

    @cached_property
    def _bare(self) -> _VllmTokens:
        return self._tokenize("has")

    @cached_property
    def _bos(self) -> Ids:
        return servers.bos_of(self._tokenize("has", special=True).tokens, self._bare.tokens)

    def _tokenize(self, text: str, *, special: bool = False) -> _VllmTokens:
        return self._post("/tokenize", _VllmTokens, {"prompt": text, "add_special_tokens": special})

    def _detokenize(self, ids: Ids) -> str:
        return self._post("/detokenize", PromptText, {"tokens": ids}).prompt


def _decoding(request: GenerateRequest) -> dict[str, Any]:
    # Older versions refuse a top-k of 0.
    return decoding(request, _GREEDY, every_token=-1)


def _echo_in(echoed: Logprobs | None) -> list[tuple[str, float | None]]:
    return list(zip(echoed.tokens or (), echoed.token_logprobs or (), strict=False)) if echoed else []


def _sum(choice: _Choice, ids: Ids, start: int) -> float:
    """Return the log-probability of `ids[start:]`, from an echo that is checked token by token."""
    if [token for token, _ in choice.echo[: len(ids)]] != [f"token_id:{token}" for token in ids]:
        raise RejectedError(
            "The server ignores `echo`: it gave no log-probabilities for the prompt's tokens."
        )
    values = [each for _, each in choice.echo[start : len(ids)] if each is not None]
    if len(values) != len(ids) - start or not all(_CLAMPED < each <= 0 for each in values):
        raise RejectedError("The server gave no true log-probability for a token. Check its --logprobs-mode.")
    return sum(values)
