"""From a model spec to a backend and a protocol."""

from collections.abc import Mapping

from astray.errors import UsageError, unknown
from astray.models.base import Backend
from astray.models.hf import open_hf
from astray.simulated.spec import open_sim

PROTOCOLS = ("auto", "score")
BACKEND_OPTIONS = ("device", "dtype", "prompt_format")


def open_backend(spec: str, options: Mapping[str, str]) -> Backend:
    kind, colon, name = spec.partition(":")
    if not colon or not name:
        raise UsageError(f"The model {spec!r} is not of the form KIND:NAME. Try hf:{kind or 'ID-or-folder'}.")
    if kind == "hf":
        return open_hf(name, **options)
    if kind == "sim":
        return open_sim(name)
    raise unknown("kind of model", kind, ["hf", "sim"])


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)


def protocol_for(backend: Backend, asked: str) -> str:
    if asked == "auto":
        return backend.protocols[0]
    if asked not in backend.protocols:
        raise UsageError(f"This model cannot serve --protocol {asked}. Use {' or '.join(backend.protocols)}.")
    return asked
