"""Counts the tokens that go through a model."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor
from transformers import PreTrainedModel


@contextmanager
def counted(model: PreTrainedModel, counts: Counter[str], purpose: str) -> Iterator[None]:
    """Add to `counts[purpose]` each token that any path embeds within the block, padding included."""

    def count(_: object, inputs: tuple[Tensor, ...]) -> None:
        counts[purpose] += inputs[0].numel()

    with model.get_input_embeddings().register_forward_pre_hook(count):
        yield
