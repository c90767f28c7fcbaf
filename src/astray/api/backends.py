"""From a model spec to a backend and a protocol."""

from collections.abc import Mapping, Sequence

from astray.errors import UsageError, unknown
from astray.experiments.design import Arm
from astray.experiments.protocols import FREE, PROTOCOLS
from astray.models.base import Backend
from astray.models.hf import open_hf
from astray.simulated.spec import open_sim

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


def check_protocol(protocol: str, arms: Sequence[Arm]) -> None:
    if protocol not in ("auto", *PROTOCOLS):
        raise unknown("protocol", protocol, ["auto", *PROTOCOLS])
    if protocol == "score" and all(arm.free for arm in arms):
        raise UsageError(f"In {arms[0].experiment} the model writes whole solutions. Leave --protocol out.")


def protocol_for(backend: Backend, asked: str, arms: Sequence[Arm]) -> str:
    if all(arm.free for arm in arms):
        return FREE
    if asked == "auto":
        return backend.protocols[0]
    if asked not in backend.protocols:
        raise UsageError(f"This model cannot serve --protocol {asked}. Use {' or '.join(backend.protocols)}.")
    return asked
