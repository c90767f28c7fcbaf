"""For any generated problem and any supported style, a rendered solution reads back as its steps."""

import json
import random
from typing import NamedTuple

import pytest

from astray.experiments.base import Arm
from astray.reading.graph import SIGNS, operand
from astray.reading.name_finder import abbreviates
from astray.reading.solutions import read_next, read_solution
from astray.task import text
from astray.task.build import build
from astray.task.domains import topic_named


class Move(NamedTuple):
    subject: str
    reference: str
    start: int
    sign: str
    amount: int
    value: int
    line: str

    @property
    def change(self):
        return f"{self.sign} {self.amount}"


def snake(name):
    return name.lower().replace("'", "").replace(" ", "_")


def initials(name):
    return "".join(part[0] for part in name.split()).upper()


def lines(first, each, last=""):
    """A style with a first line for the stated value, and a line for each move."""

    def render(root, start, moves):
        rows = [each(move, place) for place, move in enumerate(moves, 1)]
        return "\n".join([first(root, start), *rows, last])

    return render


def running(root, start, moves):
    rows, last = [f"Start with {start}"], root
    for move in moves:
        back = "" if move.reference == last else f"back to {move.start}, "
        rows.append(f"{back}{move.change} gives {move.value}")
        last = move.subject
    return ", then ".join(rows) + "."


def substitution(root, start, moves):
    """Each branch as one formula, from its end back to the stated value."""
    by_subject, said = {move.subject: move for move in moves}, []
    for end in (move for move in moves if all(other.reference != move.subject for other in moves)):
        forms, formula, name = [], "@", end.subject
        while name != root:
            move = by_subject[name]
            formula, name = formula.replace("@", f"(@ {move.change})"), move.reference
            forms.append(formula.replace("@", name))
        said.append(" = ".join([end.subject, *forms[:3], formula.replace("@", str(start)), str(end.value)]))
    return "\n".join(said)


NAMED = {
    "prose": lambda root, start, moves: "\n".join(move.line for move in moves),
    "equations": lines(
        lambda root, start: f"{root} = {start}",
        lambda m, _: f"{m.subject} = {m.reference} {m.change} = {m.start} {m.change} = {m.value}",
    ),
    "latex": lines(
        lambda root, start: rf"\begin{{aligned}} \text{{{root}}} &= {start} \\",
        lambda m, _: rf"\text{{{m.subject}}} &= {m.start} {m.change} = {m.value} \\".replace("*", r"\times"),
        r"\end{aligned}",
    ),
    "table of relations": lines(
        lambda root, start: f"| Person | Relation | Value |\n|---|---|---|\n| {root} | given | {start} |",
        lambda m, _: f"| {m.subject} | {m.reference} {m.change} | {m.value} |",
    ),
    "numbered table": lines(
        lambda root, start: (
            f"| # | Who | From | Change | Value |\n|--|--|--|--|--|\n| 0 | {root} | | | {start} |"
        ),
        lambda m, n: f"| {n} | {m.subject} | {m.reference} | {m.sign}{m.amount} | **{m.value}** |",
    ),
    "table of values": lines(
        lambda root, start: f"| {root} | {start} |", lambda m, _: f"| {m.subject} | {m.value} |"
    ),
    "code": lines(
        lambda root, start: f"```python\n{snake(root)} = {start}",
        lambda m, _: f"{snake(m.subject)} = {snake(m.reference)} {m.change}",
        "```",
    ),
    "dictionary": lines(
        lambda root, start: f'```python\nn = {{"{root}": {start}}}',
        lambda m, _: f'n["{m.subject}"] = n["{m.reference}"] {m.change}  # {m.value}',
        "```",
    ),
    "json": lambda root, start, moves: json.dumps({root: start} | {m.subject: m.value for m in moves}),
    "arrows": lambda root, start, moves: " → ".join(
        [f"{root} ({start})", *(f"{move.subject} ({move.value})" for move in moves)]
    ),
    "named running total": lines(
        lambda root, start: f"Start with {root}'s {start}.",
        lambda m, _: f"{m.sign.replace('*', '×')}{m.amount} ({m.subject}) → {m.value}",
    ),
}
UNNAMED = {
    "initials": lines(
        lambda root, start: f"{initials(root)} = {start}",
        lambda m, _: f"{initials(m.subject)} = {initials(m.reference)} {m.change} = {m.value}",
    ),
    "sums": lines(lambda root, start: "", lambda m, _: f"{m.start} {m.change} = {m.value}"),
    "running total": running,
    "substitution": substitution,
}
STYLES = NAMED | UNNAMED


def rendered(style, problem, walk):
    known, moves = problem.facts([*problem.solution(), *walk]), []
    for premise in (problem.premises[index] for index in walk[1:]):
        numbers = known[premise.reference], SIGNS[premise.relation], operand(premise), known[premise.subject]
        line = topic_named(problem.topic).step_line(premise, known, problem)
        moves.append(Move(premise.subject, premise.reference, *numbers, line))
    root = problem.premises[walk[0]]
    return STYLES[style](root.subject, known[root.subject], moves)


