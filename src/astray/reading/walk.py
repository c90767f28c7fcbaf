"""This module follows a reply by the names in it, for `by_names`.

Each sentence is reduced to its shape. The walk then goes from value to value where subjects have amounts, and from
link to link where they have none.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from astray.models.thinking import is_inseparable
from astray.reading.graph import graph_of, operand, result_of
from astray.reading.name_finder import in_latin_marks, names_of
from astray.reading.records import Step
from astray.reading.text import dismisses, plain_text, split_sentences
from astray.reading.visible import VisiblePart
from astray.task.domains import topic_named
from astray.task.problem import Problem

NAME = "\ufffc"
"""This character stands for a name in a shape."""
_NAME_FIELD = re.compile(r"\{(?:subject|reference|goal|rival|name)\}")
_FIELD = re.compile(r"\{\w+\}")
_VALUE = "\ufffd"


class SentenceShape(NamedTuple):
    """This is a sentence that is reduced to its names and the words around them."""

    shape: str
    """These are its words in lowercase, with `NAME` for each name."""
    names: list[str]

    @property
    def gaps(self) -> list[str]:
        """Return the words before each name, and last those after all."""
        return self.shape.split(NAME)


def sentences_in(visible: VisiblePart, problem: Problem) -> list[SentenceShape]:
    """Return the shapes of a reply's sentences, up to any problem of the model's own.

    Questions, a remedy's search and a last sentence that was cut off are left out.
    """
    text = "" if is_inseparable(visible.source) else in_latin_marks(visible.text).replace(NAME, "")
    domain = topic_named(problem.topic)
    heading = _normal(in_latin_marks(domain.words.context))
    search = _normal(in_latin_marks(domain.words.search)) + ":"
    conclusion = shapes_of(domain.conclusion)[0]
    sentences: list[SentenceShape] = []
    concluded = False
    for words, mark, _ in split_sentences(text, at_semicolons=True):
        sentence = _sentence(words, problem)
        if concluded and sentence.shape.startswith(heading):
            break
        concluded |= bool(conclusion.search(sentence.shape))
        if (
            sentence.shape
            and not sentence.shape.startswith(search)
            and mark != "?"
            and (mark or not visible.truncated)
        ):
            sentences.append(sentence)
    return sentences


def _sentence(words: str, problem: Problem) -> SentenceShape:
    parts, names, end = [], [], 0
    for name, start, after in names_of(problem).found_in(words):
        parts.append(words[end:start])
        names.append(name)
        end = after
    return SentenceShape(_normal(NAME.join([*parts, words[end:]])), names)


def _normal(words: str) -> str:
    return " ".join(words.lower().split()).strip('"“”`,:() ')


@lru_cache(maxsize=256)
def shapes_of(template: str) -> list[re.Pattern[str]]:
    """Return, for each sentence of a template, a pattern that its shape matches. A field that is no name is a group."""
    masked = in_latin_marks(_FIELD.sub(_VALUE, _NAME_FIELD.sub(NAME, template)))
    sentences = split_sentences(masked, at_semicolons=True)
    shapes = filter(None, (_normal(plain_text(sentence.words)) for sentence in sentences))
    return [
        re.compile(re.escape(shape).replace(_VALUE, "(.{1,4000})").replace(r"\ ", ":? ")) for shape in shapes
    ]


class Walk:
    """This holds the steps that a reply has taken so far, in a problem where several routes may lead to one subject."""

    def __init__(self, problem: Problem, history: Sequence[int]) -> None:
        self.problem, self.premises, self.domain = problem, problem.premises, topic_named(problem.topic)
        self.steps_left, self.left = problem.steps_left(), problem.distance(history)
        self.known = set(problem.facts(history))
        """These are the subjects that sound steps have led to."""
        self.reached = set(self.known)
        """These are the subjects that any step has led to, even an invented one."""
        self.route = list(problem.facts(history))
        """These are the subjects that were reached, in order."""
        self.steps: list[Step] = []
        self.stated: dict[int, None] = {}
        """These are the relations that the reply states, in order, whether or not it uses them."""
        self.concluded: list[int] = []
        """These are the relations whose result the reply draws."""
        self.unexplained: set[str] = set()
        """These are the subjects of which the reply claims something that no step accounts for."""
        self.values: dict[str, float] = dict(problem.facts(history))
        """These are the amounts that the reply believes."""
        self.linking = {(one.reference, one.subject): index for index, one in enumerate(self.premises)}
        self.about: dict[str, list[int]] = {}
        for index, premise in enumerate(self.premises):
            self.about.setdefault(premise.subject, []).append(index)

    def reference(self, index: int) -> str | None:
        return self.premises[index].reference

    def is_distractor(self, index: int) -> bool:
        return self.premises[index].negated or self.premises[index].subject not in self.steps_left

    def can_start_from(self, name: str | None) -> bool:
        return name is None or name in self.reached or (None, name) in self.linking

    def take(self, index: int | None, reference: str | None, subject: str, *, slip: bool = False) -> None:
        """Record a step.

        `index` is None for an invented premise. A step from a given subject uses that one's premise too.
        """
        if reference is not None and reference not in self.reached and (None, reference) in self.linking:
            self.take(self.linking[None, reference], None, reference)
        if (
            index is not None
            and not self.premises[index].negated
            and (reference is None or reference in self.known)
        ):
            self.known.add(subject)
            self.left = min(self.left, self.steps_left.get(subject, self.left))
        self.reached.add(subject)
        self.route.append(subject)
        self.unexplained.discard(subject)
        self.steps.append(Step(index, self.left, slip))


NUMBER = re.compile(r"(?<![\d.,])\d{1,15}+(?![.,]\d)")
_CALCULATION = re.compile(
    r"(?<![\d.,])(\d{1,15}+)[^\d=+*/-]{0,12}?[-+*/] ?(\d{1,15}+)[^\d=+*/-]{0,12}?= ?(-?\d{1,15}+)"
)


def follow_values(sentences: Sequence[SentenceShape], walk: Walk) -> None:
    """Follow a reply from value to value. A premise is used when its subject gets a number, not when it is quoted."""
    recent: list[str] = []
    for sentence in sentences:
        quoted = _quoted(sentence, walk)
        walk.stated |= dict.fromkeys(quoted)
        recent = [*sentence.names[::-1], *recent[:3]]
        if shapes_of(walk.domain.step_opening)[-1].match(sentence.shape):
            _read_opening(sentence, walk)
        end = 0
        for found in _CALCULATION.finditer(sentence.shape):
            _read_lone_numbers(sentence, end, found.start(), quoted, walk)
            first, second, result = map(int, found.groups())
            _read_calculation(first, second, result, recent, walk)
            end = found.end()
        _read_lone_numbers(sentence, end, len(sentence.shape), quoted, walk)


def _quoted(sentence: SentenceShape, walk: Walk) -> list[int]:
    pairs = (pair for one, other in pairwise(sentence.names) for pair in ((one, other), (other, one)))
    return list(dict.fromkeys(walk.linking[pair] for pair in pairs if pair in walk.linking))


def _read_opening(sentence: SentenceShape, walk: Walk) -> None:
    """Record a step in the domain's own form, which has made its pick even if the premise gives no result."""
    if len(sentence.names) != 3:
        return
    _, subject, reference = sentence.names
    if (index := walk.linking.get((reference, subject))) is None:
        if subject not in walk.reached:
            walk.take(None, reference, subject)
    elif walk.premises[index].negated and subject not in walk.reached and walk.can_start_from(reference):
        walk.take(index, reference, subject)
        walk.concluded.append(index)


