"""This module turns a request into the token ids that a local model sees.

`Renderer` writes the text, with the chat template's switch for thinking set as asked. `Encoder` then gives the
same ids as if each whole text had been tokenized.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from transformers import PreTrainedTokenizerBase

from astray.errors import PromptTooLongError, UsageError, unknown
from astray.models.base import MARK, GenerateRequest, Prompt, Request, ScoreRequest, common_length
from astray.models.hf import EMPTY_THINK
from astray.models.hf.call_format import SAMPLE_TOOL, CallFormat, Messages, call_format_of
from astray.models.hf.checkpoints import CANNOT_WRITE
from astray.models.network import NetworkReader
from astray.models.thinking import THINK_BLOCKS, closing, open_block
from astray.tool_use import Tool

Variables = Mapping[str, bool | str]

LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")
_TRAINED_LEVELS = ("low", "medium", "high")
"""These are the levels taken from a template that prints any word it is given, as gpt-oss's does."""
_NO_LEVEL = "astray-no-level"
_ON: Variables = {"enable_thinking": True, "thinking": True}
_OFF: Variables = {"enable_thinking": False, "thinking": False}


class Effort(NamedTuple):
    """This says what a reasoning effort means for one template."""

    variables: Variables
    thinks: bool
    note: str | None = None
    """The note says which other levels give the same prompt."""


NO_EFFORT = Effort({"enable_thinking": False}, thinks=False)


def effort_for(name: str, render: Callable[[Variables], str]) -> Effort:
    """Resolve an effort, or refuse one that the template ignores. `render` writes a generation prompt."""
    if name not in ("none", "on", *LEVELS):
        raise unknown("reasoning effort", name, ("none", "on", *LEVELS))

    def at(level: str, switch: Variables = _ON) -> str | None:
        try:
            return render({**switch, "reasoning_effort": level})
        except UsageError:  # The template checks its levels, and this is not one.
            return None

    on = render(_ON)
    toggles = on != render(_OFF)
    echoes = _NO_LEVEL in (at(_NO_LEVEL) or "")
    prompts = {level: text for level in (_TRAINED_LEVELS if echoes else LEVELS) if (text := at(level))}
    graded = any(text != on for text in prompts.values())
    if not (toggles or graded or open_block(on)):
        raise UsageError(
            f"This model's chat template has no switch for thinking, so it would ignore the effort {name!r}. "
            "Leave out --reasoning-effort, or choose a model that has one, such as SmolLM3 or Qwen3."
        )
    known = ["none"]
    # Some templates are off until they are given a level, and for those "on" means nothing.
    if at("none") != on or not graded:
        known.append("on")
    if toggles or graded:
        known += prompts
    if name not in known:
        raise UsageError(
            f"This model's chat template has no reasoning effort {name!r}. Choose from: {', '.join(known)}."
        )
    if name == "none":
        named = not echoes and at(name, _OFF)
        return Effort({**_OFF, "reasoning_effort": name} if named else _OFF, thinks=False)
    if name == "on":
        return Effort(_ON, thinks=True)
    same = [level for level, text in prompts.items() if text == prompts[name]]
    note = f"the levels {', '.join(same)} do not differ for this template" if len(same) > 1 else None
    return Effort({**_ON, "reasoning_effort": name}, thinks=True, note=note)


ANSWER = f"{MARK}REPLY"

# Some templates print today's date, which would make a run's scores depend on the day.
# Templates are given only plain data, so a macro of the same name stands in for their clock.
TEMPLATE_DATE = datetime(2024, 7, 26)
FIXED_CLOCK = (
    "{% macro strftime_now(pattern) %}{{ pattern.replace('%-', '%')"
    + "".join(f".replace('%{code}', '{TEMPLATE_DATE.strftime('%' + code)}')" for code in "aAbBdeFHIjmMpSTyY")
    + " }}{% endmacro %}\n"
)


