"""The words around a problem."""

from collections.abc import Iterable

from astray.task.domains import topic_named
from astray.task.phrases import ENGLISH, Phrases
from astray.task.problem import Fork, Problem
from astray.task.remedies import Remedy
from astray.task.text import render, solution_lines, step_lines
from astray.task.words import WordProblem

WORD_INSTRUCTION = (
    'Work out the answer from the context, one step a line. End with "The final answer is" and the number.'
)


def phrases_of(problem: Problem | WordProblem | None) -> Phrases:
    return topic_named(problem.topic).words if isinstance(problem, Problem) else ENGLISH


def posed(problem: Problem | WordProblem, remedy: Remedy) -> str:
    """Return a problem as the user's turn, up to the heading of the answer."""
    return f"{render(problem, question_first=remedy.question_first)}\n{phrases_of(problem).answer}"


def worked(problems: Iterable[Problem], remedy: Remedy) -> str:
    """Write the problems as worked examples, each with its solution."""
    examples = []
    for problem in problems:
        search = [_search_line(problem)] if remedy.searches else []
        examples.append("\n".join([posed(problem, remedy), *search, *solution_lines(problem)]))
    return "\n\n".join(examples)


def _search_line(problem: Problem) -> str:
    *links, given = (problem.premises[step] for step in reversed(problem.solution()))
    words = phrases_of(problem)
    needs = "".join(words.search_link.format(subject=one.subject, reference=one.reference) for one in links)
    return words.search + needs + words.search_end.format(subject=given.subject)


def preamble(instruction: str, examples: str, remedy: Remedy, words: Phrases = ENGLISH) -> str:
    """Return all that comes before the problem in a prompt."""
    if remedy.advice:
        instruction += f" {getattr(words, remedy.advice)}"
    return "".join(f"{part}\n\n" for part in (instruction, examples) if part)


def forced(problem: Problem, fork: Fork) -> tuple[str, str]:
    """Return the right steps before the fork, each ending its line, and the next step's opening clause."""
    done = problem.solution()[: -fork.distance]
    last = problem.premises[done[-1]].subject
    opening = topic_named(problem.topic).opening(last, problem.facts(done)[last], problem)
    return "".join(line + "\n" for line in step_lines(problem, done)), opening


def next_step(problem: Problem, fork: Fork, remedy: Remedy, words: Phrases | None = None) -> str:
    """Return the user's turn for a model that cannot be given the start of its reply.

    `words` stand in for the domain's own phrases.
    """
    words = words or phrases_of(problem)
    steps = forced(problem, fork)[0]
    return asking_for_a_step(posed(problem, remedy), steps, remedy, words, given_line(problem))


def asking_for_a_step(problem: str, steps: str, remedy: Remedy, words: Phrases, given: str = "") -> str:
    """Join the problem, the steps that are done, and the request. Without steps, the `given` line is shown."""
    request = words.asking(first=not steps, searches=remedy.searches)
    return f"{problem}\n{steps}{request.replace('{given}', given)}"


def given_line(problem: Problem) -> str:
    """Return the start of a solution as a line of its own, such as `Peggy has 5 apples.`"""
    domain, given = topic_named(problem.topic), problem.premises[problem.solution()[0]]
    # ProsQA has no sentence for its start, so the opening of its first step stands in.
    return domain.sentence(given) or domain.opening(given.subject, given.amount, problem)


def new_problem(problem: Problem | WordProblem) -> tuple[str, ...]:
    """Return the stop strings that show that a reply has gone on to another problem.

    They match where one worked example ends and the next starts. A looser match would cut a reply that restates its
    own problem.
    """
    end = topic_named(problem.topic).conclusion[-1] if isinstance(problem, Problem) else "."
    words = phrases_of(problem)
    return f"{end}\n\n{words.context}", f"{end}\n\n{words.question}"
