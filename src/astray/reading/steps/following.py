"""Follows a reply: plain prose by what it claims, and every other notation by the values that it computes."""

import re
from itertools import pairwise

from astray.reading.steps.claims import Claim, ParsedSentence
from astray.reading.steps.marks import Symbol, symbols_in
from astray.reading.steps.matching import ClaimReader
from astray.reading.steps.tracing import SentenceTrace, Tracer, WorkedPremise
from astray.reading.steps.trail import SHORTEST_LIST, Trail

_LANGUAGE = re.compile(r"^ ?(?:python3?|py|javascript|js|typescript|java|c|cpp|go|rust|r) ?$", re.MULTILINE)
"""This matches what is left of the line that opens a block of code."""
_PROGRAM = re.compile(r"print(?:f|ln)?\(|console\.log|^ ?return \w++;?$", re.MULTILINE)
_COMMENT = re.compile(r"\s*+(?:#|//)")
_ASSIGNMENT = re.compile(r"(?P<surely>^\s*+[a-z][\w' ]{2,60}+=|[-+*/]=)|=")


class StepReader:
    """This follows a reply: plain prose by what it claims, and every other notation by the values that it computes."""

    def __init__(self, trail: Trail, text: str) -> None:
        self._trail, self._graph = trail, trail.graph
        self._claims, self._tracer = ClaimReader(trail), Tracer(trail)
        self._fenced = "=" in text and _LANGUAGE.search(text) is not None
        self._program = "=" in text and not self._fenced and _PROGRAM.search(text) is not None
        self._symbols: dict[str, list[Symbol]] = {}

    def read(self, sentence: ParsedSentence, following: ParsedSentence, *, opened: bool = False) -> None:
        """Read one sentence. `opened` says that a known fact and `, and` were forced just before it."""
        claims = sentence.claims
        if self._fenced and _LANGUAGE.fullmatch(sentence.text):
            self._program = True
        if sentence.bare and self._is_foreign(claims[0]):
            self._trail.amounts.update(self._graph.amounts.intersection(claims[0].operands))
        elif not (sentence.spoken and sentence.understood):
            claims = self._traced(sentence)
        self._claims.read(sentence, following, opened=opened, claims=claims)

    def _is_foreign(self, claim: Claim) -> bool:
        """Return whether a sum neither starts from anyone's value nor gives one, so that it need not be traced."""
        graph = self._graph
        known = any(map(self._trail.believed.holders, claim.operands))
        return not known and claim.value != graph.answer and claim.value not in graph.strays

    def _traced(self, sentence: ParsedSentence) -> list[Claim]:
        """Read a sentence by its values, or return its claims if they are the better guide."""
        if (found := self._symbols.get(sentence.text)) is None:
            found = self._symbols[sentence.text] = symbols_in(sentence.text, self._graph.names)
        if not found:
            return sentence.claims
        trace = self._tracer.trace(found, self._claims.heading(), runs=self._runs(sentence))
        if relation := _unfit_relation(sentence, found, trace):
            return [relation]
        if not _is_algebra(found) and self._claims_say_more(sentence, trace):
            if not sentence.understood:
                self._note_loose(found, trace)
            return sentence.claims
        if not sentence.dismissed:
            for index in trace.mentions:
                self._trail.restate(index)
        self._trail.amounts.update(trace.amounts)
        for claim in sentence.claims:
            if claim.subject and self._graph.composes(claim.subject, claim.reference, claim.amount):
                self._trail.compose(claim.subject, claim.reference)
        for work in trace.works:
            self._record(work)
        for subject in trace.leaps:
            if self._trail.believed.start(subject) is None:
                self._trail.leap(subject, calculated=any(symbol.joined for symbol in found))
        self._note_loose(found, trace)
        if trace.works:
            self._claims.settled()
            self._tracer.recorded()
        return []

    def _runs(self, sentence: ParsedSentence) -> bool:
        """Return whether a sentence is an assignment in code, which works its formula out.

        An equation only states it.
        """
        if sentence.spoken or sentence.dismissed or _COMMENT.match(sentence.text):
            return False
        assigns = _ASSIGNMENT.search(sentence.text)
        return assigns is not None and (self._program or bool(assigns["surely"]))

    def _claims_say_more(self, sentence: ParsedSentence, trace: SentenceTrace) -> bool:
        """Return whether the sentence may hold what values cannot show: an invention, a miscopy or a stated value."""
        premises = self._graph.premises
        if not trace.works and not trace.leaps:
            if trace.mentions and not sentence.spoken:
                pairs = [(premises[i].subject, premises[i].reference) for i in trace.mentions]
                return (
                    sentence.understood
                    and [(claim.subject, claim.reference) for claim in sentence.claims] == pairs
                )
            return sentence.understood or sentence.spoken or self._claims.awaits(sentence)
        if sentence.spoken and any(claim.compares for claim in sentence.claims) and trace.loose:
            return True
        if self._claims.awaits(sentence) and len(trace.works) < 2 and not trace.leaps:
            return True
        fitting = [index for work in trace.works for index in (work.premise, *work.rivals)]
        involved = {
            name for index in fitting for name in (premises[index].subject, premises[index].reference)
        }
        misnamed = any(claim.operands and claim.subject not in involved for claim in sentence.claims)
        return sentence.understood and misnamed and not trace.leaps

    def _record(self, work: WorkedPremise) -> None:
        trail, subject = self._trail, self._graph.premises[work.premise].subject
        if work.rivals:
            trail.tie([work.premise, *work.rivals], work.value)
            return
        if work.premise not in trail.used:
            trail.step(work.premise, subject, applied=True)
        elif not work.written and subject in trail.believed:
            return
        if trail.believed.derivable(subject) not in (None, work.value) and trail.open == subject:
            trail.steps[-1] = trail.steps[-1]._replace(slip=True)
        if work.written:
            trail.believed[subject] = work.value
        else:
            trail.believed.imply(subject, work.value)

    def _note_loose(self, found: list[Symbol], trace: SentenceTrace) -> None:
        """Note who is off the path and may have been worked out by a number that fits no step."""
        graph, trail = self._graph, self._trail
        off_path = [
            symbol.person
            for symbol in found
            if symbol.person in graph.about and symbol.person not in graph.path
        ]
        for symbol in trace.loose:
            if symbol.sign or symbol.number is None:
                continue
            if symbol.given:
                trail.unexplained.update(
                    name
                    for name in off_path[:SHORTEST_LIST]
                    if name and symbol.number != graph.amount_in(name)
                )
            if symbol.given or symbol.number not in graph.amounts:
                strays = graph.strays.get(symbol.number, ())
                trail.unexplained.update(
                    name for name in strays if trail.believed.derivable(name) == symbol.number
                )


def _is_algebra(found: list[Symbol]) -> bool:
    """Return whether a sentence calculates with an unknown, which its claims would take for a number or drop."""
    return any(
        after.joined and any(len(symbol.variable) in (1, 2) for symbol in (before, after))
        for before, after in pairwise(found)
    )


def _unfit_relation(sentence: ParsedSentence, found: list[Symbol], trace: SentenceTrace) -> Claim | None:
    """Return the relation in a row such as `Judy | Peggy + 6 | 11`, with its value, if it fits no premise's numbers."""
    if trace.works or trace.mentions or trace.leaps or len(sentence.claims) != 1:
        return None
    claim, last = sentence.claims[0], found[-1]
    single = len({symbol.number for symbol in found if symbol.sign}) == 1
    if claim.subject and claim.reference and single and last in trace.loose and last.given and not last.sign:
        return claim._replace(value=last.number)
    return None
