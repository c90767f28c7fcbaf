"""From claims to steps: which premises a reply uses, as against those that it only repeats."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.reading.claims import Claim, Sentence
from astray.reading.graph import Graph, result_of
from astray.reading.records import Step
from astray.reading.stated_values import StatedValues
from astray.reading.verification import VerificationFilter

_LIST = 3
"""How many premises in a row, with nothing worked out, count as a restated list."""


class _PendingRelation(NamedTuple):
    """The last relation, until it has a result."""

    claim: Claim
    subject: str
    premise: int | None
    place: int | None
    """Its place among the steps. None while it is only a mention."""
    result: Claim | None
    """What its own sentence, or the `So` after that, works out."""


class StepReader:
    """Follows a reply sentence by sentence.

    What the problem makes of the steps (`resolved`, which gives the distance) is kept apart from
    what the reply believes (`believed`, right or wrong), so arithmetic never decides a choice.
    """

    def __init__(self, graph: Graph, history: Sequence[int] = ()) -> None:
        self.graph, self.premises = graph, graph.premises
        self.steps: list[Step] = []
        self.resolved: dict[str, float] = {}
        self.believed = StatedValues(graph)
        self.restated: dict[int, None] = {}
        """Premises that were repeated, and neither used nor called needless."""
        self.announced: float | None = None
        """The right value, given to the goal before any work: an answer, not a step."""
        self._checks = VerificationFilter(graph, self.believed)
        self._distance = len(graph.solution)
        self._used: set[int] = set()
        self._run: list[int] = []
        self._quoting = False
        self._topic: str | None = None
        self._pending: _PendingRelation | None = None
        self._open: str | None = None
        """The subject of the last step, to which more words may still belong."""
        self._closing: Claim | None = None
        for index in history:
            self._use(index)
        self.believed.update(self.resolved)
        self.steps, self._open = [], None

    def read(self, sentence: Sentence, following: Sentence, *, opened: bool = False) -> None:
        """Read one sentence. `opened` says that a known fact and `, and` were forced just before it."""
        claims, dismissed = sentence.claims, sentence.dismissed
        if self.graph.goal in self.resolved:
            claims = self._checks.others(sentence)
        if dismissed:
            claims = self._without(claims, dismissed)
        if sentence.quotes and not self._run:
            self._quoting = True
        self._topic = sentence.named or self._topic
        results = self._results(claims, following)
        # The task's own form, a fact and then one relation, is a step even without a result.
        lone = next(iter(results)) if len(results) == 1 and not sentence.quotes else None
        for place, claim in enumerate(claims):
            if claim.subject is None:
                self._unnamed(claim)
            elif claim.compares:
                before = claims[place - 1] if place else None
                if before and before is self._closing and self._explains(claim, claim.subject):
                    continue
                written = opened
                if before:
                    written = place == lone and before.subject is not None and not before.negated
                self._relation(claim, claim.subject, results[place], written=written)
            elif claim.operands:
                self._calculation(claim, claim.subject)
            else:
                self._value(claim, claim.subject, alone=len(claims) == 1, written=place + 1 == lone)

    def finish(self) -> None:
        # A copy of the context that leads to nothing is no attempt at all.
        if self.steps or len(set(self._run)) < max(len(self.premises), 2):
            self._end_run()

    def _results(self, claims: list[Claim], following: Sentence) -> dict[int, Claim | None]:
        """For each relation's place, the first result in the rest of its sentence or in a `So` that comes next."""
        results: dict[int, Claim | None] = {}
        subjects = [claim.subject for claim in claims if claim.compares and claim.subject]
        if not subjects:
            return results
        result = None
        if following.claims and not following.dismissed and len(subjects) < _LIST:
            first = following.claims[0]
            result = first if first.concludes and _is_result(first) else None
        related = set(subjects)
        for place in range(len(claims) - 1, -1, -1):
            claim = claims[place]
            if claim.compares and claim.subject:
                if claim.operands or claim.value is not None:
                    result = claim
                results[place] = None if result and self._is_anothers(result, related) else result
            elif _is_result(claim) or (
                claim.value is not None
                and place
                and claims[place - 1].compares
                and claims[place - 1].subject == claim.subject
            ):
                result = claim
        return results

    def _is_anothers(self, result: Claim, related: set[str]) -> bool:
        """Whether a result works out a premise from further up a list, or several premises at once."""
        subject = result.subject
        if subject is None or subject not in self.graph.about:
            return False
        if subject in related:
            return len(related) == 1 and len(self.believed.chain(result, subject)) > 1
        return self.graph.about[subject][0] in self.restated and self.believed.fits(result, subject)

    def _without(self, claims: list[Claim], dismissed: set[str | None]) -> list[Claim]:
        subjects = {subject or self._topic for subject in dismissed}
        for subject in subjects:
            for index in self.graph.about.get(subject or "", ()):
                self.restated.pop(index, None)
        if self._pending and self._pending.subject in subjects:
            self._pending = None
        # What was worked out has been used, whatever is said of it afterwards.
        return [
            claim
            for claim in claims
            if claim.subject not in subjects
            or claim.operands
            or (not claim.compares and claim.value == self.believed.derivable(claim.subject or ""))
        ]

    def _explains(self, claim: Claim, subject: str) -> bool:
        """Whether a relation only gives the reason for the step before it: `Walter has 7, as he has 2 more…`."""
        index = self._premise_in(claim, subject)
        return index is not None and subject == self._open and self.steps[-1].premise == index

    def _relation(self, claim: Claim, subject: str, result: Claim | None, *, written: bool) -> None:
        index = self._premise_in(claim, subject)
        worked = claim.value is not None or bool(claim.operands)
        if index is None and claim.reference is None:
            # "Judy has 3 more than that" names nobody, so only a result can show what it rests on.
            if worked:
                self._calculation(claim, subject)
            return
        if index is None and not (written or worked) and claim.amount is None and claim.negated:
            return
        waiting, place = self._pending, None
        if worked and waiting and waiting.place is not None and waiting[1:3] == (subject, index):
            place = waiting.place
        elif written or worked or result or index is None:
            self._step(index, subject, claim if worked else result)
            place = len(self.steps) - 1
        else:
            self._restate(index)
        self._pending = waiting = _PendingRelation(claim, subject, index, place, result)
        if worked:
            self._settle(waiting, claim, subject)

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
        waiting, chain = self._pending, self.believed.chain(claim, subject)
        if waiting and (
            self._owns(waiting, claim, subject) or (waiting.subject == subject and len(chain) < 2)
        ):
            self._settle(waiting, claim, subject)
            return
        for index in chain[:-1]:
            self._derive(index)
        self._conclude(claim, subject, chain[-1] if chain else None)

    def _owns(self, waiting: _PendingRelation, claim: Claim, subject: str) -> bool:
        """Whether this result belongs to the pending step. A distant one does not, if another premise fits it."""
        if waiting.place is None:
            return False
        if subject == waiting.subject or claim is waiting.result:
            return True
        return _is_result(claim) and not self.believed.fits(claim, subject)

    def _value(self, claim: Claim, subject: str, *, alone: bool = False, written: bool = False) -> None:
        value, waiting = claim.value, self._pending
        assert value is not None
        given = self.graph.given.get(subject)
        if claim.negated:
            stated = self.graph.premise_of(subject, None, True)
            if stated is not None and self.premises[stated].negated:
                self._restate(stated)
            elif waiting and waiting.subject == subject:
                self._pending = None
        elif waiting and self._owns(waiting, claim, subject):
            self._settle(waiting, claim, subject)
        elif given is not None and given not in self._used and value == self.premises[given].amount:
            self.believed[subject] = value
            if not written:
                self._restate(given)
                return
            self._end_run(given)
            if given not in self._used:
                self._use(given)
        elif subject in self.believed:
            self.believed[subject] = value
        elif value == self.believed.derivable(subject):
            self._conclude(claim, subject, self.graph.about[subject][0])
        elif alone and subject == self.graph.goal and value == self.graph.answer and not self._used:
            self.announced, self._quoting = value, self._quoting and bool(self._run)
        elif waiting and waiting.subject == subject:
            # It belongs to a relation that was only mentioned, and nothing is worked out.
            self.believed[subject], self._pending = value, None
        else:
            self._conclude(claim, subject, None)

    def _unnamed(self, claim: Claim) -> None:
        """Read a clause about someone who was named before, such as `5+2=7` or `so he has 7`."""
        waiting, topic = self._pending, self._topic
        if claim.operands:
            if subject := self._calculated(claim):
                self._calculation(claim, subject)
        elif claim.compares:
            if (
                topic
                and claim.reference
                and self.graph.premise_of(topic, claim.reference, claim.negated) is not None
                and not self._explains(claim, topic)
            ):
                self._relation(claim._replace(subject=topic), topic, None, written=False)
        elif claim.negated:
            return
        elif waiting and claim.pronoun:
            self._settle(waiting, claim, waiting.subject)
        elif waiting and claim.value == self.believed.derivable(waiting.subject):
            self._value(claim, waiting.subject)
        elif topic and topic not in self.believed and claim.value == self.believed.derivable(topic):
            self._value(claim, topic)

    def _calculated(self, claim: Claim) -> str | None:
        """Whose value a bare calculation gives: by its numbers if they tell, else the one spoken of."""
        waiting = self._pending
        if waiting and claim is waiting.result:
            return waiting.subject
        fitting = self.believed.fitting(claim)
        spoken = [subject for subject in (waiting.subject if waiting else None, self._topic) if subject]
        for subject in spoken:
            if subject in fitting:
                return subject
        if len(set(fitting)) == 1:
            return fitting[0]
        if waiting and waiting.place is not None:
            return waiting.subject
        for subject in spoken:
            if subject not in self.believed and self.believed.chain(claim, subject):
                return subject
        goal = self.graph.goal
        return goal if len(claim.operands) > 2 and self.believed.chain(claim, goal) else None

    def _derive(self, index: int) -> None:
        """Record a step that the reply takes without giving it a clause of its own."""
        subject = self.premises[index].subject
        value = self.believed.derivable(subject)
        self._step(index, subject, Claim(subject, value=value))
        if value is not None:
            self.believed[subject] = value

    def _settle(self, waiting: _PendingRelation, claim: Claim, subject: str) -> None:
        """Give the pending relation its result, which may name someone else."""
        place = waiting.place
        if place is None:
            self._step(waiting.premise, waiting.subject, claim)
            place = len(self.steps) - 1
        if self.believed.take(claim, subject, waiting.premise, waiting.claim.amount):
            self.steps[place] = self.steps[place]._replace(slip=True)
        self._pending = waiting._replace(place=place) if claim.value is None else None
        self._closing = claim
        if self._run and not self._quoting:
            self._end_run()

    def _conclude(self, claim: Claim, subject: str, index: int | None) -> None:
        """Record a result that follows no relation. A value and then the sum behind it are one step."""
        last = self._closing
        same = (
            last is not None
            and subject == self._open
            and self.steps[-1].premise == index
            and (last.value is None or (index is not None and not last.operands))
        )
        if not same:
            if subject == self.graph.goal and subject in self.resolved and index is not None:
                # A closing sentence may give the answer again, even with its sum.
                self.believed.take(claim, subject, index, None)
                return
            self._step(index, subject, claim)
        if self.believed.take(claim, subject, index, None):
            self.steps[-1] = self.steps[-1]._replace(slip=True)
        # A bare value for someone else leaves a relation waiting for its own result.
        if self._pending and (claim.operands or index is not None):
            self._pending = None
        self._closing = claim

    def _restate(self, index: int) -> None:
        self._run.append(index)
        self.restated[index] = None
        if self.premises[index].subject != self._open:
            self._open = None

    def _end_run(self, used: int | None = None) -> None:
        """End a run of restated premises. Each stated value in it counts as used, except a listed distractor."""
        run, self._run = self._run, []
        quoting, self._quoting = self._quoting, False
        whole = len(set(run)) == len(self.premises) > 1
        if run and run[-1] == used:
            run.pop()
        if quoting or whole or len(run) >= _LIST:
            run = [index for index in run if self.premises[index].subject in self.graph.path]
        for index in run:
            if self.premises[index].reference is None and index in self.restated and index not in self._used:
                self._use(index)

    def _step(self, index: int | None, subject: str, result: Claim | None) -> None:
        if self._run or self._quoting:
            self._end_run(index)
        if index is None:
            self.steps.append(Step(None, self._distance))
        else:
            premise = self.premises[index]
            given = self.graph.given.get(premise.reference or "")
            if given is not None and given not in self._used:
                # A stated value is used where it is written, or where a result shows that it was applied.
                start = self.premises[given].amount
                if given in self.restated or (
                    result
                    and result.subject in (None, subject)
                    and (start in result.operands or result.value == result_of(start, premise))
                ):
                    self._use(given)
            self._use(index)
        self._open, self._closing = subject, None

    def _use(self, index: int) -> None:
        premise = self.premises[index]
        value: float | None = None
        if premise.reference is None:
            value = premise.amount
            self.believed.setdefault(premise.subject, value)
        elif premise.reference in self.resolved:
            value = result_of(self.resolved[premise.reference], premise)
        if value is not None and not premise.negated:
            self._distance -= premise.subject in self.graph.path and premise.subject not in self.resolved
            self.resolved[premise.subject] = value
        self._used.add(index)
        self.restated.pop(index, None)
        self.steps.append(Step(index, self._distance))
        self._open = None


def _is_result(claim: Claim) -> bool:
    """Whether a claim works something out: an equation or `So, Walter has 7`, but not `So, the answer is 7`."""
    if claim.operands:
        return True
    if claim.value is None or claim.negated:
        return False
    return claim.concludes if claim.subject else claim.pronoun
