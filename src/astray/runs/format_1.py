"""What a folder of format 1 lacks: the graphs of scored problems, and what each reply shows of its thinking."""

import re
from collections.abc import Sequence

from astray.runs.spending import Spent
from astray.trials.replies import Reply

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


def with_evidence(reply: Reply, spent: Spent | None, model: str) -> Reply:
    """Format 1 counts thinking tokens only in a trial's bill, and does not mark summaries."""
    if spent is None or reply.thinking_tokens is not None or reply.summarised:
        return reply
    summarised = bool(reply.reasoning) and model.startswith(("anthropic:", "gemini:"))
    return reply.model_copy(
        update={"thinking_tokens": spent.reasoning_tokens or None, "summarised": summarised}
    )
