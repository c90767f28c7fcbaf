"""Templates such as `{subject} has {amount} apples`, read back as patterns."""

import re
from functools import lru_cache
from string import Formatter

NAME = r"[^\W\d][\w' -]{0,59}?"
_NUMBER = r"-?\d{1,18}"
_FIELDS = dict.fromkeys(("subject", "reference", "goal", "rival", "name"), NAME) | {
    "amount": _NUMBER,
    "start": _NUMBER,
}


def fields_of(template: str) -> list[str]:
    """Return the names of a template's fields, sorted."""
    return sorted(name for _, name, _, _ in Formatter().parse(template) if name is not None)


@lru_cache(maxsize=1024)
def pattern_of(template: str, flags: int = 0) -> re.Pattern[str]:
    """Return a pattern that reads a template back, with a named group for each field. A repeated field must agree."""
    source, seen = "", set()
    for words, name, _, _ in Formatter().parse(template):
        source += " +".join(map(re.escape, re.split(" +", words)))
        if name is not None:
            source += f"(?P={name})" if name in seen else f"(?P<{name}>{_FIELDS.get(name, '.+?')})"
            seen.add(name)
    return re.compile(source, flags)


@lru_cache(maxsize=256)
def longest_words(template: str) -> str:
    """Return a template's longest fixed text. It is quick to seek, and a text without it cannot hold the template."""
    return max((words for words, *_ in Formatter().parse(template)), key=len, default="").strip()
