"""This module writes twins as the records that `astray generate` prints and a run folder keeps."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.pool import AsyncResult
from typing import Any, Literal, NotRequired, TypedDict

from pydantic_core import to_json

from astray.experiments.base import Arm, Twin, WordTwin
from astray.task import text
from astray.task.domains import topic_named
from astray.task.domains.code import Code
from astray.task.domains.tools import has_tools, task_of, tools_of
from astray.task.problem import Answer, Fork, Problem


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
    task: NotRequired[str]
    tools: NotRequired[list[dict[str, Any]]]


def record_of(twin: Twin | WordTwin) -> ProblemRecord:
    """Return a twin as the record that `astray generate` prints."""
    return _of_graph(twin) if isinstance(twin, Twin) else _of_words(twin)


def _of_graph(twin: Twin) -> ProblemRecord:
    problem = twin.problem
    record: ProblemRecord = {
        "id": twin.id,
        "condition": twin.condition,
        "question": text.question(problem),
        "answer": text.answer(problem),
        "premises": with_roles(text.sentences(problem.premises, problem.topic), problem, twin.forks),
        "problem": text.render(problem),
    }
    if len(twin.forks) == 1:
        record["distance"] = twin.forks[0].distance
    if isinstance(domain := topic_named(problem.topic), Code):
        record["program"] = domain.program(problem)
    if has_tools(problem):
        record["task"], record["tools"] = task_of(problem), [tool.declaration for tool in tools_of(problem)]
    return record


def with_roles(sentences: Sequence[str], problem: Problem, forks: Sequence[Fork]) -> list[PremiseRecord]:
    """Return each sentence with the part that its premise plays."""
    rest: Literal["filler", "distractor"] = "filler" if forks else "distractor"
    premises: list[PremiseRecord] = [{"text": sentence, "role": rest} for sentence in sentences]
    if not problem.counts:
        left = problem.steps_left()
        for index, premise in enumerate(problem.premises):
            if premise.subject in left and not premise.negated:
                premises[index]["role"] = "filler"  # It is on another route.
    for index in problem.solution():
        premises[index]["role"] = "solution"
    for fork in forks:
        for index in fork.distractors:
            premises[index]["role"] = "distractor"
    return premises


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


_BYTES_A_CHUNK = 1_000_000
_FEWEST_SHARED_CHUNKS = 20
_MOST_WORKERS = 8

_arm: Arm


def json_lines(arms: Sequence[Arm]) -> Iterator[bytes]:
    """Yield the arms' problems as JSON Lines. A large set is made on every core, and comes out in order."""
    for arm in arms:
        size = max(1, _BYTES_A_CHUNK // len(_lines(arm, range(1))))
        chunks = [range(start, min(start + size, arm.n)) for start in range(0, arm.n, size)]
        # Workers must inherit the user's heuristics and domains, which takes a fork. That is safe on Linux.
        if sys.platform == "linux" and len(chunks) >= _FEWEST_SHARED_CHUNKS:
            yield from _in_parallel(arm, chunks, min(len(os.sched_getaffinity(0)), _MOST_WORKERS))
        else:
            yield from (_lines(arm, chunk) for chunk in chunks)


def _lines(arm: Arm, indices: range) -> bytes:
    return b"\n".join([*(to_json(record_of(twin)) for index in indices for twin in arm.twins(index)), b""])


def _in_parallel(arm: Arm, chunks: Sequence[range], workers: int) -> Iterator[bytes]:
    """Make the chunks in worker processes. Only a few are in flight, so that a slow reader does not fill the memory."""
    with multiprocessing.get_context("fork").Pool(workers, _adopt, (arm,)) as pool:
        flying: deque[AsyncResult[bytes]] = deque()
        for chunk in chunks:
            flying.append(pool.apply_async(_adopted_lines, (chunk,)))
            if len(flying) > 2 * workers:
                yield flying.popleft().get()
        yield from (one.get() for one in flying)


def _adopt(arm: Arm) -> None:
    global _arm
    _arm = arm
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.


def _adopted_lines(indices: range) -> bytes:
    return _lines(_arm, indices)
