"""This is the reasoning task of Aoki et al., section 2: premises, problems and their solutions.

A history is the sequence of steps taken so far. Each step is the index of a premise.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from astray.errors import UsageError

Arithmetic = Literal["value", "more", "fewer", "twice", "half"]
ARITHMETIC: tuple[Arithmetic, ...] = get_args(Arithmetic)
Relation = Literal[Arithmetic, "given", "link", "start"]
"""Without amounts, a subject is `given`, or has a `link` from another. A `start` is given, but by no sentence."""
Answer = float | str


class Premise(NamedTuple):
    """A premise is one sentence of the context. It gives a subject's value, or its relation to another subject."""

    subject: str
    relation: Relation
    amount: int = 0
    """It is zero for `twice` and `half`, and for a link."""
    reference: str | None = None
    negated: bool = False
    wording: int = 0
    """This picks one of the topic's sentences. Wording `~w`, which is negative, is wording `w` with a negated aside."""
    marked: bool = False
    """Whether it is the one among a fork's distractors that takes the cue. The text does not show it."""

    @property
    def has_aside(self) -> bool:
        return self.wording < 0

    def resolve(self, known: dict[str, int]) -> int | None:
        """Return the subject's value, or None if the premise is a denial or its reference is unknown."""
        if self.negated:
            return None
        if self.reference is None:
            return self.amount
        if self.reference not in known:
            return None
        return related(known[self.reference], self.relation, self.amount)


def related(value: int, relation: Relation, amount: int) -> int:
    """Return the value that stands in `relation` to `value`."""
    if relation in ("more", "link"):
        return value + amount
    if relation == "fewer":
        return value - amount
    if relation == "twice":
        return value * 2
    if value % 2:
        raise UsageError(f"Half of {value} is not a whole number. Use whole quantities only.")
    return value // 2


class Fork(NamedTuple):
    """At a fork, the right premise and the distractors all continue from the last known subject."""

    distance: int
    right: int
    distractors: tuple[int, ...]


class Problem(NamedTuple):
    """A problem has premises in context order, the goal that its question asks about, and a topic that words it."""

    premises: tuple[Premise, ...]
    goal: str
    topic: str

    @property
    def counts(self) -> bool:
        """Whether subjects have amounts. Without them, several routes may lead to one subject."""
        return not self.premises or self.premises[0].relation in ARITHMETIC

    def steps_left(self) -> dict[str, int]:
        """Return the fewest steps to the goal from each subject that leads there."""
        return {subject: left for subject, (left, _) in self._toward().items() if subject is not None}

    def _toward(self) -> dict[str | None, tuple[int, int]]:
        """Map each subject to the steps left from it and the first of them. `None` precedes every given subject."""
        leading: dict[str | None, list[int]] = {}
        for index, premise in enumerate(self.premises):
            if not premise.negated:
                leading.setdefault(premise.subject, []).append(index)
        toward: dict[str | None, tuple[int, int]] = {self.goal: (0, -1)}
        reached = list(toward)  # It grows during the loop, which makes this a breadth-first search.
        for subject in reached:
            for index in leading.get(subject, ()):
                if (reference := self.premises[index].reference) not in toward:
                    toward[reference] = toward[subject][0] + 1, index
                    reached.append(reference)
        return toward

    def solution(self) -> list[int]:
        """Return the minimal solution. With amounts it is unique, because one premise defines each subject."""
        return self._definitions() if self.counts else self._shortest_route()

    def _shortest_route(self) -> list[int]:
        toward = self._toward()
        if None not in toward:
            raise UsageError(f"The problem has no solution: no route leads to {self.goal}.")
        route = [toward[None][1]]
        while (subject := self.premises[route[-1]].subject) != self.goal:
            route.append(toward[subject][1])
        return route

    def _definitions(self) -> list[int]:
        """Walk back from the goal, through the one premise that defines each subject."""
        premises = self.premises
        stated = [(premise.subject, index) for index, premise in enumerate(premises) if not premise.negated]
        defining = dict(stated)
        counts = Counter(name for name, _ in stated) if len(defining) < len(stated) else {}
        path: list[int] = []
        subject: str | None = self.goal
        while subject is not None:
            step = defining.get(subject)
            if step is None or len(path) == len(premises):
                raise _unsolvable("no" if step is None else "a circular", subject)
            if counts and counts[subject] > 1:
                raise _unsolvable("more than one", subject)
            path.append(step)
            subject = premises[step].reference
        return path[::-1]

    def facts(self, history: Iterable[int]) -> dict[str, int]:
        """Return the values that are known after these steps."""
        known: dict[str, int] = {}
        if self.premises and self.premises[-1].relation == "start":
            known[self.premises[-1].subject] = 0
        for step in history:
            premise = self.premises[step]
            if (value := premise.resolve(known)) is not None:
                known[premise.subject] = value
        return known

    def answer(self) -> int:
        """Return the goal's amount. In a domain without amounts, `Domain.answer` gives the route."""
        return self.facts(self.solution())[self.goal]

    def distance(self, history: Iterable[int] = ()) -> int:
        """Return the fewest steps left to the answer after a history. The paper calls this g."""
        known = self.facts(history)
        if self.counts:
            return sum(self.premises[step].subject not in known for step in self.solution())
        return min(
            left for subject, (left, _) in self._toward().items() if subject is None or subject in known
        )

    def is_solution(self, history: Sequence[int]) -> bool:
        """Whether the last step states the answer."""
        if not history:
            return False
        last = self.premises[history[-1]]
        return last.subject == self.goal and last.resolve(self.facts(history[:-1])) is not None

    def forks(self, distances: Iterable[int]) -> tuple[Fork, ...]:
        """Return the fork that the minimal solution meets at each of these distances."""
        solution = self.solution()
        forks = []
        for distance in distances:
            right = solution[-distance]
            last, sound = self.premises[right].reference, self.right_beside(right)
            others = [i for i, p in enumerate(self.premises) if p.reference == last and i != right]
            forks.append(Fork(distance, right, tuple([index for index in others if index not in sound])))
        return tuple(forks)

    def right_beside(self, right: int) -> list[int]:
        """Return the other steps from the same subject after which the goal can still be reached."""
        if self.counts:
            return []
        last, left = self.premises[right].reference, self._toward()
        return [
            index
            for index, premise in enumerate(self.premises)
            if premise.reference == last
            and index != right
            and premise.subject in left
            and not premise.negated
        ]

    def renamed(self, names: dict[str, str]) -> "Problem":
        """Return the same problem with some subjects under new names."""
        premises = [
            p._replace(
                subject=names.get(p.subject, p.subject),
                reference=p.reference and names.get(p.reference, p.reference),
            )
            if p.subject in names or p.reference in names
            else p
            for p in self.premises
        ]
        return Problem(tuple(premises), names.get(self.goal, self.goal), self.topic)


def _unsolvable(fault: str, subject: str) -> UsageError:
    return UsageError(f"The problem has no unique solution: {fault} premise defines {subject}.")


class WordProblem(NamedTuple):
    """A word problem is written in free text, so its graph is unknown."""

    sentences: tuple[str, ...]
    question: str
    answer: float | None
    distractor: int | None = None
    """This is the index of the added sentence, if it is known."""
    numbers: tuple[str, ...] = ()
    """These numbers stand in the distractor and nowhere else, so a reply that has one took it from there."""
