"""What the benchmarks against lm-eval share."""

import argparse
import json

from lm_eval.models.huggingface import HFLM

from astray.models.hf.loading import load_tokenizer
from astray.models.hf.source import Source
from astray.models.hf.tokens import Renderer


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="hub id or folder")
    parser.add_argument("--device", default="cpu", help="such as cuda:0 (default: cpu)")
    parser.add_argument("--dtype", default="float32", choices=("float32", "bfloat16", "float16"))
    parser.add_argument("--batch-size", type=int, help="lm-eval's (default: the best that a probe finds)")


def open_lm_eval(source: Source, device: str, dtype: str) -> HFLM:
    """lm-eval's HF backend, for prompts that astray has rendered."""
    chat = Renderer(load_tokenizer(source), "auto").format == "chat"
    return HFLM(
        source.location,
        revision=source.revision if source.on_hub else "main",
        device=device,
        dtype=dtype,
        add_bos_token=False if chat else None,
    )


def emit(name: str, ratio: float, **facts: object) -> None:
    print(json.dumps({"name": name, "ratio": round(ratio, 2), **facts}), flush=True)