def _start_value(index: int, walk: Walk) -> float | None:
    reference = walk.reference(index) or ""
    return walk.values.get(reference, graph_of(walk.problem).truth.get(reference))


def _expected(index: int, walk: Walk) -> float | None:
    premise, start = walk.premises[index], _start_value(index, walk)
    if premise.reference is None:
        return premise.amount
    return None if start is None else result_of(start, premise)


def _read_calculation(first: int, second: int, result: int, recent: Sequence[str], walk: Walk) -> None:
    """Give a calculation to the nearest subject with that amount, or else to the only premise with both its numbers."""
    named = [index for name in recent for index in walk.about.get(name, ()) if walk.reference(index)]
    graph = graph_of(walk.problem)
    fitting = [
        index
        for index in (*named, *(i for name in graph.truth for i in graph.following.get(name, ())))
        if {_start_value(index, walk), operand(walk.premises[index])} == {first, second}
    ]
    near = [i for i in named if i in fitting] or [i for i in named if operand(walk.premises[i]) == second]
    if near or len(set(fitting)) == 1:
        results = first + second, first - second, first * second, first / (second or 1)
        _give_value((near or fitting)[0], result, walk, slip=result not in results)
    elif recent and recent[0] in walk.reached:
        walk.values[recent[0]] = result
    else:
        walk.unexplained.add(recent[0] if recent else "")


