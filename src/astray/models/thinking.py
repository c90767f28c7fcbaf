"""The tags that models put around their reasoning, and stop strings that respect them."""

import re
from collections.abc import Sequence

THINK_BLOCKS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<seed:think>": "</seed:think>"}
THINKING = re.compile(
    "|".join(rf"{re.escape(start)}.*?(?:{re.escape(end)}\s*|\Z)" for start, end in THINK_BLOCKS.items()),
    re.DOTALL,
)


def open_block(rendered: str) -> str | None:
    """The tag of a think block that the template has just opened."""
    return next((start for start in THINK_BLOCKS if rendered.rstrip().endswith(start)), None)


def closing(rendered: str) -> str:
    """The text that closes a think block which the template opened, or an empty string if it opened none."""
    start = open_block(rendered)
    return f"\n{THINK_BLOCKS[start]}\n\n" if start else ""


def find_stop(prefill: str, text: str, stops: Sequence[str]) -> int | None:
    """Where in `text` the first stop string outside a think block starts.

    The blank after a block does not stop a reply by itself, or no answer could follow the thinking.
    """
    whole = prefill + text
    blocks = [
        (each.start(), each.start() + len(each[0].rstrip()), each.end()) for each in THINKING.finditer(whole)
    ]
    found = []
    for stop in filter(None, stops):
        at = whole.find(stop, len(prefill))
        for start, closed, end in blocks:
            if at >= 0 and at + len(stop) > start:
                at = whole.find(stop, max(at, closed, end - len(stop) + 1))
        if at >= 0:
            found.append(at - len(prefill))
    return min(found, default=None)
