"""What a folder of format 1 lacks: the graphs of scored problems. Here they are read from the sentences."""

import re
from collections.abc import Sequence

_SUBJECT = re.compile(r"\S+'s \w+|\S+")


def links_in(sentences: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each premise's subject and reference. In any domain, it opens with the first and names the second."""
    subjects = [_SUBJECT.findall(sentence)[0] for sentence in sentences]
    longest_first = sorted(subjects, key=len, reverse=True)
    links = []
    for subject, sentence in zip(subjects, sentences, strict=True):
        rest = sentence[len(subject) :]
        named = (one for one in longest_first if one in rest and re.search(rf"\b{re.escape(one)}\b", rest))
        links.append((subject, next(named, None)))
    return links
