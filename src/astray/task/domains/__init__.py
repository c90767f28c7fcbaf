"""The domains by name. Each problem draws one of its domain's topics, and most domains have only one."""

from astray.task.domain import Domain
from astray.task.domains.apples_de import APPLES_DE
from astray.task.domains.apples_ja import APPLES_JA
from astray.task.domains.code import CODE
from astray.task.domains.counting import APPLES, counted, domain_of
from astray.task.domains.logic import LOGIC
from astray.task.domains.natural import NATURAL
from astray.task.domains.prosqa import PROSQA
from astray.task.domains.routes import ROUTES

DOMAINS: dict[str, tuple[Domain, ...]] = {
    "apples": APPLES,
    "natural": tuple(map(domain_of, NATURAL)),
    **{one.name: (one,) for one in (LOGIC, ROUTES, CODE, APPLES_DE, APPLES_JA)},
}
"""Those whose problems are generated."""
DOMAIN_HELP = f"{', '.join(DOMAINS)}, or a plugin's."
OUTSIDE: dict[str, Domain] = {PROSQA.name: PROSQA}
"""Those whose problems come from files."""
TOPICS: dict[str, Domain] = {topic.name: topic for topics in DOMAINS.values() for topic in topics}
_OURS = TOPICS | OUTSIDE
SAVED: dict[str, Domain] = {}
"""Plugins' domains as run folders hold them, for reading replies without the plugin."""


def topics_of(domain: str) -> tuple[Domain, ...]:
    return DOMAINS.get(domain) or (OUTSIDE[domain],)


def topic_named(name: str) -> Domain:
    """A problem from a file may count any things, in the paper's sentences."""
    return TOPICS.get(name) or _OURS.get(name) or SAVED.get(name) or counted(name)
