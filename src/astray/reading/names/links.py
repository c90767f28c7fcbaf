"""Follows a reply from link to link, where subjects have no amounts. It tells links that are used from a list."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from astray.reading.asides import dismisses
from astray.reading.names.sentences import NAME, SentenceShape, shapes_of
from astray.reading.names.walk import Walk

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
