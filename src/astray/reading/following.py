"""Follows a reply: plain prose by what it claims, and every other notation by the values that it computes."""

import re

from astray.reading.claims import Sentence
from astray.reading.marks import Mark, marks
from astray.reading.steps import ClaimReader
from astray.reading.tracing import Trace, Tracer, Work
from astray.reading.trail import Trail

_PROGRAM = re.compile(
    r"print(?:f|ln)?\(|console\.log|^ ?(?:return \w++;?|python3?|py|javascript|js)$", re.MULTILINE
)
_ASSIGNMENT = re.compile(r"(?P<surely>^\s*+[a-z][\w' ]{2,60}+=|[-+*/]=)|=")


class StepReader:
    def __init__(self, trail: Trail, text: str) -> None:
        self._trail, self._graph = trail, trail.graph
        self._claims, self._tracer = ClaimReader(trail), Tracer(trail)
        self._program = "=" in text and _PROGRAM.search(text) is not None
        self._marks: dict[str, list[Mark]] = {}

    def read(self, sentence: Sentence, following: Sentence, *, opened: bool = False) -> None:
        """Read one sentence. `opened` says that a known fact and `, and` were forced just before it."""
        claims = sentence.claims
        if not (sentence.spoken and sentence.understood) and self._traced(sentence):
            claims = []
        self._claims.read(sentence, following, opened=opened, claims=claims)

    def _traced(self, sentence: Sentence) -> bool:
        """Read a sentence by its values. False if its claims are the better guide."""
        if (found := self._marks.get(sentence.text)) is None:
            found = self._marks[sentence.text] = marks(sentence.text, self._graph.people)
        if not found:
            return False
        assigns = _ASSIGNMENT.search(sentence.text)
        runs = assigns is not None and (self._program or bool(assigns["surely"])) and not sentence.spoken
        trace = self._tracer.trace(found, self._claims.topic, runs=runs)
        if self._claims_say_more(sentence, trace):
            if not sentence.understood:
                self._note_loose(found, trace)
            return False
        for index in () if sentence.dismissed else trace.mentions:
            self._trail.restate(index)
        self._trail.amounts.update(trace.amounts)
        for work in trace.works:
            self._record(work)
        for subject in trace.leaps:
            if self._trail.believed.start(subject) is None:
                self._trail.leap(subject, calculated=any(mark.joined for mark in found))
        self._note_loose(found, trace)
        if trace.works:
            self._claims.settled()
            self._tracer.recorded()
        return True

    def _claims_say_more(self, sentence: Sentence, trace: Trace) -> bool:
        """Whether the sentence may hold what values cannot show: an invention, a miscopy or a stated value."""
        premises = self._graph.premises
        if not trace.works and not trace.leaps:
            if trace.mentions and not sentence.spoken:
                pairs = [(premises[i].subject, premises[i].reference) for i in trace.mentions]
                return sentence.understood and [claim[:2] for claim in sentence.claims] == pairs
            return sentence.understood or sentence.spoken or self._claims.awaits(sentence)
        if sentence.spoken and any(claim.compares for claim in sentence.claims) and trace.loose:
            return True
        if self._claims.awaits(sentence) and len(trace.works) < 2 and not trace.leaps:
            return True
        involved = {name for work in trace.works for name in premises[work.premise][::3]}
        misnamed = any(claim.operands and claim.subject not in involved for claim in sentence.claims)
        return sentence.understood and misnamed and not trace.leaps

    def _record(self, work: Work) -> None:
        trail, subject = self._trail, self._graph.premises[work.premise].subject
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

    def _note_loose(self, found: list[Mark], trace: Trace) -> None:
        """Note who is off the path and may have been worked out by a number that fits no step."""
        results = {mark.number for mark in trace.loose if mark.given and not mark.sign}
        if not results:
            return
        graph, trail = self._graph, self._trail
        for mark in found:
            if mark.person in graph.about and mark.person not in graph.path:
                if results - {graph.premises[index].amount for index in graph.about[mark.person]}:
                    trail.unexplained.add(mark.person)
        if any(mark.sign for mark in trace.loose) and not any(mark.person for mark in found):
            trail.unexplained.update(
                name
                for value in results
                for name in graph.strays.get(value or 0, ())
                if trail.believed.derivable(name) == value
            )
