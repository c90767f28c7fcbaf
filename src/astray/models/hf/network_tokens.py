"""Requests as the token ids of a small network, whose tokenizer keeps only names."""

from collections.abc import Iterable
from functools import cache

from transformers import PreTrainedTokenizerBase

from astray.errors import PromptTooLongError, UsageError
from astray.models.base import GenerateRequest, Request, ScoreRequest
from astray.models.hf.network import CANNOT_WRITE, ITS_PROBLEMS, MOST_PREMISES
from astray.models.hf.rendering import Renderer
from astray.models.hf.tokens import Encoded, EncodedPrompt, Encoder, Ids


class NetworkEncoder(Encoder):
    """This refuses whatever the network has no tokens for, since its scores would mean nothing."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, renderer: Renderer) -> None:
        super().__init__(tokenizer, renderer, None)
        self._stop = tokenizer.convert_tokens_to_ids(".")
        # Each token is a word, so a candidate's do not depend on what comes before it.
        self._ending = cache(self._known_ids)

    def encode(self, request: ScoreRequest) -> Encoded:
        stem, endings = self._known_ids(request.prompt.plain), tuple(map(self._ending, request.candidates))
        if not all(endings) or len(set(endings)) < len(set(request.candidates)):
            raise UsageError(f"This small network cannot tell the candidates apart. {ITS_PROBLEMS}")
        return Encoded((), stem, endings)

    def encode_prompt(self, request: GenerateRequest) -> EncodedPrompt:
        raise UsageError(CANNOT_WRITE)

    def check(self, requests: Iterable[Request]) -> list[Encoded | EncodedPrompt]:
        """Encode every request, and return the longest."""
        longest = max(map(self._encode_either, requests), key=lambda each: each.length, default=None)
        return [longest] if longest else []

    def _known_ids(self, text: str) -> Ids:
        [ids] = self._tokenize([text])
        # The tokenizer keeps one full stop for each premise.
        if (premises := ids.count(self._stop)) > MOST_PREMISES:
            raise PromptTooLongError(
                f"A problem has {premises} premises, but this small network's window holds {MOST_PREMISES}. "
                "Use shorter distances, fewer branches, or another model."
            )
        if self._tokenizer.unk_token_id not in ids:
            return ids
        spans = self._tokenizer(text, return_offsets_mapping=True, verbose=False)["offset_mapping"]
        word = text[slice(*spans[ids.index(self._tokenizer.unk_token_id)])]
        raise UsageError(f"This small network has no token for {word!r}. {ITS_PROBLEMS}")
