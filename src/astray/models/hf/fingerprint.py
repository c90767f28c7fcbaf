"""A version for a model folder, made from its contents."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
# Named one by one, so that a trainer's logs or a run folder beside the model do not change its version.
SETTINGS = (
    "config.json",
    "generation_config.json",
    "*.index.json",
    "tokenizer*",
    "*.model",
    "vocab.*",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.*",
    "adapter_*",
)
READ_WHOLE_BYTES = 1 << 30
SAMPLES_PER_TENSOR = 32
SAMPLE_BYTES = 8192


def fingerprint(folder: Path) -> str:
    """Hash the weights, config and tokenizer. Where the folder lies and when it was written do not count."""
    digest = hashlib.sha256()
    files = {file for pattern in WEIGHTS + SETTINGS for file in folder.glob(pattern) if file.is_file()}
    for file in sorted(files):
        size = file.stat().st_size
        digest.update(f"{file.name}/{size}/".encode())
        sampled = file.suffix == ".safetensors" and size > READ_WHOLE_BYTES
        for block in _samples(file) if sampled else _blocks(file):
            digest.update(block)
    return f"sha256:{digest.hexdigest()[:40]}"


def _blocks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(lambda: stream.read(1 << 20), b"")


def _samples(file: Path) -> Iterator[bytes]:
    """Sample bytes from every tensor, because a fine-tune may have trained only a few of them."""
    with file.open("rb") as stream:
        header_size = int.from_bytes(stream.read(8), "little")
        if header_size > file.stat().st_size:
            raise ValueError(f"{file.name} is damaged")
        header = stream.read(header_size)
        yield header
        for name, tensor in json.loads(header).items():
            if name == "__metadata__":
                continue
            start, end = tensor["data_offsets"]
            for offset in range(start, end, max(SAMPLE_BYTES, (end - start) // SAMPLES_PER_TENSOR)):
                stream.seek(8 + header_size + offset)
                yield stream.read(min(SAMPLE_BYTES, end - offset))
