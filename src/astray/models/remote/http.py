"""JSON over HTTP to a user's own server, with every failure as a `ServiceError`."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import httpx2

from astray.models.base import GenerateRequest
from astray.models.remote import metering
from astray.models.remote.bounds import BoundedClient, unanswered
from astray.models.remote.client import Connection, RejectedError
from astray.models.remote.endpoint import Address, Provider, find_key
from astray.models.remote.statuses import error_for, past_window
from astray.models.remote.validation import Shape, parse

_RUN_THE_MODEL = ("/completion", "/completions", "/api/chat")
"""A host would bill the requests whose paths end in one of these."""
_OVERFLOW = re.compile(
    r"exceed_context_size_error|exceeds the available context size"  # llama-server
    r"|maximum (context|model) length|context length is only"  # vLLM
    r"|(exceeds|longer than) the context length"  # Ollama
)


def decoding(request: GenerateRequest, greedy: Mapping[str, Any], *, every_token: int = 0) -> dict[str, Any]:
    """Return the greedy settings, or those that sample the whole distribution. `every_token` is the top-k for that."""
    if request.sampling is None:
        return dict(greedy)
    return {**greedy, **request.sampling._asdict(), "top_k": every_token, "top_p": 1, "min_p": 0}


class ServerClient:
    """This is the base class of the llama-server, vLLM and Ollama clients. It is thread-safe, and never retries."""

    def __init__(self, connection: Connection, provider: Provider) -> None:
        self._model = connection.model
        self._effort = connection.reasoning_effort
        self.timeout = connection.timeout
        self.reasons = self._effort not in (None, "none")
        address = Address(connection.base_url, provider)
        self.url, self._root = (url.rstrip("/").removesuffix("/v1") for url in (address.url, address.bare))
        self.key = find_key(connection.key_variable, address)
        self._http = BoundedClient(
            connection.timeout,
            auth=address.login,
            headers={"Authorization": f"Bearer {self.key.secret}"} if self.key.secret else None,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )

    @property
    def prefill(self) -> Literal["never", "exact", "unknown"]:
        return "never" if self.reasons else "exact"

    def _refuse_thinking(self) -> None:
        if self.reasons:
            raise RejectedError(
                "A forced reply leaves no room to think, so a reasoning effort would do nothing."
            )

    def _get(self, path: str, shape: type[Shape], **query: str) -> Shape:
        return self._call("GET", path, shape, params=query or None)

    def _post(self, path: str, shape: type[Shape], body: Mapping[str, Any]) -> Shape:
        return self._call("POST", path, shape, json={**body, "model": self._model})

    def _call(self, method: str, path: str, shape: type[Shape], **content: Any) -> Shape:
        if is_billed := path.endswith(_RUN_THE_MODEL):
            metering.will_send(whole_request=False)
        try:
            response = self._http.request(method, self._root + path, **content)
        except httpx2.HTTPError as error:
            if is_billed:
                metering.was_unanswered(error)
            raise unanswered(error, self.timeout) from error
        status = response.status_code
        if is_billed:
            metering.was_answered(status)
        if not response.is_success:
            # Ollama reports an overflow as a 500, which would otherwise be tried again.
            overflow = _OVERFLOW.search(response.text)
            failure = error_for(status, response.text, response.headers, key=self.key)
            raise past_window(str(failure)) if overflow else failure
        return parse(shape, response.content)
