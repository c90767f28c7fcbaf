"""This module estimates the time and memory that calls would take on a local model, without its weights.

The time comes from the number of parameters and a matrix product that is timed on the device. It is too long if the
machine is busy, or if the model is a mixture of experts.
"""

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import psutil
import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from astray.errors import AstrayError
from astray.models.base import GenerateRequest, Request, ScoreRequest
from astray.models.hf.loading import Placement
from astray.models.hf.memory import (
    GPU_PASS_TOKENS,
    GPU_ROWS,
    PASS_TOKENS,
    Capacity,
    CompactWeight,
    PackedWeight,
    cached_tokens,
    compact_dtype,
    free_on,
    key_width,
    prefers_onednn,
    skeleton,
    weight_bytes,
)
from astray.models.hf.tokens import Encoded, Encoder
from astray.models.hf.tree import TrieNode, build_tree, why_no_tree

MATMUL_SHARE = 0.7
"""This is the share of the matmul rate that scoring reaches on a CPU, as benchmarks/score.py measures it."""
WORKING_BYTES = 1_000_000_000
"""This is a round allowance for the libraries and one pass's activations."""


class Work(NamedTuple):
    """This says what a model does for one call."""

    tokens: int
    logits: int
    """Logits are computed after this many of the tokens."""
    attended: int
    """This is the number of pairs of a token and an earlier one."""
    passes: int
    held: int
    """This is the most tokens whose keys and values are in memory, beside the cached openings."""


class Estimator:
    """This counts a call's work on the prefix tree that a run would build, and prices it on this machine."""

    def __init__(
        self,
        config: PreTrainedConfig,
        encoder: Encoder,
        placement: Placement,
        *,
        loaded: bool,
        merged: bool = False,
    ) -> None:
        """Time this machine. A `loaded` model's weights are in memory already, and a `merged` one gets an adapter."""
        self._encoder, self._placement = encoder, placement
        device, dtype = placement.device, getattr(torch, placement.dtype)
        on_cpu = device.type == "cpu"
        self._capacity = Capacity(PASS_TOKENS) if on_cpu else Capacity(GPU_PASS_TOKENS, rows=GPU_ROWS)
        self._weights = 0 if loaded else weight_bytes(config, placement.dtype, device.type, merged=merged)
        if reason := why_no_tree(shape := skeleton(config)):
            raise AstrayError(f"It will run on a slower path, as {reason}. Time a run with a small -n.")
        layers = list(config.get_text_config().per_layer_config)
        decoder = shape.get_decoder()
        tables = {each.weight for each in decoder.modules() if isinstance(each, nn.Embedding)}
        self._head: int = shape.get_output_embeddings().weight.numel()
        self._body: int = sum(each.numel() for each in decoder.parameters() if each not in tables)
        self._attention: int = sum(2 * layer.hidden_size for layer in layers)
        self._token_bytes: int = 2 * sum(map(key_width, layers)) * dtype.itemsize
        weight = torch.full((4096 if on_cpu else 8192, 4096), 0.5, dtype=dtype, device=device)
        if on_cpu and not loaded:
            if not merged and (stored := compact_dtype(config, placement.dtype)):
                weight = CompactWeight(weight.to(stored))
            elif prefers_onednn(dtype):
                weight = PackedWeight(weight)
        rows = 128 if on_cpu else 2048
        self._fetch = _seconds_a_weight(weight, 2)
        whole = _seconds_a_weight(weight, rows)
        # On a busy machine the two timings can come in any order.
        self._multiply = max(whole - self._fetch, whole / 2) / rows

    def opening(self, request: Request) -> Work:
        """Return the work of a request's instruction and worked examples, which calls share."""
        size = len(self._encoded(request, 0).opening)
        return Work(size, 0, size * size // 2, math.ceil(size / self._capacity.tokens), 0)

    def call(self, requests: Sequence[Request], written: int) -> Work:
        """Return the work after the opening, if a reply has `written` tokens. No candidate is taken to be pruned."""
        encoded = [self._encoded(request, written) for request in requests]
        scored = isinstance(requests[0], ScoreRequest)
        root, asked = build_tree(encoded if scored else [each._replace(endings=((0,),)) for each in encoded])
        for each in asked:
            each.follow_all()
        nodes: list[TrieNode] = list(root.descendants())
        tokens, logits = len(nodes), sum(node.read for node in nodes)
        attended, passes = sum(node.position for node in nodes), math.ceil(tokens / self._capacity.tokens)
        longest = max(each.length for each in encoded)
        if scored:
            return Work(tokens, logits, attended, passes, longest + min(tokens, self._capacity.cached))
        # A reply's last token is not fed.
        steps = [len(each.endings[0]) - 1 for each in encoded]
        own = longest - root.position
        rows = max(1, min(len(encoded), self._capacity.rows, self._capacity.cached // own))
        attended += sum(
            count * (len(each.stem) + count // 2) for count, each in zip(steps, encoded, strict=True)
        )
        passes += max(steps) * math.ceil(len(encoded) / rows)
        held = longest + (len(encoded) + rows) * own
        return Work(tokens + sum(steps), logits + sum(steps), attended, passes, held)

    def seconds(self, work: Work) -> float:
        products = work.tokens * self._body + work.logits * self._head + work.attended * self._attention
        return (
            products * self._multiply / MATMUL_SHARE + work.passes * (self._body + self._head) * self._fetch
        )

    def memory(self, openings: Iterable[Work], calls: Iterable[Work]) -> int:
        """Return the bytes that a run adds to the device's memory at its peak."""
        cached = cached_tokens(each.tokens for each in openings)
        return self._weights + WORKING_BYTES + (cached + max(each.held for each in calls)) * self._token_bytes

    def free_memory(self) -> int:
        device = self._placement.device
        if device.type != "cuda":
            return int(psutil.virtual_memory().available)
        cards = map(torch.device, range(torch.cuda.device_count())) if self._placement.spreads else [device]
        return sum(map(free_on, cards))

    def _encoded(self, request: Request, written: int) -> Encoded:
        """Encode a request for scoring. A reply counts as one ending of its usual length."""
        if not isinstance(request, GenerateRequest):
            return self._encoder.encode(request)
        prompt = self._encoder.encode_prompt(request)
        return Encoded(prompt.opening, prompt.stem, ((0,) * min(written, request.max_tokens),))


@torch.inference_mode()
def _seconds_a_weight(weight: Tensor, rows: int) -> float:
    """Return the time of the fastest of three products with so many rows, for each number in `weight`."""
    inputs, seconds = torch.ones(rows, weight.shape[1], dtype=weight.dtype, device=weight.device), []
    for _ in range(3):
        start = time.perf_counter()
        nn.functional.linear(inputs, weight, None)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return min(seconds) / weight.numel()
