"""The arithmetic that requests need, and the most that the machine can do."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from transformers import PreTrainedConfig

from astray.models.hf.tokens import Encoded


def needed_operations(config: PreTrainedConfig, requests: Sequence[Encoded]) -> int:
    """Multiplications and additions in the matrix products of a Llama-like model, after the examples.

    Each distinct prefix counts once and attends to its own tokens. Where no logits are read, the last
    layer needs only keys and values.
    """
    fed, read = set(), set()
    for request in requests:
        for ending in request.endings:
            text = request.stem + ending
            fed |= {text[:end] for end in range(request.reusable + 1, len(text))}
            read |= {text[:end] for end in range(len(request.stem), len(text))}
    width, heads = config.hidden_size, config.num_attention_heads
    head_size = getattr(config, "head_dim", None) or width // heads
    stored = 2 * width * config.num_key_value_heads * head_size

    def rest(prefix: tuple[int, ...]) -> int:
        return 2 * heads * head_size * (width + len(prefix)) + 3 * width * config.intermediate_size

    layers = config.num_hidden_layers
    products = sum(layers * stored + (layers - 1) * rest(prefix) for prefix in fed)
    return 2 * (products + sum(rest(prefix) + width * config.vocab_size for prefix in read))


def matmul_rate(device: str, dtype: str, clock: Callable[[], float] = time.perf_counter) -> float:
    """Operations a second in large square products, at the size, layout and library that are fastest."""
    rates = []
    for size in (1024, 2048) if device == "cpu" else (4096, 8192):
        left, right = torch.randn(2, size, size, device=device).to(getattr(torch, dtype))
        routes = [partial(torch.mm, left, other) for other in (right, right.T)]
        served = dtype == "float32" or (
            dtype == "bfloat16" and torch.cpu.get_capabilities().get("avx512_bf16")
        )
        if device == "cpu" and served and torch.backends.mkldnn.is_available():
            routes.append(_onednn(left, right))
        for route in routes:
            seconds = []
            for _ in range(3 if device == "cpu" and size > 1024 else 7):
                start = clock()
                route()[0, 0].item()
                seconds.append(clock() - start)
            rates.append(2 * size**3 / statistics.median(seconds))
    return max(rates)


def _onednn(left: torch.Tensor, right: torch.Tensor) -> Callable[[], torch.Tensor]:
    packed = torch.ops.mkldnn._reorder_linear_weight(right, len(left))
    return partial(torch.ops.mkldnn._linear_pointwise, left, packed, None, "none", [], "")
