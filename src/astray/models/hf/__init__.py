"""This package runs local models through transformers. Importing this package does not import torch."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from astray.errors import missing_extra, unknown
from astray.models.base import LocalModel

if TYPE_CHECKING:
    from astray.models.hf.backend import HFModel

DEVICES = ("auto", "cpu", "cuda", "cuda:0", "mps")
DTYPES = ("auto", "float32", "bfloat16", "float16")
PROMPT_FORMATS = ("auto", "chat", "plain")
EMPTY_THINK = "+empty-think"
"""This follows `chat` in a run's identity when the think block comes from the template's generation prompt."""


def open_hf(
    name: str,
    *,
    device: str = "auto",
    dtype: str = "auto",
    prompt_format: str = "auto",
    reasoning_effort: str | None = None,
    fixed_tokens: bool = False,
) -> "HFModel":
    """Open a hub id, `id@revision` or folder. The config and tokenizer are read now, and the weights at first use.

    `fixed_tokens` says that the user set the limit on replies, so that no room to think is added to it.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", device):
        raise unknown("device", device, DEVICES)
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    prompt_format = _known_format(prompt_format)
    require_extra("An hf: model")

    from astray.models.hf.source import locate

    # Before torch is imported, so that a mistyped name is reported at once.
    source = locate(name)

    from astray.models.hf.backend import HFModel

    return HFModel(source, device, dtype, prompt_format, reasoning_effort, fixed_tokens)


def open_loaded(
    model: object,
    tokenizer: object,
    *,
    prompt_format: str = "auto",
    reasoning_effort: str | None = None,
    fixed_tokens: bool = False,
) -> LocalModel:
    """Borrow a transformers model or a PeftModel. Its weights are hashed now, so open it anew once they change."""
    prompt_format = _known_format(prompt_format)
    require_extra("A loaded model")

    from astray.models.hf.backend import LoadedModel

    return LoadedModel(model, tokenizer, prompt_format, reasoning_effort, fixed_tokens)


def thinking_refusal(reasoning_effort: str | None, protocol: str) -> str | None:
    """Return why a local model at this effort cannot serve the protocol. It is known without opening the model."""
    if reasoning_effort not in (None, "none") and protocol in ("score", "continue"):
        return "it thinks before it answers, and a forced start of the reply leaves no room for that"
    return None


def _known_format(prompt_format: str) -> str:
    prompt_format = prompt_format.removesuffix(EMPTY_THINK)  # So that a recorded format opens its model.
    if prompt_format not in PROMPT_FORMATS:
        raise unknown("prompt format", prompt_format, PROMPT_FORMATS)
    return prompt_format


def require_extra(what: str) -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise missing_extra(what, "local")
