"""This module turns the claims of prose into steps.

It tells the premises that a reply uses from those that it only repeats, passes over or checks its answer with.
"""

import re
from typing import NamedTuple

from astray.reading.claims import TURN, Claim, ParsedSentence
from astray.reading.graph import Graph, operand, result_of
from astray.reading.text import CHECK, CORRECTION, may_check
from astray.reading.trail import SHORTEST_LIST, Trail, evaluate


class _PendingRelation(NamedTuple):
    """This is the last relation, until it has a result."""

    claim: Claim
    subject: str
    premise: int | None
    place: int | None
    """This is its place among the steps. It is None while it is only a mention."""
    result: Claim | None
    """This is what its own sentence, or the `So` after that, works out."""


class ClaimReader:
    """This follows a reply's claims sentence by sentence, however little they cohere."""

    def __init__(self, trail: Trail) -> None:
        self.trail, self.graph, self.premises = trail, trail.graph, trail.premises
        self.steps, self.believed = trail.steps, trail.believed
        self.topic: str | None = None
        """This is the person who was last spoken of."""
        self._listed = False
        """This says whether that was in a relation, as against a heading or a value."""
        self._checks = VerificationFilter(self.graph, self.believed)
        self._pending: _PendingRelation | None = None
        self._closing: Claim | None = None
        self._strays: dict[Claim, list[str | None]] = {}
        """This maps each sum that names nobody, and belongs to no relation before it, to those whose it can be."""

    def awaits(self, sentence: ParsedSentence) -> bool:
        """Return whether the sentence holds the result of a relation that is a step already."""
        waiting = self._pending
        if waiting is None or waiting.place is None:
            return False
        if waiting.premise is None:
            return any(claim.operands for claim in sentence.claims) and len(sentence.claims) == 1
        return len(sentence.claims) == 1 and sentence.claims[0] is waiting.result

    def heading(self) -> str | None:
        """Return the topic, unless it only came last in a list that holds the same relation for someone else."""
        about = self.graph.about.get(self.topic or "")
        if self._listed and about and self.trail.run:
            premise = self.premises[about[0]]
            alike = self.graph.applying.get((premise.reference, operand(premise)), ())
            if any(index != about[0] and index in self.trail.restated for index in alike):
                return None
        return self.topic

    def settled(self) -> None:
        """Note that steps were read by their values, so no relation still waits for a result."""
        self._pending = self._closing = None
        self._strays.clear()

    def read(
        self, sentence: ParsedSentence, following: ParsedSentence, *, opened: bool, claims: list[Claim]
    ) -> None:
        """Read these claims of a sentence. `opened` says that a known fact and `, and` were forced just before."""
        if self.graph.goal in self.trail.resolved:
            claims = self._checks.others(sentence, claims)
        if sentence.dismissed:
            claims = self._without(claims, sentence.dismissed)
        if len(claims) > 1 or following.claims:
            claims = [claim for claim in claims if not self._is_amount(claim, [*claims, *following.claims])]
        if sentence.quotes and not self.trail.run:
            self.trail.quoting = True
        if sentence.named:
            self.topic, self._listed = sentence.named, any(claim.compares for claim in sentence.claims)
        relations = {place: claim for place, claim in enumerate(claims) if claim.compares and claim.subject}
        last = max(relations, default=None)
        passed = last is not None and passes_over(self.trail, claims[last], sentence, following)
        # The task's own form, a fact and then one relation, is a step even without a result.
        lone = last if len(relations) == 1 and not sentence.quotes else None
        committed = not passed and lone is not None and (lone > 0 or opened)
        results, outdone = self._results(claims, relations, following, committed=committed)
        shared = len(results) == 2 and results.get(0) is not None and results.get(0) is results.get(1)
        if (
            shared
            and not opened
            and (doubted := self._premise_in(claims[0], claims[0].subject or "")) is not None
        ):
            self.trail.doubted.add(doubted)
        for place, claim in enumerate(claims):
            if claim.subject is None:
                self._unnamed(claim)
            elif claim.compares:
                before = claims[place - 1] if place else None
                if before and before is self._closing and self._explains(claim, claim.subject):
                    continue
                written = opened and len(relations) < SHORTEST_LIST
                if before:
                    written = place == lone and before.subject is not None and not before.negated
                written = written and not passed and place not in outdone
                if results[place] and not shared:
                    for index in groundwork(self.trail, claim.subject, [*relations.values()]):
                        self.trail.derive(index)
                self._relation(claim, claim.subject, results[place], written=written)
            elif claim.operands:
                self._calculation(claim, claim.subject)
            else:
                self._value(claim, claim.subject, written=place + 1 == lone)

    def _is_amount(self, claim: Claim, nearby: list[Claim]) -> bool:
        """Return whether a seeming value is a relation in other words: `Ed's was 12 shorter, so Ed waited 30`."""
        subject = claim.subject
        if claim.compares or claim.operands or subject not in self.graph.about or subject in self.graph.given:
            return False
        if claim.value != self.graph.amount_in(subject):
            return False
        result = self.believed.derivable(subject)
        return result not in (None, claim.value) and any(
            other.value == result and (other.subject == subject or other.pronoun) for other in nearby
        )

    def _results(
        self, claims: list[Claim], relations: dict[int, Claim], following: ParsedSentence, *, committed: bool
    ) -> tuple[dict[int, Claim | None], set[int]]:
        """Return, for each relation's place, its result in the rest of its sentence or in a `So` that comes next.

        Unless it is garbled, a result belongs to one relation at most.
        The set holds the places of those that come before someone else's result.
        """
        results: dict[int, Claim | None] = dict.fromkeys(relations)
        outdone: set[int] = set()
        if not relations:
            return results, outdone
        said = claims
        if following.claims and not following.dismissed and len(relations) < SHORTEST_LIST:
            first = following.claims[0]
            said = [*claims, first] if first.concludes and _is_result(first) else claims
        if len(said) > len(claims) and is_garbled(self.trail, claims, said[-1]):
            return dict.fromkeys(relations, said[-1]), outdone
        waiting: list[int] = []
        for place, claim in enumerate(said):
            if place in relations:
                waiting.append(place)
                gives = bool(claim.operands) or claim.value is not None
            else:
                named = place - 1 in relations and claims[place - 1].subject == claim.subject
                gives = _is_result(claim) or (claim.value is not None and named)
            if not (gives and waiting):
                continue
            whose = owners(self.trail, claim, [claims[one] for one in waiting], committed=committed)
            own = [one for one in waiting if [claims[one].subject] == whose][-1:]
            # A long sum for the subject works out several premises at once, so it is read by its values.
            if own and not (claim.subject in whose and len(claim.operands) > 2):
                results[own[0]] = claim
            elif not own and claim.subject is None:
                self._strays[claim] = whose
            outdone.update(one for one in waiting if one not in own)
            waiting = []
        return results, outdone

    def _without(self, claims: list[Claim], dismissed: set[str | None]) -> list[Claim]:
        subjects = {subject or self.topic for subject in dismissed}
        for subject in subjects:
            for index in self.graph.about.get(subject or "", ()):
                self.trail.restated.pop(index, None)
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
        """Return whether a relation only gives the reason for the step before it: `Walter has 7, as he has 2 more…`."""
        index = self._premise_in(claim, subject)
        return index is not None and subject == self.trail.open and self.steps[-1].premise == index

    def _relation(self, claim: Claim, subject: str, result: Claim | None, *, written: bool) -> None:
        """Read a claim that ties the subject to someone, as a step or as a mere mention."""
        index = self._premise_in(claim, subject)
        worked = claim.value is not None or bool(claim.operands)
        if index is None and claim.reference is None:
            # "Judy has 3 more than that" names nobody, so only a result can show what it rests on.
            if worked:
                self._calculation(claim, subject)
            return
        if (
            index is None
            and not claim.negated
            and self.graph.composes(subject, claim.reference, claim.amount)
        ):
            self.trail.compose(subject, claim.reference)
            if worked and claim.value == self.graph.truth[subject]:
                self.trail.leap(subject, calculated=True)
            return
        if index is None and not (written or worked) and claim.amount is None and claim.negated:
            return
        waiting, place = self._pending, None
        if (
            worked
            and waiting
            and waiting.place is not None
            and (waiting.subject, waiting.premise) == (subject, index)
        ):
            place = waiting.place
        elif written or worked or result or index is None:
            self._step(index, subject, claim if worked else result)
            place = len(self.steps) - 1
        else:
            self.trail.restate(index)
            self.trail.amounts[operand(self.premises[index])] += 1
            if waiting and waiting.result and waiting.result.subject == waiting.subject != subject:
                return  # An earlier relation's result is still to come.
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
        """Read a sum for the subject, which closes the pending relation or is a step of its own."""
        waiting, fits = self._pending, self.believed.fits(claim, subject)
        index = self.graph.about[subject][0] if fits else None
        reference = None if index is None else self.premises[index].reference
        skipped = reference is not None and self.believed.start(reference) is None
        if waiting and self._owns(waiting, claim, subject):
            self._settle(waiting, claim, subject)
        elif not fits and self._is_ahead(claim, subject) and self.trail.leap(subject, calculated=True):
            self.settled()
        elif waiting and waiting.subject == subject and not skipped:
            self._settle(waiting, claim, subject)
        elif fits or not self._is_ahead(claim, subject):
            if reference and skipped:
                self.trail.derive(self.graph.about[reference][0])
            self._conclude(claim, subject, index)

    def _is_ahead(self, claim: Claim, subject: str) -> bool:
        """Return whether a claim gives someone their true value before the steps that lead to it."""
        value = evaluate(claim) if claim.value is None else claim.value
        return (
            value is not None
            and value == self.graph.truth.get(subject)
            and self.believed.start(subject) is None
            and self.believed.derivable(subject) is None
        )

    def _owns(self, waiting: _PendingRelation, claim: Claim, subject: str) -> bool:
        """Return whether this result belongs to the pending step.

        A distant one does not, if another premise fits it.
        """
        if waiting.place is None:
            return False
        if subject == waiting.subject or claim is waiting.result:
            return True
        return _is_result(claim) and not self.believed.fits(claim, subject)

    def _value(self, claim: Claim, subject: str, *, written: bool = False) -> None:
        """Read a claim that only gives the subject a value."""
        value, waiting = claim.value, self._pending
        assert value is not None
        given = self.graph.given.get(subject)
        if claim.negated:
            stated = self.graph.premise_of(subject, None, True)
            if stated is not None and self.premises[stated].negated:
                self.trail.restate(stated)
            elif waiting and waiting.subject == subject:
                self._pending = None
        elif waiting and self._owns(waiting, claim, subject):
            self._settle(waiting, claim, subject)
        elif given is not None and given not in self.trail.used and value == self.premises[given].amount:
            self.believed[subject] = value
            if not written:
                self.trail.restate(given)
                return
            self.trail.end_run(given)
            if given not in self.trail.used:
                self.trail.use(given)
        elif subject in self.believed:
            self.believed[subject] = value
        elif value in (self.believed.derivable(subject), self.believed.tied.get(subject)):
            self._conclude(claim, subject, self.graph.about[subject][0])
        elif value < 0 <= self.graph.truth.get(subject, -1) and not waiting:
            return  # A difference, as in `relative to Larry, Rob is -49`.
        elif self._is_ahead(claim, subject):
            if self.trail.leap(subject, calculated=False):
                self.settled()
            self.trail.quoting = self.trail.quoting and bool(self.trail.run)
        elif waiting and waiting.subject == subject:
            # It belongs to a relation that was only mentioned, and nothing is worked out.
            self.believed[subject], self._pending = value, None
        else:
            self._conclude(claim, subject, None)

    def _unnamed(self, claim: Claim) -> None:
        """Read a clause about someone who was named before, such as `5+2=7` or `so he has 7`."""
        waiting, topic = self._pending, self.topic
        if whose := self._strays.pop(claim, None):
            fitting = [self.graph.about[name][0] for name in whose if name]
            if len(fitting) == 1:
                self._conclude(claim, self.premises[fitting[0]].subject, fitting[0])
            elif (value := evaluate(claim) if claim.value is None else claim.value) is not None:
                self.trail.tie(fitting, value)
        elif claim.operands:
            if waiting and waiting.place is not None:
                self._settle(waiting, claim, waiting.subject)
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
        if self.trail.run and not self.trail.quoting:
            self.trail.end_run()

    def _conclude(self, claim: Claim, subject: str, index: int | None) -> None:
        """Record a result that follows no relation. A value and then the sum behind it are one step."""
        last = self._closing
        same = (
            last is not None
            and subject == self.trail.open
            and self.steps[-1].premise == index
            and (last.value is None or (index is not None and not last.operands))
        )
        if not same:
            if subject == self.graph.goal and subject in self.trail.resolved and index is not None:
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

    def _step(self, index: int | None, subject: str, result: Claim | None) -> None:
        applied = False
        if index is not None and result and result.subject in (None, subject):
            premise = self.premises[index]
            if (given := self.graph.given.get(premise.reference or "")) is not None:
                start = self.premises[given].amount
                applied = start in result.operands or result.value == result_of(start, premise)
        self.trail.step(index, subject, applied=applied)
        self._closing = None


