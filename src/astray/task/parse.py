"""From text back to a problem."""

import re
from functools import lru_cache

from astray.errors import UsageError
from astray.task.domains import TOPICS, topic_named
from astray.task.problem import RELATIONS, Premise, Problem
from astray.task.text import ASIDE
from astray.task.topic import Topic

_NAME = r"[^\W\d_][\w-]*(?:'s \w+)?"
_FIELDS = {"subject": _NAME, "reference": _NAME, "amount": r"-?\d+"}
_COUNTING = re.compile(rf"How many (?P<items>[a-z]+(?: [a-z]+)?) does (?P<subject>{_NAME}) have\?")
_QUESTION = re.compile(r"Question:([^?\n]*\?)")


def parse(text: str) -> Problem:
    """The problem in `Context: … Question: …?`. Also reads the paper's `less` and `than Walter has`."""
    text = text.replace("’", "'").replace("does not have", "doesn't have")
    asked = _QUESTION.search(text)
    if asked is None or "Context:" not in text:
        raise UsageError("A problem needs a 'Context:' part and a 'Question:' that ends in '?'.")
    question = " ".join(asked[1].split())
    context = text.partition("Context:")[2].partition("Question:")[0].partition("Answer:")[0]
    for topic in TOPICS.values():
        if match := pattern(topic.question).fullmatch(question):
            return Problem(_premises(context, topic), match["subject"], topic.name)
    if match := _COUNTING.fullmatch(question):
        return Problem(_premises(context, topic_named(match["items"])), match["subject"], match["items"])
    raise UsageError(f"The question {question!r} is not in a known form.")


@lru_cache(maxsize=1024)
def pattern(template: str) -> re.Pattern[str]:
    """A template as a regular expression with a named group for each field."""
    source = re.sub(r"\b(fewer|less)\b", "(?:fewer|less)", re.escape(template))
    source = re.sub(r"(?<=[a-z]{3})s\b", "s?", source)  # "1 apple"
    for field, group in _FIELDS.items():
        source = source.replace(rf"\{{{field}\}}", f"(?P<{field}>{group})")
    return re.compile(source + ("(?: has)?" if template.endswith("{reference}") else ""))


@lru_cache(maxsize=64)
def _premises(context: str, topic: Topic) -> tuple[Premise, ...]:
    return tuple(_premise(words, topic) for words in context.split(".") if words.strip())


@lru_cache(maxsize=1024)
def _premise(words: str, topic: Topic) -> Premise:
    words = " ".join(words.split())
    if words.endswith(ASIDE):
        plain = _premise(words.removesuffix(ASIDE), topic)
        return plain._replace(wording=~plain.wording)
    for relation in RELATIONS:
        for wording, templates in enumerate(topic.wordings(relation)):
            for negated, template in enumerate(templates):
                if match := pattern(template).fullmatch(words):
                    found = match.groupdict()
                    amount, reference = int(found.get("amount", 0)), found.get("reference")
                    return Premise(found["subject"], relation, amount, reference, bool(negated), wording)
    raise UsageError(f"The premise {words!r} is not in a known form for {topic.name}.")
