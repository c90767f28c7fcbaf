"""Finds out which settings a model accepts, from its service's complaints."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from astray.errors import unknown
from astray.models.remote.client import FatalError
from astray.models.remote.sdk import StatusError

T = TypeVar("T")


class UnwantedError(Exception):
    """The request should be made again without this optional setting."""

    def __init__(self, setting: str) -> None:
        super().__init__(setting)
        self.setting = setting


class Negotiation:
    def __init__(self) -> None:
        self._unwanted: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def settle(self, attempt: Callable[[frozenset[str]], T]) -> T:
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
    """Whether the service objects to this setting, spelled in snake case or camel case."""
    words = "[_ ]?".join(setting.split("_"))
    complaint = f"{error.fields.get('param') or ''} {error.message}"
    return error.is_invalid and re.search(rf"(?<![a-z]){words}(?![a-z])", complaint, re.I) is not None


def raise_if_unwanted(error: StatusError, optional: Iterable[str]) -> None:
    """Raises `UnwantedError` for the first of these settings that the service objects to."""
    for setting in optional:
        if objects_to(error, setting):
            raise UnwantedError(setting)


def check_effort(effort: str | None, known: Sequence[str]) -> None:
    if effort is not None and effort not in known:
        raise unknown("--reasoning-effort", effort, known)


def refused_effort(said: str, effort: str) -> FatalError:
    return FatalError(
        f"{said} The model does not take --reasoning-effort {effort}: change it or leave it out."
    )
