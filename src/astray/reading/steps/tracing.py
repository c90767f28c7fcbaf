"""Recognises steps by the values that they compute, whatever the notation: tables, letters, code, running totals.

A step leaves up to five traces: its subject, its reference, the value that it starts from, its amount and its
result. One alone may be chance, so a step needs at least two that stand together.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from astray.reading.graph import SIGNS, operand, result_of
from astray.reading.name_finder import abbreviates
from astray.reading.steps.marks import Mark
from astray.reading.steps.trail import Trail

_BEHIND, _AHEAD = 5, 6
"""How many marks on either side of a number can belong to its step."""
_NOTHING = Mark()


class Work(NamedTuple):
    """A premise that a sentence works out."""

    premise: int
    value: float
    written: bool
    """Whether the value stands in the text."""
    rivals: tuple[int, ...] = ()
    """The other premises that fit just as well."""


class Trace(NamedTuple):
    """What one sentence does."""

    works: list[Work]
    mentions: list[int]
    """Premises that are written as formulas, with nothing worked out."""
    leaps: list[str]
    """Who is given their true value while the one before them has none."""
    loose: list[Mark]
    """The numbers that fit nothing."""
    amounts: list[float]
    """The numbers in formulas and sums that were no step's amount."""


class _Match(NamedTuple):
    evidence: tuple[int, ...]
    premise: int
    value: float | None
    """None for a formula that is not worked out."""
    result: int | None
    """The place of the mark that gives the value."""
    rivals: tuple[int, ...] = ()


