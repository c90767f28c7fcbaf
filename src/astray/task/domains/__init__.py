"""These are the domains by name. Each problem draws one of its domain's topics, and most domains have only one."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from astray.task.domain import Domain
from astray.task.domains.apples_de import APPLES_DE
from astray.task.domains.apples_ja import APPLES_JA
from astray.task.domains.code import CODE
from astray.task.domains.counting import APPLES, Counting, counted, domain_of
from astray.task.domains.logic import LOGIC
from astray.task.domains.natural import NATURAL
from astray.task.domains.prosqa import PROSQA
from astray.task.domains.routes import ROUTES
from astray.task.domains.tools import TOOLS

DOMAINS: dict[str, tuple[Domain, ...]] = {
    "apples": APPLES,
    "natural": tuple(map(domain_of, NATURAL)),
    **{one.name: (one,) for one in (LOGIC, ROUTES, CODE, APPLES_DE, APPLES_JA, TOOLS)},
}
"""The problems of these domains are generated."""
DOMAIN_HELP = f"{', '.join(DOMAINS)}, or a plugin's."
OUTSIDE: dict[str, Domain] = {PROSQA.name: PROSQA}
"""The problems of these domains come from files."""
TOPICS: dict[str, Domain] = {topic.name: topic for topics in DOMAINS.values() for topic in topics}
SAVED: dict[str, Domain] = {}
"""These are plugins' domains as run folders hold them, so that replies can be read without the plugin."""
VERSION_MARK = "#"
"""The topic of a plugin's `Domain` is named by the domain, this mark, and a hash of its wording."""


def topics_of(domain: str) -> tuple[Domain, ...]:
    return DOMAINS.get(domain) or (OUTSIDE[domain],)


def topic_named(name: str) -> Domain:
    """Return the topic of this name. Any other name is taken for things that people have, as a file may count any."""
    return TOPICS.get(name) or OUTSIDE.get(name) or SAVED.get(name) or counted(name)


def wording_of(domain: Domain) -> dict[str, Any]:
    """Return a domain's fields, without those that only the generator needs."""
    left_out = ("names", "arrange", "name")
    return {one.name: getattr(domain, one.name) for one in fields(Domain) if one.name not in left_out}


def saved_form(topic: str) -> dict[str, Any] | None:
    """Return what a run folder must keep of a plugin's `Domain` to read its replies, or None for any other topic."""
    if VERSION_MARK in topic and topic in TOPICS and not isinstance(TOPICS[topic], Counting):
        return wording_of(TOPICS[topic])
    return None


def restore(topic: str, saved: Mapping[str, Any]) -> None:
    """Make a plugin's `Domain` known again, from its `saved_form`."""
    if topic not in SAVED:
        SAVED[topic] = Domain(name=topic, names=(), **saved)
