"""Local models, run by transformers. Importing this package does not import torch."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from astray.errors import missing_extra, unknown

if TYPE_CHECKING:
    from astray.models.hf.backend import HFBackend

DEVICES = ("auto", "cpu", "cuda", "cuda:0", "mps")
DTYPES = ("auto", "float32", "bfloat16", "float16")
PROMPT_FORMATS = ("auto", "chat", "plain")
EMPTY_THINK = "+empty-think"
"""Follows `chat` in a run's identity when the think block comes from the template's generation prompt."""


def open_hf(
    name: str, *, device: str = "auto", dtype: str = "auto", prompt_format: str = "auto"
) -> "HFBackend":
    """Open a hub id, `id@revision` or folder. Reads the config and tokenizer; the weights wait for use."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", device):
        raise unknown("device", device, DEVICES)
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    prompt_format = prompt_format.removesuffix(EMPTY_THINK)  # So that a recorded format opens its model.
    if prompt_format not in PROMPT_FORMATS:
        raise unknown("prompt format", prompt_format, PROMPT_FORMATS)
    if not (find_spec("torch") and find_spec("transformers")):
        raise missing_extra("An hf: model", "local")

    from astray.models.hf.source import locate

    # Before torch is imported, so that a mistyped name is reported at once.
    source = locate(name)

    from astray.models.hf.backend import HFBackend

    return HFBackend(source, device, dtype, prompt_format)
