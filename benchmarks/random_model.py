"""Saves a randomly initialised Llama with SmolLM2's tokenizer, for benchmarks that need no trained one.

To measure a GPU, save a 7B model, and give `score.py` and `generate.py` the options `--model FOLDER --device cuda:0
--dtype bfloat16`.
"""

import argparse
from pathlib import Path

import torch
import transformers

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {"3M": (64, 256, 2, 4, 2), "1B": (2048, 8192, 16, 32, 8), "7B": (4096, 14336, 32, 32, 8)}
FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)


def save(size: str, folder: Path) -> None:
    shape = dict(zip(FIELDS, SIZES[size], strict=True))
    config = transformers.AutoConfig.from_pretrained(
        TOKENIZER, head_dim=SIZES[size][0] // SIZES[size][3], **shape
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("folder", type=Path)
    save(**vars(parser.parse_args()))
