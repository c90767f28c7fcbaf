"""Problems and steps as text, each in its domain's words."""

from functools import lru_cache

from astray.task.domains import topic_named
from astray.task.phrases import ENGLISH
from astray.task.problem import Answer, Premise, Problem
from astray.task.words import WordProblem


# Twins repeat most of their sentences, so the last few hundred are worth keeping.
@lru_cache(maxsize=1024)
def sentence(premise: Premise, topic: str) -> str:
    return topic_named(topic).sentence(premise)


@lru_cache(maxsize=64)
def sentences(premises: tuple[Premise, ...], topic: str) -> tuple[str, ...]:
    return tuple([sentence(premise, topic) for premise in premises])


@lru_cache(maxsize=64)
def forms(premises: tuple[Premise, ...], topic: str) -> tuple[str, ...]:
    return topic_named(topic).forms(premises)


@lru_cache(maxsize=64)
def candidates(premises: tuple[Premise, ...], topic: str) -> tuple[tuple[str, ...], ...]:
    """Return the texts that are scored for each premise, which are its start in every form of the context."""
    domain, used = topic_named(topic), forms(premises, topic)
    return tuple([tuple([domain.candidate(premise, form) for form in used]) for premise in premises])


def candidate(premise: Premise, topic: str) -> str:
    """Return a premise's start in its own form."""
    domain = topic_named(topic)
    return domain.candidate(premise, domain.form(premise))


def question(problem: Problem) -> str:
    return topic_named(problem.topic).asked(problem)


def answer(problem: Problem | WordProblem) -> Answer | None:
    return topic_named(problem.topic).answer(problem) if isinstance(problem, Problem) else problem.answer


def render(problem: Problem | WordProblem, *, question_first: bool = False) -> str:
    """Return the context and the question, as a prompt shows them."""
    if isinstance(problem, Problem):
        said = sentences(problem.premises, problem.topic)
        return topic_named(problem.topic).posed(said, question(problem), question_first=question_first)
    context = f"{ENGLISH.context} {' '.join(problem.sentences)}"
    asked = f"{ENGLISH.question} {problem.question}"
    return f"{asked}\n{context}" if question_first else f"{context}\n{asked}"


def step_lines(problem: Problem, steps: list[int]) -> list[str]:
    """Write one line for each relation. The first premise is only the opening clause of the first line."""
    domain, known = topic_named(problem.topic), problem.facts(steps)
    return [domain.step_line(problem.premises[step], known, problem) for step in steps[1:]]


def solution_lines(problem: Problem) -> list[str]:
    """Write the minimal solution and its conclusion."""
    return [*step_lines(problem, problem.solution()), topic_named(problem.topic).final_line(problem)]


def forget() -> None:
    """Drop the kept sentences, after a topic has been replaced."""
    for kept in (sentence, sentences, forms, candidates):
        kept.cache_clear()
