"""The short requests on which a model's fast paths are checked."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from transformers import PreTrainedConfig

from astray.models.hf.tokens import Encoded

PART_TOKENS = 32
"""This says how much a probe keeps of a prompt's start, which is cached, and of its end, which is not."""
_WINDOW_FIELD = re.compile(r"window(?!_layers)|chunk|local|sparse|block_size|top_?k|floor_scale|original_max")
"""These are the names under which configs state a length of text from which attention works differently."""


def probe_for(request: Encoded, config: PreTrainedConfig) -> Encoded:
    """Return the request without its middle.

    It still passes every window of the model that the whole request passes.
    """
    passed = [
        length for length in _window_lengths(config.get_text_config().to_dict()) if length < request.length
    ]
    start = max([PART_TOKENS, *passed])
    if len(request.stem) <= start + PART_TOKENS:
        return request
    stem = request.stem[:start] + request.stem[-PART_TOKENS:]
    return request._replace(opening=stem[:start], stem=stem)


def _window_lengths(settings: Any, name: str = "") -> Iterator[int]:
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from _window_lengths(value, f"{name}.{key}")
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _window_lengths(value, name)
    elif isinstance(settings, int) and _WINDOW_FIELD.search(name):
        yield settings
