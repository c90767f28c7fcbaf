"""The kinds of remote model."""

from importlib import import_module

from astray.models.remote.client import Client, Connection

USUAL_PROTOCOL = {
    "openai": "ask",
    "anthropic": "ask",
    "gemini": "ask",
    "llamacpp": "score",
    "vllm": "score",
    "ollama": "continue",
}
"""What the probe usually finds. Only a dry run, which may not probe, relies on it."""

HOSTED = ("openai", "anthropic", "gemini")


def connect(kind: str, connection: Connection) -> Client:
    client: Client = import_module(f"astray.models.remote.{kind}").connect(connection)
    return client
