"""From claims to steps: which premises a reply uses, as against those that it only repeats."""

import math
from collections.abc import Sequence

from astray.reading.checks import Checks
from astray.reading.claims import Claim, Sentence
from astray.reading.graph import Graph, follows, operand
from astray.reading.records import Step

_LIST = 3
"""This many premises in a row, with nothing worked out, are a restated list."""


class Walk:
    """Follows a reply sentence by sentence.

    What the problem makes of the steps (`resolved`, which gives the distance) is kept apart from
    what the reply believes (`believed`, right or wrong), so arithmetic never decides a choice.
    """

    def __init__(self, graph: Graph, history: Sequence[int] = ()) -> None:
        self.graph, self.premises = graph, graph.premises
        self.steps: list[Step] = []
        self.resolved: dict[str, float] = {}
        self.believed: dict[str, float] = {}
        self.restated: dict[int, None] = {}
        """Premises that were repeated, and neither used nor called needless."""
        self.announced: float | None = None
        """A value given to the goal before any work: an answer, not a step."""
        self._checks = Checks(graph, self.believed)
        self._distance = len(graph.solution)
        self._used: set[int] = set()
        self._run: list[int] = []
        self._quoting = False
        self._topic: str | None = None
        self._pending: tuple[Claim, int | None] | None = None
        """The last relation, and its premise, while it waits for a result."""
        self._open: str | None = None
        """The subject of the last step, to which more words may still belong."""
        self._closing: Claim | None = None
        for index in history:
            self._use(index)
        self.believed.update(self.resolved)
        self.steps, self._open = [], None

    def read(self, sentence: Sentence, *, opened: bool = False) -> None:
        """`opened` says that a known fact and `, and` were forced just before this sentence."""
        claims, dismissed = sentence.claims, sentence.dismissed
        if self.graph.goal in self.resolved:
            claims = self._checks.others(sentence)
        if dismissed:
            claims = self._without(claims, dismissed)
        if sentence.quotes and not self._run:
            self._quoting = True
        self._topic = sentence.named or self._topic
        relations = {place for place, claim in enumerate(claims) if claim.compares and claim.subject}
        # The task's own form, a fact and then one relation, is a step even without a result.
        written = -1
        if opened and 0 in relations:
            written = 0
        elif relations == {1} and claims[0].subject and not claims[0].negated and not sentence.quotes:
            written = 1
        for place, claim in enumerate(claims):
            if claim.subject is None:
                self._unnamed(claim)
            elif claim.compares:
                self._relation(claim, claim.subject, written=place == written)
            elif claim.operands:
                self._calculation(claim, claim.subject)
            else:
                self._value(claim, claim.subject, opens=place + 1 in relations, written=place + 1 == written)

    def finish(self) -> None:
        self._end_run()

    def _without(self, claims: list[Claim], dismissed: set[str | None]) -> list[Claim]:
        subjects = {subject or self._topic for subject in dismissed}
        for subject in subjects:
            for index in self.graph.about.get(subject or "", ()):
                self.restated.pop(index, None)
        if self._pending and self._pending[0].subject in subjects:
            self._pending = None
        # What was worked out has been used, whatever is said of it afterwards.
        return [
            claim
            for claim in claims
            if claim.subject not in subjects
            or claim.operands
            or (not claim.compares and claim.value == self._derivable(claim.subject or ""))
        ]

    def _relation(self, claim: Claim, subject: str, *, written: bool) -> None:
        index = self._premise_in(claim, subject)
        worked = claim.value is not None or bool(claim.operands)
        if index is None and claim.reference is None:
            # "Judy has 3 more" names nobody, so only a result can show what it rests on.
            if worked:
                self._calculation(claim, subject)
            return
        if index is None and not (written or worked) and claim.amount is None and claim.negated:
            return
        same = subject == self._open and self.steps[-1].premise == index and claim != self._closing
        if written or ((worked or index is None) and not same):
            self._step(index, subject)
            self._closing = claim
        elif not worked and index is not None:
            self._restate(index)
        self._pending = claim, index
        if worked:
            self._result(claim, subject, index)

    def _premise_in(self, claim: Claim, subject: str) -> int | None:
        if claim.reference is not None:
            return self.graph.premise_of(subject, claim.reference, claim.negated)
        about = self.graph.about.get(subject, ())
        return next(
            (
                i
                for i in about
                if self.premises[i].reference and self.premises[i].amount == (claim.amount or 0)
            ),
            None,
        )

    def _calculation(self, claim: Claim, subject: str) -> None:
        if self._pending and self._pending[0].subject == subject and self._explains(claim):
            self._conclude(claim, subject, self._pending[1])
        elif chain := self._chain(claim, subject):
            for index in chain[:-1]:
                self._derive(index)
            self._conclude(claim, subject, chain[-1])
        else:
            self._conclude(claim, subject, None)

    def _explains(self, claim: Claim) -> bool:
        """Whether the waiting relation accounts for a calculation, which it cannot if that spans several."""
        assert self._pending is not None
        stated = self._pending[0]
        return (
            self._pending[1] is None
            or stated.reference in self.believed
            or not self._chain(claim, stated.subject or "")
        )

    def _chain(self, claim: Claim, subject: str) -> list[int]:
        """The premises behind `5+2`, or behind `5+2+1`, in order. Empty if none fits."""
        about = self.graph.about.get(subject)
        if not about or not claim.operands:
            return []
        chain, left = [about[0]], list(claim.operands[: len(self.premises) + 1])
        while (premise := self.premises[chain[-1]]).reference is not None:
            start, amount = self._start(premise.reference), operand(premise)
            if len(left) == 2:
                if start in left:
                    return chain[::-1]
                if amount not in left:
                    return []
                left.remove(amount)
                if start is None and left[0] == self._derivable(premise.reference):
                    return [self.graph.about[premise.reference][0], *chain[::-1]]
                # The right amount on someone else's value is a premise that the problem lacks.
                others = map(self._start, self.graph.about)
                return (
                    []
                    if left[0] in others and left[0] != self.resolved.get(premise.reference)
                    else chain[::-1]
                )
            if amount not in left or premise.reference not in self.graph.about:
                return []
            left.remove(amount)
            chain.append(self.graph.about[premise.reference][0])
        return []

    def _value(self, claim: Claim, subject: str, *, opens: bool, written: bool) -> None:
        value = claim.value
        assert value is not None
        stated = self.graph.premise_of(subject, None, claim.negated)
        if claim.negated:
            if stated is not None and self.premises[stated].negated:
                self._restate(stated)
        elif self._pending and self._pending[0].subject == subject and self._is_result(claim, opens):
            self._conclude(claim, subject, self._pending[1])
        elif stated is not None and stated not in self._used:
            self.believed[subject] = value
            if written:
                self._step(stated, subject)
            else:
                self._restate(stated)
        elif subject in self.believed and (
            opens or value in (self.believed[subject], self.resolved.get(subject))
        ):
            self.believed[subject] = value
        else:
            index = self.graph.about.get(subject, [None])[0]
            derived = value == self._derivable(subject) or (
                claim.concludes and index in self.restated and self.premises[index].reference in self.believed
            )
            listed = not derived and (self._quoting or len(self._run) >= _LIST)
            if (
                subject == self.graph.goal
                and not (self._used or self.steps or opens)
                and (listed or not self._run)
            ):
                self.announced, self._quoting = value, self._quoting and bool(self._run)
                return
            self._open = None
            self._conclude(claim, subject, index if derived else None)

    def _is_result(self, claim: Claim, opens: bool) -> bool:
        """A relation that was only repeated explains a value if its reference has one."""
        assert self._pending is not None
        stated = self._pending[0]
        if stated.subject == self._open:
            return True
        return claim.subject not in self.believed and self._start(stated.reference) is not None

    def _unnamed(self, claim: Claim) -> None:
        """`5+2=7`, `so he has 7`: a clause that is about someone named before."""
        waiting = self._pending[0].subject if self._pending else None
        if claim.operands:
            if subject := self._calculated(claim, waiting):
                self._calculation(claim, subject)
        elif claim.compares:
            subject = self._topic or ""
            if claim.reference and self.graph.premise_of(subject, claim.reference, claim.negated) is not None:
                self._relation(claim._replace(subject=subject), subject, written=False)
        elif claim.negated:
            return
        elif self._pending and waiting and (claim.pronoun or claim.value == self._derivable(waiting)):
            self._value(claim._replace(subject=waiting), waiting, opens=False, written=False)
        elif self._topic and self._topic not in self.believed and claim.value == self._derivable(self._topic):
            self._value(claim._replace(subject=self._topic), self._topic, opens=False, written=False)

    def _calculated(self, claim: Claim, waiting: str | None) -> str | None:
        """Whose value a bare calculation gives: by its numbers if they tell, else the one spoken of."""
        fitting = [
            premise.subject
            for number in claim.operands[:2]
            for premise in (self.premises[index] for index in self.graph.by_operand.get(number, ()))
            if (start := self._start(premise.reference)) is not None
            and claim.operands in ((start, number), (number, start))
            and (len(claim.operators) != 1 or _evaluate(claim) == follows(start, premise))
        ]
        spoken = [subject for subject in (waiting, self._topic) if subject]
        for subject in spoken:
            if subject in fitting:
                return subject
        if len(set(fitting)) == 1:
            return fitting[0]
        for subject in spoken:
            if subject == self._open == waiting or (
                subject not in self.believed and self._chain(claim, subject)
            ):
                return subject
        return self.graph.goal if len(claim.operands) > 2 and self._chain(claim, self.graph.goal) else None

    def _start(self, subject: str | None) -> float | None:
        """The value that the reply would use for a subject: its own, or the one that the problem states."""
        if subject in self.believed:
            return self.believed[subject]
        return self.premises[self.graph.given[subject]].amount if subject in self.graph.given else None

    def _derivable(self, subject: str) -> float | None:
        """The value that one more step would give."""
        if about := self.graph.about.get(subject):
            premise = self.premises[about[0]]
            if (start := self._start(premise.reference)) is not None:
                return follows(start, premise)
        return None

    def _derive(self, index: int) -> None:
        """A step that the reply takes without giving it a clause of its own."""
        subject = self.premises[index].subject
        value = self._derivable(subject)
        self._step(index, subject)
        if value is not None:
            self.believed[subject] = value

    def _conclude(self, claim: Claim, subject: str, index: int | None) -> None:
        """A result. It belongs to the last step if that is about the same thing and not written again."""
        same = subject == self._open and self.steps[-1].premise == index and claim != self._closing
        if not same:
            if subject == self.graph.goal and subject in self.resolved and index is not None:
                # A closing sentence may give the answer again, even with its sum.
                self.believed[subject] = self.believed.get(subject, 0) if claim.value is None else claim.value
                return
            self._step(index, subject)
        self._result(claim, subject, index)
        self._closing = claim

    def _result(self, claim: Claim, subject: str, index: int | None) -> None:
        calculated = _evaluate(claim)
        expected = None
        if index is not None and (start := self._start(self.premises[index].reference)) is not None:
            premise = self.premises[index]
            stated = self._pending[0] if self._pending and self._pending[0].subject == subject else claim
            if not claim.operands:
                expected = follows(start, premise, stated.amount)
            elif sorted(claim.operands) == sorted([start, operand(premise)]):
                expected = follows(start, premise)
        expected = calculated if expected is None else expected
        value = calculated if claim.value is None else claim.value
        if value is not None:
            if expected is not None and not math.isclose(value, expected, abs_tol=1e-6):
                self.steps[-1] = self.steps[-1]._replace(slip=True)
            self.believed[subject] = value
        if claim.value is not None:
            self._pending = None

    def _restate(self, index: int) -> None:
        self._run.append(index)
        self.restated[index] = None
        if self.premises[index].subject != self._open:
            self._open = None

    def _end_run(self, used: int | None = None) -> None:
        """A stated value needs no working out, so writing it is its use, unless it is part of a list."""
        run, self._run = self._run, []
        quoting, self._quoting = self._quoting, False
        whole = len(set(run)) == len(self.premises) > 1
        if run and run[-1] == used:
            run.pop()
        if quoting or whole or len(run) >= _LIST:
            run = [index for index in run if self.premises[index].subject == self.graph.goal]
        for index in run:
            if self.premises[index].reference is None and index in self.restated and index not in self._used:
                self._use(index)

    def _step(self, index: int | None, subject: str) -> None:
        self._end_run(index)
        if index is None:
            self.steps.append(Step(None, self._distance))
        else:
            premise = self.premises[index]
            given = self.graph.given.get(premise.reference or "")
            if given is not None and given not in self._used:
                self._use(given)
            if premise.reference is not None or index not in self._used:
                self._use(index)
        if self._pending and self._pending[0].subject != subject:
            self._pending = None
        self._open, self._closing = subject, None

    def _use(self, index: int) -> None:
        premise = self.premises[index]
        value: float | None = None
        if premise.reference is None:
            value = premise.amount
            self.believed.setdefault(premise.subject, value)
        elif premise.reference in self.resolved:
            value = follows(self.resolved[premise.reference], premise)
        if value is not None and not premise.negated:
            self._distance -= premise.subject in self.graph.path and premise.subject not in self.resolved
            self.resolved[premise.subject] = value
        self._used.add(index)
        self.restated.pop(index, None)
        self.steps.append(Step(index, self._distance))
        self._open = None


def _evaluate(claim: Claim) -> float | None:
    """None if it has no calculation, or one whose value could depend on brackets, which are not kept."""
    if not claim.operands or (len(claim.operators) > 1 and claim.operators.strip("+")):
        return None
    if claim.operators.startswith("+"):
        return sum(claim.operands)
    left, right = claim.operands
    if claim.operators == "/":
        return left / right if right else None
    return left - right if claim.operators == "-" else left * right
