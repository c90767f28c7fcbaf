"""The words around a problem."""

from collections.abc import Iterable

from astray.task import text
from astray.task.problem import Fork, Problem
from astray.task.remedies import Remedy
from astray.task.words import WordProblem

INSTRUCTION = (
    "Work out the answer from the context in as few steps as you can. "
    "Write one step a line: a value that you know, the premise that uses it, and the result."
)
WORD_INSTRUCTION = (
    'Work out the answer from the context, one step a line. End with "The final answer is" and the number.'
)
ANSWER = "Answer:"
SEARCH = "Search:"


def posed(problem: Problem | WordProblem, remedy: Remedy) -> str:
    return f"{text.render(problem, question_first=remedy.question_first)}\n{ANSWER}"


def worked(problems: Iterable[Problem], remedy: Remedy) -> str:
    examples = []
    for problem in problems:
        search = [_search_line(problem)] if remedy.searches else []
        lines = [
            posed(problem, remedy),
            *search,
            *text.solution_lines(problem),
            text.final_line(problem.answer()),
        ]
        examples.append("\n".join(lines))
    return "\n\n".join(examples)


def _search_line(problem: Problem) -> str:
    *links, given = (problem.premises[step] for step in reversed(problem.solution()))
    needs = "".join(f" {link.subject} depends on {link.reference}," for link in links)
    return f"{SEARCH}{needs} and {given.subject} is given."


def preamble(instruction: str, examples: str, remedy: Remedy) -> str:
    """All that comes before the problem."""
    instruction = f"{instruction} {remedy.advice}".rstrip()
    return "".join(f"{part}\n\n" for part in (instruction, examples) if part)


def forced(problem: Problem, fork: Fork) -> tuple[str, str]:
    """The right steps before the fork, each ending its line, and the next step's opening clause."""
    done = problem.solution()[: -fork.distance]
    known = problem.facts(done)
    lines = [text.step_line(problem.premises[step], known, problem.topic) + "\n" for step in done[1:]]
    last = problem.premises[done[-1]].subject
    return "".join(lines), text.opening(last, known[last], problem.topic)


def next_step(problem: Problem, fork: Fork, remedy: Remedy) -> str:
    """The user's turn for a model that cannot be given the start of its reply."""
    return asking_for_a_step(posed(problem, remedy), forced(problem, fork)[0], remedy)


def asking_for_a_step(problem: str, steps: str, remedy: Remedy) -> str:
    which = "next" if steps else "first"
    ask = (
        f"Search, and then write only the {which} step."
        if remedy.searches
        else f"Write only the {which} step."
    )
    return f"{problem}\n{steps}{ask}"
