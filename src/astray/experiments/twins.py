"""Twins: one problem under each condition."""

from typing import NamedTuple

from pydantic import BaseModel, PrivateAttr

from astray.task.problem import Fork, Problem
from astray.task.words import WordProblem


class Twin(NamedTuple):
    """A twin is a problem under one condition. The model is asked at its forks, if it has any."""

    id: str
    condition: str
    problem: Problem
    forks: tuple[Fork, ...] = ()


class WordTwin(NamedTuple):
    """This is a word problem under one condition."""

    id: str
    condition: str
    problem: WordProblem


Twins = list[Twin] | list[WordTwin]


class Data(BaseModel):
    """These are problems from a file. Only their source is saved with the arm, since `problems.jsonl` holds them."""

    name: str
    sha256: str
    size: int
    left_out: dict[str, int]
    """This counts, for each reason, the file's problems that could not be used."""
    _problems: list[Twins] = PrivateAttr(default_factory=list)

    @classmethod
    def of(cls, name: str, sha256: str, problems: list[Twins], left_out: dict[str, int]) -> "Data":
        data = cls(name=name, sha256=sha256, size=len(problems), left_out=left_out)
        data._problems = problems
        return data

    def twins(self, index: int) -> Twins:
        return self._problems[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)
