"""What an HTTP error means for a run."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from astray.models.remote.client import (
    FatalError,
    PastWindowError,
    RejectedError,
    ServiceError,
    TransientError,
)
from astray.models.remote.endpoint import Key

_LONGEST_DETAIL = 2000


def in_one_line(status: int, detail: str) -> str:
    return f"HTTP {status}: {' '.join(detail.split())[:_LONGEST_DETAIL].rstrip('.')}."


def error_for(status: int, detail: str, headers: Mapping[str, str], *, key: Key) -> ServiceError:
    """Return the error that an HTTP status usually means.

    Clients pick out their service's quota and window errors first.
    """
    said = in_one_line(status, detail)
    if status in (408, 409, 429) or status >= 500:
        return TransientError(said, _retry_after(headers))
    if 300 <= status < 400:
        return FatalError(f"HTTP {status}: the address redirects. Give the final address as --base-url.")
    if status in (401, 403):
        return FatalError(f"{said} {key.advice}")
    if status == 402:
        return spent_quota(said)
    if status == 404:
        return FatalError(f"{said} Check the model's name, and --base-url.")
    return RejectedError(said)


def spent_quota(said: str) -> FatalError:
    return FatalError(f"{said} The quota is spent: add credit, raise the limit, or wait for it to renew.")


def past_window(said: str) -> FatalError:
    return PastWindowError(
        f"{said} A prompt is past the model's window: use --shots none, or a larger window."
    )


def refused_effort(said: str, effort: str) -> FatalError:
    return FatalError(
        f"{said} The model does not take --reasoning-effort {effort}: change it or leave it out."
    )


def refused_temperature(said: str) -> FatalError:
    return FatalError(
        f"{said} The model does not take this --temperature: leave it out, or try --temperature 1, "
        "which is all that many reasoning models allow."
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the pause that the service asks for, in seconds. The header holds a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        return max(0.0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    return None