class Renderer:
    """This writes prompts in one format: `chat` or `plain`."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, prompt_format: str, effort: str | None = None
    ) -> None:
        self._tokenizer = tokenizer
        if prompt_format == "chat" and not tokenizer.chat_template:
            raise UsageError("This model has no chat template. Use --prompt-format plain.")
        self.format = "chat" if tokenizer.chat_template and prompt_format != "plain" else "plain"
        if effort and self.format == "plain":
            raise UsageError(
                "--reasoning-effort sets a switch in the chat template, and plain prompts use none. "
                "Leave it out, or use --prompt-format chat with a model that has such a template."
            )
        self.effort = effort_for(effort, partial(self._generation_prompt, MARK)) if effort else NO_EFFORT
        self._starts_from_generation_prompt = (
            self.format == "chat" and not self.effort.thinks and self._history_drops_think_block()
        )

    @property
    def opened_block(self) -> str:
        """Return the start of a think block that ends every prompt and belongs to the reply. It is often empty."""
        prompt = self._generation_prompt(MARK) if self.effort.thinks else ""
        return prompt[prompt.rindex(start) :] if (start := open_block(prompt)) else ""

    @property
    def name(self) -> str:
        """Return the format as a run records it. Prompts with and without the think block must not share a name."""
        if self._starts_from_generation_prompt:
            return self.format + EMPTY_THINK
        return self.format

    def text(self, prompt: Prompt) -> str:
        """Return the full text that the model sees before a candidate or its reply."""
        if prompt.system:
            self._require_system_prompt()
        if prompt.tools:
            return self._with_tools(prompt)
        if self.format == "plain":
            return prompt.plain
        return self._up_to_reply(prompt.shared + prompt.user, prompt.system) + prompt.prefill

    def opening(self, opening: Prompt) -> str:
        """Return the text that starts every prompt with this `Prompt.opening`."""
        return self.text(opening).partition(MARK)[0]

    @cached_property
    def why_no_tools(self) -> str | None:
        if self.format == "plain":
            return "tools go through a chat template, and it is asked without one"
        try:
            return None if self._call_format else "its chat template has no place for tools"
        except UsageError:
            return "its chat template fails on tools"

    @cached_property
    def _call_format(self) -> CallFormat | None:
        return call_format_of(lambda messages: self._apply(messages, tools=[SAMPLE_TOOL]))

    @property
    def call_format(self) -> CallFormat:
        if self.why_no_tools or not self._call_format:
            raise UsageError(f"This model cannot call tools: {self.why_no_tools}. Choose a model that can.")
        return self._call_format

    @cached_property
    def why_no_system_prompt(self) -> str | None:
        if self.format == "plain":
            return "a system prompt goes through a chat template, and it is asked without one"
        try:
            is_written = MARK in self._apply(_asked("Hello", system=MARK))
        except UsageError:
            is_written = False
        return None if is_written else "its chat template has no place for one"

    def _require_system_prompt(self) -> None:
        if self.why_no_system_prompt:
            raise UsageError(
                f"This model takes no system prompt: {self.why_no_system_prompt}. Leave --system out."
            )

    def _with_tools(self, prompt: Prompt) -> str:
        messages, call_format = _asked(prompt.shared + prompt.user, prompt.system), self.call_format
        messages += [message for turn in prompt.turns for message in call_format.messages(turn)]
        text = self._apply(messages, tools=prompt.tools)
        return text if self.effort.thinks else text + closing(text)

    def _up_to_reply(self, user: str, system: str) -> str:
        if self.effort.thinks:
            return self._apply(_asked(user, system))
        text = (
            self._apply(_asked(user, system))
            if self._starts_from_generation_prompt
            else self._before_answer(user, system)
        )
        return text + closing(text)

    def _history_drops_think_block(self) -> bool:
        """Return whether the generation prompt has a think block, open or empty, that a finished reply lacks.

        Otherwise a finished reply is the better guide, because it shows the rest of the way to the answer,
        such as gpt-oss's final channel.
        """
        try:
            prompt, finished = self._generation_prompt(MARK), self._before_answer(MARK)
            on = {name: True for name, value in self.effort.variables.items() if value is False}
            switches = prompt != self._generation_prompt(MARK, on)
        except UsageError:  # If the finished reply is what fails, the first prompt reports it.
            return False
        if finished.partition(MARK)[2].startswith(prompt.partition(MARK)[2].rstrip()):
            return False
        return switches or bool(open_block(prompt)) or prompt.rstrip().endswith(tuple(THINK_BLOCKS.values()))

    def _generation_prompt(self, user: str, variables: Variables | None = None) -> str:
        return self._apply(_asked(user), variables)

    def _before_answer(self, user: str, system: str = "") -> str:
        """Return a finished exchange, up to where its answer starts."""
        chat = self._apply([*_asked(user, system), {"role": "assistant", "content": ANSWER}])
        if chat.count(ANSWER) != 1:
            raise _unusable("it does not write the reply's text once")
        return chat.partition(ANSWER)[0]

    def _apply(
        self, messages: Messages, variables: Variables | None = None, tools: Sequence[Tool] = ()
    ) -> str:
        given: dict[str, Any] = dict(variables or self.effort.variables)
        declared: list[Any] | None = [tool.declaration for tool in tools] or None
        try:
            chat = self._tokenizer.apply_chat_template(
                messages,
                tools=declared,
                chat_template=FIXED_CLOCK + self._tokenizer.get_chat_template(tools=declared),
                tokenize=False,
                add_generation_prompt=messages[-1]["role"] != "assistant",
                **given,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise _unusable(str(error)) from error
        return str(chat)


def _asked(user: str, system: str = "") -> Messages:
    messages = [{"role": "system", "content": system}] if system else []
    return [*messages, {"role": "user", "content": user}]


def _unusable(reason: str) -> UsageError:
    return UsageError(
        f"This model's chat template cannot write a user turn and a reply ({reason}). Use --prompt-format plain."
    )


Ids = tuple[int, ...]

TAIL_CHARACTERS = 64
ANCHOR_TOKENS = 4
"""The join is trusted if the cut and the candidate leave this many tokens of a prompt's tail unchanged."""
JOIN_TOKENS = 16
"""This is room for the difference between tokenizing a prompt's parts and tokenizing the whole."""
PROBE_TOKENS = 4


