"""A real llama-server on a loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest

WINDOW = 2048
# A float32 cache is closer to transformers, and faster in conda-forge's build.
_OPTIONS = ("-np", 1, "-t", 1, "--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")


def find_binary():
    if binary := shutil.which(os.environ.get("LLAMA_SERVER") or "llama-server"):
        return binary
    reason = "llama-server was not found: put it on PATH or in LLAMA_SERVER, or run .ci/run"
    return pytest.fail(reason) if os.environ.get("LLAMA_SERVER") else pytest.skip(reason)


@contextmanager
def serving(model, *options, window=WINDOW):
    """Gives the base URL."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    words = [find_binary(), "-m", model, "--host", "127.0.0.1", "--port", port, "-c", window, *_OPTIONS]
    # The server reads its key and its options from these.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen([*map(str, [*words, *options])], stdout=log, stderr=log, env=environment)
        try:
            if not _comes_up(url, process):
                log.seek(0)
                pytest.fail(f"llama-server did not start:\n{log.read()[-2000:]}")
            yield url
        finally:
            process.kill()
            process.wait()


def _comes_up(url, process):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{url}/health", trust_env=False).is_success:
                return True
        time.sleep(0.1)
    return False
