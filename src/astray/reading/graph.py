"""A problem, indexed for the questions that the reader asks of it."""

from functools import lru_cache

from astray.reading.people import People
from astray.task.problem import Premise, Problem


def result_of(start: float, premise: Premise, amount: float | None = None) -> float:
    """What a relation gives from `start`. A reply may halve an odd number, so this never refuses."""
    if premise.relation in ("twice", "half"):
        return start * 2 if premise.relation == "twice" else start / 2
    amount = premise.amount if amount is None else amount
    return start + amount if premise.relation == "more" else start - amount


def operand(premise: Premise) -> int:
    """The number that a relation adds to a calculation."""
    return 2 if premise.relation in ("twice", "half") else premise.amount


class Graph:
    def __init__(self, problem: Problem) -> None:
        self.premises, self.goal = problem.premises, problem.goal
        self.solution = problem.solution()
        self.path = {self.premises[index].subject for index in self.solution}
        self.answer = 0.0
        for premise in (self.premises[index] for index in self.solution):
            self.answer = premise.amount if premise.reference is None else result_of(self.answer, premise)
        self.about: dict[str, list[int]] = {}
        """Each subject's premises, denials last."""
        self.by_operand: dict[float, list[int]] = {}
        self.given: dict[str, int] = {}
        """The premise that states a subject's value."""
        references = []
        for index, premise in enumerate(self.premises):
            about = self.about.setdefault(premise.subject, [])
            about.insert(len(about) if premise.negated else 0, index)
            if premise.reference is not None:
                references.append(premise.reference)
                self.by_operand.setdefault(operand(premise), []).append(index)
            elif not premise.negated:
                self.given[premise.subject] = index
        self.people = People([*self.about, *references])

    def premise_of(self, subject: str, reference: str | None, negated: bool) -> int | None:
        """The premise that ties the two, or with no reference the one that gives the subject a number."""
        fitting = [i for i in self.about.get(subject, ()) if self.premises[i].reference == reference]
        return next(
            (i for i in fitting if self.premises[i].negated == negated), fitting[0] if fitting else None
        )


@lru_cache(maxsize=64)
def graph_of(problem: Problem) -> Graph:
    return Graph(problem)
