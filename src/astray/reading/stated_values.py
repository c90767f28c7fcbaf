"""The values that a reply gives people, right or wrong, and which premises its numbers fit."""

import math

from astray.reading.claims import Claim
from astray.reading.graph import Graph, operand, result_of


class StatedValues(dict[str, float]):
    def __init__(self, graph: Graph) -> None:
        self._graph, self._premises = graph, graph.premises

    def start(self, subject: str | None) -> float | None:
        """The value that the reply would use for a subject: its own, or the one that the problem states."""
        if subject is not None and subject in self:
            return self[subject]
        return self._premises[self._graph.given[subject]].amount if subject in self._graph.given else None

    def derivable(self, subject: str) -> float | None:
        """The value that one more step would give."""
        if about := self._graph.about.get(subject):
            premise = self._premises[about[0]]
            if (start := self.start(premise.reference)) is not None:
                return result_of(start, premise)
        return None

    def chain(self, claim: Claim, subject: str) -> list[int]:
        """The premises behind `5+2`, or behind `5+2+1`, in order. Empty unless every number fits."""
        about = self._graph.about
        if subject not in about or not claim.operands:
            return []
        chain, left = [about[subject][0]], list(claim.operands[: len(self._premises) + 1])
        while (premise := self._premises[chain[-1]]).reference is not None:
            start, amount = self.start(premise.reference), operand(premise)
            if premise.relation == "twice" and left == [start, start]:
                return chain[::-1]
            if amount not in left:
                return []
            left.remove(amount)
            if left == [start]:
                return chain[::-1]
            if premise.reference not in about:
                return []
            chain.append(about[premise.reference][0])
            if len(left) == 1:
                return chain[::-1] if start is None and left[0] == self.derivable(premise.reference) else []
        return []

    def fits(self, claim: Claim, subject: str) -> bool:
        """Whether the subject's own premise accounts for a result."""
        return bool(self.chain(claim, subject)) if claim.operands else claim.value == self.derivable(subject)

    def fitting(self, claim: Claim) -> list[str]:
        """Everyone whose premise a calculation without a name could be."""
        return [
            premise.subject
            for number in claim.operands[:2]
            for premise in (self._premises[index] for index in self._graph.by_operand.get(number, ()))
            if (start := self.start(premise.reference)) is not None
            and claim.operands in ((start, number), (number, start))
            and (len(claim.operators) != 1 or _evaluate(claim) == result_of(start, premise))
        ]

    def take(self, claim: Claim, subject: str, index: int | None, amount: float | None) -> bool:
        """Record a subject's result, and return whether it is a slip. `amount` is the premise's, as copied."""
        expected = calculated = _evaluate(claim)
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


def _evaluate(claim: Claim) -> float | None:
    """The value of a claim's calculation. None if it has none, or if dropped brackets could change it."""
    if not claim.operands or (len(claim.operators) > 1 and claim.operators.strip("+")):
        return None
    if claim.operators.startswith("+"):
        return sum(claim.operands)
    left, right = claim.operands
    if claim.operators == "/":
        return left / right if right else None
    return left - right if claim.operators == "-" else left * right
