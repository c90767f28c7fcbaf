import pytest
from llama_server import find_binary, serving


@pytest.fixture(scope="session")
def smol_gguf(tmp_path_factory):
    find_binary()
    # Imported here, so that tests without a server do not wait for torch.
    from gguf_conversion import convert

    path = convert(tmp_path_factory.mktemp("gguf") / "smol.gguf")
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def llama_server(smol_gguf):
    """The base URL of a real llama-server with SmolLM2-135M-Instruct and a window of 2,048 tokens."""
    with serving(smol_gguf) as url:
        yield url
