"""This module keeps what a reply in English arithmetic has done so far: its values, and then its steps."""

import math
from collections import Counter
from collections.abc import Sequence

from astray.reading.claims import Claim
from astray.reading.graph import Graph, operand, result_of
from astray.reading.records import Step


class StatedValues(dict[str, float]):
    """This maps each person to the value that the reply gives them, right or wrong."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._premises = graph, graph.premises
        self.implied: set[str] = set()
        """These people's values were worked out but not written, as in code that is not run."""
        self.tied: dict[str, float] = {}
        """This maps a person to the value that they would have from a sum that fits several premises alike."""
        self._holders: dict[float, dict[str, None]] = {}
        for subject, index in graph.given.items():
            self._holders.setdefault(self._premises[index].amount, {})[subject] = None

    def __setitem__(self, subject: str, value: float) -> None:
        if subject in self._graph.about and self.get(subject) != value:
            if subject in self:
                del self._holders[self[subject]][subject]
            self._holders.setdefault(value, {})[subject] = None
        self.implied.discard(subject)
        super().__setitem__(subject, value)

    def imply(self, subject: str, value: float) -> None:
        self[subject] = value
        self.implied.add(subject)

    def holders(self, value: float) -> list[str]:
        """Return who has this value, the latest last."""
        return [*self._holders.get(value, ()), *(name for name in self.tied if self.tied[name] == value)]

    def start(self, subject: str | None) -> float | None:
        """Return the value that the reply would use for a subject: its own, or the one that the problem states."""
        if subject is not None and subject in self:
            return self[subject]
        if subject is not None and subject in self.tied:
            return self.tied[subject]
        return self._premises[self._graph.given[subject]].amount if subject in self._graph.given else None

    def derivable(self, subject: str) -> float | None:
        """Return the value that one more step would give."""
        if about := self._graph.about.get(subject):
            premise = self._premises[about[0]]
            if (start := self.start(premise.reference)) is not None:
                return result_of(start, premise)
        return None

    def fits(self, claim: Claim, subject: str) -> bool:
        """Return whether the subject's own premise accounts for a result: a value, or both numbers of a sum."""
        if not claim.operands:
            return claim.value == self.derivable(subject)
        if subject not in self._graph.about:
            return False
        premise = self._premises[self._graph.about[subject][0]]
        if premise.reference is None:
            return False
        if (start := self.start(premise.reference)) is None:
            start = self.derivable(premise.reference)
        amounts = (operand(premise), start) if premise.relation == "twice" else (operand(premise),)
        return any(claim.operands in ((start, amount), (amount, start)) for amount in amounts)

    def take(self, claim: Claim, subject: str, index: int | None, amount: float | None) -> bool:
        """Record a subject's result, and return whether it is a slip. `amount` is the premise's, as copied."""
        expected = calculated = evaluate(claim)
        if index is not None and (start := self.start(self._premises[index].reference)) is not None:
            premise = self._premises[index]
            if not claim.operands:
                expected = result_of(start, premise, amount)
            elif sorted(claim.operands) == sorted([start, operand(premise)]):
                expected = result_of(start, premise)
        value = calculated if claim.value is None else claim.value
        if value is None:
            return False
        self[subject] = value
        return expected is not None and not math.isclose(value, expected, abs_tol=1e-6)


def evaluate(claim: Claim) -> float | None:
    """Return the value of a claim's calculation.

    The result is None if it has none, or if dropped brackets could change it.
    """
    if not claim.operands or (len(claim.operators) > 1 and claim.operators.strip("+")):
        return None
    if claim.operators.startswith("+"):
        return sum(claim.operands)
    left, right = claim.operands
    if claim.operators == "/":
        return left / right if right else None
    return left - right if claim.operators == "-" else left * right


SHORTEST_LIST = 3
"""This many premises in a row, with nothing worked out, count as a restated list."""


