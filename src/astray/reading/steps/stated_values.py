"""The values that a reply gives people, right or wrong, and which premises its numbers fit."""

import math

from astray.reading.graph import Graph, operand, result_of
from astray.reading.steps.claims import Claim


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
