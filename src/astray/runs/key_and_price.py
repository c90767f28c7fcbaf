"""A key or a price that is given once for all models, though it belongs to one host or model."""

import logging
from collections.abc import Sequence

from astray.backends.registry import address_of, kind_of, price_of
from astray.config.run import RunOptions
from astray.errors import UsageError
from astray.models.remote.client import Usage
from astray.models.remote.prices import Price, given_price, is_paid

log = logging.getLogger(__name__)


def require_one_host_for_the_key(variants: Sequence[RunOptions]) -> None:
    """Refuse a key variable that models on several hosts would take from the command, or from the top of a study."""
    sharing = [one for one in _without_their_own("key_variable", variants) if one.key_variable]
    hosts = sorted({address_of(one.model[0], one).machine for one in sharing})
    if len(hosts) > 1:
        raise UsageError(
            f"The one --key-variable would send its key to {' and to '.join(hosts)}. "
            "Use a study file, and set key_variable in the table of each model that needs it."
        )


def with_listed_prices_kept(variants: Sequence[RunOptions], options: RunOptions) -> list[RunOptions]:
    """If some model needs the price that is given for all, it does not lower the listed price of another.

    Otherwise `--price 0,0` for a free server would lift the cap from a paid model beside it.
    """
    sharing = _without_their_own("price", variants) if options.price else []
    listed = [price_of(one.model[0], one.replace(price=())) for one in sharing]
    if all(price and is_paid(price) for price in listed):
        return list(variants)
    given = given_price(*options.price)
    dearer = [one for one, price in zip(sharing, listed, strict=True) if price and _exceeds(price, given)]
    for label in dict.fromkeys(one.label for one in dearer):
        log.warning("%s keeps its listed price. To lower that, set price in its table of a study.", label)
    return [one.replace(price=()) if one in dearer else one for one in variants]


def _without_their_own(option: str, variants: Sequence[RunOptions]) -> list[RunOptions]:
    """The remote models whose table does not set the option."""
    return [one for one in variants if kind_of(one.model[0]).remote and option not in one.entry.own]


def _exceeds(price: Price, other: Price) -> bool:
    return any(price(usage) > other(usage) for usage in (Usage(input=1000), Usage(output=1000)))