class Trail:
    """This holds the steps that a reply has taken so far, as the readers of prose and of notation find them.

    What the problem makes of the steps (`resolved`, which gives the distance) is kept apart from
    what the reply believes (`believed`, right or wrong), so arithmetic never decides a choice.
    """

    def __init__(self, graph: Graph, history: Sequence[int] = ()) -> None:
        self.graph, self.premises = graph, graph.premises
        self.steps: list[Step] = []
        self.used: set[int] = set()
        self.resolved: dict[str, float] = {}
        self.believed = StatedValues(graph)
        self.restated: dict[int, None] = {}
        """These premises were repeated, and neither used nor called needless."""
        self.run: list[int] = []
        """These are the premises that were repeated since the last step."""
        self.quoting = False
        self.distance = len(graph.solution)
        self.last: str | None = None
        """This is the subject of the last step."""
        self.open: str | None = None
        """This is the subject of the last step, while more words may still belong to that step."""
        self.amounts: Counter[float] = Counter()
        """These are the amounts that were written with nothing worked out, as a substitution writes them."""
        self.unexplained: set[str] = set()
        """These people seem to have been worked out, though no step for them could be read."""
        self.doubted: set[int] = set()
        """These premises are steps only because a garbled result followed them."""
        self.ties: dict[str, list[int]] = {}
        """A sum may fit several premises alike. This maps each of their subjects to them, until one is chosen."""
        self._early: dict[str, None] = {}
        self._composed: set[tuple[str, str | None]] = set()
        for index in history:
            self.use(index)
        for subject, value in self.resolved.items():
            self.believed[subject] = value
        self.steps, self.open = [], None

    def restate(self, index: int) -> None:
        self.run.append(index)
        self.restated[index] = None
        if self.premises[index].subject != self.open:
            self.open = None

    def end_run(self, used: int | None = None) -> None:
        """End a run of restated premises. Each stated value in it counts as used, except a listed distractor."""
        run, self.run = self.run, []
        quoting, self.quoting = self.quoting, False
        whole = len(set(run)) == len(self.premises) > 1
        if run and run[-1] == used:
            run.pop()
        if quoting or whole or len(run) >= SHORTEST_LIST:
            run = [index for index in run if self.premises[index].subject in self.graph.path]
        for index in run:
            if self.premises[index].reference is None and index in self.restated and index not in self.used:
                self.use(index)

    def step(self, index: int | None, subject: str, *, applied: bool) -> None:
        """Record a step. A stated value comes before it if that was written, or is `applied` in it."""
        if self.ties:
            self._untie(index)
        if self.run or self.quoting:
            self.end_run(index)
        if index is None:
            self.steps.append(Step(None, self.distance))
        else:
            given = self.graph.given.get(self.premises[index].reference or "")
            if given is not None and given not in self.used and (applied or given in self.restated):
                self.use(given)
            self.use(index)
        self.open = subject

    def tie(self, fitting: list[int], value: float) -> None:
        """Hold back a step that could use any of these premises. A name or a later step may settle it."""
        for index in fitting:
            subject = self.premises[index].subject
            self.ties[subject], self.believed.tied[subject] = fitting, value
        self.open = None

    def _untie(self, index: int | None) -> None:
        """Settle the ties that a step names or builds on."""
        chain = [] if index is None else [index]
        while chain and (reference := self.premises[chain[-1]].reference or "") in self.ties:
            if (earlier := self.graph.about[reference][0]) in chain:
                break
            chain.append(earlier)
        ties, values = self.ties, dict(self.believed.tied)
        names = [self.premises[one].subject for one in chain]
        settled = {self.premises[one].subject for name in names for one in ties.get(name, ())}
        self.ties = {}
        for one in reversed(chain[1:]):
            name = self.premises[one].subject
            self.step(one, name, applied=True)
            self.steps[-1] = self.steps[-1]._replace(slip=self.believed.derivable(name) != values[name])
            self.believed[name] = values[name]
        self.ties = {name: fitting for name, fitting in ties.items() if name not in settled}
        self.believed.tied = {name: values[name] for name in self.ties}
        if index not in self.used:
            # The step comes after one that is still unknown.
            self.unexplained.update(self.ties)

    def use(self, index: int) -> None:
        """Record a premise as used, and shorten the distance if it resolves someone on the path."""
        premise = self.premises[index]
        value: float | None = None
        if premise.reference is None:
            value = premise.amount
            if premise.subject not in self.believed:
                self.believed[premise.subject] = value
        elif premise.reference in self.resolved:
            value = result_of(self.resolved[premise.reference], premise)
        if value is not None and not premise.negated:
            if premise.subject in self.graph.path and premise.subject not in self.resolved:
                self.distance -= 1
            self.resolved[premise.subject] = value
        self.used.add(index)
        self.restated.pop(index, None)
        self.steps.append(Step(index, self.distance))
        self.last, self.open = premise.subject, None

    def derive(self, index: int) -> None:
        """Record a step whose result the reply does not write."""
        subject = self.premises[index].subject
        self.step(index, subject, applied=True)
        if (value := self.believed.derivable(subject)) is not None:
            self.believed.imply(subject, value)

    def leap(self, subject: str, *, calculated: bool) -> bool:
        """Take a subject's true value, several steps ahead, as those steps if all their amounts were written.

        If they were not, the value waits until the end for the steps before it. A copy of all the premises
        shows no choice, so after one the value must be `calculated`.
        """
        self._early[subject] = None
        if not self.amounts or not (calculated or self._has_chosen()):
            return False
        chain: list[int] = []
        needed: Counter[float] = Counter()
        name: str | None = subject
        while name is not None and self.believed.start(name) is None:
            chain.append(self.graph.about[name][0])
            premise = self.premises[chain[-1]]
            needed[amount := operand(premise)] += 1
            if needed[amount] > self.amounts[amount]:
                return False
            name = premise.reference
        if self.believed.start(name) != self.graph.truth.get(name or ""):
            return False
        self.amounts -= needed
        for index in reversed(chain):
            self.derive(index)
        self.believed[subject] = self.graph.truth[subject]
        return True

    def compose(self, subject: str, reference: str | None) -> None:
        """Take a true relation across several premises as if each of their amounts had been written."""
        if (subject, reference) in self._composed:
            return
        self._composed.add((subject, reference))
        amounts: Counter[float] = Counter()
        name: str | None = subject
        while name is not None and name != reference:
            premise = self.premises[self.graph.about[name][0]]
            amounts[operand(premise)] += 1
            name = premise.reference
        if name is not None:
            self.amounts |= amounts

    def _has_chosen(self) -> bool:
        return self.graph.stray_amounts.isdisjoint(self.amounts) and (
            len(self.amounts.keys() - self.graph.path_amounts) > 0
            or self.amounts.total() < len(self.premises) - len(self.graph.given)
        )

    def finish(self) -> None:
        """Settle what is still open at the end of the reply."""
        # A copy of the context that leads to nothing is no attempt at all.
        if self.steps or len(set(self.run)) < max(len(self.premises), 2):
            self.end_run()
        for subject in sorted(self._early, key=self.graph.depth.__getitem__):
            index = self.graph.about[subject][0]
            if index not in self.used and self.believed.derivable(subject) == self.graph.truth[subject]:
                self.derive(index)
                self.believed[subject] = self.graph.truth[subject]
            elif index not in self.used:
                self.unexplained.add(subject)
        self.unexplained.update(self.ties)

    def gave_early(self, subject: str) -> bool:
        """Return whether the subject's true value was written before the steps that lead to it."""
        return subject in self._early
