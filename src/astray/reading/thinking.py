"""This module reads the search in a model's thinking: which branch of a fork it takes first, and in which direction.

Sentences become remarks about people, and remarks become visits to branches. The words that are known here are
English, so in another language there are only names and values to go by.
"""

import re
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise, zip_longest
from typing import Literal, NamedTuple

from astray.reading.graph import ForkBranches, branches_of
from astray.reading.name_finder import TOKEN, NameFinder, in_own_names, names_of
from astray.reading.text import Sentence, exact_value, plain_text, split_sentences
from astray.task.domains import topic_named
from astray.task.english import words
from astray.task.problem import Fork, Problem

Span = tuple[int, int]
"""This is where some words start and end in a text, as in a slice."""


class ThoughtReading(NamedTuple):
    """This says how a thought searches at one fork. None stands for what the text does not show."""

    first_wrong: bool | None = None
    """This says whether the first branch that it works on is a distractor's."""
    backtracked: bool | None = None
    """This says whether it works on a wrong branch, and after that on the right one, before it has the answer."""
    backward: bool | None = None
    """This says whether it starts at the goal and follows references back."""


def read_thinking(thought: str, problem: Problem, fork: Fork) -> ThoughtReading:
    """Read a thought or a provider's summary of one. docs/reader.md gives the rules."""
    branches = _separate_branches(problem, fork)
    if branches is None:
        return ThoughtReading()
    visits = list(visits_in(remarks_in(_in_known_names(thought, problem), branches), branches))
    if not visits:
        return ThoughtReading()
    wrong = [branches.wrong[visit.subject] for visit in visits]
    return ThoughtReading(wrong[0], any(wrong) and not all(wrong[wrong.index(True) :]), visits[0].backward)


def place_of_first_wrong(thought: str, problem: Problem, fork: Fork) -> Span | None:
    """Return the sentences for which `read_thinking` says `first_wrong`, or None if it does not say so."""
    branches = _separate_branches(problem, fork)
    if branches is None:
        return None

    def plain(text: str) -> str:
        return _without_markup(_in_known_names(text, problem), branches.names)

    placed = next(_remarks_with_sentences([_in_known_names(thought, problem)], branches))
    visit = next(visits_in([remark for remark, _ in placed], branches), None)
    if visit is None or not branches.wrong[visit.subject]:
        return None
    (_, first), (_, last) = placed[visit.first], placed[visit.last]
    return place_as_written(thought, plain, plain(thought), (first.start, last.span[1]))


_SENTENCE_END = re.compile(r"""(?:[!?。！？]|\.(?!\d))[.!?*_~"”')]*+|[\r\n]|\Z""")
_NO_LETTERS = re.compile(r"[\W_]++")


def place_as_written(written: str, rewrite: Callable[[str], str], rewritten: str, span: Span) -> Span:
    """Return the whole sentences of a `written` text from which a span of its `rewritten` form comes.

    A reader drops markup and respells names, which moves every place. So this rewrites the text as far as the end of
    a sentence, and counts letters and digits to see whether that reaches the span.
    """

    def letters(text: str) -> int:
        return len(_NO_LETTERS.sub("", text))

    reach = cache(lambda end: letters(rewrite(written[:end])))
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(written))]
    first = bisect_right(ends, letters(rewritten[: span[0]]), 1, len(ends) - 1, key=reach)
    last = bisect_left(ends, letters(rewritten[: span[1]]), first, len(ends) - 1, key=reach)
    start, end = ends[first - 1], ends[last]
    sentences = written[start:end]
    return end - len(sentences.lstrip()), start + len(sentences.rstrip())


def _separate_branches(problem: Problem, fork: Fork) -> ForkBranches | None:
    """Return the fork's branches, or None where routes join, since a premise then belongs to no one branch."""
    if len({premise.subject for premise in problem.premises}) < len(problem.premises) and not problem.counts:
        return None
    return branches_of(problem, fork)


def _in_known_names(thought: str, problem: Problem) -> str:
    """Return the thought with each name as the problem spells it, and as a word of its own."""
    thought = in_own_names(thought.replace("’", "'"), problem)
    return thought if topic_named(problem.topic).space else names_of(problem).spaced(thought)


