"""This module hashes large files, and remembers the hashes so that unchanged weights are read only once."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from astray.errors import AstrayError
from astray.files import cache_folder, replacing

SMALLEST_CACHED_BYTES = 1 << 26
"""Files that are smaller than this are hashed in a moment, so their hash is not cached."""
SETTLED_SECONDS = 2.0
"""A file that changed within one tick of its file system's clock could change again and keep its times."""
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


def sha256_of(file: Path) -> str:
    """Return the SHA-256 of every byte of a file."""

    def compute() -> str:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return remembered("file", [file], compute)


def remembered(method: str, files: Sequence[Path], compute: Callable[[], str]) -> str:
    """Return the hash that `compute` gives of these files, from the cache if none of them has changed since.

    `method` tells apart different hashes of the same files. A cache that cannot be read or written costs only time.
    """
    if sum(file.stat().st_size for file in files) < SMALLEST_CACHED_BYTES:
        return compute()
    state = _state_of(method, files)
    entry = cache_folder() / "hashes" / state
    with suppress(OSError, ValueError):
        digest, seal = entry.read_text("ascii").split()
        if seal == _sha256(state + digest):
            return digest
    settled = all(time.time() - file.stat().st_ctime >= SETTLED_SECONDS for file in files)
    digest = compute()
    if settled and _state_of(method, files) == state:
        with suppress(OSError, AstrayError), replacing(entry) as stream:
            stream.write(f"{digest} {_sha256(state + digest)}\n".encode())
    return digest


def _state_of(method: str, files: Sequence[Path]) -> str:
    """Return a hash of the files' sizes and times. Any write changes the ctime, even if it puts the mtime back."""
    states = []
    for file in files:
        status = file.stat()
        times = status.st_mtime_ns, status.st_ctime_ns
        states.append([file.name, str(file.resolve()), status.st_size, *times, status.st_ino])
    return _sha256(json.dumps([method, states]))


def _sha256(words: str) -> str:
    return hashlib.sha256(words.encode()).hexdigest()