class Encoded(NamedTuple):
    """This is a request whose candidates are scored as `endings` after `stem`. Neither is ever empty."""

    opening: Ids
    """This says how prompts with the same `shared` usually start. It depends on nothing else, so it can be cached."""
    stem: Ids
    endings: tuple[Ids, ...]
    prunable: tuple[tuple[int, ...], ...] = ()
    """These are the request's prunable groups, as indices of `endings`."""

    @property
    def length(self) -> int:
        return len(self.stem) + max(map(len, self.endings))

    @property
    def reusable(self) -> int:
        """Return how many tokens of `opening` can come from a cache. The stem's last is run for its logits."""
        return common_length(self.opening, self.stem[:-1])


class EncodedPrompt(NamedTuple):
    """This is a request for up to `max_tokens` after `stem`. `opening` is as in `Encoded`."""

    opening: Ids
    stem: Ids
    max_tokens: int
    spare: int = 0
    """This says how many of `max_tokens` are room to think, which few replies fill."""

    @property
    def length(self) -> int:
        return len(self.stem) + self.max_tokens

    @property
    def reusable(self) -> int:
        return self.probe.reusable

    @property
    def probe(self) -> Encoded:
        """Return a score request for the self-check that is no longer than this request."""
        return Encoded(self.opening, self.stem, (self.stem[-min(PROBE_TOKENS, self.max_tokens) :],))


