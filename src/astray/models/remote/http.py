"""JSON over HTTP to a user's own server, with every failure as a `ServiceError`."""

import re
from collections.abc import Mapping
from typing import Any

import httpx2

from astray.models.remote import templated
from astray.models.remote.client import Connection, FatalError, TransientError
from astray.models.remote.endpoint import Address, find_key
from astray.models.remote.statuses import error_for, past_window
from astray.models.remote.validation import Shape, parse

_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size"  # llama-server
    r"|maximum (context|model) length|context length is only"  # vLLM
    r"|(exceeds|longer than) the context length"  # Ollama
)


class Server:
    """An HTTP connection to a server. It is safe to use from any thread, and never retries."""

    def __init__(self, connection: Connection, default_url: str, key_variable: str) -> None:
        address = Address(connection.base_url, None, default_url)
        self.url, self._root = (url.rstrip("/").removesuffix("/v1") for url in (address.url, address.bare))
        self._key_variable = key_variable
        key = find_key(key_variable)
        self._http = httpx2.Client(
            auth=address.login,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=connection.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )

    def get(self, path: str, shape: type[Shape], **query: str) -> Shape:
        return self._call("GET", path, shape, params=query or None)

    def post(self, path: str, shape: type[Shape], body: Mapping[str, Any]) -> Shape:
        return self._call("POST", path, shape, json=body)

    def _call(self, method: str, path: str, shape: type[Shape], **content: Any) -> Shape:
        try:
            response = self._http.request(method, self._root + path, **content)
        except httpx2.HTTPError as error:
            raise TransientError(
                f"No reply from {self._root} ({type(error).__name__}: {error}). Is the server running?"
            ) from error
        status = response.status_code
        if response.is_redirect:
            raise FatalError(f"HTTP {status}: {self._root} redirects. Give the final address as --base-url.")
        if not response.is_success:
            # Ollama reports an overflow as a 500, which would otherwise be tried again.
            overflow = _OVERFLOW.search(response.text)
            failure = error_for(status, response.text, response.headers, key_variable=self._key_variable)
            raise past_window(str(failure)) if overflow else failure
        return parse(shape, response.content)


class ServerClient:
    """The base class of the llama-server, vLLM and Ollama clients."""

    def __init__(self, connection: Connection, default_url: str, key_variable: str) -> None:
        self._server = Server(connection, default_url, key_variable)
        self._model = connection.model
        self._effort = connection.reasoning_effort
        self.url = self._server.url
        self.reasons = templated.thinks(self._effort)

    def _post(self, path: str, shape: type[Shape], body: Mapping[str, Any]) -> Shape:
        return self._server.post(path, shape, {**body, "model": self._model})