def with_asides(problem, draw):
    marked = (one._replace(wording=~one.wording) if draw.random() < 0.3 else one for one in problem.premises)
    return problem._replace(premises=tuple(marked))


def deep(distance, domain, index):
    """A fork after the stated value, with two branches of this length."""
    parents = [None, 0, *range(1, distance), 0, *range(distance + 1, 2 * distance)]
    inner = [1, distance + 1]
    return build(
        parents, distance, inner=inner, domain=domain, seed=0, index=index, purpose="t", mirrored=True
    )[0]


def problems(domain):
    for experiment in ("chain", "stepwise", "horizon"):
        arm = Arm(experiment=experiment, n=4, domain=domain, max_distance=3)
        yield from (twin.problem for index in range(arm.n) for twin in arm.twins(index)[:4])
    distances = (8, 40, 500) if domain == "apples" else (8, 40)
    yield from (deep(distance, domain, distance) for distance in distances)


def ends_in_a_tie(problem, style):
    """Whether someone else has the goal's relation, and the style writes too little of a name to tell the two apart."""
    goal = problem.premises[problem.solution()[-1]]
    others = [one.subject for one in problem.premises if one != goal and one[1:4] == goal[1:4]]
    if style == "initials":
        return any(abbreviates(goal.subject[0], other) for other in others)
    return bool(others) and style not in NAMED


def wrong_turns(problem, style):
    """The distractors beside the path. Without names, one with the same result as its rival cannot be told."""
    path = problem.solution()
    known = problem.facts(path)
    for place, rival in enumerate(path[1:], 1):
        right = problem.premises[rival]
        for index, premise in enumerate(problem.premises):
            beside = index != rival and premise.reference == right.reference and not premise.negated
            if beside and (style in NAMED or premise.resolve(known) != known[right.subject]):
                yield place, index


@pytest.mark.parametrize("domain", ["apples", "natural"])
@pytest.mark.parametrize("style", STYLES)
def test_a_rendered_solution_reads_back(style, domain):
    draw = random.Random(f"{style}/{domain}")
    for plain in problems(domain):
        problem = with_asides(plain, draw)
        path, turns = problem.solution(), list(wrong_turns(problem, style))
        walks = [path]
        if turns:
            place, index = draw.choice(turns)
            walks.append([*path[:place], index, *path[place:]])
            for pick in (index, path[place]):
                # Without names, forced steps that are written again could be new ones from an equal value.
                again = 0 if style in NAMED else place - 1
                reply = rendered(style, problem, [*path[again:place], pick])
                step = read_next(reply, "stop", problem, path[:place], skip_repeats=True)
                assert step == ("ok", pick), reply[:600]
        for walk in walks:
            reply = f"{rendered(style, problem, walk)}\n\n**Answer: {problem.answer()}**"
            reading = read_solution(reply, "stop", problem)
            if reading.distracted is None or len(reading.steps) < len(walk):
                # No later step can settle a tie at the last fork.
                assert ends_in_a_tie(problem, style), reply[:600]
                assert [step.premise for step in reading.steps] == walk[:-1]
                continue
            assert [(step.premise, step.slip) for step in reading.steps] == [(i, False) for i in walk], reply[
                :600
            ]
            assert (reading.distracted, reading.answer) == (walk != path, problem.answer()), reply[:600]


@pytest.mark.parametrize("domain", ["apples", "natural"])
def test_chance_numbers_make_no_steps_among_a_thousand_premises(domain):
    problem, draw = deep(500, domain, 0), random.Random(0)
    root = problem.premises[problem.solution()[0]]
    replies = [
        ", ".join(map(str, range(1, 1000))),
        "\n".join(f"Part {n} took {draw.randrange(500)} seconds." for n in range(1000)),
        " ".join(text.sentences(problem.premises, problem.topic)),
        "\n".join(
            f"{one.subject} = {one.reference} {SIGNS[one.relation]} {operand(one)}"
            for one in problem.premises
            if one.reference
        ),
    ]
    for reply in replies:
        whole = f"{root.subject}: {root.amount}\n{reply}\nAnswer: {problem.answer()}"
        reading = read_solution(whole, "stop", problem)
        assert {step.premise for step in reading.steps} <= {problem.solution()[0]}, reply[:80]
        assert reading.distracted is None


@pytest.mark.parametrize("style", ["running total", "table of relations", "initials"])
def test_a_solution_that_skips_ahead_is_not_filled_in(style):
    problem = deep(500, "apples", 0)
    walk = problem.solution()[:300]
    reply = f"{rendered(style, problem, walk)}\nAnd so on.\n{problem.goal} = {problem.answer()}"
    reading = read_solution(reply, "stop", problem)
    assert [step.premise for step in reading.steps] == walk
    assert (reading.distracted, reading.minimal, reading.answer) == (None, None, problem.answer())
