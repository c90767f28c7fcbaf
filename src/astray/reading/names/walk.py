"""The steps that a reply has taken so far."""

from collections.abc import Sequence

from astray.reading.records import Step
from astray.task.domains import topic_named
from astray.task.problem import Problem


class Walk:
    """This holds the steps that a reply has taken so far, in a problem where several routes may lead to one subject."""

    def __init__(self, problem: Problem, history: Sequence[int]) -> None:
        self.problem, self.premises, self.domain = problem, problem.premises, topic_named(problem.topic)
        self.steps_left, self.left = problem.steps_left(), problem.distance(history)
        self.known = set(problem.facts(history))
        """These are the subjects that sound steps have led to."""
        self.reached = set(self.known)
        """These are the subjects that any step has led to, even an invented one."""
        self.route = list(problem.facts(history))
        """These are the subjects that were reached, in order."""
        self.steps: list[Step] = []
        self.stated: dict[int, None] = {}
        """These are the relations that the reply states, in order, whether or not it uses them."""
        self.concluded: list[int] = []
        """These are the relations whose result the reply draws."""
        self.unexplained: set[str] = set()
        """These are the subjects of which the reply claims something that no step accounts for."""
        self.values: dict[str, float] = dict(problem.facts(history))
        """These are the amounts that the reply believes."""
        self.linking = {(one.reference, one.subject): index for index, one in enumerate(self.premises)}
        self.about: dict[str, list[int]] = {}
        for index, premise in enumerate(self.premises):
            self.about.setdefault(premise.subject, []).append(index)

    def reference(self, index: int) -> str | None:
        return self.premises[index].reference

    def is_distractor(self, index: int) -> bool:
        return self.premises[index].negated or self.premises[index].subject not in self.steps_left

    def can_start_from(self, name: str | None) -> bool:
        return name is None or name in self.reached or (None, name) in self.linking

    def take(self, index: int | None, reference: str | None, subject: str, *, slip: bool = False) -> None:
        """Record a step.

        `index` is None for an invented premise. A step from a given subject uses that one's premise too.
        """
        if reference is not None and reference not in self.reached and (None, reference) in self.linking:
            self.take(self.linking[None, reference], None, reference)
        if (
            index is not None
            and not self.premises[index].negated
            and (reference is None or reference in self.known)
        ):
            self.known.add(subject)
            self.left = min(self.left, self.steps_left.get(subject, self.left))
        self.reached.add(subject)
        self.route.append(subject)
        self.unexplained.discard(subject)
        self.steps.append(Step(index, self.left, slip))
