"""A twin as the record that `astray generate` prints."""

from typing import Literal, TypedDict

from astray.experiments.design import Twin
from astray.task import text


class PremiseRecord(TypedDict):
    text: str
    role: Literal["solution", "distractor", "filler"]


class ProblemRecord(TypedDict):
    id: str
    condition: str
    question: str
    answer: int
    premises: list[PremiseRecord]
    problem: str


def record_of(twin: Twin) -> ProblemRecord:
    problem = twin.problem
    premises: list[PremiseRecord] = [
        {"text": text.sentence(premise, problem.topic), "role": "filler"} for premise in problem.premises
    ]
    for index in problem.solution():
        premises[index]["role"] = "solution"
    for fork in twin.forks:
        for index in fork.distractors:
            premises[index]["role"] = "distractor"
    return {
        "id": twin.id,
        "condition": twin.condition,
        "question": text.question(problem),
        "answer": problem.answer(),
        "premises": premises,
        "problem": text.render(problem),
    }
