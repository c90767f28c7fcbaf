"""Whose result a sum is, and whether a relation is named only to be passed over."""

import re

from astray.reading.steps.claims import TURN, Claim, ParsedSentence
from astray.reading.steps.stated_values import evaluate
from astray.reading.steps.trail import Trail

_OPENING_TURN = re.compile(rf"\W*+(?:{TURN.pattern}|(?:only|no)\b)", re.IGNORECASE)
_WANTS = re.compile(r"\b(?:need|want|should|must)", re.IGNORECASE)


def owners(trail: Trail, result: Claim, relations: list[Claim], *, committed: bool) -> list[str | None]:
    """Return whom a result works out, of the subjects of the `relations` before it or of anyone else.

    Several are a tie.
    The reply is `committed` to a relation that it wrote in the task's own form.
    """
    graph, believed, last = trail.graph, trail.believed, relations[-1]
    related = list(dict.fromkeys(relation.subject for relation in relations))
    if result.subject in related:
        return [result.subject]
    fitting = _fitting(trail, result)
    if any(subject in fitting for subject in related):
        return [subject for subject in related if subject in fitting]
    if fitting and result.subject and graph.about[result.subject][0] in trail.restated:
        return [result.subject]
    if last.reference and graph.premise_of(last.subject or "", last.reference, last.negated) is None:
        return [last.subject]
    # A relation whose reference has no value yet may be a link in a search backwards from the goal.
    early = last.reference is not None and believed.start(last.reference) is None
    if fitting and (early or len(related) > 1 or (result.subject and not committed)):
        return [*fitting]
    if early and result.subject == last.reference and last.amount not in result.operands:
        return [result.subject]
    return [last.subject]


def is_garbled(trail: Trail, claims: list[Claim], result: Claim) -> bool:
    """Return whether `A…, and B….

    So, …` is the task's form with a relation for its fact, and a result that fits nobody.
    """
    subject = result.subject
    are_relations = all(
        claim.compares and claim.subject and not claim.operands and claim.value is None for claim in claims
    )
    if len(claims) != 2 or not are_relations or subject is None:
        return False
    if all(claim.subject != subject for claim in claims) and _fitting(trail, result):
        return False
    value = evaluate(result) if result.value is None else result.value
    return value is None or value not in (trail.believed.derivable(subject), trail.graph.truth.get(subject))


def _fitting(trail: Trail, result: Claim) -> list[str]:
    """Return whose premise accounts for a result: its subject's, or anyone's if it is a sum that names nobody."""
    graph, believed = trail.graph, trail.believed
    names = [result.subject]
    if result.subject is None:
        starts = [name for number in result.operands[:2] for name in believed.holders(number)]
        names = [graph.premises[i].subject for name in starts for i in graph.following.get(name, ())]
    return [name for name in dict.fromkeys(names) if name in graph.about and believed.fits(result, name)]


def groundwork(trail: Trail, subject: str, relations: list[Claim]) -> list[int]:
    """Return the premises among `relations` that must be worked out, in this order, before the subject's result."""
    graph, believed = trail.graph, trail.believed
    references = {relation.subject: relation.reference for relation in relations}
    chain: list[int] = []
    name = references.pop(subject, None)
    while name is not None and believed.start(name) is None:
        reference = references.pop(name, None)
        index = graph.premise_of(name, reference, False) if reference else None
        if index is None:
            return []
        chain.append(index)
        name = reference
    return chain[::-1]


def passes_over(trail: Trail, relation: Claim, sentence: ParsedSentence, following: ParsedSentence) -> bool:
    """Return whether the words after a sentence's last relation turn away from it, or are cut off and still might."""
    if sentence.turns or _OPENING_TURN.match(following.text):
        return True
    if not following.text and sentence.text.rstrip().endswith((",", ";")):
        return True
    named = sentence.then_named
    if following.named and not following.claims and _WANTS.search(following.text):
        named = (*named, following.named)
    return bool(named) and not rivals(trail, relation.subject or "").isdisjoint(named)


def stands_alone(trail: Trail, index: int, text: str) -> bool:
    """Return whether a reply that only names this premise neither turns away nor names another way to go."""
    premise = trail.premises[index]
    # The relation itself names its reference once, which is no way to go.
    own = {premise.reference} if premise.reference and text.count(premise.reference) == 1 else set()
    others = rivals(trail, premise.subject) - own
    return not TURN.search(text) and not trail.graph.names.names_any(text, others)


def rivals(trail: Trail, subject: str) -> set[str]:
    """Return who could be worked out instead: all with no value yet, except the goal and whom the subject leads to."""
    graph, ahead = trail.graph, {subject}
    reached = [subject]
    for name in reached:
        new = {graph.premises[index].subject for index in graph.following.get(name, ())} - ahead
        ahead |= new
        reached += new
    return {name for name in graph.about.keys() - ahead - {graph.goal} if trail.believed.start(name) is None}
