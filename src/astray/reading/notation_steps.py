"""This module recognises steps by the values that they compute, in tables, letters, code or running totals.

A sentence is first reduced to its symbols. A step leaves up to five traces among them: its subject, its reference,
the value that it starts from, its amount and its result. One alone may be chance, so a step needs at least two.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from astray.reading.graph import SIGNS, operand, result_of
from astray.reading.name_finder import TOKEN, NameFinder, abbreviates
from astray.reading.text import MOST_DIGITS, SPELLED
from astray.reading.trail import Trail
from astray.task.english import words


class Symbol(NamedTuple):
    """This is a number, a person or a variable."""

    number: float | None = None
    """This is the number without its sign."""
    person: str | None = None
    variable: str = ""
    sign: str = ""
    """This is the operation that is written with it: `+` for `+ 16`, `add 16` and `16 more`."""
    joined: bool = False
    """This says whether that operation has the symbol before it as its left side."""
    given: bool = False
    """This says whether it stands where a result would: after `=`, an arrow, `gives` or the edge of a cell."""
    assigned: bool = False
    """This says whether `=` follows it."""
    close: bool = False
    """This says whether no word of substance stands between it and the symbol before, or the start."""


_TOKEN = re.compile(rf"{TOKEN.pattern}|\|")
_SUBSCRIPT = re.compile(r"(?<=\b[A-Za-z])_ ?(?=[A-Za-z]{1,2}\b)|(?<=[A-Za-z])_ ?(?=\d)")
_OPERATORS = {**{sign: sign for sign in "+-*/"}, "plus": "+", "minus": "-", "times": "*", "divided": "/"}
_BEFORE = {
    **dict.fromkeys(words("add adds adding added gain gains up increase"), "+"),
    **dict.fromkeys(words("subtract subtracts subtracting take taking remove lose down decrease less"), "-"),
    **dict.fromkeys(words("multiply multiplying multiplied"), "*"),
    **dict.fromkeys(words("divide dividing"), "/"),
}
_AFTER = {"more": "+", "fewer": "-", "less": "-"}
_BY_TWO = {
    **dict.fromkeys(words("twice double doubled doubling"), "*"),
    **dict.fromkeys(words("half halve halved halving"), "/"),
}
_GIVES = words("= => -> | : is equals gives giving makes making get gets leaves leaving yields so has")
_FILLERS = words("a an the another by it of off on away to fee discount extra")
_ROW_NUMBER = re.compile(r"^ ?\| ?\d{1,4}\.? ?(?=\| ?[^\W\d_][^\d]*+\d)")
_BREAKS = words(", ; and then but")


def symbols_in(text: str, names: NameFinder) -> list[Symbol]:
    """Reduce a sentence in any notation to its numbers, people and variables, and throw its layout away."""
    text = _ROW_NUMBER.sub("", text)
    tokens = _TOKEN.findall(_SUBSCRIPT.sub("", text) if "_" in text else text)
    lowered = [*map(str.lower, tokens), ""]
    found: list[Symbol] = []
    sign, skip = "", 0
    joined = given = adjacent = False
    close = True
    for place, word in enumerate(lowered[:-1]):
        if place < skip:
            continue
        number, name, variable = None, None, ""
        if word in names.first_tokens and (person := names.person_at(tokens, lowered, place)):
            name, skip = person
        elif word.lstrip("-.")[:1].isdecimal():
            number = float(word[:MOST_DIGITS].replace(",", ""))
            if number < 0:
                number, sign, joined = -number, "-", adjacent
            elif number == 0.5:
                number, sign = 2, "/"
        elif word in SPELLED and (sign or given or lowered[place + 1] in _AFTER):
            number = SPELLED[word]
        elif word in _BY_TWO:
            number, sign = 2, _BY_TWO[word]
        elif word in _OPERATORS:
            sign, joined = _OPERATORS[word], adjacent
        elif word in _AFTER and adjacent and found[-1].number is not None and not found[-1].sign:
            found[-1] = found[-1]._replace(sign=_AFTER[word])
        elif word in _BEFORE:
            sign, joined = _BEFORE[word], False
        elif word in _GIVES or word in _BREAKS:
            if word == "=" and adjacent:
                found[-1] = found[-1]._replace(assigned=True)
            if word != "=" or lowered[place - 1] not in _OPERATORS:
                sign, joined = "", False
            given, adjacent = word in _GIVES, False
        elif _is_variable(tokens, lowered, place, names) and not (adjacent and not sign):
            variable = tokens[place]
        elif word not in _FILLERS:
            sign, close = sign if joined else "", False
        if number is not None or name or variable:
            found.append(Symbol(number, name, variable, sign, joined, given, close=close))
            sign = ""
            joined = given = False
            adjacent = close = True
    return found


def _is_variable(tokens: list[str], lowered: list[str], place: int, names: NameFinder) -> bool:
    """Return whether a word stands for a quantity: an initial, or a word beside an operator that labels no name."""
    word, after = tokens[place], lowered[place + 1]
    if not word[0].isalpha() or after in names.first_tokens:
        return False
    if after == "=" or after in _OPERATORS or (len(word) <= 2 and word.isupper()):
        return True
    return place > 0 and lowered[place - 1] in ("+", "*") and (after in ("", ";", ",") or len(word) == 1)


_BEHIND, _AHEAD = 5, 6
"""This many symbols on either side of a number can belong to its step."""
_NOTHING = Symbol()


class WorkedPremise(NamedTuple):
    """This is a premise that a sentence works out."""

    premise: int
    value: float
    written: bool
    """This says whether the value stands in the text."""
    rivals: tuple[int, ...] = ()
    """These are the other premises that fit just as well."""


class SentenceTrace(NamedTuple):
    """This is what one sentence does."""

    works: list[WorkedPremise]
    mentions: list[int]
    """These premises are written as formulas, with nothing worked out."""
    leaps: list[str]
    """These people are given their true value while the one before them has none."""
    loose: list[Symbol]
    """These are the numbers that fit nothing."""
    amounts: list[float]
    """These are the numbers in formulas and sums that were no step's amount."""


