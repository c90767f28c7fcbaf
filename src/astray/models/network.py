"""This module runs the reference networks in numpy, so that a plain install can measure them.

They are small Llama models, as `astray train` writes them. The same folders load in transformers, which
`explain` and `train` use, and both ways give the same probabilities.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import expit, log_softmax, softmax
from tokenizers import Tokenizer

from astray.errors import PromptTooLongError, UsageError
from astray.models.base import SYSTEM_PROMPT, TOOL_CALLING, Completion, GenerateRequest, Request, ScoreRequest
from astray.models.file_hashes import fingerprint
from astray.models.hf.checkpoints import CANNOT_WRITE, FROM_SCRATCH, ITS_PROBLEMS, MOST_PREMISES, stated_step

READS_ONLY_NAMES = "it is a small network, which reads only the names in a problem"

Ids = tuple[int, ...]
Floats = NDArray[np.float32]


class NetworkReader:
    """This turns a request into a small network's tokens, and refuses whatever it has no tokens for."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._stop, self._unknown = tokenizer.token_to_id("."), tokenizer.token_to_id("[UNK]")
        # Each token is a word, so a candidate's do not depend on what comes before it.
        self._candidate_ids = cache(self._known_ids)

    def read(self, request: ScoreRequest) -> tuple[Ids, tuple[Ids, ...]]:
        """Return the tokens of the prompt, and those of each candidate."""
        stem = self._known_ids(request.prompt.plain)
        endings = tuple(map(self._candidate_ids, request.candidates))
        if not all(endings) or len(set(endings)) < len(set(request.candidates)):
            raise UsageError(f"This small network cannot tell the candidates apart. {ITS_PROBLEMS}")
        return stem, endings

    def _known_ids(self, text: str) -> Ids:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        ids = tuple(encoding.ids)
        # The tokenizer keeps one full stop for each premise.
        if (premises := ids.count(self._stop)) > MOST_PREMISES:
            raise PromptTooLongError(
                f"A problem has {premises} premises, but this small network's window holds {MOST_PREMISES}. "
                "Use shorter distances, fewer branches, or another model."
            )
        if self._unknown in ids:
            word = text[slice(*encoding.offsets[ids.index(self._unknown)])]
            raise UsageError(f"This small network has no token for {word!r}. {ITS_PROBLEMS}")
        return ids


class ReferenceNetwork:
    """This is the network in a folder, which can score candidates but cannot write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights: dict[str, Floats] = load_file(folder / "model.safetensors")
        self._reader = NetworkReader(Tokenizer.from_file(str(folder / "tokenizer.json")))

    @property
    def identity(self) -> Mapping[str, str]:
        """This is what transformers gives for the same folder, so a run that began there can go on here."""
        return {
            "revision": fingerprint(self._folder),
            "dtype": "float32",
            "prompt_format": "plain",
            FROM_SCRATCH: self._config[FROM_SCRATCH],
        }

    @property
    def details(self) -> Mapping[str, str]:
        return {"device": "cpu", "step": str(stated_step(self._folder)), "scoring_path": "numpy"}

    def refusal(self, protocol: str) -> str | None:
        return READS_ONLY_NAMES if protocol in (SYSTEM_PROMPT, TOOL_CALLING) else None

    def prepare(self, requests: Iterable[Request]) -> None:
        for request in requests:
            if isinstance(request, GenerateRequest):
                raise UsageError(CANNOT_WRITE)
            self._reader.read(request)

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        raise UsageError(CANNOT_WRITE)

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        return [self._score(*self._reader.read(request)) for request in requests]

    def _score(self, stem: Ids, endings: Sequence[Ids]) -> list[float]:
        """Score all the endings in one pass, in which each sees the stem and its own earlier tokens."""
        ids, positions, owners = list(stem), list(range(len(stem))), [-1] * len(stem)
        predictors = []
        for number, ending in enumerate(endings):
            # The stem's last token predicts an ending's first, and an ending's last token predicts nothing.
            fed = ending[:-1]
            predictors.append([len(stem) - 1, *range(len(ids), len(ids) + len(fed))])
            ids += fed
            positions += range(len(stem), len(stem) + len(fed))
            owners += [number] * len(fed)
        owner = np.array(owners)
        visible = np.tri(len(ids), dtype=bool) & ((owner == -1) | (owner == owner[:, None]))
        states = self._final_states(np.array(ids), np.array(positions), visible)
        scores = log_softmax(states @ self._weights["model.embed_tokens.weight"].T, axis=-1)
        return [float(scores[rows, ending].sum()) for rows, ending in zip(predictors, endings, strict=True)]

    def _final_states(
        self, ids: NDArray[np.int_], positions: NDArray[np.int_], visible: NDArray[np.bool_]
    ) -> Floats:
        states = self._weights["model.embed_tokens.weight"][ids]
        size = self._config["head_dim"]
        frequencies = self._config["rope_parameters"]["rope_theta"] ** -(np.arange(0, size, 2) / size)
        angles = np.tile(np.outer(positions, frequencies), 2).astype(np.float32)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"model.layers.{number}"
            normed = self._norm(f"{layer}.input_layernorm", states)
            states = states + self._attention(f"{layer}.self_attn", normed, angles, visible)
            normed = self._norm(f"{layer}.post_attention_layernorm", states)
            gate, up = (self._linear(f"{layer}.mlp.{part}_proj", normed) for part in ("gate", "up"))
            states = states + self._linear(f"{layer}.mlp.down_proj", gate * expit(gate) * up)
        return self._norm("model.norm", states)

    def _attention(self, name: str, states: Floats, angles: Floats, visible: NDArray[np.bool_]) -> Floats:
        tokens, size = len(states), self._config["head_dim"]
        queries, keys, values = (
            self._linear(f"{name}.{part}_proj", states).reshape(tokens, -1, size).swapaxes(0, 1)
            for part in "qkv"
        )
        logits = _rotated(queries, angles) @ _rotated(keys, angles).swapaxes(1, 2) * size**-0.5
        mixed = softmax(np.where(visible, logits, -np.inf), axis=-1) @ values
        return self._linear(f"{name}.o_proj", mixed.swapaxes(0, 1).reshape(tokens, -1))

    def _linear(self, name: str, states: Floats) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights.get(f"{name}.bias", np.float32(0))

    def _norm(self, name: str, states: Floats) -> Floats:
        scale: Floats = np.sqrt((states**2).mean(axis=-1, keepdims=True) + self._config["rms_norm_eps"])
        return states / scale * self._weights[f"{name}.weight"]


def _rotated(heads: Floats, angles: Floats) -> Floats:
    """Return queries or keys with the rotary embedding of their positions."""
    first, second = np.split(heads, 2, axis=-1)
    rotated: Floats = heads * np.cos(angles) + np.concatenate([-second, first], axis=-1) * np.sin(angles)
    return rotated
