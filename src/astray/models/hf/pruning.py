"""Skips the last layer's work on tokens whose logits nobody reads."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from torch import Tensor, nn
from transformers import PreTrainedModel

PER_TOKEN_PARTS = ("self_attn.q_proj", "self_attn.o_proj", "mlp")


class NeededRows(NamedTuple):
    """This says what one pass needs of the last layer."""

    rows: Tensor
    tokens: int
    on_entry: Callable[[], None]
    """Called when the pass reaches that layer."""


NEEDED_ROWS: ContextVar[NeededRows] = ContextVar("wanted")
"""These are the rows that the current pass needs. Each pass sets it in its own thread."""


@contextmanager
def pruned_last_layer(model: PreTrainedModel) -> Iterator[None]:
    """Compute the last layer's output only at `NEEDED_ROWS`. Its keys and values are still computed everywhere.

    A model with another layout runs in full.
    """

    def select(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return (inputs[0][:, NEEDED_ROWS.get().rows.to(inputs[0].device)], *inputs[1:])

    def spread(_: nn.Module, __: object, output: Tensor) -> Tensor:
        rows, tokens, _on_entry = NEEDED_ROWS.get()
        return output.new_zeros(1, tokens, output.shape[2]).index_copy_(1, rows.to(output.device), output)

    with ExitStack() as hooks:
        layers = getattr(model.get_decoder(), "layers", None)
        if isinstance(layers, nn.ModuleList):
            hooks.enter_context(layers[-1].register_forward_pre_hook(lambda *_: NEEDED_ROWS.get().on_entry()))
            for name, part in layers[-1].named_modules():
                if name in PER_TOKEN_PARTS and _is_dense(part):
                    hooks.enter_context(part.register_forward_pre_hook(select))
                    hooks.enter_context(part.register_forward_hook(spread))
        yield


def _is_dense(part: nn.Module) -> bool:
    """Return whether a module is a linear map or a plain MLP. Mixtures of experts take and return other things."""
    return all(
        isinstance(each, nn.Linear) or not list(each.parameters()) for each in list(part.children()) or [part]
    )
