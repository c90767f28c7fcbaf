"""Finds out which settings a model accepts, from its service's complaints."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

from astray.models.base import GenerateRequest
from astray.models.remote.client import Connection, Written
from astray.models.remote.endpoint import Address, Key
from astray.models.remote.sdk import Pool, Sdk, StatusError
from astray.models.remote.statuses import refused_temperature

T = TypeVar("T")


class UnwantedError(Exception):
    """The request should be made again without this optional setting."""

    def __init__(self, setting: str) -> None:
        super().__init__(setting)
        self.setting = setting


class HostedClient(ABC, Generic[Sdk]):
    """This is the base class of the OpenAI, Anthropic and Gemini clients.

    It remembers the settings that were refused.
    """

    def __init__(self, connection: Connection, address: Address, pool: Pool[Sdk], key: Key) -> None:
        self.key = key
        self._model = connection.model
        self._effort = connection.reasoning_effort
        self._pool = pool
        self.url, self.timeout = address.url, connection.timeout
        self._unwanted: frozenset[str] = frozenset()
        self._has_thought = False
        """A reply sets this for a model that is not known by name to think. Its summaries are then asked for."""
        self._lock = threading.Lock()

    def identity(self) -> Mapping[str, str]:
        return {}

    @abstractmethod
    def write(self, request: GenerateRequest) -> Written: ...

    def force(self, request: GenerateRequest) -> Written:
        """Write as usual. The reasoning effort is these services' only switch for thinking, and the user sets it."""
        return self.write(request)

    def _negotiate(self, attempt: Callable[[frozenset[str]], T]) -> T:
        """Call `attempt` with the settings to leave out, adding each one that the service refuses, until it works."""
        unwanted = self._unwanted
        while True:
            try:
                result = attempt(unwanted)
            except UnwantedError as error:
                unwanted |= {error.setting}
                continue
            # Only success shows that the setting was at fault. Otherwise one odd error that happened to
            # quote the temperature would turn the rest of the run from greedy to sampled.
            with self._lock:
                self._unwanted |= unwanted
            return result


def objects_to(error: StatusError, setting: str) -> bool:
    """Return whether the service objects to this setting, spelled in snake case or camel case."""
    words = "[_ ]?".join(setting.split("_"))
    complaint = f"{error.fields.get('param') or ''} {error.message}"
    return error.is_invalid and re.search(rf"(?<![a-z]){words}(?![a-z])", complaint, re.I) is not None


def raise_if_unsampled(error: StatusError, request: GenerateRequest) -> None:
    """Stop the run if the service objects to a temperature that the user asked for."""
    if request.sampling and objects_to(error, "temperature"):
        raise refused_temperature(error.said) from None


def check_default_temperature(request: GenerateRequest, why: str) -> None:
    """Stop the run if the user asked for a temperature other than 1, for a model that always samples at 1."""
    if request.sampling and request.sampling.temperature != 1:
        raise refused_temperature(why)


def raise_if_unwanted(error: StatusError, optional: Iterable[str]) -> None:
    """Raise `UnwantedError` for the first of these settings that the service objects to."""
    for setting in optional:
        if objects_to(error, setting):
            raise UnwantedError(setting)
