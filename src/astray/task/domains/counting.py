"""This is the paper's domain, `apples`, and any other that is made of topics. In these, people each have an amount."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from astray.errors import UsageError
from astray.task.domain import Domain, Templates
from astray.task.draw import Draw
from astray.task.english import NAMES, PAPER_NAMES, RELATIVES
from astray.task.problem import ARITHMETIC, Arithmetic, Premise, Problem

INSTRUCTION = (
    "Work out the answer from the context in as few steps as you can. "
    "Write one step a line: a value that you know, the premise that uses it, and the result."
)
ASIDE = ", but doesn't have a dog"
_NAME = r"[^\W\d_][\w-]*(?:'s \w+)?"
_FIELDS = {"subject": _NAME, "reference": _NAME, "goal": _NAME, "amount": r"-?\d+"}
_COUNTING = re.compile(rf"How many (?P<items>[a-z]+(?: [a-z]+)?) does (?P<goal>{_NAME}) have\?")
_QUESTION = re.compile(r"Question:([^?\n]*\?)")
# Made-up names join one syllable of each row. All have seven letters, so none is part of another.
_SYLLABLES = (
    "Ba Be Bo Da De Do Fe Ga Ha Ja Jo Ka Ke Ko La Le Lo Ma Me Mi Na Ne Ra Sa Se Ta Te To Va Ve Za Ze",
    "la le li lo ra ri ro ma mi na ni va vi ta",
    "dan dor lin mar nor ren rik sha tha vek wen zar",
)

Wording = tuple[str, str]
"""A wording is a statement and its denial, each without the full stop."""


@dataclass(frozen=True, eq=False)
class Topic:
    """A topic is a quantity that problems can be about, with the sentences that speak of it.

    The sentences are templates with the fields `{subject}`, `{amount}` and `{reference}`. Every statement starts
    with `{subject}` and then its verb. The first `value` wording also states the results of steps.
    `score` reads a subject through its verb, so no verb may be the start of another: write `is not`, not `isn't`.
    """

    name: str
    question: str
    value: Sequence[Wording]
    more: Sequence[Wording]
    fewer: Sequence[Wording]
    twice: Sequence[Wording] = ()
    half: Sequence[Wording] = ()
    start: tuple[int, int] = (60, 99)
    """Stated values lie in this range."""
    largest_step: int = 49
    """No amount in a `more` or `fewer` premise goes above this."""
    ceiling: int = 9999
    """No subject's value goes above this."""

    def wordings(self, relation: Arithmetic) -> Sequence[Wording]:
        wordings: Sequence[Wording] = getattr(self, relation)
        return wordings


class Counting(Domain):
    """This is one topic's domain. It also reads the paper's own spellings, such as `less` and `than Walter has`."""

    def draw_names(self, count: int, draw: Draw, *, distinct: bool) -> list[str]:
        """Draw the paper's names if they are enough. Of `distinct` names, none is part of another."""
        if count <= len(PAPER_NAMES):
            return draw.sample(PAPER_NAMES, count)
        if not distinct:
            return draw.sample(NAMES, count)
        real = _distinct_real()
        return draw.sample(real if count <= len(real) else (real + _made_up())[:count], count)

    def namesake(self, subject: str) -> str | None:
        return subject.partition("'")[0] if "'" in subject else None

    def _pattern(self, template: str) -> re.Pattern[str]:
        return _lenient(template)


@cache
def _distinct_real() -> tuple[str, ...]:
    """Return the real names that hold no other name."""
    return tuple(
        name for name in NAMES if not any(other != name and other.lower() in name.lower() for other in NAMES)
    )


@cache
def _made_up() -> tuple[str, ...]:
    real = re.compile("|".join(NAMES), re.IGNORECASE)
    names = [name for name in map("".join, product(*map(str.split, _SYLLABLES))) if not real.search(name)]
    return tuple(Draw(0, 0, "names").shuffled(names))


def domain_of(topic: Topic) -> Counting:
    def side(which: int) -> Templates:
        return {
            one: [pair[which] for pair in topic.wordings(one)] for one in ARITHMETIC if topic.wordings(one)
        }

    fact = topic.value[0][0]
    known = fact.replace("{subject}", "{reference}").replace("{amount}", "{start}")
    return Counting(
        name=topic.name,
        instruction=INSTRUCTION,
        names=NAMES,
        premises=side(0),
        denials=side(1),
        question=topic.question.replace("{subject}", "{goal}"),
        step=f"{known}, and {{premise}}. So, {fact.replace('{amount}', '{calculation}={amount}')}.",
        conclusion="The final answer is {answer}.",
        aside=ASIDE,
        relatives=[f"{{name}}'s {word}" for word in RELATIVES],
        start=topic.start,
        largest_step=topic.largest_step,
        ceiling=topic.ceiling,
    )


def _owning(what: str) -> list[Wording]:
    return [(f"{{subject}} has {what}", f"{{subject}} doesn't have {what}")]


@lru_cache(maxsize=256)
def counted(items: str) -> Counting:
    """Return the topic in which people have these items, in the paper's sentences."""
    return domain_of(
        Topic(
            name=items,
            question=f"How many {items} does {{subject}} have?",
            value=_owning(f"{{amount}} {items}"),
            more=_owning(f"{{amount}} more {items} than {{reference}}"),
            fewer=_owning(f"{{amount}} fewer {items} than {{reference}}"),
        )
    )


APPLES = tuple(map(counted, ["apples", "bananas", "grapes", "pencils", "books"]))


def read_counting(text: str, topics: list[Counting]) -> Problem:
    """Read `Context: … Question: …?`, in one of these topics or about any things that people have."""
    text = text.replace("’", "'").replace("does not have", "doesn't have")
    asked = _QUESTION.search(text)
    if asked is None or "Context:" not in text:
        raise UsageError("A problem needs a 'Context:' part and a 'Question:' that ends in '?'.")
    question = " ".join(asked[1].split())
    context = text.partition("Context:")[2].partition("Question:")[0].partition("Answer:")[0]
    for topic in topics:
        if match := _lenient(topic.question).fullmatch(question):
            return _context(context, topic)._replace(goal=match["goal"])
    if match := _COUNTING.fullmatch(question):
        return _context(context, counted(match["items"]))._replace(goal=match["goal"])
    raise UsageError(f"The question {question!r} is not in a known form.")


@lru_cache(maxsize=1024)
def _lenient(template: str) -> re.Pattern[str]:
    source = re.sub(r"\b(fewer|less)\b", "(?:fewer|less)", re.escape(template))
    source = re.sub(r"(?<=[a-z]{3})s\b", "s?", source)  # "1 apple"
    for field, group in _FIELDS.items():
        source = source.replace(rf"\{{{field}\}}", f"(?P<{field}>{group})")
    return re.compile(source + ("(?: has)?" if template.endswith("{reference}") else ""))


@lru_cache(maxsize=64)
def _context(context: str, topic: Counting) -> Problem:
    return Problem(tuple(_premise(one, topic) for one in context.split(".") if one.strip()), "", topic.name)


# The twins of a context share nearly all their sentences.
@lru_cache(maxsize=2048)
def _premise(words: str, topic: Counting) -> Premise:
    return topic.read_premise(words)
