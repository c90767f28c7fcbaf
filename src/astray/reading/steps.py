"""This module follows a reply sentence by sentence, to its end or to its first step.

It hands plain prose to `prose_steps`, and every other notation to `notation_steps`.

`tests/reading/step_cases.jsonl` has examples of the rules. These are their limits:

- A pronoun stands for the subject last spoken of. Initials are no mention, and a sum beside them is never taken as
  invented.
- Code is not run, and a calculation in words (`3 and 17 make 20`) is not seen as one.
- A wrong value with no sum beside it counts as an invention. Two numbers that happen to fit can make a step that
  was never written.
- Slips are checked only in single operations and plain additions.
"""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from astray.reading.by_names import is_read_by_names, next_by_names
from astray.reading.claims import Claim, ParsedSentence
from astray.reading.graph import Graph, graph_of
from astray.reading.notation_steps import SentenceTrace, Symbol, Tracer, WorkedPremise, symbols_in
from astray.reading.prose_steps import ClaimReader, stands_alone
from astray.reading.records import NextStep
from astray.reading.trail import SHORTEST_LIST, Trail
from astray.reading.visible import VisiblePart, sentences_of, with_next
from astray.task.problem import Problem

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


def first_step(
    visible: VisiblePart, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> NextStep:
    """Return the first step that a reply takes after the forced `history`, even if it later takes that step back.

    With `skip_repeats`, a repeat of a forced step is ignored.
    """
    if is_read_by_names(problem):
        return next_by_names(visible, problem, history, skip_repeats=skip_repeats)
    graph = graph_of(problem)
    trail = Trail(graph, history)
    reader = StepReader(trail, visible.text)
    passed = set(history) if skip_repeats else set()
    # A reply that may not repeat itself is one that continues the forced `Walter has 7 apples, and`.
    opened = not skip_repeats and not _copies_context(visible, graph)
    opening: list[int] = []
    for sentence, following in with_next(sentences_of(visible, graph)):
        done = len(trail.steps)
        reader.read(sentence, following, opened=opened and not sentence.quotes)
        if opened and not sentence.quotes:
            opening = trail.run[:1]
        opened = False
        for step in trail.steps[done:]:
            if step.premise not in passed:
                doubt = step.premise in trail.doubted or not trail.unexplained.isdisjoint(trail.ties)
                return NextStep("unreadable") if doubt else NextStep("ok", step.premise)
    trail.finish()
    if trail.ties:
        return NextStep("truncated" if visible.truncated else "unreadable")
    picks = [step.premise for step in trail.steps if step.premise is not None and step.premise not in passed]
    if picks and (graph.premises[picks[0]].reference is not None or picks[:1] == opening):
        return NextStep("ok", picks[0])
    # One premise on its own, with nothing worked out, is still a choice. Several are a list, as a cut one may be.
    named = picks[:1] or [index for index in trail.restated if index not in passed]
    if len(named) == 1 and not visible.truncated and stands_alone(trail, named[0], visible.text):
        return NextStep("ok", named[0])
    if not trail.unexplained.isdisjoint(graph.path):
        # A value from further on is a reply to the question, but takes neither way at the fork.
        return NextStep("ok", None)
    return NextStep(visible.unread_status)


def _copies_context(visible: VisiblePart, graph: Graph) -> bool:
    """Return whether the reply starts with the context's first three premises, in their order."""
    start = graph.premises[:3]
    copied = 0
    for premise, sentence in zip(start, islice(sentences_of(visible, graph), 3), strict=False):
        if [(claim.subject, claim.reference) for claim in sentence.claims] != [
            (premise.subject, premise.reference)
        ]:
            break
        copied += 1
    return copied == len(start)