def _read_lone_numbers(
    sentence: SentenceShape, start: int, end: int, quoted: Sequence[int], walk: Walk
) -> None:
    """Take a number on its own as the value of the subject before it, unless a premise that is quoted has it."""
    amounts = {operand(walk.premises[index]) for index in quoted}
    numbers = [int(number) for number in NUMBER.findall(sentence.shape)]
    for found in NUMBER.finditer(sentence.shape, start, end):
        before, number = sentence.shape[: found.start()], int(found[0])
        names = sentence.names[: before.count(NAME)][::-1][:3]
        if not names:
            continue
        # A value may equal an amount of the same sentence, which then has the number twice.
        is_both = numbers.count(number) > 1 and any(
            _expected(index, walk) == number for index in walk.about.get(names[0], ())
        )
        if number in amounts and not is_both and not before.rstrip().endswith("="):
            continue
        owners = [i for name in names for i in walk.about.get(name, ()) if _expected(i, walk) == number]
        if owners:
            _give_value(owners[0], number, walk)
        elif names[0] not in walk.reached and not any(
            operand(walk.premises[index]) == number for index in walk.about.get(names[0], ())
        ):
            walk.unexplained.add(names[0])


def _give_value(index: int, value: float, walk: Walk, *, slip: bool = False) -> None:
    subject, reference = walk.premises[index].subject, walk.reference(index)
    walk.values[subject] = value
    if subject in walk.reached:
        return
    if walk.can_start_from(reference):
        walk.take(index, reference, subject, slip=slip)
        walk.concluded.append(index)
    else:
        walk.unexplained.add(subject)
        walk.stated[index] = None


ARROW = re.compile(r" ?(?:[-=–—]*+>|[→⟶⇒➔➜–—-])? ?")
NEGATION = re.compile(r"\b(?:no|not|never|nothing|cannot|neither|nor|impossible|unreachable)\b|n't\b")
_REJECTION = re.compile(r"dead[ -]?end|\bavoid|\bnowhere|\bwrong (?:way|turn|direction)")
_MOVE = re.compile(
    r"(?:[\w']+,? ){0,2}(?<!to )(?:(?:go|drive|travel|head|move|proceed|continue|take the road)(?: on)? to"
    r"|(?:arrive|start|are) (?:in|at)|reach) " + NAME
)
_MOST_LEADING_WORDS = 2


class StatedLink(NamedTuple):
    """This is a link from one subject to another that a sentence states."""

    reference: str | None
    subject: str
    premise: int | None
    """This is None if no premise has the link."""