class _Match(NamedTuple):
    """This is a premise that a number may be the amount of, with the evidence for that."""

    evidence: tuple[int, ...]
    premise: int
    value: float | None
    """This is None for a formula that is not worked out."""
    result: int | None
    """This is the place of the symbol that gives the value."""
    rivals: tuple[int, ...] = ()


class Tracer:
    """This traces a reply's sentences in turn.

    It reads the trail, and leaves it to the caller to record what is found.
    """

    def __init__(self, trail: Trail) -> None:
        self._trail, self._graph, self._premises = trail, trail.graph, trail.premises
        self._variables: dict[str, str] = {}
        self._symbols: list[Symbol] = []
        self._values: dict[str, float] = {}
        """This is what the present sentence has worked out."""
        self._running: str | None = None
        """This is the person whose value was the last to be written or worked out."""
        self._tied: list[str] = []
        """The last value may belong to any of these people, if it fitted several premises alike."""
        self._steps = 0
        self._topic: str | None = None
        self._fields: list[Symbol] = []
        """These people stood alone in the last lines, as in a record that has a line for each field."""

    def trace(self, symbols: list[Symbol], topic: str | None, *, runs: bool) -> SentenceTrace:
        """Trace one sentence.

        `topic` is whom a heading named. If the sentence `runs`, as code does, a formula is worked out.
        """
        if self._steps != len(self._trail.steps) or self._running is None:
            self._running = self._trail.last or self._running
        self._tied = [name for name in self._tied if name in self._trail.ties]
        self._symbols, self._values = symbols, {}
        self._topic = None if any(symbol.person for symbol in symbols) else topic
        if any(symbol.person for symbol in symbols):
            self._fields = [*symbols, *self._fields[:1]] if len(symbols) == 1 else []
        trace = SentenceTrace([], [], [], [], [])
        bare = not any(symbol.sign for symbol in symbols)
        target, chained, result, explained = "", -2, -1, -1
        for place, symbol in enumerate(symbols):
            if symbol.number is None:
                if symbol.assigned and not symbol.joined:
                    target = symbol.variable
                continue
            if place <= result:
                explained = place
                continue
            in_sum = bool(symbol.sign) or self._at(place + 1).joined
            if not in_sum and self._as_named_value(place, trace):
                pass
            elif match := self._as_amount(place, chained == place - 1, runs=runs):
                if match.value is None:
                    trace.mentions.extend((match.premise, *match.rivals))
                    trace.amounts.append(symbol.number)
                    continue
                self._work(
                    trace, WorkedPremise(match.premise, match.value, match.result is not None, match.rivals)
                )
                chained, result = place, match.result or -1
            elif not (in_sum and self._as_named_value(place, trace)) and not self._as_bare_value(
                place, trace, listed=bare and explained == place - 1
            ):
                if in_sum:
                    trace.amounts.append(symbol.number)
                trace.loose.append(symbol)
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

    def _work(self, trace: SentenceTrace, work: WorkedPremise) -> None:
        self._running = self._premises[work.premise].subject
        subjects = [self._premises[index].subject for index in (work.premise, *work.rivals)]
        self._values.update(dict.fromkeys(subjects, work.value))
        self._tied = subjects if work.rivals else []
        trace.works.append(work)

    def _continues(self, reference: str | None) -> bool:
        """Return whether the running value is, or may be, this person's."""
        return reference == self._running or (reference in self._tied and self._running in self._tied)

    def _at(self, place: int) -> Symbol:
        return self._symbols[place] if 0 <= place < len(self._symbols) else _NOTHING

    def _value(self, subject: str | None) -> float | None:
        return self._values[subject] if subject in self._values else self._trail.believed.start(subject)

    def _result(self, index: int) -> float | None:
        start = self._value(self._premises[index].reference)
        return None if start is None else result_of(start, self._premises[index])

    def _who(self, symbol: Symbol) -> str | None:
        return symbol.person or self._variables.get(symbol.variable)

    def _names(self, symbol: Symbol, subject: str | None) -> bool:
        if subject is None or symbol.number is not None:
            return False
        return self._who(symbol) == subject or abbreviates(symbol.variable, subject)

    def _near(self, place: int) -> Iterator[Symbol]:
        """Yield the people and variables around a place, nearest first."""
        for offset in (-1, 1, -2, -3, 2, -4, -_BEHIND, 3):
            if (symbol := self._at(place + offset)).person or symbol.variable:
                yield symbol

    def _references(self) -> list[str | None]:
        """Return whom an unnamed step may continue from: the running value, the one before it, and the path's end."""
        about = self._graph.about.get(self._running or "")
        before = self._premises[about[0]].reference if about else None
        solution = self._graph.solution
        taken = len(solution) - self._trail.distance
        end = self._premises[solution[max(taken - 1, 0)]].subject
        return [self._running, before, end, *self._tied]

    def _as_amount(self, place: int, chained: bool, *, runs: bool) -> _Match | None:
        """Return the premise that has this number as its amount, and the most other traces around it."""
        amount, graph = self._symbols[place].number, self._graph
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
        if best and not self._symbols[place].sign and self._at(place + 1).joined:
            # In `25 + 16`, either number may be the amount. The second is, unless the first fits better.
            usual = self._as_amount(place + 1, False, runs=runs)
            if usual and usual.evidence >= best.evidence:
                return None
        return best

    def _match(
        self, place: int, index: int, near: list[Symbol], chained: bool, *, runs: bool
    ) -> _Match | None:
        """Weigh the traces of one premise around the number at `place`. Return None if there are too few."""
        premise, symbol = self._premises[index], self._symbols[place]
        subject, reference = premise.subject, premise.reference
        start, expected = self._value(reference), self._result(index)
        before, after = self._at(place - 1), self._at(place + 1)
        swapped = not symbol.sign and after.joined and after.sign in "+*"
        sign = after.sign if swapped else symbol.sign
        side = before if symbol.joined else None
        if swapped:
            side = after
        continues = self._continues(reference)
        sides = (side,) if side else (before, after)
        numeric = start is not None and any(one.number == abs(start) for one in sides)
        if chained and symbol.joined:
            numeric = continues
        refers = any(self._names(one, reference) for one in sides)
        if side and not (numeric or refers or side.variable or side.person == subject):
            return None
        # The subject's full name counts as two traces, and its initial or a heading as one.
        named = 0
        if any(one.person == subject for one in near):
            named = 2
        elif subject == self._topic or any(abbreviates(one.variable, subject) for one in near):
            named = 1
        if side and self._variables.get(side.variable, reference) != reference and not refers:
            return None
        result = self._result_after(place + 1 if swapped else place, operand(premise), start, expected)
        value = None if result is None else _signed(self._symbols[result], expected)
        right = value is not None and value == expected
        agrees = sign == SIGNS[premise.relation]
        anchored = numeric or refers or continues
        if right:
            shown = result is not None and self._symbols[result].given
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
        """Return the place of an amount's result: the right value before the next step, or else a wrong one."""
        wrong = None
        for ahead in range(place + 1, min(place + 1 + _AHEAD, len(self._symbols))):
            symbol = self._symbols[ahead]
            if symbol.number is None:
                if symbol.joined or (symbol.assigned and not symbol.given and ahead > place + 1):
                    break
                continue
            if _signed(symbol, right) == right and (not symbol.sign or (right or 0) < 0):
                return ahead
            if symbol.sign and symbol.number not in (amount, start):
                break
            if (
                symbol.joined
                and self._at(ahead - 1).sign
                and not (symbol.number == start and symbol.sign == "*")
            ):
                break
            if symbol.sign and symbol.number == amount and wrong is not None:
                break
            if wrong is None and symbol.given and not symbol.sign and symbol.number != start:
                goes_on = self._at(ahead + 1).joined
                wrong = ahead if not goes_on or self._is_single_sum(place, start) else None
                if wrong is None:
                    break
            elif wrong is not None:
                break
        return wrong

    def _is_single_sum(self, place: int, start: float | None) -> bool:
        """Return whether `60 + 16 = 77 - 35` goes on from a result, and is not one long sum that is regrouped."""
        before = self._at(place - 1)
        return start is not None and before.number == start and not before.sign

    def _following(self) -> list[int]:
        names = [*self._references(), *islice(reversed(self._values), 3)]
        return [index for name in dict.fromkeys(names) for index in self._graph.following.get(name, ())]

    def _as_named_value(self, place: int, trace: SentenceTrace) -> bool:
        """Explain a number as the value, old or new, of someone who is named near it."""
        symbol, graph = self._symbols[place], self._graph
        if symbol.sign and not (symbol.sign == "-" and (self._at(place - 1).person or not symbol.joined)):
            return False
        for one in [*self._near(place), Symbol(person=self._topic), *self._fields]:
            subjects = [one.person] if one.person else [self._variables.get(one.variable)]
            if one.variable:
                subjects += [self._premises[i].subject for i in self._following()]
                subjects += [graph.goal, *self._trail.believed.holders(symbol.number or 0)]
            named = [subject for subject in dict.fromkeys(subjects) if subject and self._names(one, subject)]
            if self._settles(symbol, named, trace) or any(self._gives(symbol, name, trace) for name in named):
                return True
        return False

    def _settles(self, symbol: Symbol, named: list[str], trace: SentenceTrace) -> bool:
        """Return whether a name says whose a tied value is.

        An initial that fits several people leaves or makes a tie.
        """
        about, ties = self._graph.about, self._trail.ties
        tied = [name for name in named if name in self._tied or name in ties]
        fitting = [about[name][0] for name in tied if self._value(name) == symbol.number]
        if not fitting and len(named) > 1 and all(self._value(name) != symbol.number for name in named):
            fitting = [
                i for name in named for i in about.get(name, ())[:1] if self._result(i) == symbol.number
            ]
        if fitting:
            self._work(trace, WorkedPremise(fitting[0], symbol.number or 0, True, tuple(fitting[1:])))
        return bool(fitting)

    def _as_bare_value(self, place: int, trace: SentenceTrace, *, listed: bool) -> bool:
        """Explain a number as a value that has no name. It is `listed` if it follows a value, with no sum."""
        symbol, graph = self._symbols[place], self._graph
        if symbol.sign and symbol.joined:
            return symbol.number == self._value(self._running)
        if listed and (symbol.close or (place and symbol.given)):
            fitting = [i for i in self._following() if self._result(i) == symbol.number]
            fitting = [i for i in fitting if self._continues(self._premises[i].reference)] or fitting
            fitting = [i for i in fitting if i in self._trail.used][:1] or fitting
            if (
                fitting
                and (place or symbol.number != self._value(self._running))
                and (place or not symbol.given)
            ):
                self._work(trace, WorkedPremise(fitting[0], symbol.number or 0, True, tuple(fitting[1:])))
                return True
        if symbol.number == self._value(self._running):
            return self._gives(symbol, self._running or "", trace)
        if (holders := self._trail.believed.holders(symbol.number or 0)) and not self._at(place - 1).person:
            self._running = holders[-1]
            return True
        if not symbol.given or symbol.number != graph.answer:
            return False
        # An answer on its own is no step. After a formula, it is that formula's result.
        return not (self._trail.amounts or trace.amounts) or self._gives(symbol, graph.goal, trace)

    def _gives(self, symbol: Symbol, subject: str, trace: SentenceTrace) -> bool:
        """Return whether the number is this subject's value: as known, after one step, or as the problem implies."""
        known, about = self._value(subject), self._graph.about.get(subject)
        if known is not None:
            if _signed(symbol, known) != known:
                return False
            if about and self._premises[about[0]].reference and about[0] in self._trail.used:
                trace.works.append(WorkedPremise(about[0], known, True))
            self._running = subject
            return True
        if about and (value := self._result(about[0])) is not None:
            if _signed(symbol, value) == value:
                self._work(trace, WorkedPremise(about[0], value, True))
            return _signed(symbol, value) == value
        if (value := self._graph.truth.get(subject)) is not None and _signed(symbol, value) == value:
            trace.leaps.append(subject)
            return True
        return False


def _signed(symbol: Symbol, expected: float | None) -> float:
    """Return a symbol's number. A dash before it is a minus sign only where a negative value is expected."""
    number = symbol.number or 0
    return -number if symbol.sign == "-" and (expected or 0) < 0 else number
