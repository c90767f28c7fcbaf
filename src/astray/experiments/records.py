"""A twin as the record that `astray generate` prints."""

from typing import Literal, NotRequired, TypedDict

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
    distance: NotRequired[int]


def record_of(twin: Twin) -> ProblemRecord:
    problem = twin.problem
    premises: list[PremiseRecord] = [
        {"text": sentence, "role": "filler"} for sentence in text.sentences(problem.premises, problem.topic)
    ]
    solution = problem.solution()
    for index in solution:
        premises[index]["role"] = "solution"
    for fork in twin.forks:
        for index in fork.distractors:
            premises[index]["role"] = "distractor"
    record: ProblemRecord = {
        "id": twin.id,
        "condition": twin.condition,
        "question": text.question(problem),
        "answer": problem.facts(solution)[problem.goal],
        "premises": premises,
        "problem": text.render(problem),
    }
    if len(twin.forks) == 1:
        record["distance"] = twin.forks[0].distance
    return record
