"""The records of `problems.jsonl`, a line for each twin.

A sweep's record has its twin's whole context. A search asks many twins of contexts that may have a thousand premises,
so it stores each context once: the `context` of a problem's first twin lists every sentence with its premise, and that
of any other twin has `[start, end]` for each run of premises that it shares with the first.

A search's record has `size`, `goal`, `topic` and `context` in place of `premises`, `problem` and `structure`. A
whole item of `context` is `[sentence, subject, relation, amount, reference, negated, wording, marked]`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from astray.experiments.base import Twin, Twins, WordTwin
from astray.experiments.records import record_of, with_roles
from astray.task import text
from astray.task.domains import restore, saved_form
from astray.task.problem import Fork, Premise, Problem, WordProblem

Record = dict[str, Any]


def records_of(twins: Twins, *, in_brief: bool) -> Iterator[Record]:
    """Yield the record of each twin of one problem."""
    places: dict[Premise, int] = {}
    for twin in twins:
        if in_brief and isinstance(twin, Twin):
            yield _brief_record(twin, places)
            places = places or {premise: place for place, premise in enumerate(twin.problem.premises)}
        else:
            yield {**record_of(twin), "forks": _forks(twin), "structure": _structure(twin.problem)}


def _brief_record(twin: Twin, places: dict[Premise, int]) -> Record:
    """`places` has those of the first twin's premises."""
    problem, context = twin.problem, list[list[Any]]()
    for premise in problem.premises:
        if (place := places.get(premise)) is None:
            context.append([text.sentence(premise, problem.topic), *premise])
        elif context and _is_run(context[-1]) and context[-1][1] == place:
            context[-1][1] += 1
        else:
            context.append([place, place + 1])
    return {
        "id": twin.id,
        "condition": twin.condition,
        "question": text.question(problem),
        "answer": text.answer(problem),
        "size": len(problem.premises),
        "forks": _forks(twin),
        "context": context,
        **_structure(problem, "premises"),
    }


def _is_run(item: Sequence[Any]) -> bool:
    return isinstance(item[0], int)


def _forks(twin: Twin | WordTwin) -> list[Record]:
    if isinstance(twin, WordTwin):
        return []
    return [fork._asdict() | {"forced": "".join(text.forced(twin.problem, fork))} for fork in twin.forks]


def _structure(problem: Problem | WordProblem, left_out: str = "") -> Record:
    saved = saved_form(problem.topic) if isinstance(problem, Problem) else None
    fields = {name: value for name, value in problem._asdict().items() if name != left_out}
    return fields | ({"domain": saved} if saved else {})


def problem_of(structure: Record) -> Problem | WordProblem:
    """Rebuild a problem from the `structure` of its whole record."""
    if "domain" in structure:
        restore(structure["topic"], structure["domain"])
    if "premises" in structure:
        premises = tuple(one if isinstance(one, Premise) else Premise(*one) for one in structure["premises"])
        return Problem(premises, structure["goal"], structure["topic"])
    return WordProblem(**structure)._replace(
        sentences=tuple(structure["sentences"]), numbers=tuple(structure["numbers"])
    )


def _contexts_in(records: Iterable[Record]) -> Iterator[tuple[Record, Sequence[str]]]:
    """Yield each record of one problem with its `structure`. A brief one comes with its sentences."""
    first: list[tuple[str, Premise]] = []
    for record in records:
        if "context" not in record:
            yield record, ()
            continue
        context: list[tuple[str, Premise]] = []
        for item in record["context"]:
            context += first[item[0] : item[1]] if _is_run(item) else [(item[0], Premise(*item[1:]))]
        first = first or context
        sentences, premises = zip(*context, strict=True)
        structure = {name: record[name] for name in ("goal", "topic", "domain") if name in record}
        yield record | {"structure": structure | {"premises": premises}}, sentences


def problems_in(records: Iterable[Record]) -> list[Problem | WordProblem]:
    """Return the twin's problem for each record of one problem."""
    return [problem_of(record["structure"]) for record, _ in _contexts_in(records)]


def in_full(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the records of one problem, each with its own `premises` and `structure`."""
    for record, sentences in _contexts_in(records):
        if sentences:
            problem = problem_of(record["structure"])
            assert isinstance(problem, Problem)
            forks = [
                Fork(one["distance"], one["right"], tuple(one["distractors"])) for one in record["forks"]
            ]
            record["premises"] = with_roles(sentences, problem, forks)
        yield record
