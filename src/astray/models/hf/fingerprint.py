"""A version for a model folder, made from its contents."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from astray.models.file_hashes import remembered

WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")
# Named one by one, so that a trainer's logs or a run folder beside the model do not change its version.
SETTINGS_FILES = (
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


def fingerprint(folder: Path) -> str:
    """Hash every byte of the weights, config and tokenizer. The folder's place and age do not count."""
    files = sorted(
        {file for pattern in WEIGHT_FILES + SETTINGS_FILES for file in folder.glob(pattern) if file.is_file()}
    )
    return f"sha256:{remembered('model folder', files, lambda: _hash_files(files))[:40]}"


def _hash_files(files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(f"{file.name}/{file.stat().st_size}/".encode())
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
