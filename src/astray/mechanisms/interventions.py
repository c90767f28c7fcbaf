"""Activation patching from a twin, and attention knock-outs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from astray.mechanisms.alignment import TokenBlock, spliced
from astray.mechanisms.positions import TokenLayout
from astray.mechanisms.saved import DECIDING, LATER, RANDOM
from astray.models.hf.inspection import Edit, Trace
from astray.models.prefixes import common_length
from astray.task.draw import Draw

PATCH_DEPTHS = (0.2, 0.4, 0.6, 0.75, 0.9)
"""These shares of the model's layers are patched. They are closer together near the end, where a patch costs little."""


class TracedText(NamedTuple):
    layout: TokenLayout
    trace: Trace


def patch_layers(depth: int) -> list[int]:
    return sorted({min(max(round(share * depth), 1), depth - 1) for share in PATCH_DEPTHS})


def groups_of(blocks: list[TokenBlock], layout: TokenLayout, name: str, draw: Draw) -> dict[str, set[int]]:
    """Return the blocks of each token group. `name` is for those that differ.

    The control has as many tokens as they do, drawn from the equal ones after the first difference,
    since the states of earlier tokens are the same in both twins.
    """
    last = len(blocks) - 1
    differing = [place for place, block in enumerate(blocks) if block.differs]
    equal = [place for place in range(differing[0], last) if not blocks[place].differs]
    size = max(sum(len(blocks[at].own) for at in differing), sum(len(blocks[at].twin) for at in differing))
    return {
        name: set(differing),
        LATER: {place for place in equal if blocks[place].own.start >= layout.after_context},
        DECIDING: {last},
        RANDOM: set(draw.sample(equal, min(size, len(equal)))),
    }


def patch(blocks: list[TokenBlock], taken: Collection[int], own: Trace, twin: Trace) -> Edit:
    """Patch in the twin's `taken` blocks. Candidates go with the deciding token, as the choice may be in them."""
    stem = spliced(blocks, taken, own.stem, twin.stem)
    ending = twin if len(blocks) - 1 in taken else own
    return Edit(stem, ending, common_length(stem[:-1], own.stem))


def knockout(text: TracedText, positions: Sequence[int]) -> Edit:
    """Return an edit that stops every token after the context from attending to these positions, in all layers."""
    first = max(text.layout.after_context, min(positions, default=0))
    return Edit(text.trace.stem, text.trace, first, positions)
