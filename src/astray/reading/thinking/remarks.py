"""From the sentences of a thought to what each says about whom."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from astray.reading.markup import plain_text
from astray.reading.name_finder import TOKEN, NameFinder
from astray.reading.numerals import exact_value
from astray.reading.splitting import split_sentences
from astray.reading.thinking import phrases
from astray.reading.thinking.branches import ForkBranches

Kind = Literal["link", "value", "try", "name", "turn", "solved", "walked", "listed"]

_PAUSES = frozenset(",;:") | phrases.AND
_REACH = 6
"""A verb stands at most this many words before the person whom it takes up."""


class Remark(NamedTuple):
    """`link` ties a subject to its reference, `value` computes it, `try` takes it up, and `name` only names it.

    `turn` gives something up, `solved` follows the goal's true value, `walked` follows a chain that is written
    in one go, as `A → B → C` is, and `listed` stands between the names of `A, B and C`. These have no subject.
    """

    kind: Kind
    subject: str = ""


class _Word(NamedTuple):
    """This is one word of a sentence, with the number of its clause."""

    text: str
    clause: int
    person: str | None = None
    number: float | None = None


def remarks_in(thought: str, branches: ForkBranches) -> list[Remark]:
    return next(remarks_by_passage([thought], branches))


def remarks_by_passage(passages: Iterable[str], branches: ForkBranches) -> Iterator[list[Remark]]:
    """Yield the remarks of each passage of one text.

    A passage may give the value of someone named in the one before.
    """
    recent: deque[str] = deque(maxlen=3)
    linked = ""
    for passage in passages:
        remarks: list[Remark] = []
        for sentence in _sentences(passage, branches.names):
            found = list(_about_people(sentence, branches))
            if branches.counts:
                found += _values(sentence, recent, branches)
            elif [remark for _, remark in found] == [Remark("name", linked)]:
                # Without amounts, to name a link's subject again at once is to draw its conclusion.
                found = [(0, Remark("value", linked))]
                if linked == branches.goal:
                    found.append((1, Remark("solved")))
            links = [remark.subject for _, remark in found if remark.kind == "link"]
            linked = links[0] if len(links) == 1 else ""
            if _offers_both(sentence, branches):
                found = [(at, remark) for at, remark in found if remark.kind == "link"]
            found += [
                (at, Remark("turn")) for at, word in enumerate(sentence) if word.text in phrases.GIVES_UP
            ]
            if len(links) > 2 and sum(word.person is not None for word in sentence) == len(links) + 1:
                found.append((len(sentence), Remark("walked")))
            remarks += [remark for _, remark in sorted(found, key=lambda pair: pair[0])]
        yield remarks


def _sentences(thought: str, names: NameFinder) -> Iterator[list[_Word]]:
    """Yield the words of each sentence that has a name or more than one word."""
    for sentence in split_sentences(names.with_plain_possessives(plain_text(thought))):
        found = list(_words_of(sentence.words, names))
        if len(found) > 1 or (found and found[0].person):
            yield found


def _words_of(sentence: str, names: NameFinder) -> Iterator[_Word]:
    """Yield a sentence's words. A person is one word, however long the name."""
    tokens = TOKEN.findall(sentence)
    lowered = [token.lower() for token in tokens]
    at = clause = 0
    while at < len(tokens):
        text = lowered[at]
        person, at = names.person_at(tokens, lowered, at) or (None, at + 1)
        if text in _PAUSES:
            clause += 1
        if text[-1].isdigit() and not text[0].isalpha():
            if text[0] == "-":
                yield _Word("-", clause)
            yield _Word(text, clause, number=abs(float(exact_value(text) or 0)))
        else:
            yield _Word(text, clause, person)


