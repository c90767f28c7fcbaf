"""A real llama-server with its default slots, and a real Ollama, each on a loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

WINDOW = 2048
# A float32 cache is closer to transformers, and faster in conda-forge's build.
_OPTIONS = ("--offline", "-t", 1, "--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")


def find_binary(name="llama-server", variable="LLAMA_SERVER"):
    if binary := shutil.which(os.environ.get(variable) or name):
        return binary
    reason = f"{name} was not found: put it on PATH or in {variable}, or run .ci/run"
    return pytest.fail(reason) if os.environ.get(variable) else pytest.skip(reason)


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def serving(model, *options, window=WINDOW, port=None):
    """Gives the base URL."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    words = [find_binary(), "-m", model, "--host", "127.0.0.1", "--port", port, "-c", window, *_OPTIONS]
    # The server reads its key and its options from these.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with _running([*words, *options], environment, f"{url}/health"):
        yield url


@contextmanager
def serving_with_ollama(model, name):
    """Imports the model under this name, and gives the base URL. Nothing is pulled."""
    binary, url = find_binary("ollama", "OLLAMA"), f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "OLLAMA_MODELS": home,
            "OLLAMA_HOST": url,
            "OLLAMA_NO_CLOUD": "1",  # Or it calls out as it starts.
        }
        Path(home, "Modelfile").write_text(
            f"FROM {model}\nPARAMETER num_thread 1\nPARAMETER num_ctx {WINDOW}\n"
        )
        with _running([binary, "serve"], environment, f"{url}/api/version"):
            subprocess.run(
                [binary, "create", name], cwd=home, env=environment, check=True, capture_output=True
            )
            yield url


@contextmanager
def _running(words, environment, health):
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        # Ollama starts a runner, which must end with it.
        process = subprocess.Popen(
            list(map(str, words)), stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            if not _comes_up(health, process):
                log.seek(0)
                pytest.fail(f"{words[0]} did not start:\n{log.read()[-2000:]}")
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _comes_up(health, process):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(health, trust_env=False).is_success:
                return True
        time.sleep(0.1)
    return False
