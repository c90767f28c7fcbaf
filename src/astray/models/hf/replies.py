"""A reply as it grows token by token: its text, and where it ends."""

from collections.abc import Collection, Sequence

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest
from astray.models.thinking import THINK_BLOCKS, find_stop


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """The token ids that end a reply. Chat models often have two, named in the config or the tokenizer."""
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
    """Builds a completion token by token, until an end token, a stop string or the token limit."""

    def __init__(
        self, request: GenerateRequest, tokenizer: PreTrainedTokenizerBase, ends: Collection[int]
    ) -> None:
        self._request = request
        self._tokenizer = tokenizer
        self._ends = ends
        # SentencePiece drops the space at the start of a text, so a reply is decoded after a word.
        self._ids = tokenizer.encode("has", add_special_tokens=False)
        self._lead = len(self._decode())
        self._left = request.max_tokens
        self._completion: Completion | None = None

    @property
    def completion(self) -> Completion:
        if self._completion is None:
            raise RuntimeError("generation ended before the reply did")
        return self._completion

    def add(self, token: int) -> bool:
        """Take the next token, and say whether the reply goes on."""
        if token in self._ends:
            self._completion = Completion(self._decode()[self._lead :], "stop")
            return False
        self._ids.append(token)
        self._left -= 1
        if self._request.stop or not self._left:
            # The last character's other bytes may be yet to come.
            text = self._decode()[self._lead :].rstrip("\N{REPLACEMENT CHARACTER}")
            if (at := find_stop(self._request.prompt.prefill, text, self._request.stop)) is not None:
                self._completion = Completion(text[:at], "stop")
            elif not self._left:
                self._completion = Completion(text, "length")
        return self._completion is None

    def _decode(self) -> str:
        # Think tags are special tokens in some tokenizers.
        return str(
            self._tokenizer.decode(self._ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )
