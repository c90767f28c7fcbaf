"""Requests as token ids, the same as if each whole text had been tokenized."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from transformers import PreTrainedTokenizerBase

from astray.errors import PromptTooLongError, UsageError
from astray.models.base import GenerateRequest, Prompt, Request, ScoreRequest
from astray.models.hf.rendering import Renderer
from astray.models.prefixes import common_length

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
        self._opening = lru_cache(64)(lambda shared: self._whole(renderer.opening(shared)))
        self._frame_length = lru_cache(64)(lambda shared: len(self._whole(renderer.text(Prompt(shared, "")))))

    def encode(self, request: ScoreRequest) -> Encoded:
        """Tokenize a score request. If a token spans the join for any candidate, all endings start before it."""
        self._require_no_thinking()
        text = self._renderer.text(request.prompt)
        prompt = text.rstrip(" ")
        ids = self._whole(prompt)
        joins = self._join(prompt, ids, [text[len(prompt) :] + each for each in request.candidates])
        start = min(kept for kept, _ in joins)
        if not (start and all(rest for _, rest in joins)):
            raise UsageError("A prompt or a candidate has no tokens of its own. Give each some text.")
        endings = tuple(ids[start:kept] + rest for kept, rest in joins)
        places = {candidate: index for index, candidate in enumerate(request.candidates)}
        groups = [tuple(places[each] for each in group if each in places) for group in request.prunable]
        opening = self._opening(request.prompt.shared)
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
        return EncodedPrompt(self._opening(request.prompt.shared), stem, request.max_tokens + spare, spare)

    def check(self, requests: Iterable[Request]) -> list[Encoded | EncodedPrompt]:
        """Refuse if any request is too long, and return the longest ones. Few are tokenized in full."""
        longest: dict[tuple[str, type], tuple[int, Request]] = {}
        for request in requests:
            if isinstance(request, GenerateRequest):
                added = request.max_tokens
            elif request.candidates:
                added = max(len(each.encode()) for each in request.candidates)
            else:
                continue
            shared, user, prefill = request.prompt
            own = user + prefill
            size = len(own.encode()) + added
            kind = shared, type(request)
            if kind not in longest or size > longest[kind][0]:
                longest[kind] = size, request
            if self._window is not None:
                room = self._window - self._frame_length(shared) - JOIN_TOKENS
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
