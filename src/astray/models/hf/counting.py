"""Counts the tokens that go through a model."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from transformers import PreTrainedModel


@contextmanager
def counted(model: PreTrainedModel, counts: Counter[str], purpose: str) -> Iterator[None]:
    """Add to `counts[purpose]` each token that any path embeds within the block, padding included."""
    sizes: list[int] = []  # Passes run in several threads, and appending is safe there.
    embedding = model.get_input_embeddings()
    try:
        with embedding.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel())):
            yield
    finally:
        counts[purpose] += sum(sizes)
