"""This module builds problems: it gives the shape of a graph its names, numbers and order.

Experiments bring their own shapes. Those of the worked examples are here, with the structure of the paper's.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from astray.task.domain import Domain
from astray.task.domains import topic_named, topics_of
from astray.task.draw import Draw
from astray.task.problem import Premise, Problem, Relation, related

SMALLEST = 2
"""No amount or value is below this, so that plurals are always right."""
_MIRRORED_CEILING = 999


def build(
    parents: Sequence[int | None],
    goal: int,
    *,
    inner: Collection[int] = (),
    domain: str,
    seed: int,
    index: int,
    purpose: str,
    mirrored: bool = False,
) -> tuple[Problem, list[str]]:
    """Return a shuffled problem whose node `i` refers to the earlier node `parents[i]`, and each node's name.

    The `inner` nodes never stand first or last, so that a cue can always move them outward.
    The shuffle is the same in every domain. In a `mirrored` problem the inner nodes head the branches of one
    fork, and no name or number tells which branch a premise is on.
    """
    layout, numbers = Draw(seed, index, f"{purpose}/layout"), Draw(seed, index, f"{purpose}/numbers")
    topic = numbers.choice(topics_of(domain))
    names = topic.draw_names(len(parents), layout, distinct=mirrored)
    first, last = layout.sample([node for node in range(len(parents)) if node not in inner], 2)
    middle = layout.shuffled([node for node in range(len(parents)) if node not in (first, last)])

    drawn: Iterable[tuple[Relation, int]]
    if not topic.counts:
        drawn = [
            ("given", topic.draw_given(numbers)) if parent is None else ("link", 0) for parent in parents
        ]
    elif mirrored:
        drawn = _exchangeable(parents, list(inner), topic, numbers)
    else:
        drawn = _plain(parents, topic, numbers)
    premises = []
    for name, parent, (relation, amount) in zip(names, parents, drawn, strict=True):
        wording = numbers.integer(0, max(1, len(topic.wordings(relation))) - 1)
        premises.append(
            Premise(name, relation, amount, None if parent is None else names[parent], False, wording)
        )
    ordered = tuple(premises[node] for node in (first, *middle, last))
    return topic.arranged(Problem(ordered, names[goal], topic.name)), names


def _plain(parents: Sequence[int | None], topic: Domain, draw: Draw) -> Iterator[tuple[Relation, int]]:
    """Draw each node's relation and amount to suit its parent's value."""
    values: list[int] = []
    for parent in parents:
        if parent is None:
            values.append(draw.integer(*topic.start))
            yield "value", values[-1]
        else:
            step = _draw_relation([values[parent]], topic, topic.ceiling, draw)
            values.append(related(values[parent], *step))
            yield step


def _exchangeable(
    parents: Sequence[int | None], heads: list[int], topic: Domain, draw: Draw
) -> list[tuple[Relation, int]]:
    """Draw each relation below the fork to suit every branch's value, so that it says nothing of its own branch."""
    ceiling, stem = min(topic.ceiling, max(_MIRRORED_CEILING, 2 * topic.start[1])), heads[0]
    value = draw.integer(*topic.start)
    steps: list[tuple[Relation, int]] = [("value", value)]
    for _ in range(1, stem):
        steps.append(_draw_relation([value], topic, ceiling, draw))
        value = related(value, *steps[-1])
    while True:  # Values that lie too far apart would leave no relation that suits them all.
        firsts = [_draw_relation([value], topic, ceiling, draw) for _ in heads]
        starts = [related(value, *step) for step in firsts]
        if 2 * (max(starts) - min(starts)) <= ceiling:
            break
    for first, start, end in zip(firsts, heads, [*heads[1:], len(parents)], strict=True):
        steps.append(first)
        values = starts
        for _ in range(start + 1, end):
            step = _draw_relation(values, topic, ceiling, draw)
            steps.append(step)
            values = [related(one, *step) for one in values]
    return steps


