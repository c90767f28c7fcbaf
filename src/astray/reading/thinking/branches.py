"""The branches of a fork, and the values that working on them gives."""

from functools import lru_cache

from astray.reading.graph import graph_of, operand, result_of
from astray.task.problem import Fork, Problem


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