class Encoder:
    """This tokenizes requests, and refuses those that do not fit the model's window."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        renderer: Renderer,
        window: int | None,
        thinking_room: int = 0,
    ) -> None:
        self._thinking_room = thinking_room
        self._tokenizer = tokenizer
        self._renderer = renderer
        self._window = window
        # A chat template writes its own BOS.
        self._bos = self._added_in_front() if renderer.format == "plain" else ()
        self._opening = lru_cache(64)(lambda opening: self._whole(renderer.opening(opening)))
        self._frame_length = lru_cache(64)(
            lambda opening: len(self._whole(renderer.text(opening._replace(user=""))))
        )

    def encode(self, request: ScoreRequest) -> Encoded:
        """Tokenize a score request. If a token spans the join for any candidate, all endings start before it."""
        self._require_no_thinking()
        text, after = self._renderer.text(request.prompt), ""
        if request.prompt.tools:
            call_format = self._renderer.call_format
            text, after = text + call_format.before_name, call_format.after_name
        prompt = text.rstrip(" ")
        ids = self._whole(prompt)
        joins = self._join(prompt, ids, [text[len(prompt) :] + each + after for each in request.candidates])
        start = min(kept for kept, _ in joins)
        if not (start and all(rest for _, rest in joins)):
            raise UsageError("A prompt or a candidate has no tokens of its own. Give each some text.")
        endings = tuple(ids[start:kept] + rest for kept, rest in joins)
        places = {candidate: index for index, candidate in enumerate(request.candidates)}
        groups = [tuple(places[each] for each in group if each in places) for group in request.prunable]
        opening = self._opening(request.prompt.opening)
        encoded = Encoded(opening, ids[:start], endings, tuple(filter(None, groups)))
        if self._window is not None and encoded.length > self._window:
            raise PromptTooLongError(
                f"A prompt has {encoded.length:,} tokens, but this model's window holds {self._window:,}. "
                "Use --shots none, or a model with a larger window."
            )
        return encoded

    def encode_prompt(self, request: GenerateRequest) -> EncodedPrompt:
        if request.max_tokens < 1:
            raise UsageError("A reply needs room for a token. Set --max-tokens to 1 or more.")
        if request.prompt.prefill:
            self._require_no_thinking()
        stem = self._whole(self._renderer.text(request.prompt))
        if not stem:
            raise UsageError("A prompt has no tokens. Give it some text.")
        if self._window is not None and len(stem) + request.max_tokens > self._window:
            room = self._window - len(stem)
            fewer = f"--max-tokens {room} or less, " if room > 0 else ""
            raise PromptTooLongError(
                f"A prompt has {len(stem):,} tokens and --max-tokens adds {request.max_tokens:,}, but this "
                f"model's window holds {self._window:,}. Use {fewer}--shots none, or a model with a larger "
                "window."
            )
        spare = self._thinking_room
        if self._window is not None:
            spare = min(spare, self._window - len(stem) - request.max_tokens)
        return EncodedPrompt(self._opening(request.prompt.opening), stem, request.max_tokens + spare, spare)

    def check(self, requests: Iterable[Request]) -> list[Encoded | EncodedPrompt]:
        """Refuse if any request is too long, and return the longest ones. Few are tokenized in full."""
        longest: dict[tuple[Prompt, type], tuple[int, Request]] = {}
        for request in requests:
            if isinstance(request, GenerateRequest):
                added = request.max_tokens
            elif request.candidates:
                added = max(len(each.encode()) for each in request.candidates)
            else:
                continue
            opening, own = request.prompt.opening, request.prompt.user + request.prompt.prefill
            if request.prompt.tools:  # Only the template knows how much room they take.
                own = self._renderer.text(request.prompt)
            size = len(own.encode()) + added
            kind = opening, type(request)
            if kind not in longest or size > longest[kind][0]:
                longest[kind] = size, request
            if self._window is not None:
                room = self._window - self._frame_length(opening) - JOIN_TOKENS
                # A token holds at least a byte, so the size in bytes clears most requests.
                if size > room and len(self._tokenize([own])[0]) + added > room:
                    self._encode_either(request)
        return [self._encode_either(request) for _, request in longest.values()]

    def _require_no_thinking(self) -> None:
        if self._renderer.effort.thinks:
            raise UsageError(
                "A model that thinks cannot be scored or given the start of its reply. "
                "Use --protocol ask, or --reasoning-effort none."
            )

    def _encode_either(self, request: Request) -> Encoded | EncodedPrompt:
        return self.encode_prompt(request) if isinstance(request, GenerateRequest) else self.encode(request)

    def _join(self, prompt: str, ids: Ids, candidates: list[str]) -> list[tuple[int, Ids]]:
        """For each candidate, return how many of the prompt's `ids` stay, and the tokens that follow them.

        A candidate can change only the prompt's last tokens, so it is tokenized after a short tail.
        """
        tail = prompt[-TAIL_CHARACTERS:]
        tail_ids, *continued = self._tokenize([tail, *(tail + each for each in candidates)])
        agreeing = common_length(tail_ids[::-1], ids[::-1])
        joins = []
        for candidate, joined in zip(candidates, continued, strict=True):
            kept = common_length(tail_ids, joined)
            changed = len(tail_ids) - kept
            if agreeing - changed >= ANCHOR_TOKENS:
                joins.append((len(ids) - changed, joined[kept:]))
            else:
                whole = self._whole(prompt + candidate)
                kept = common_length(ids, whole)
                joins.append((kept, whole[kept:]))
        return joins

    def _whole(self, text: str) -> Ids:
        ids = self._tokenize([text])[0]
        return ids if ids[: len(self._bos)] == self._bos else self._bos + ids

    def _tokenize(self, texts: list[str]) -> list[Ids]:
        batch = self._tokenizer(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)
        return [tuple(ids) for ids in batch["input_ids"]]

    def _added_in_front(self) -> Ids:
        """Return the tokenizer's BOS, if it adds one. An EOS that it adds has no place inside a text."""
        marked = self._tokenizer.encode("has")
        return tuple(marked[: marked.index(self._tokenize(["has"])[0][0])])


class NetworkEncoder(Encoder):
    """This refuses whatever the network has no tokens for, since its scores would mean nothing."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, renderer: Renderer) -> None:
        super().__init__(tokenizer, renderer, None)
        self._reader = NetworkReader(tokenizer.backend_tokenizer)

    def encode(self, request: ScoreRequest) -> Encoded:
        return Encoded((), *self._reader.read(request))

    def encode_prompt(self, request: GenerateRequest) -> EncodedPrompt:
        raise UsageError(CANNOT_WRITE)

    def check(self, requests: Iterable[Request]) -> list[Encoded | EncodedPrompt]:
        """Encode every request, and return the longest."""
        longest = max(map(self._encode_either, requests), key=lambda each: each.length, default=None)
        return [longest] if longest else []