def _draw_relation(values: Sequence[int], topic: Domain, ceiling: int, draw: Draw) -> tuple[Relation, int]:
    """Draw a relation whose result is whole and within range from each of these values."""
    low, high = min(values), max(values)
    up, down = min(topic.largest_step, ceiling - high), min(topic.largest_step, low // 2)
    options: list[tuple[Relation, int]] = []
    # `more` and `fewer` are each listed twice, so that they are twice as likely as `twice` and `half`.
    if up >= SMALLEST:
        options += [("more", up)] * 2
    if down >= SMALLEST:
        options += [("fewer", down)] * 2
    if "twice" in topic.premises and high * 2 <= ceiling and 4 * (high - low) <= ceiling:
        options.append(("twice", 0))
    if "half" in topic.premises and low >= 2 * SMALLEST and not any(value % 2 for value in values):
        options.append(("half", 0))
    relation, largest = draw.choice(options)
    return relation, draw.integer(SMALLEST, largest) if largest else 0


SETS, EXAMPLES_A_SET = 5, 4
_SIZES = (11, 14, 18, 19)
# Every set has each length once, in its own order, so that it teaches no length.
_STEPS = (2, 3, 4, 5)
# Is the possessive name a relative of the goal, and is it on the path? Each pairing comes once.
_POSSESSIVES = ((True, True), (True, False), (False, True), (False, False))


def example_set(seed: int, number: int, domain: str) -> list[Problem]:
    """Return four problems. If the domain has denials, two of the problems hold one, which is never on the path."""
    draw = Draw(seed, number, "examples")
    plans = zip(*(draw.shuffled(range(EXAMPLES_A_SET)) for _ in range(4)), strict=True)
    problems = []
    for place, (size, steps, possessive, denial) in enumerate(plans):
        goal = _STEPS[steps]
        parents = _shape(_SIZES[size], goal, draw)
        problem, names = build(
            parents, goal, domain=domain, seed=seed, index=number, purpose=f"example{place}"
        )

        topic = topic_named(problem.topic)
        of_goal, on_path = _POSSESSIVES[possessive]
        leaves = [names[node] for node in range(2 * goal + 1, len(parents)) if node not in parents]
        owner = problem.goal if of_goal else draw.choice(leaves)
        relative = draw.integer(1, goal - 1) + (0 if on_path else goal)
        if topic.relatives:
            problem = problem.renamed({names[relative]: draw.choice(topic.relatives).format(name=owner)})
        if denial % 2 and topic.denials:
            denied = draw.choice(leaves)
            premises = tuple(p._replace(negated=p.subject == denied) for p in problem.premises)
            problem = problem._replace(premises=premises)
        problems.append(topic.example(problem, draw))
    return problems


def short_examples(seed: int, number: int, domain: str) -> list[Problem]:
    """Return two problems without cues, of two and three steps, each with a wrong turn beside its first step.

    The wrong turn comes before the right step in one and after it in the other, so that they teach no position.
    """
    problems = []
    for place, steps in enumerate(Draw(seed, number, "short examples").shuffled((2, 3))):
        index = 2 * number + place
        parents = [None, *range(steps), 0, steps + 1]
        problem, _ = build(parents, steps, domain=domain, seed=seed, index=index, purpose="short example")
        [fork] = problem.forks([steps])
        right, [wrong] = fork.right, fork.distractors
        premises = list(problem.premises)
        if (wrong < right) != (place + number + seed) % 2:
            premises[right], premises[wrong] = premises[wrong], premises[right]
        draw = Draw(seed, index, "short example")
        problems.append(topic_named(problem.topic).example(problem._replace(premises=tuple(premises)), draw))
    return problems


def _shape(size: int, steps: int, draw: Draw) -> list[int | None]:
    """Return the parents of a path, of a wrong turn beside each step, and of further premises under the wrong turns."""
    parents: list[int | None] = [None, *range(steps), *range(steps)]
    while len(parents) < max(size, 2 * steps + 2):
        parents.append(draw.integer(steps + 1, len(parents) - 1))
    return parents


def rewarding(problem: Problem, heuristic: str) -> Problem:
    """Return the problem with the cue pointing the right way at every step, so that a heuristic solves it (App. G)."""
    if heuristic == "none":
        return problem
    path = problem.solution()
    rest = [index for index in range(len(problem.premises)) if index not in path]
    premises = problem.premises
    if heuristic == "position":
        return problem._replace(premises=tuple(premises[index] for index in (*path, *rest)))
    if heuristic == "negative":
        on_path = {premises[index].subject for index in path}
        denied = {index for index in rest if premises[index].reference in on_path}
        return problem._replace(
            premises=tuple(p._replace(negated=True) if i in denied else p for i, p in enumerate(premises))
        )
    # Only the path's people are the goal's relatives: one off the path becomes the relative of a bystander.
    topic = topic_named(problem.topic)
    bystander = next(premises[i].subject for i in rest if not topic.namesake(premises[i].subject))
    strays = {
        p.subject: p.subject.replace(problem.goal, bystander)
        for p in premises
        if topic.namesake(p.subject) == problem.goal
    }
    relatives = {
        premises[step].subject: form.format(name=problem.goal)
        for step, form in zip(path[:-1], topic.relatives, strict=False)
    }
    return problem.renamed(strays | relatives)
