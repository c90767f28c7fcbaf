"""What the benchmarks against lm-eval share."""

import json

from lm_eval.models.huggingface import HFLM

from astray.models.hf.loading import load_tokenizer
from astray.models.hf.rendering import Renderer
from astray.models.hf.source import Source


def open_lm_eval(source: Source, batch_size: int) -> HFLM:
    """lm-eval's HF backend in float32 on the CPU, for prompts that astray has rendered."""
    chat = Renderer(load_tokenizer(source), "auto").format == "chat"
    return HFLM(
        source.location,
        revision=source.revision if source.on_hub else "main",
        device="cpu",
        dtype="float32",
        batch_size=batch_size,
        add_bos_token=False if chat else None,
    )


def emit(name: str, ratio: float, **facts: object) -> None:
    print(json.dumps({"name": name, "ratio": round(ratio, 2), **facts}), flush=True)
