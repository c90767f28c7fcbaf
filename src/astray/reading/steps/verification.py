"""Filters out the claims that only verify a solved goal, which are neither steps nor answers."""

from astray.reading.asides import CHECK, CORRECTION, may_check
from astray.reading.graph import Graph, operand, result_of
from astray.reading.steps.claims import Claim, ParsedSentence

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
