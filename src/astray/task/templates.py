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
    return sorted(field for _, field, _, _ in Formatter().parse(template) if field is not None)


@lru_cache(maxsize=1024)
def pattern_of(template: str, flags: int = 0) -> re.Pattern[str]:
    """Each field is a named group. A field that comes again must have the same text."""
    source, seen = "", set()
    for words, field, _, _ in Formatter().parse(template):
        source += " +".join(map(re.escape, re.split(" +", words)))
        if field is not None:
            source += f"(?P={field})" if field in seen else f"(?P<{field}>{_FIELDS.get(field, '.+?')})"
            seen.add(field)
    return re.compile(source, flags)


@lru_cache(maxsize=256)
def longest_words(template: str) -> str:
    """A text without these cannot hold the template, and they are quick to seek."""
    return max((words for words, *_ in Formatter().parse(template)), key=len, default="").strip()
