"""Worked examples with the structure of the paper's, from our own generator."""

from astray.task.build import build
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.problem import Problem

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