def _is_result(claim: Claim) -> bool:
    """Return whether a claim works something out: an equation or `So, Walter has 7`, but not `So, the answer is 7`."""
    if claim.operands:
        return True
    if claim.value is None or claim.negated:
        return False
    return claim.concludes if claim.subject else claim.pronoun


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


_TICKS = frozenset("✓✔✅")


class VerificationFilter:
    """This filters out the claims that only verify a solved goal, which are neither steps nor answers."""

    def __init__(self, graph: Graph, believed: dict[str, float]) -> None:
        self._graph, self._believed = graph, believed
        self._amounts = {operand(graph.premises[index]) for index in graph.solution}
        self._announced = False

    def others(self, sentence: ParsedSentence, claims: list[Claim]) -> list[Claim]:
        """Return those of a sentence's claims that are not verification.

        A check lasts until the reply says that it erred.
        """
        if self._announced or may_check(sentence.text) or not sentence.text.isascii():
            announces = CHECK.search(sentence.text.lstrip()) or not _TICKS.isdisjoint(sentence.text)
            self._announced = bool(self._announced or announces) and not CORRECTION.search(sentence.text)
        return [claim for claim in claims if not self._is_check(claim)]

    def _is_check(self, claim: Claim) -> bool:
        graph, believed = self._graph, self._believed
        if claim.subject is not None and claim.subject not in graph.path:
            return False
        if claim.subject == graph.goal and self._solves(claim):
            return False
        # Without a heading, a check shows itself by leading from the answer back to a known number.
        return self._announced or (
            believed.get(graph.goal) in claim.operands
            and (claim.value in self._amounts or claim.value in believed.values())
        )

    def _solves(self, claim: Claim) -> bool:
        """Return whether it gives the goal what its premise gives, which mends a slip."""
        premise = self._graph.premises[self._graph.solution[-1]]
        start = self._believed.get(premise.reference or "")
        return start is not None and not claim.compares and claim.value == result_of(start, premise)