def _about_people(sentence: list[_Word], branches: ForkBranches) -> Iterator[tuple[int, Remark]]:
    named = [(at, word.person) for at, word in enumerate(sentence) if word.person]
    # Equations may follow each other with nothing between them.
    defined = {at - 1 for at, word in enumerate(sentence) if word.text == "="}
    pairs = [
        (a, b, branches.linked(one, other)) for (a, one), (b, other) in pairwise(named) if b not in defined
    ]
    stated = {
        at for a, b, link in pairs if link and sentence[a].clause == sentence[b].clause for at in (a, b)
    }
    tied = set()
    for a, b, link in pairs:
        # Across a pause, "…on Bob, who depends on Carl" is a link, and "Bob, Carl and Dan" is none.
        # A colon between the only two names ties them too: "Into Foxgate: Ludbury".
        labels = len(named) == 2 and sentence[b - 1].text == ":"
        carried = b not in stated and (labels or sentence[b - 1].text not in _PAUSES)
        if link and (sentence[a].clause == sentence[b].clause or carried):
            tied |= {a, b}
            yield a, Remark("link", link)
        elif b > a + 1 and all(word.text in (",", "and") for word in sentence[a + 1 : b]):
            yield b - 1, Remark("listed")
    for at, person in named:
        verbs = _verbs_before(sentence, at)
        if person == branches.goal:
            # Any other verb before the goal restates the question.
            verbs = [*phrases.STARTS.intersection(verbs[-2:]), *phrases.TRIES.intersection(verbs[-1:])]
        if at in stated:
            verbs = [verb for verb in verbs[-1:] if verb in phrases.TRIES]
        if phrases.TAKES_UP.intersection(verbs):
            yield at - 1, Remark("try", person)
        elif at not in tied:
            yield at, Remark("name", person)


def _verbs_before(sentence: list[_Word], at: int) -> list[str]:
    """Return the words that lead up to a name in its clause, or none if they deny something."""
    before: list[str] = []
    for word in reversed(sentence[max(0, at - 2 * _REACH) : at]):
        if word.person or word.clause != sentence[at].clause:
            break
        before.insert(0, word.text)
    return before[-_REACH:] if phrases.DENIES.isdisjoint(before) else []


def _values(
    sentence: list[_Word], recent: deque[str], branches: ForkBranches
) -> Iterator[tuple[int, Remark]]:
    """Yield a calculation with a premise's amount, or a nearby person's value that no premise there shows."""
    ahead = [word.person for word in reversed(sentence) if word.person]
    for at, word in enumerate(sentence):
        if word.person:
            if (person := ahead.pop()) in recent:
                recent.remove(person)
            recent.appendleft(person)
        if word.number is None:
            continue
        near = [*recent, *ahead[-1:]]
        first = sentence[at - 2].number if at > 1 and sentence[at - 1].text in phrases.OPERATORS else None
        if first is not None:
            owners = _calculated(first, word.number, near, branches)
        elif _is_operand(sentence, at):
            continue  # The calculation shows whose value this is, where two people have the same.
        elif any(word.number == _shown(person, branches) for person in near) or any(
            word.number == branches.amount.get(person) for person in near
        ):
            continue
        else:
            owners = [one for one in near if one in branches.wrong and branches.value.get(one) == word.number]
        if len({branches.wrong[owner] for owner in owners}) == 1:
            yield at, Remark("value", owners[0])
        if first is None and owners == [branches.goal]:
            yield at, Remark("solved")


def _is_operand(sentence: list[_Word], at: int) -> bool:
    after = sentence[at + 1 : at + 3]
    return len(after) == 2 and after[0].text in phrases.OPERATORS and after[1].number is not None


def _shown(person: str, branches: ForkBranches) -> float | None:
    """Return the value of someone before the fork or beside it."""
    return None if person in branches.wrong else branches.value.get(person)


def _calculated(first: float, second: float, near: list[str], branches: ForkBranches) -> list[str]:
    """Return those on a branch whose value a calculation may give."""
    fitting = branches.calculated.get((first, second)) or branches.calculated.get((second, first), [])
    if named := [person for person in near if person in fitting]:
        return named
    # The amount alone decides after a slip, and shows a step that is on no branch.
    named = [person for person in near if branches.amount.get(person) == second]
    if named:
        return named if all(person in branches.wrong for person in named) else []
    return fitting


def _offers_both(sentence: list[_Word], branches: ForkBranches) -> bool:
    """Return whether it names a right and a wrong person as alternatives: "either Bob or Judy's son"."""
    last, offered = None, False
    for word in sentence:
        offered |= word.text in phrases.OR
        if word.person in branches.wrong:
            side = branches.wrong[word.person]
            if offered and last not in (None, side):
                return True
            last, offered = side, False
    return False
