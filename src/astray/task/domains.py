"""Domains: sets of topics from which each problem draws one."""

from functools import lru_cache

from astray.task.natural import NATURAL
from astray.task.topic import Topic, Wording


def _owning(what: str) -> list[Wording]:
    return [(f"{{subject}} has {what}", f"{{subject}} doesn't have {what}")]


@lru_cache(maxsize=256)
def _counted(items: str) -> Topic:
    return Topic(
        name=items,
        question=f"How many {items} does {{subject}} have?",
        value=_owning(f"{{amount}} {items}"),
        more=_owning(f"{{amount}} more {items} than {{reference}}"),
        fewer=_owning(f"{{amount}} fewer {items} than {{reference}}"),
    )


DOMAINS: dict[str, tuple[Topic, ...]] = {
    "apples": tuple(map(_counted, ["apples", "bananas", "grapes", "pencils", "books"])),
    "natural": NATURAL,
}
TOPICS: dict[str, Topic] = {topic.name: topic for topics in DOMAINS.values() for topic in topics}


def topic_named(name: str) -> Topic:
    """A problem from a file may count any things, in the paper's sentences."""
    return TOPICS.get(name) or _counted(name)