TRIES = words("try tries tried trying")
STARTS = words("start starts started starting begin begins began beginning back backward backwards")
TAKES_UP = (
    TRIES
    | STARTS
    | words("""look looked looking consider considered considering examine examined examining explore explored
    exploring follow followed following trace traced tracing focus focused focusing check checked checking
    take took taking pick picked choose chose go went switch switched switching turn turned turning pursue
    pursued pursuing investigate investigated investigating calculate calculated calculating compute computed
    computing find finding determine determined determining figure work worked working need""")
)
"""These verbs say which person the thought takes up next."""
DENIES = words(
    "not no never without cannot can't don't doesn't didn't won't needn't shouldn't than instead avoid"
)
"""These words cancel such a verb after them."""
GIVES_UP = words("""dead nowhere irrelevant unrelated useless distractor distraction herring instead backtrack
backtracked backtracking abandon abandoned""")
"""These words end the work on a branch."""
OR = words("or versus vs")
AND = words("and while whereas but so then")
OPERATORS = words("+ - * / plus minus times")


RemarkKind = Literal["link", "value", "try", "name", "turn", "solved", "walked", "listed"]

_PAUSES = frozenset(",;:") | AND
_REACH = 6
"""A verb stands at most this many words before the person whom it takes up."""


class Remark(NamedTuple):
    """`link` ties a subject to its reference, `value` computes it, `try` takes it up, and `name` only names it.

    `turn` gives something up, `solved` follows the goal's true value, `walked` follows a chain that is written
    in one go, as `A → B → C` is, and `listed` stands between the names of `A, B and C`. These have no subject.
    """

    kind: RemarkKind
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
    for placed in _remarks_with_sentences(passages, branches):
        yield [remark for remark, _ in placed]


def _remarks_with_sentences(
    passages: Iterable[str], branches: ForkBranches
) -> Iterator[list[tuple[Remark, Sentence]]]:
    """Yield the remarks of each passage, each with its sentence in the passage without markup."""
    recent: deque[str] = deque(maxlen=3)
    linked = ""
    for passage in passages:
        remarks: list[tuple[Remark, Sentence]] = []
        for source, sentence in _sentences(passage, branches.names):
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
            found += [(at, Remark("turn")) for at, word in enumerate(sentence) if word.text in GIVES_UP]
            if len(links) > 2 and sum(word.person is not None for word in sentence) == len(links) + 1:
                found.append((len(sentence), Remark("walked")))
            remarks += [(remark, source) for _, remark in sorted(found, key=lambda pair: pair[0])]
        yield remarks


def _without_markup(thought: str, names: NameFinder) -> str:
    return names.with_plain_possessives(plain_text(thought))


def _sentences(thought: str, names: NameFinder) -> Iterator[tuple[Sentence, list[_Word]]]:
    """Yield each sentence that has a name or more than one word, with its words."""
    for sentence in split_sentences(_without_markup(thought, names)):
        found = list(_words_of(sentence.words, names))
        if len(found) > 1 or (found and found[0].person):
            yield sentence, found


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
        if text.lstrip("-.")[:1].isdecimal():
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
            verbs = [*STARTS.intersection(verbs[-2:]), *TRIES.intersection(verbs[-1:])]
        if at in stated:
            verbs = [verb for verb in verbs[-1:] if verb in TRIES]
        if TAKES_UP.intersection(verbs):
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
    return before[-_REACH:] if DENIES.isdisjoint(before) else []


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
        first = sentence[at - 2].number if at > 1 and sentence[at - 1].text in OPERATORS else None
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
    return len(after) == 2 and after[0].text in OPERATORS and after[1].number is not None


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
        offered |= word.text in OR
        if word.person in branches.wrong:
            side = branches.wrong[word.person]
            if offered and last not in (None, side):
                return True
            last, offered = side, False
    return False


_LISTED = 0.75
"""Links that cover this share of the branches without a break are a list, in whatever order."""
_SEARCHED = 3
"""This many names in a row, from the goal back, are a search."""


class Visit(NamedTuple):
    """This is one piece of work on a branch."""

    subject: str
    backward: bool | None
    first: int
    last: int
    """`first` and `last` are the places of the remarks that show this work."""


