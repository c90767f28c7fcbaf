"""This module indexes a problem, and the branches of one of its forks, for the questions that the readers ask."""

from functools import lru_cache

from astray.reading.name_finder import names_of
from astray.task.problem import Fork, Premise, Problem

SIGNS = {"more": "+", "fewer": "-", "twice": "*", "half": "/"}


def result_of(start: float, premise: Premise, amount: float | None = None) -> float:
    """Return what a relation gives from `start`. A reply may halve an odd number, so this never refuses."""
    if premise.relation in ("twice", "half"):
        return start * 2 if premise.relation == "twice" else start / 2
    amount = premise.amount if amount is None else amount
    return start + amount if premise.relation in ("more", "link") else start - amount


def operand(premise: Premise) -> int:
    """Return the number that a relation adds to a calculation."""
    return 2 if premise.relation in ("twice", "half") else premise.amount


class Graph:
    """This is a problem, indexed for the questions that the readers ask of it."""

    def __init__(self, problem: Problem) -> None:
        self.premises, self.goal = problem.premises, problem.goal
        self.solution = problem.solution()
        self.path = {self.premises[index].subject for index in self.solution}
        self.answer = 0.0
        for premise in (self.premises[index] for index in self.solution):
            self.answer = premise.amount if premise.reference is None else result_of(self.answer, premise)
        self.about: dict[str, list[int]] = {}
        """This maps each subject to its premises, with denials last."""
        self.needed = set(self.solution)
        self.following: dict[str | None, list[int]] = {}
        """This maps each subject to the relations that refer to it."""
        self.applying: dict[tuple[str | None, float | None], list[int]] = {}
        """This maps a subject and an amount to the relations that refer to that subject with that amount."""
        self.amount_of = [
            None if premise.reference is None else operand(premise) for premise in self.premises
        ]
        self.amounts: set[float] = {amount for amount in self.amount_of if amount is not None}
        self.path_amounts = {self.amount_of[index] for index in self.solution}
        self.stray_amounts = self.amounts - self.path_amounts
        self.given: dict[str, int] = {}
        """This maps a subject to the premise that states its value."""
        for index, premise in enumerate(self.premises):
            about = self.about.setdefault(premise.subject, [])
            about.insert(len(about) if premise.negated else 0, index)
            if premise.reference is not None:
                self.following.setdefault(premise.reference, []).append(index)
                self.applying.setdefault((premise.reference, operand(premise)), []).append(index)
            elif not premise.negated:
                self.given[premise.subject] = index
        self.names = names_of(problem)
        self.truth: dict[str, float] = {name: self.premises[i].amount for name, i in self.given.items()}
        """This maps everyone who has a value to that value."""
        self.depth = dict.fromkeys(self.truth, 0)
        reached = list(self.truth)
        for name in reached:
            for index in self.following.get(name, ()):
                premise = self.premises[index]
                subject = premise.subject
                if not premise.negated and subject not in self.truth and self.about[subject][0] == index:
                    self.truth[subject] = result_of(self.truth[name], premise)
                    self.depth[subject] = self.depth[name] + 1
                    reached.append(subject)
        self.strays: dict[float, list[str]] = {}
        """This maps a value to the subjects off the minimal solution that have it."""
        for name in self.truth.keys() - self.path:
            self.strays.setdefault(self.truth[name], []).append(name)

    def amount_in(self, subject: str) -> int:
        """Return the number in a subject's premise."""
        return operand(self.premises[self.about[subject][0]])

    def composes(self, subject: str, reference: str | None, amount: float | None) -> bool:
        """Return whether `subject = reference ± amount` is true across several premises, as a substitution has it."""
        if reference not in self.truth or self.depth.get(subject, 0) < self.depth[reference] + 2:
            return False
        return abs(self.truth[subject] - self.truth[reference]) == amount

    def premise_of(self, subject: str, reference: str | None, negated: bool) -> int | None:
        """Return the premise that ties the two, or with no reference the one that gives the subject a number."""
        fitting = [i for i in self.about.get(subject, ()) if self.premises[i].reference == reference]
        return next(
            (i for i in fitting if self.premises[i].negated == negated), fitting[0] if fitting else None
        )


@lru_cache(maxsize=64)
def graph_of(problem: Problem) -> Graph:
    return Graph(problem)


class ForkBranches:
    """These are the branches of a fork, with the values that working on them gives."""

    def __init__(self, problem: Problem, fork: Fork) -> None:
        graph = graph_of(problem)
        self.names, self.goal, self.counts = graph.names, problem.goal, problem.counts
        premises = {subject: problem.premises[about[0]] for subject, about in graph.about.items()}
        self.reference = {subject: premise.reference for subject, premise in premises.items()}
        self.references = {
            subject: {problem.premises[index].reference for index in about}
            for subject, about in graph.about.items()
        }
        """This maps each subject to all its references, of which there are several where routes join."""
        self.amount = {subject: operand(premise) for subject, premise in premises.items()}
        self.place = {name: place for place, name in enumerate(filter(self.reference.get, premises))}
        """This maps the subject of each relation to that relation's place among those of the context."""
        self.wrong = {problem.premises[i].subject: i != fork.right for i in (*fork.distractors, fork.right)}
        """This maps everyone on a branch to whether the branch is a distractor's."""
        self.heads = frozenset(self.wrong)
        self.head = {subject: subject for subject in self.heads}
        """This maps everyone on a branch to the first subject on that branch."""
        self.value = dict(graph.truth)
        """This maps each subject to its value.

        A denial counts as if it held, since a model that works on it takes it so.
        """
        self.calculated: dict[tuple[float, float], list[str]] = {}
        """This maps a reference's value and an amount to the subjects whose value that calculation gives."""
        below = list(self.wrong)
        for subject in below:
            if (start := self.value.get(self.reference[subject] or "")) is not None:
                self.value.setdefault(subject, result_of(start, premises[subject]))
                self.calculated.setdefault((start, self.amount[subject]), []).append(subject)
            for index in graph.following.get(subject, ()):
                if (child := problem.premises[index].subject) not in self.wrong:
                    self.wrong[child], self.head[child] = self.wrong[subject], self.head[subject]
                    below.append(child)

    def linked(self, one: str, other: str) -> str | None:
        """Return the subject of the premise that ties the two, if one does."""
        if other in self.references.get(one, ()):
            return one
        return other if one in self.references.get(other, ()) else None


@lru_cache(maxsize=64)
def branches_of(problem: Problem, fork: Fork) -> ForkBranches:
    return ForkBranches(problem, fork)
