"""This module turns a problem into text, and text back into a problem, in the words of the problem's domain.

It goes from sentences and steps to whole prompts, with their worked examples and remedies.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from astray.task.domain import ENGLISH, Phrases
from astray.task.domains import OUTSIDE, TOPICS, topic_named
from astray.task.domains.counting import Counting, read_counting
from astray.task.problem import Answer, Fork, Premise, Problem, WordProblem


# Twins repeat most of their sentences, so the latest are worth keeping.
@lru_cache(maxsize=2048)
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
    used = forms(premises, topic)
    return tuple([_in_forms(premise, used, topic) for premise in premises])


@lru_cache(maxsize=2048)
def _in_forms(premise: Premise, used: tuple[str, ...], topic: str) -> tuple[str, ...]:
    return tuple([topic_named(topic).candidate(premise, form) for form in used])


@lru_cache(maxsize=2048)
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
    for kept in (sentence, sentences, forms, candidates, _in_forms, candidate):
        kept.cache_clear()


NO_REMEDY = "none"


@dataclass(frozen=True)
class Remedy:
    """A remedy is a change to the prompt that may help a model to resist the cues."""

    advice: str = ""
    """This field of `Phrases` follows the instruction."""
    question_first: bool = False
    searches: bool = False
    """Answers open with a search from the goal. The model writes its own: a forced one would name the path."""


REMEDIES = {
    NO_REMEDY: Remedy(),
    "question-first": Remedy(question_first=True),
    "ignore-irrelevant": Remedy(advice="ignore"),
    "backward": Remedy(advice="backward", searches=True),
}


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


def direct_question(problem: Problem, fork: Fork, remedy: Remedy, words: Phrases) -> str:
    """Return the user's turn that asks which of the fork's subjects is needed."""
    return f"{posed(problem, remedy)}\n{forced(problem, fork)[0]}{direct_request(problem, fork, words)}"


def direct_request(problem: Problem, fork: Fork, words: Phrases) -> str:
    subjects = [problem.premises[index].subject for index in sorted([fork.right, *fork.distractors])]
    return words.direct.replace("{subjects}", words.direct_or.join(subjects))


def direct_form(topic: str) -> str:
    """Return the template of a reply to the direct question. Its full stop tells `Judy` from `Judy's son`."""
    return "{subject}" + (topic_named(topic).stop or ".")


def direct_candidates(premises: tuple[Premise, ...], topic: str) -> tuple[tuple[str, ...], ...]:
    """Return the text that is scored for each premise under the direct question."""
    domain, form = topic_named(topic), direct_form(topic)
    return tuple([(domain.candidate(premise, form),) for premise in premises])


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


def parse(text: str) -> Problem:
    """Read a problem back from its text, in any domain."""
    counting = [one for one in TOPICS.values() if isinstance(one, Counting)]
    return parse_worded(text) or read_counting(text, counting)


def parse_worded(text: str) -> Problem | None:
    """Read the last problem of a prompt, or return None unless it is in a domain that is not made of topics."""
    worded = (one for one in (*TOPICS.values(), *OUTSIDE.values()) if not isinstance(one, Counting))
    return next(filter(None, (domain.read(text) for domain in worded)), None)
