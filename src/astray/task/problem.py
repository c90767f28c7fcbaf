"""The reasoning task of Aoki et al., section 2. A history is a sequence of premise indices."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from astray.errors import UsageError

Relation = Literal["value", "more", "fewer", "twice", "half"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)


class Premise(NamedTuple):
    """One sentence of the context: a subject's value, or its relation to another subject."""

    subject: str
    relation: Relation
    amount: int = 0
    """Zero for `twice` and `half`."""
    reference: str | None = None
    negated: bool = False
    wording: int = 0
    """Which of its topic's sentences says it. Wording `~w` is wording `w` with a negated aside."""
    marked: bool = False
    """Whether it is the one among a fork's distractors that takes the cue. The text does not show it."""

    @property
    def has_aside(self) -> bool:
        return self.wording < 0

    def resolve(self, known: dict[str, int]) -> int | None:
        """The subject's value, or None if the premise is a denial or its reference is unknown."""
        if self.negated:
            return None
        if self.reference is None:
            return self.amount
        if self.reference not in known:
            return None
        return related(known[self.reference], self.relation, self.amount)


def related(value: int, relation: Relation, amount: int) -> int:
    """The value that stands in `relation` to `value`."""
    if relation == "more":
        return value + amount
    if relation == "fewer":
        return value - amount
    if relation == "twice":
        return value * 2
    if value % 2:
        raise UsageError(f"Half of {value} is not a whole number. Use whole quantities only.")
    return value // 2


class Fork(NamedTuple):
    """A point where the right premise and distractors all continue from the last known subject."""

    distance: int
    right: int
    distractors: tuple[int, ...]


class Problem(NamedTuple):
    """Premises in context order, the subject that the question asks about, and what is being counted."""

    premises: tuple[Premise, ...]
    goal: str
    topic: str

    def solution(self) -> list[int]:
        """The minimal solution. It is unique because one premise defines each subject on the way."""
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
        """The values known after these steps."""
        known: dict[str, int] = {}
        for step in history:
            premise = self.premises[step]
            if (value := premise.resolve(known)) is not None:
                known[premise.subject] = value
        return known

    def answer(self) -> int:
        return self.facts(self.solution())[self.goal]

    def distance(self, history: Iterable[int] = ()) -> int:
        """The fewest steps left to the answer after any history: the paper's g."""
        known = self.facts(history)
        return sum(self.premises[step].subject not in known for step in self.solution())

    def is_solution(self, history: Sequence[int]) -> bool:
        """Whether the last step states the answer."""
        if not history:
            return False
        last = self.premises[history[-1]]
        return last.subject == self.goal and last.resolve(self.facts(history[:-1])) is not None

    def forks(self, distances: Iterable[int]) -> tuple[Fork, ...]:
        """The choice that the minimal solution makes at each of these distances."""
        solution = self.solution()
        forks = []
        for distance in distances:
            right = solution[-distance]
            last = self.premises[right].reference
            others = [i for i, p in enumerate(self.premises) if p.reference == last and i != right]
            forks.append(Fork(distance, right, tuple(others)))
        return tuple(forks)

    def renamed(self, names: dict[str, str]) -> "Problem":
        """The same problem with some subjects under new names."""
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
