"""Problems and steps as text."""

from functools import lru_cache

from astray.task.domains import topic_named
from astray.task.problem import Premise, Problem
from astray.task.words import WordProblem

ASIDE = ", but doesn't have a dog"
_EQUATIONS = {"more": "{}+{}", "fewer": "{}-{}", "twice": "{}*2", "half": "{}/2"}


def template(premise: Premise, topic: str) -> str:
    words = topic_named(topic).wordings(premise.relation)[max(premise.wording, ~premise.wording)]
    return words[premise.negated] + ASIDE * premise.has_aside


# Twins repeat most of their sentences, so the last few hundred are worth keeping.
@lru_cache(maxsize=1024)
def sentence(premise: Premise, topic: str) -> str:
    words = template(premise, topic)
    return words.format(subject=premise.subject, amount=premise.amount, reference=premise.reference) + "."


@lru_cache(maxsize=1024)
def verb(premise: Premise, topic: str) -> str:
    """The word after the subject."""
    return template(premise, topic).split(" ", 2)[1]


@lru_cache(maxsize=64)
def verbs(premises: tuple[Premise, ...], topic: str) -> tuple[str, ...]:
    return tuple(sorted({verb(premise, topic) for premise in premises}))


def candidate(subject: str, verb: str) -> str:
    """What is scored for a premise. It runs through the verb, because `Judy` is a prefix of `Judy's mother`."""
    return f" {subject} {verb}"


@lru_cache(maxsize=64)
def sentences(premises: tuple[Premise, ...], topic: str) -> tuple[str, ...]:
    return tuple([sentence(premise, topic) for premise in premises])


def question(problem: Problem) -> str:
    return topic_named(problem.topic).question.format(subject=problem.goal)


def render(problem: Problem | WordProblem, *, question_first: bool = False) -> str:
    if isinstance(problem, WordProblem):
        said, asked = problem.sentences, problem.question
    else:
        said, asked = sentences(problem.premises, problem.topic), question(problem)
    context, asked = f"Context: {' '.join(said)}", f"Question: {asked}"
    return f"{asked}\n{context}" if question_first else f"{context}\n{asked}"


def fact(subject: str, value: int | str, topic: str) -> str:
    return topic_named(topic).value[0][0].format(subject=subject, amount=value)


def opening(subject: str, value: int, topic: str) -> str:
    """The clause that starts a step from a known subject: `Peggy has 5 apples, and`."""
    return f"{fact(subject, value, topic)}, and"


def step_line(premise: Premise, known: dict[str, int], topic: str) -> str:
    """One written step for a relation whose reference is known."""
    assert premise.reference is not None
    start, result = known[premise.reference], premise.resolve(known)
    line = f"{opening(premise.reference, start, topic)} {sentence(premise, topic)}"
    if result is None:
        return line
    equation = _EQUATIONS[premise.relation].format(start, premise.amount)
    return f"{line} So, {fact(premise.subject, f'{equation}={result}', topic)}."


def solution_lines(problem: Problem) -> list[str]:
    """The minimal solution, one line a relation. The stated value is the first line's opening clause."""
    solution = problem.solution()
    known = problem.facts(solution)
    return [step_line(problem.premises[step], known, problem.topic) for step in solution[1:]]


def final_line(answer: int) -> str:
    return f"The final answer is {answer}."


def forget() -> None:
    """Drop the kept sentences, after a topic has been replaced."""
    for kept in (sentence, sentences, verb, verbs):
        kept.cache_clear()