class Tracer:
    """Traces a reply's sentences in turn. It reads the trail, and leaves it to the caller to record what is found."""

    def __init__(self, trail: Trail) -> None:
        self._trail, self._graph, self._premises = trail, trail.graph, trail.premises
        self._variables: dict[str, str] = {}
        self._marks: list[Mark] = []
        self._values: dict[str, float] = {}
        """What the present sentence has worked out."""
        self._running: str | None = None
        """Whose value was the last to be written or worked out."""
        self._tied: list[str] = []
        """Whose the last value may be, if it fitted several premises alike."""
        self._steps = 0
        self._topic: str | None = None
        self._fields: list[Mark] = []
        """Who stood alone in the last lines, as in a record that has a line for each field."""

    def trace(self, marks: list[Mark], topic: str | None, *, runs: bool) -> Trace:
        """`topic` is whom a heading named. If the sentence `runs`, as code does, a formula is worked out."""
        if self._steps != len(self._trail.steps) or self._running is None:
            self._running = self._trail.last or self._running
        self._tied = [name for name in self._tied if name in self._trail.ties]
        self._marks, self._values = marks, {}
        self._topic = None if any(mark.person for mark in marks) else topic
        if any(mark.person for mark in marks):
            self._fields = [*marks, *self._fields[:1]] if len(marks) == 1 else []
        trace = Trace([], [], [], [], [])
        bare = not any(mark.sign for mark in marks)
        target, chained, result, explained = "", -2, -1, -1
        for place, mark in enumerate(marks):
            if mark.number is None:
                if mark.assigned and not mark.joined:
                    target = mark.variable
                continue
            if place <= result:
                explained = place
                continue
            in_sum = bool(mark.sign) or self._at(place + 1).joined
            if not in_sum and self._as_named_value(place, trace):
                pass
            elif match := self._as_amount(place, chained == place - 1, runs=runs):
                if match.value is None:
                    trace.mentions.extend((match.premise, *match.rivals))
                    trace.amounts.append(mark.number)
                    continue
                self._work(trace, Work(match.premise, match.value, match.result is not None, match.rivals))
                chained, result = place, match.result or -1
            elif not (in_sum and self._as_named_value(place, trace)) and not self._as_bare_value(
                place, trace, listed=bare and explained == place - 1
            ):
                trace.amounts.extend([mark.number] * in_sum)
                trace.loose.append(mark)
                continue
            explained = place
            if self._running in self._tied:
                self._variables.pop(target, None)
            elif target and self._running:
                self._variables[target] = self._running
        return trace

    def recorded(self) -> None:
        """Note that the trail's new steps are those just traced, so the running value stands."""
        self._steps = len(self._trail.steps)

    def _work(self, trace: Trace, work: Work) -> None:
        self._running = self._premises[work.premise].subject
        subjects = [self._premises[index].subject for index in (work.premise, *work.rivals)]
        self._values.update(dict.fromkeys(subjects, work.value))
        self._tied = subjects if work.rivals else []
        trace.works.append(work)

    def _continues(self, reference: str | None) -> bool:
        """Whether the running value is, or may be, this person's."""
        return reference == self._running or (reference in self._tied and self._running in self._tied)

    def _at(self, place: int) -> Mark:
        return self._marks[place] if 0 <= place < len(self._marks) else _NOTHING

    def _value(self, subject: str | None) -> float | None:
        return self._values[subject] if subject in self._values else self._trail.believed.start(subject)

    def _result(self, index: int) -> float | None:
        start = self._value(self._premises[index].reference)
        return None if start is None else result_of(start, self._premises[index])

    def _who(self, mark: Mark) -> str | None:
        return mark.person or self._variables.get(mark.variable)

    def _names(self, mark: Mark, subject: str | None) -> bool:
        if subject is None or mark.number is not None:
            return False
        return self._who(mark) == subject or abbreviates(mark.variable, subject)

    def _near(self, place: int) -> Iterator[Mark]:
        """The people and variables around a place, nearest first."""
        for offset in (-1, 1, -2, -3, 2, -4, -_BEHIND, 3):
            if (mark := self._at(place + offset)).person or mark.variable:
                yield mark

    def _references(self) -> list[str | None]:
        """Whom an unnamed step may continue from: the running value, the one before it, and the path's end."""
        about = self._graph.about.get(self._running or "")
        before = self._premises[about[0]].reference if about else None
        left = self._trail.distance
        end = self._premises[self._graph.solution[-left - (left < len(self._graph.solution))]].subject
        return [self._running, before, end, *self._tied]

    def _as_amount(self, place: int, chained: bool, *, runs: bool) -> _Match | None:
        """The premise that has this number as its amount, and the most other traces around it."""
        amount, graph = self._marks[place].number, self._graph
        if amount not in graph.amounts:
            return None
        near = list(self._near(place))
        people = [person for person in (*map(self._who, near), self._topic) if person]
        references = [*self._references(), *people]
        for other in (self._at(place - 1), self._at(place + 1)):
            if other.number is not None:
                references += self._trail.believed.holders(other.number)
        candidates = [index for name in references for index in graph.applying.get((name, amount), ())]
        candidates += [
            i for name in people for i in graph.about.get(name, ()) if graph.amount_of[i] == amount
        ]
        found = (self._match(place, index, near, chained, runs=runs) for index in dict.fromkeys(candidates))
        matches = [match for match in found if match]
        best = max(matches, key=lambda match: match.evidence, default=None)
        if best and best.premise not in self._trail.used:
            alike = [match.premise for match in matches if match.evidence == best.evidence]
            best = best._replace(rivals=tuple(alike[1:]))
        if best and not self._marks[place].sign and self._at(place + 1).joined:
            # In `25 + 16`, either number may be the amount. The second is, unless the first fits better.
            usual = self._as_amount(place + 1, False, runs=runs)
            if usual and usual.evidence >= best.evidence:
                return None
        return best

    def _match(self, place: int, index: int, near: list[Mark], chained: bool, *, runs: bool) -> _Match | None:
        premise, mark = self._premises[index], self._marks[place]
        subject, reference = premise.subject, premise.reference
        start, expected = self._value(reference), self._result(index)
        before, after = self._at(place - 1), self._at(place + 1)
        swapped = not mark.sign and after.joined and after.sign in "+*"
        sign = after.sign if swapped else mark.sign
        side = after if swapped else before if mark.joined else None
        continues = self._continues(reference)
        sides = (side,) if side else (before, after)
        numeric = start is not None and any(one.number == abs(start) for one in sides)
        if chained and mark.joined:
            numeric = continues
        refers = any(self._names(one, reference) for one in sides)
        if side and not (numeric or refers or side.variable or side.person == subject):
            return None
        named = 2 * any(one.person == subject for one in near) or int(
            subject == self._topic or any(abbreviates(one.variable, subject) for one in near)
        )
        if side and self._variables.get(side.variable, reference) != reference and not refers:
            return None
        result = self._result_after(place + swapped, operand(premise), start, expected)
        value = None if result is None else _signed(self._marks[result], expected)
        right = value is not None and value == expected
        agrees = sign == SIGNS[premise.relation]
        anchored = numeric or refers or continues
        if right:
            shown = result is not None and self._marks[result].given
            worked = agrees or refers or bool(named) or (anchored and (shown or bool(sign)))
        elif value is not None and start is None and value == self._graph.truth.get(subject):
            worked = False
        elif value is not None:
            worked = (
                bool(sign) and (named + agrees + anchored + numeric >= 2) and (anchored or start is not None)
            )
            worked = worked and (start is not None or named == 2) and (anchored or named == 2)
        else:
            worked = start is not None and agrees and (numeric or (runs and anchored))
        if not worked and not (named and (sign or refers or (before.person == subject and before.assigned))):
            return None
        if worked and value is None:
            value = expected
        again = index in self._trail.used or subject in self._values
        evidence = named + refers + numeric + right + agrees
        rank = (worked, evidence, continues, again)
        return _Match(rank, index, value if worked else None, result if worked else None)

    def _result_after(
        self, place: int, amount: float, start: float | None, right: float | None
    ) -> int | None:
        """The place of an amount's result: the right value if that comes before the next step, else a wrong one."""
        wrong = None
        for ahead in range(place + 1, min(place + 1 + _AHEAD, len(self._marks))):
            mark = self._marks[ahead]
            if mark.number is None:
                if mark.joined or (mark.assigned and not mark.given and ahead > place + 1):
                    break
                continue
            if _signed(mark, right) == right and (not mark.sign or (right or 0) < 0):
                return ahead
            if mark.sign and mark.number not in (amount, start):
                break
            if mark.joined and self._at(ahead - 1).sign and not (mark.number == start and mark.sign == "*"):
                break
            if mark.sign and mark.number == amount and wrong is not None:
                break
            if wrong is None and mark.given and not mark.sign and mark.number != start:
                goes_on = self._at(ahead + 1).joined
                wrong = ahead if not goes_on or self._is_single_sum(place, start) else None
                if wrong is None:
                    break
            elif wrong is not None:
                break
        return wrong

    def _is_single_sum(self, place: int, start: float | None) -> bool:
        """Whether `60 + 16 = 77 - 35` goes on from a result, and is not one long sum that is regrouped."""
        before = self._at(place - 1)
        return start is not None and before.number == start and not before.sign

    def _following(self) -> list[int]:
        names = [*self._references(), *islice(reversed(self._values), 3)]
        return [index for name in dict.fromkeys(names) for index in self._graph.following.get(name, ())]

    def _as_named_value(self, place: int, trace: Trace) -> bool:
        """Explain a number as the value, old or new, of someone who is named near it."""
        mark, graph = self._marks[place], self._graph
        if mark.sign and not (mark.sign == "-" and (self._at(place - 1).person or not mark.joined)):
            return False
        for one in [*self._near(place), Mark(person=self._topic), *self._fields]:
            subjects = [one.person] if one.person else [self._variables.get(one.variable)]
            if one.variable:
                subjects += [self._premises[i].subject for i in self._following()]
                subjects += [graph.goal, *self._trail.believed.holders(mark.number or 0)]
            named = [subject for subject in dict.fromkeys(subjects) if subject and self._names(one, subject)]
            if self._settles(mark, named, trace) or any(self._gives(mark, name, trace) for name in named):
                return True
        return False

    def _settles(self, mark: Mark, named: list[str], trace: Trace) -> bool:
        """Whether a name says whose a tied value is. An initial that fits several people leaves or makes a tie."""
        about, ties = self._graph.about, self._trail.ties
        tied = [name for name in named if name in self._tied or name in ties]
        fitting = [about[name][0] for name in tied if self._value(name) == mark.number]
        if not fitting and len(named) > 1 and all(self._value(name) != mark.number for name in named):
            fitting = [i for name in named for i in about.get(name, ())[:1] if self._result(i) == mark.number]
        if fitting:
            self._work(trace, Work(fitting[0], mark.number or 0, True, tuple(fitting[1:])))
        return bool(fitting)

    def _as_bare_value(self, place: int, trace: Trace, *, listed: bool) -> bool:
        """Explain a number as a value that has no name. It is `listed` if it follows a value, with no sum."""
        mark, graph = self._marks[place], self._graph
        if mark.sign and mark.joined:
            return mark.number == self._value(self._running)
        if listed and (mark.close or (place and mark.given)):
            fitting = [i for i in self._following() if self._result(i) == mark.number]
            fitting = [i for i in fitting if self._continues(self._premises[i].reference)] or fitting
            fitting = [i for i in fitting if i in self._trail.used][:1] or fitting
            if fitting and (place or mark.number != self._value(self._running)) and (place or not mark.given):
                self._work(trace, Work(fitting[0], mark.number or 0, True, tuple(fitting[1:])))
                return True
        if mark.number == self._value(self._running):
            return self._gives(mark, self._running or "", trace)
        if (holders := self._trail.believed.holders(mark.number or 0)) and not self._at(place - 1).person:
            self._running = holders[-1]
            return True
        if not mark.given or mark.number != graph.answer:
            return False
        # An answer on its own is no step. After a formula, it is that formula's result.
        return not (self._trail.amounts or trace.amounts) or self._gives(mark, graph.goal, trace)

    def _gives(self, mark: Mark, subject: str, trace: Trace) -> bool:
        """Whether the number is this subject's value: as known, as one step gives it, or as the problem implies."""
        known, about = self._value(subject), self._graph.about.get(subject)
        if known is not None:
            if _signed(mark, known) != known:
                return False
            if about and self._premises[about[0]].reference and about[0] in self._trail.used:
                trace.works.append(Work(about[0], known, True))
            self._running = subject
            return True
        if about and (value := self._result(about[0])) is not None:
            if _signed(mark, value) == value:
                self._work(trace, Work(about[0], value, True))
            return _signed(mark, value) == value
        if (value := self._graph.truth.get(subject)) is not None and _signed(mark, value) == value:
            trace.leaps.append(subject)
            return True
        return False


def _signed(mark: Mark, expected: float | None) -> float:
    """A mark's number. A dash before it is a minus sign only where a negative value is expected."""
    number = mark.number or 0
    return -number if mark.sign == "-" and (expected or 0) < 0 else number