def visits_in(remarks: Sequence[Remark], branches: ForkBranches) -> Iterator[Visit]:
    """Yield each piece of work on a branch, until the goal is solved. Premises that are only listed are no work."""
    run: dict[str, bool] = {}
    """These are the links since the last break, each with whether the thought then asks after its reference."""
    stated_at: dict[str, int] = {}
    """This is the place of the remark that brought each link into the run."""
    needed: list[str] = []
    """This is the goal, and each reference back from it, as far as the thought has just named them in turn."""
    last, strayed, gave_up = "", False, False
    needed_from = 0
    for at, (kind, subject) in enumerate((*remarks, Remark("turn"))):
        if kind == "solved":
            return
        if kind == "try" and run and _only_reads(last, subject, branches):
            kind = "name"
        if kind in ("name", "try") and run and subject == branches.reference[last]:
            run[last] = True
        again = kind == "link" and subject in run and subject != last
        visits: list[Visit] = []
        if again or kind in ("value", "try", "turn", "walked") or (kind, subject) == ("name", branches.goal):
            visits, run = list(_followed(run, stated_at, branches)), {}
        if kind == "link":
            last = subject
            if subject not in run:
                run[subject], stated_at[subject] = False, at
        needed = _named_back(needed, Remark(kind, subject), branches)
        if len(needed) == 1:
            needed_from = at
        if len(needed) == _SEARCHED:
            visits.append(Visit(branches.goal, backward=True, first=needed_from, last=at))
        if subject in branches.wrong:
            # Once a wrong branch is given up, to name someone on the right one is to return.
            returns = gave_up and not branches.wrong[subject] and subject != branches.goal
            if kind in ("value", "try") or returns:
                # In "Bob has 20 fewer. That makes 55", the remark before says whose value it is.
                first = at - 1 if kind == "value" and at and remarks[at - 1].subject == subject else at
                visits.append(Visit(subject, _direction(Remark(kind, subject), branches), first, at))
        strayed |= any(branches.wrong[visit.subject] for visit in visits)
        gave_up |= strayed and kind == "turn"
        yield from visits


def _named_back(needed: list[str], remark: Remark, branches: ForkBranches) -> list[str]:
    """Follow names back from the goal, which needs none of the words of `I need Ed, and for that Dan`."""
    if remark.kind not in ("name", "try", "link"):
        return []
    if needed and remark.subject == branches.reference.get(needed[-1]) and remark.subject in branches.wrong:
        return [*needed, remark.subject]
    # The goal's own premise may be part of a list, so only the goal's bare name starts such a search.
    return [remark.subject] if remark.subject == branches.goal and remark.kind != "link" else []


def _only_reads(link: str, wanted: str, branches: ForkBranches) -> bool:
    """Return whether it just says what a premise in the middle of a branch needs: "Ed has 4 more, so I need Dan"."""
    pair = (link, branches.reference[link])
    return wanted in pair and wanted not in branches.heads and branches.goal not in pair


def _direction(remark: Remark, branches: ForkBranches) -> bool | None:
    if remark == Remark("try", branches.goal):
        # One step from the fork, a search from either end takes up the goal first.
        return None if branches.goal in branches.heads else True
    if remark.subject in branches.heads or (remark.kind == "value" and remark.subject != branches.goal):
        return False
    return False if branches.wrong[remark.subject] else None


def _followed(run: dict[str, bool], stated_at: dict[str, int], branches: ForkBranches) -> Iterator[Visit]:
    """Yield the chains among a run of links that are followed, and not just listed."""
    links = [subject for subject in run if subject in branches.wrong]
    if len(links) >= _LISTED * len(branches.wrong) and len({branches.wrong[one] for one in links}) > 1:
        return
    links = [subject for subject in _out_of_order(list(run), branches) if subject in branches.wrong]
    chains = _chains(links, branches)
    for chain in chains:
        first, last = chain[0], chain[-1]
        back = len(chain) == 1 or branches.reference[first] == chain[1]
        length = len(chain)
        if first == branches.goal and run[last]:
            length += 1
        anchored = first == branches.goal if back else first in branches.heads
        if length > 2 or (length == 2 and (len(chains) == 1 or (anchored and chain is chains[0]))):
            # A chain that is followed back from the middle of the right branch does not show how it got there.
            backward = None if back and not (anchored or branches.wrong[first]) else back and anchored
            yield Visit(first, backward, stated_at[first], stated_at[last])


def _out_of_order(links: list[str], branches: ForkBranches) -> Iterator[str]:
    """Leave out the stretches that are read off the context, from its start or for three premises on end."""
    stretches: list[list[str]] = []
    for subject in links:
        if stretches and branches.place[subject] == branches.place[stretches[-1][-1]] + 1:
            stretches[-1].append(subject)
        else:
            stretches.append([subject])
    for stretch, after in zip_longest(stretches, stretches[1:]):
        from_the_top = len(stretch) > 1 and branches.place[stretch[0]] == 0
        if not from_the_top and (len(stretch) < 3 or len(_chains(stretch, branches)) == 1):
            yield from stretch
        elif after and (stretch[-1], after[0]) == (branches.goal, branches.reference[branches.goal]):
            yield branches.goal  # It read as far as the goal's premise, and follows that.


def _chains(links: list[str], branches: ForkBranches) -> list[list[str]]:
    """Cut the links wherever one does not continue from the one before."""
    chains: list[list[str]] = []
    for subject in links:
        if chains and branches.linked(chains[-1][-1], subject):
            chains[-1].append(subject)
        else:
            chains.append([subject])
    return chains
