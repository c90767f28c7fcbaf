"""A twin as the record that `astray generate` prints."""

from typing import Literal, NotRequired, TypedDict

from astray.experiments.twins import Twin, WordTwin
from astray.task import text
from astray.task.domains import topic_named
from astray.task.domains.code import Code
from astray.task.problem import Answer


class PremiseRecord(TypedDict):
    text: str
    role: Literal["solution", "distractor", "filler"]


class ProblemRecord(TypedDict):
    id: str
    condition: str
    question: str
    answer: Answer | None
    premises: list[PremiseRecord]
    problem: str
    distance: NotRequired[int]
    distractor_numbers: NotRequired[list[str]]
    program: NotRequired[str]


def record_of(twin: Twin | WordTwin) -> ProblemRecord:
    """Return a twin as the record that `astray generate` prints."""
    return _of_graph(twin) if isinstance(twin, Twin) else _of_words(twin)


def _of_graph(twin: Twin) -> ProblemRecord:
    problem = twin.problem
    rest: Literal["filler", "distractor"] = "filler" if twin.forks else "distractor"
    premises: list[PremiseRecord] = [
        {"text": sentence, "role": rest} for sentence in text.sentences(problem.premises, problem.topic)
    ]
    if not problem.counts:
        left = problem.steps_left()
        for index, premise in enumerate(problem.premises):
            if premise.subject in left and not premise.negated:
                premises[index]["role"] = "filler"  # It is on another route.
    for index in problem.solution():
        premises[index]["role"] = "solution"
    for fork in twin.forks:
        for index in fork.distractors:
            premises[index]["role"] = "distractor"
    record: ProblemRecord = {
        "id": twin.id,
        "condition": twin.condition,
        "question": text.question(problem),
        "answer": text.answer(problem),
        "premises": premises,
        "problem": text.render(problem),
    }
    if len(twin.forks) == 1:
        record["distance"] = twin.forks[0].distance
    if isinstance(domain := topic_named(problem.topic), Code):
        record["program"] = domain.program(problem)
    return record


def _of_words(twin: WordTwin) -> ProblemRecord:
    problem = twin.problem
    return {
        "id": twin.id,
        "condition": twin.condition,
        "question": problem.question,
        "answer": problem.answer,
        "premises": [
            {"text": sentence, "role": "distractor" if index == problem.distractor else "solution"}
            for index, sentence in enumerate(problem.sentences)
        ],
        "problem": text.render(problem),
        "distractor_numbers": list(problem.numbers),
    }
