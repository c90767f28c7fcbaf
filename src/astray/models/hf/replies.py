"""A reply as it grows token by token: its text, and where it ends."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import Literal

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest
from astray.models.thinking import THINK_BLOCKS, THINKING, find_stop, has_thinking, without_thinking

_TAIL_MARGIN = 8
"""A stop string is looked for in this many tokens beyond its length, since a mark after it may decide."""


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """Return the token ids that end a reply. Chat models often have two, named in the config or the tokenizer."""
    named = getattr(model.generation_config, "eos_token_id", None)
    ids = [*(named if isinstance(named, list | tuple) else [named]), tokenizer.eos_token_id]
    return frozenset(each for each in ids if each is not None)


def require_even_thinking(requests: Sequence[GenerateRequest], completions: Sequence[Completion]) -> None:
    """Refuse a model that thinks where nothing is forced, when other replies have a forced start and so cannot.

    No template shows this: such a model writes the opening tag itself.
    """
    free = [reply for request, reply in zip(requests, completions, strict=True) if not request.prompt.prefill]
    if len(free) < len(requests) and any(_starts_thinking(reply.text) for reply in free):
        raise UsageError(
            "This model starts a think block by itself where no step is forced, so it would think at one "
            "distance and not at the others. Use --protocol score, where it never thinks, or --protocol ask, "
            "where it always may."
        )


def _starts_thinking(reply: str) -> bool:
    text = reply.lstrip()
    return any(
        text.startswith(start.rstrip()) and not text.removeprefix(start.rstrip()).lstrip().startswith(end)
        for start, end in THINK_BLOCKS.items()
    )


class ReplyBuilder:
    """This builds a completion token by token, until an end token, a stop string or the token limit."""

    def __init__(
        self,
        request: GenerateRequest,
        tokenizer: PreTrainedTokenizerBase,
        ends: Collection[int],
        opened: str = "",
    ) -> None:
        """Start a reply. Its text begins with `opened`, the start of a think block that the template wrote."""
        self._request = request
        self._tokenizer = tokenizer
        self._ends = ends
        self._opened = opened
        # SentencePiece drops the space at the start of a text, so a reply is decoded after a word.
        self._word = tokenizer.encode("has", add_special_tokens=False)
        self._word_length = len(self._decode(self._word))
        self._ids: list[int] = []
        # A token holds at least a byte.
        self._tail = max((len(stop.encode()) for stop in request.stop), default=0) + _TAIL_MARGIN
        self._completion: Completion | None = None

    @property
    def completion(self) -> Completion:
        if self._completion is None:
            raise RuntimeError("generation ended before the reply did")
        return self._completion

    def add(self, token: int) -> bool:
        """Take the next token, and say whether the reply goes on."""
        if token in self._ends:
            self._finish(self._text(self._ids), "stop")
            return False
        self._ids.append(token)
        full = len(self._ids) == self._request.max_tokens
        if full or self._may_stop():
            # The last character's other bytes may be yet to come.
            text = self._text(self._ids).rstrip("\N{REPLACEMENT CHARACTER}")
            if (at := find_stop(self._request.prompt.prefill, text, self._request.stop)) is not None:
                self._finish(text[:at], "stop")
            elif full:
                self._finish(text, "length")
        return self._completion is None

    def _may_stop(self) -> bool:
        """Return whether a stop string is in the last tokens.

        Reading all of a long reply at each token would be slow.
        """
        stops = self._request.stop
        tail = self._decode(self._word + self._ids[-self._tail :]) if stops else ""
        return any(stop in tail for stop in stops)

    def _finish(self, text: str, reason: Literal["stop", "length"]) -> None:
        self._completion = Completion(text, reason, self._thinking_tokens(text) or None)

    def _thinking_tokens(self, text: str) -> int:
        """Return the tokens in blocks that hold anything, with the marks that the model wrote around them."""
        count = 0
        for block in THINKING.finditer(text) if has_thinking(text) else ():
            if has_thinking(block[0]):
                left_open = without_thinking(block[0])[1]
                last = (
                    len(self._ids) if left_open else self._tokens_to(block.start() + len(block[0].rstrip()))
                )
                count += last - max(self._tokens_to(block.start() + 1) - 1, 0)
        return count

    def _tokens_to(self, length: int) -> int:
        """Return how many tokens it took for the text to reach this length."""
        return bisect_left(
            range(len(self._ids)), length, key=lambda count: len(self._text(self._ids[:count]))
        )

    def _text(self, ids: list[int]) -> str:
        return self._opened + self._decode(self._word + ids)[self._word_length :]

    def _decode(self, ids: list[int]) -> str:
        # Think tags are special tokens in some tokenizers.
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))