def follow_links(sentences: Sequence[SentenceShape], walk: Walk) -> None:
    """Follow a reply from link to link, where subjects have no amounts. A list of links makes no steps."""
    block: list[StatedLink] = []
    linked = [list(_links_in(sentence, walk)) for sentence in sentences]
    last = max((place for place, links in enumerate(linked) if links), default=0)
    for place, (sentence, after) in enumerate(zip_longest(sentences, sentences[1:])):
        links, claimed = linked[place], _claim_in(sentence, linked[place], walk)
        if dismisses(sentence.shape) or (links and after and not after.names and dismisses(after.shape)):
            continue
        if _is_denial(sentence, walk):
            # As with amounts, a denial is a step only where it goes on from a subject, as the examples' steps do.
            before = sentences[place - 1].names if place else walk.route[-1:]
            if not block and before != [link.reference for link in links]:
                continue
        elif _rejects(sentence, walk):
            continue
        walk.stated |= {link.premise: None for link in links if link.premise is not None}
        if claimed and (None, claimed) in walk.linking and not links:
            links, claimed = [StatedLink(None, claimed, walk.linking[None, claimed])], None
        # Once the goal is reached, a link is a mere remark unless the reply says that it arrives somewhere.
        is_remark = not walk.left and not claimed and not _is_concluded(links, after, walk)
        # Several ways on from one place are options, of which none is taken yet.
        if len({link.reference for link in links}) == len(links) and not is_remark:
            block += links
        if claimed or not links:
            _settle_links(block, walk, more=place < last)
            block = []
        if claimed:
            _conclude(claimed, walk)
    _settle_links(block, walk, more=False)
    _complete_chain(walk.problem.goal, walk)


def _is_concluded(links: Sequence[StatedLink], after: SentenceShape | None, walk: Walk) -> bool:
    """Return whether the next sentence says that one of these links has been followed."""
    return after is not None and _claim_in(after, [], walk) in {link.subject for link in links}


def _is_denial(sentence: SentenceShape, walk: Walk) -> bool:
    return any(
        shapes_of(words)[0].fullmatch(sentence.shape) for words in walk.domain.wordings("link", negated=True)
    )


def _rejects(sentence: SentenceShape, walk: Walk) -> bool:
    """Return whether it names a link only to deny it or to turn it down. Arrows show a way that was walked."""
    if not sentence.names:
        return False
    first, *between, _ = sentence.shape.replace(walk.domain.aside.lower().strip(), "").split(NAME)
    if between and all(map(ARROW.fullmatch, between)):
        return False
    return bool(
        NEGATION.search(" ".join([first.rpartition(",")[2], *between])) or _REJECTION.search(sentence.shape)
    )


def _links_in(sentence: SentenceShape, walk: Walk) -> Iterator[StatedLink]:
    """Yield a sentence's links.

    Each name is tied to the nearest one before it that a premise allows, or else to the next.
    """
    names, gaps = sentence.names, sentence.gaps
    wordings = [words for relation, _, _, words in walk.domain.templates() if relation == "link"]
    worded = len(names) == 2 and [words for words in wordings if shapes_of(words)[0].search(sentence.shape)]
    routed = bool(shapes_of(walk.domain.conclusion)[0].search(sentence.shape)) and len(names) > 2
    found: dict[StatedLink, None] = {}
    for at, name in enumerate(names):
        near = [*names[max(0, at - 8) : at][::-1], *names[at + 1 : at + 2]]
        if reference := next((other for other in near if (other, name) in walk.linking), None):
            found[StatedLink(reference, name, walk.linking[reference, name])] = None
        elif at and name != names[at - 1] and (name, names[at - 1]) not in walk.linking:
            pair = names[at - 1], name
            if ARROW.fullmatch(gaps[at]) or routed:
                found[StatedLink(*pair, None)] = None
            elif worded and not _is_start(pair[0], walk):
                if worded[0].index("{subject}") < worded[0].index("{reference}"):
                    pair = name, names[at - 1]
                found[StatedLink(*pair, None)] = None
    yield from found


