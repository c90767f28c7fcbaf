"""A price belongs to a model on a host. Addresses are only read here, and never called."""

import pytest
from loopback import clear_services

from astray.backends.registry import open_backend, price_of
from astray.errors import UsageError
from astray.models.remote.budget import TAKEN_AS_FREE
from astray.models.remote.client import Usage
from astray.options.run import RunOptions

MILLION_OUT = Usage(0, 10**6)
PROXY = "http://127.0.0.1:4000/v1"


@pytest.fixture(autouse=True)
def _no_services(monkeypatch):
    clear_services(monkeypatch)


def price(spec, url=None, **options):
    return price_of(spec, RunOptions.parse({"base_url": url, **options}))


@pytest.mark.parametrize(
    "host", ["localhost", "127.0.0.2", "[::1]", "10.1.2.3", "192.168.0.9", "100.64.0.1", "gpu7", "box.local"]
)
@pytest.mark.parametrize("model", ["openai:m", "openai:openai/gpt-oss-20b", "ollama:gemma-3", "vllm:gpt-2"])
def test_open_weights_on_a_private_address_are_free(host, model):
    assert price(model, f"http://{host}:8000") is TAKEN_AS_FREE


@pytest.mark.parametrize(
    ("proxied", "own"),
    [
        ("openai:gpt-4.1", "openai:gpt-4.1"),
        ("openai:openai/gpt-4.1", "openai:gpt-4.1"),
        ("openai:us.anthropic.claude-haiku-4-5", "anthropic:claude-haiku-4-5"),
        ("anthropic:gemini-2.5-flash", "gemini:gemini-2.5-flash"),
    ],
)
def test_a_proxy_for_a_paid_model_has_its_makers_price(proxied, own):
    assert price(proxied, PROXY)(MILLION_OUT) == price(own)(MILLION_OUT) > 0
    assert price(proxied, PROXY, price="0,7")(MILLION_OUT) == 7


@pytest.mark.parametrize(
    ("spec", "url"),
    [
        ("openai:unlisted", None),
        ("openai:gpt-4.1", "https://reseller.example/v1"),
        ("openai:gpt-4.1", "https://api.openai.com.example/v1"),
        ("openai:openrouter/auto", "https://openrouter.ai/api/v1"),
        ("openai:claude-opus-99", PROXY),
        ("vllm:m", "http://8.8.8.8"),
        ("vllm:m", "http://134744072"),
        ("vllm:m", "http://[::ffff:8.8.8.8]"),
    ],
)
def test_other_prices_are_unknown(spec, url):
    assert price(spec, url) is None


def test_the_host_decides_the_price(monkeypatch):
    hosts = ("https://api.groq.com/openai/v1", "https://api.together.xyz/v1", "https://openrouter.ai/api/v1")
    assert len({price("openai:openai/gpt-oss-120b", host)(MILLION_OUT) for host in hosts}) > 1
    monkeypatch.setenv("OPENAI_BASE_URL", "https://reseller.example/v1")
    with pytest.raises(UsageError, match="--price"):
        open_backend("openai:gpt-4.1", RunOptions())
