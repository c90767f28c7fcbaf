"""Which host gets a provider's key. Other hosts than loopback are judged by their address, and never called."""

from importlib import import_module

import pytest
from loopback import Loopback, Reply, clear_services, openai_error

from astray.models.base import GenerateRequest, Prompt
from astray.models.remote.client import Connection, FatalError
from astray.models.remote.endpoint import Address, find_key

HOSTED = ("openai", "anthropic", "gemini")
KINDS = (*HOSTED, "llamacpp", "vllm", "ollama")
ASK = GenerateRequest(Prompt("", "Question"), 20)
ENVIRONMENT = {
    **{
        f"{name}_API_KEY": "private-key"
        for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "LLAMA", "VLLM", "OLLAMA")
    },
    "OPENAI_ADMIN_KEY": "private-admin",
    "OPENAI_ORG_ID": "private-organisation",
    "OPENAI_PROJECT_ID": "private-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: private-header\nAuthorization: Bearer private-login",
    "ANTHROPIC_AUTH_TOKEN": "private-token",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Gateway: private-header\nX-Api-Key: private-login",
    "GOOGLE_CLOUD_PROJECT": "private-project",
    "MY_KEY": "chosen-key",
}


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    clear_services(monkeypatch)
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def module_of(kind):
    return import_module(f"astray.models.remote.{kind}")


def refused_write(kind, server, **settings):
    """The error of a request that the server turns down, and the headers that it got."""
    with pytest.raises(FatalError) as caught:
        module_of(kind).connect(Connection("m", server.url, **settings)).write(ASK)
    [request] = server.requests
    return str(caught.value), str(request.headers)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("chosen", [None, "MY_KEY"])
def test_another_host_gets_only_the_key_that_is_named_for_it(kind, chosen):
    with Loopback(lambda request: openai_error(401)) as server:
        error, headers = refused_write(kind, server, key_variable=chosen)
    assert "private" not in headers
    assert ("chosen-key" in headers) == bool(chosen)
    assert (chosen or "--key-variable") in error


@pytest.mark.parametrize("kind", HOSTED)
def test_the_address_in_the_providers_variable_gets_its_key_and_headers(kind, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-header")
    with Loopback(lambda request: openai_error(401)) as server:
        monkeypatch.setenv(module_of(kind).PROVIDER.url_variable, f"{server.url}/v1")
        error, headers = refused_write(kind, server)
    assert "private-key" in headers
    assert kind == "gemini" or "private-header" in headers
    assert "_API_KEY" in error


@pytest.mark.parametrize("kind", KINDS)
def test_a_redirect_is_not_followed(kind):
    with (
        Loopback(lambda request: openai_error(401)) as other,
        Loopback(lambda request: Reply({}, 307, {"location": other.url + request.path})) as server,
    ):
        error, _ = refused_write(kind, server, key_variable="MY_KEY")
    assert not other.requests
    assert "--base-url" in error


@pytest.mark.parametrize(
    ("kind", "url", "gets_key"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://API.openai.com:443/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "https://gateway.example/other/path", True),
        ("openai", "https://gateway.example:8443/v1", False),
        ("openai", "http://gateway.example/v1", False),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example/v1", False),
        ("openai", "https://api.openai.com@host.example/v1", False),
        ("openai", "https://api.anthropic.com/v1", False),
        ("anthropic", None, True),
        ("anthropic", "https://gateway.example", False),
        ("gemini", None, True),
        ("gemini", "https://storage.googleapis.com", False),
        ("llamacpp", None, True),
        ("llamacpp", "http://localhost:8080/v1", True),
        ("vllm", "http://127.0.0.1:8001", False),
        ("ollama", "https://ollama.com", True),
        ("ollama", "http://host.example:11434", False),
    ],
)
def test_which_address_gets_the_providers_key(kind, url, gets_key, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    key = find_key(None, Address(url, module_of(kind).PROVIDER))
    assert key.secret == ("private-key" if gets_key else "")
    assert "private" not in repr(key)