def _is_start(name: str, walk: Walk) -> bool:
    """Return whether the name is ProsQA's person, of whom a conclusion is said in the words of a link."""
    return walk.premises[-1].relation == "start" and walk.premises[-1].subject == name


def _claim_in(sentence: SentenceShape, links: Sequence[StatedLink], walk: Walk) -> str | None:
    """Return the subject that the sentence says has been reached."""
    if not sentence.names:
        return None
    name, domain = sentence.names[-1], walk.domain
    moves = sentence.shape == NAME or _MOVE.fullmatch(sentence.shape)
    if moves or (sentence.names.count(name) > 1 and name in {one.subject for one in links}):
        return name
    templates = [*domain.wordings("given"), domain.step_opening, domain.step.partition("{premise}")[2]]
    for shape in (shape for template in templates for shape in shapes_of(template)):
        found = shape.search(sentence.shape)
        if found and not links and len(sentence.shape[: found.start()].split()) <= _MOST_LEADING_WORDS:
            return name if len(sentence.names) == found[0].count(NAME) else None
    return None


def _settle_links(block: Sequence[StatedLink], walk: Walk, *, more: bool) -> None:
    """Take a block of links as steps, if each goes on from a subject that was reached and they are no list."""
    ahead: set[str] = set()
    for reference, subject, _ in block:
        if not (reference in ahead or walk.can_start_from(reference) or _way_to(reference, walk) is not None):
            return
        ahead.add(subject)
    places = [link.premise for link in block if link.premise is not None]
    chained = all(one.subject == other.reference for one, other in pairwise(block))
    copied = len(places) > 2 and all(one + 1 == other for one, other in pairwise(places))
    whole = all(index in places for index, one in enumerate(walk.premises) if one.reference)
    if (copied and not chained) or (whole and more):
        return
    for reference, subject, index in block:
        if subject not in walk.reached:
            if not walk.can_start_from(reference) and (way := _way_to(reference, walk)) is not None:
                _take_premise(way, walk)
            walk.take(index, reference, subject)


def _way_to(name: str | None, walk: Walk, *, stated: bool = True) -> int | None:
    """Return a premise that leads to a name from a reached subject: the last one stated, or the only one."""
    ways = [i for i in walk.about.get(name or "", ()) if walk.can_start_from(walk.reference(i))]
    quoted = [index for index in walk.stated if index in ways]
    if quoted:
        return quoted[-1]
    return ways[0] if len(ways) == 1 and not stated else None


def _take_premise(index: int, walk: Walk) -> None:
    walk.take(index, walk.reference(index), walk.premises[index].subject)


def _conclude(name: str, walk: Walk) -> None:
    if name not in walk.reached:
        if (way := _way_to(name, walk, stated=False)) is not None:
            _take_premise(way, walk)
        elif not _complete_chain(name, walk):
            walk.unexplained.add(name)
            if len(walk.about.get(name, ())) == 1 and name != walk.problem.goal:
                walk.stated[walk.about[name][0]] = None
    if name in walk.reached:
        walk.concluded += [
            index for index in walk.about.get(name, ()) if walk.can_start_from(walk.reference(index))
        ]


def _complete_chain(name: str, walk: Walk) -> bool:
    """Take a chain that was stated out of order, as a search from the goal is. A list with other links is none."""
    unused = {
        walk.premises[i].subject: i for i in walk.stated if walk.premises[i].subject not in walk.reached
    }
    chain: list[int] = []
    subject: str | None = name
    while subject is not None and not walk.can_start_from(subject):
        if subject not in unused:
            return False
        chain.append(unused.pop(subject))
        subject = walk.reference(chain[-1])
    if unused:
        return False
    for index in reversed(chain):
        _take_premise(index, walk)
    return True
