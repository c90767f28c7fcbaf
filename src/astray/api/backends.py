"""From a model spec and its options to a backend and a protocol."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from astray.api.arguments import amount, whole
from astray.errors import UsageError, unknown
from astray.experiments.design import Arm
from astray.experiments.protocols import FREE, PROTOCOLS
from astray.models.base import Backend
from astray.models.hf import open_hf
from astray.models.remote.backend import Limits, Remote
from astray.models.remote.client import Connection
from astray.models.remote.kinds import HOSTED, USUAL_PROTOCOL, connect
from astray.models.remote.prices import Price, given_price, listed_price
from astray.models.remote.secrets import check_url
from astray.runs.spread import Spread
from astray.simulated.spec import open_sim

LOCAL_OPTIONS = ("device", "dtype", "prompt_format")
REMOTE_OPTIONS = (
    "base_url",
    "reasoning_effort",
    "concurrency",
    "per_minute",
    "retries",
    "timeout",
    "price",
    "max_cost",
)
MOST_CONCURRENCY = 512

log = logging.getLogger(__name__)


def split_spec(spec: str) -> tuple[str, str]:
    if "://" in spec:
        raise UsageError("A model is named by KIND:NAME. Give a server's address with --base-url.")
    kind, colon, name = spec.partition(":")
    if not colon or not name:
        raise UsageError(f"The model {spec!r} is not of the form KIND:NAME. Try hf:{kind or 'ID-or-folder'}.")
    if kind not in ("hf", "sim", *USUAL_PROTOCOL):
        raise unknown("kind of model", kind, ["hf", "sim", *USUAL_PROTOCOL])
    return kind, name


def is_remote(spec: str) -> bool:
    return split_spec(spec)[0] in USUAL_PROTOCOL


def open_backend(spec: str, given: Mapping[str, Any]) -> Backend | Remote:
    kind, name = split_spec(spec)
    if kind == "hf":
        return open_hf(name, **{option: given[option] for option in LOCAL_OPTIONS if option in given})
    return open_sim(name) if kind == "sim" else _open_remote(kind, name, given)


def _open_remote(kind: str, name: str, given: Mapping[str, Any]) -> Remote:
    limits = Limits(
        concurrency=whole(
            "--concurrency", given.get("concurrency", 8 if kind in HOSTED else 4), 1, MOST_CONCURRENCY
        ),
        per_minute=amount("--per-minute", given["per_minute"]) if "per_minute" in given else None,
        retries=whole("--retries", given.get("retries", Limits.retries), 0, 20),
        max_cost=amount("--max-cost", given["max_cost"]) if "max_cost" in given else None,
        fixed_tokens="max_tokens" in given,
    )
    price = price_of(kind, name, given)
    if limits.max_cost is not None and price is None:
        raise UsageError(
            f"The price of {name} is unknown, so --max-cost cannot be kept. Give --price IN,OUT."
        )
    if "base_url" in given:
        check_url(given["base_url"])
    effort, timeout = (
        given.get("reasoning_effort"),
        amount("--timeout", given.get("timeout", Connection.timeout)),
    )
    client = connect(kind, Connection(name, given.get("base_url"), effort, timeout))
    check_url(client.url)
    return Remote(client, limits, price, {"reasoning_effort": effort} if effort else {})


def price_of(kind: str, name: str, given: Mapping[str, Any]) -> Price | None:
    if kind not in USUAL_PROTOCOL:
        return given_price(0, 0)
    if "price" not in given:
        return listed_price(kind, name)
    rates = given["price"].split(",") if isinstance(given["price"], str) else given["price"]
    if not isinstance(rates, Sequence) or len(rates) != 2:
        raise UsageError("--price takes the dollars for a million tokens in and out, such as 0.5,2.")
    return given_price(*(amount("--price", rate, zero=True) for rate in rates))


def check_protocol(protocol: str, arms: Sequence[Arm]) -> None:
    if protocol not in ("auto", *PROTOCOLS):
        raise unknown("protocol", protocol, ["auto", *PROTOCOLS])
    if protocol == "score" and all(arm.free for arm in arms):
        raise UsageError(f"In {arms[0].experiment} the model writes whole solutions. Leave --protocol out.")


def protocol_for(backend: Backend | Remote | Spread, asked: str, arms: Sequence[Arm]) -> str:
    """The one asked for, or the first that works. Local models serve them all."""
    if all(arm.free for arm in arms):
        return FREE
    for protocol in PROTOCOLS if asked == "auto" else [asked]:
        reason = backend.refusal(protocol) if isinstance(backend, Remote) else None
        if reason is None:
            return protocol
        if asked == "auto":
            log.info("Not using protocol %s: %s.", protocol, reason)
    raise UsageError(f"This model cannot serve --protocol {asked}: {reason}. Use --protocol auto or ask.")
