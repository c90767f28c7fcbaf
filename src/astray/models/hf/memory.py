"""How much work a device takes at once."""

import re
from dataclasses import dataclass

import torch
from transformers import PreTrainedConfig, PreTrainedModel

PASS_TOKENS = 640
"""A CPU pass has this many tokens: enough for fast products, while activations still fit the processor's cache."""
GPU_PASS_TOKENS = 4096
"""This is the most tokens in a GPU pass. The mask grows with their square, and a GPU is busy long before this."""
GPU_ROWS = 64
"""This is the most replies in a GPU batch, which is as many as a run asks for in one call."""
FEWEST_TOKENS = 16
_NO_MEMORY = re.compile(r"out of memory|Invalid buffer size|can't allocate memory|not enough memory")
"""These are the words of the plain RuntimeError that MPS and the CPU's allocator raise."""


def out_of_memory(error: Exception) -> bool:
    """Return whether this is any device's way to say that its memory ran out."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


@dataclass
class Capacity:
    tokens: int
    """This is the most tokens in one forward pass."""
    cached: int = 24_576
    """This is the most tokens whose keys and values a batch of replies may hold, beside the worked examples."""
    rows: int = 32
    """This is the most replies that grow side by side."""

    def shrink(self) -> bool:
        """Halve the capacity after the device ran out of memory. Return False if it is as small as can be."""
        if self.tokens <= FEWEST_TOKENS and self.rows == 1:
            return False
        self.tokens = min(self.tokens, max(self.tokens // 2, FEWEST_TOKENS))
        self.cached, self.rows = self.cached // 2, max(self.rows // 2, 1)
        return True


def capacity_for(model: PreTrainedModel) -> Capacity:
    """Size the work to the device. On GPUs, activations get a quarter of free memory and keys and values half."""
    cards = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
    if not cards:
        return Capacity(PASS_TOKENS)
    return gpu_capacity(model, min(map(free_on, cards)), len(cards))


def gpu_capacity(model: PreTrainedModel, free_bytes: int, cards: int) -> Capacity:
    config, size = model.config.get_text_config(), model.dtype.itemsize
    # Layers may differ, as Gemma 4's do, and then the config refuses to give one value for all.
    layers = list(config.per_layer_config)
    heads = max(layer.num_attention_heads for layer in layers)
    stored = 2 * sum(map(key_width, layers)) * size / cards
    # A token's logits in float32 and in the model's dtype, a layer's activations, and its attention weights.
    active = config.vocab_size * (4 + size) + 24 * config.hidden_size * size + heads * GPU_PASS_TOKENS * 4
    tokens = min(max(int(free_bytes / 4 / (active + stored)), FEWEST_TOKENS), GPU_PASS_TOKENS)
    return Capacity(tokens, int(free_bytes / 2 / stored), min(tokens, GPU_ROWS))


def key_width(layer: PreTrainedConfig) -> int:
    """Return how many numbers one token's keys take in this layer."""
    heads = layer.num_attention_heads
    head_size = getattr(layer, "head_dim", None) or layer.hidden_size // heads
    return int((getattr(layer, "num_key_value_heads", None) or heads) * head_size)


def free_on(card: torch.device) -> int:
    held = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + held
