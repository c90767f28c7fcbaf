"""This is ProsQA as it is written (Hao et al., Training Large Language Models to Reason in a Continuous Latent Space).

`Sally is a boompus. Every boompus is a terpus. … Is Sally a hilpus or terpus?` No sentence says where to start,
so a silent premise does. Its `amount` is the place of a premise about the wrong option, and its `wording` is 1
if the question names that option first.

Its graphs have several routes. Every step toward the goal is right, so a longer route is undistracted, but not
minimal.
"""

import re

from astray.errors import UsageError
from astray.task.domain import Domain
from astray.task.domains.logic import LOGIC
from astray.task.draw import Draw
from astray.task.problem import Answer, Premise, Problem

_OF_A_CATEGORY, _OF_A_PERSON = range(2)


class ProsQA(Domain):
    def options(self, problem: Problem) -> list[str]:
        start = problem.premises[-1]
        rival = problem.premises[start.amount].subject
        return [rival, problem.goal] if start.wording else [problem.goal, rival]

    def asked(self, problem: Problem) -> str:
        first, second = self.options(problem)
        return self.question.format(name=problem.premises[-1].subject, goal=first, rival=second)

    def answer(self, problem: Problem) -> Answer:
        return problem.goal

    def final_line(self, problem: Problem) -> str:
        return f"So {problem.premises[-1].subject} is a {problem.goal}."

    def template(self, premise: Premise) -> str:
        return super().template(_as_link(premise))

    def sentence(self, premise: Premise) -> str:
        return "" if premise.relation == "start" else super().sentence(premise)

    def opening(self, subject: str, value: int, problem: Problem) -> str:
        person = problem.premises[-1].subject
        return f"Start with {person}." if subject == person else f"{person} is a {subject}."

    def example(self, problem: Problem, draw: Draw) -> Problem:
        """Return a generated problem in ProsQA's form. The wrong option is a category that someone else belongs to."""
        taken = {premise.subject for premise in problem.premises}
        rival = draw.choice([name for name in self.names[:100] if name not in taken])
        premises = [
            one._replace(wording=_OF_A_CATEGORY) if one.reference else _about("Alex", one.subject)
            for one in problem.premises
        ]
        premises.insert(place := draw.integer(0, len(premises)), _about("Tom", rival))
        start = Premise("Alex", "start", place, wording=draw.integer(0, 1))
        return problem._replace(premises=(*premises, start))

    def _problem(self, premises: tuple[Premise, ...], question: re.Match[str]) -> Problem:
        options, subjects = question.group("goal", "rival"), [one.subject for one in premises]
        if not set(options) <= set(subjects):
            raise UsageError("The question names an option that no premise leads to.")
        person = question["name"]
        start = [Premise(person, "start", subjects.index(options[1 - at]), wording=at) for at in range(2)]
        asked = [Problem((*premises, start[at]), options[at], self.name) for at in range(2)]
        if len(solvable := [one for one in asked if person in one.steps_left()]) != 1:
            raise UsageError("The premises must lead to exactly one of the question's options.")
        return solvable[0]


def _about(person: str, category: str) -> Premise:
    return Premise(category, "link", reference=person, wording=_OF_A_PERSON)


def _as_link(premise: Premise) -> Premise:
    return _about(premise.subject, premise.subject) if premise.relation == "start" else premise


PROSQA = ProsQA(
    name="prosqa",
    instruction=(
        "Answer the question from the context in as few steps as you can. "
        "Write one step a line: something that you know, and the premise that uses it."
    ),
    names=LOGIC.names,
    premises={"link": ["Every {reference} is a {subject}", "{reference} is a {subject}"]},
    question="Is {name} a {goal} or {rival}?",
    step="{name} is a {reference}. {premise}.",
    conclusion="So {name} is a {answer}.",
)
