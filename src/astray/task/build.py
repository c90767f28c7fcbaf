"""From the shape of a graph to a problem with names, numbers and an order."""

from collections.abc import Collection, Sequence

from astray.task.domains import DOMAINS
from astray.task.draw import Draw
from astray.task.names import draw_names
from astray.task.problem import Premise, Problem, Relation, related
from astray.task.topic import Topic

SMALLEST = 2
"""No amount or value is below this, so that plurals are always right."""


def build(
    parents: Sequence[int | None],
    goal: int,
    *,
    inner: Collection[int] = (),
    domain: str,
    seed: int,
    index: int,
    purpose: str,
) -> tuple[Problem, list[str]]:
    """A shuffled problem whose node `i` refers to the earlier node `parents[i]`, and each node's name.

    The `inner` nodes never stand first or last, so that a cue can always move them outward.
    Names and order are the same in every domain.
    """
    layout = Draw(seed, index, f"{purpose}/layout")
    names = draw_names(len(parents), layout)
    first, last = layout.sample([node for node in range(len(parents)) if node not in inner], 2)
    middle = layout.shuffled([node for node in range(len(parents)) if node not in (first, last)])

    numbers = Draw(seed, index, f"{purpose}/numbers")
    topic = numbers.choice(DOMAINS[domain])
    premises: list[Premise] = []
    values: list[int] = []
    for name, parent in zip(names, parents, strict=True):
        relation: Relation
        if parent is None:
            relation, amount, reference = "value", numbers.integer(*topic.start), None
            values.append(amount)
        else:
            relation, amount = _draw_relation(values[parent], topic, numbers)
            reference = names[parent]
            values.append(related(values[parent], relation, amount))
        wording = numbers.integer(0, len(topic.wordings(relation)) - 1)
        premises.append(Premise(name, relation, amount, reference, False, wording))
    ordered = tuple(premises[node] for node in (first, *middle, last))
    return Problem(ordered, names[goal], topic.name), names


def _draw_relation(value: int, topic: Topic, draw: Draw) -> tuple[Relation, int]:
    """A relation to `value` whose result is whole and within the topic's range."""
    up, down = min(topic.largest_step, topic.ceiling - value), min(topic.largest_step, value // 2)
    options: list[tuple[Relation, int]] = []
    if up >= SMALLEST:
        options += [("more", up)] * 2
    if down >= SMALLEST:
        options += [("fewer", down)] * 2
    if topic.twice and value * 2 <= topic.ceiling:
        options.append(("twice", 0))
    if topic.half and value % 2 == 0 and value >= 2 * SMALLEST:
        options.append(("half", 0))
    relation, largest = draw.choice(options)
    return relation, draw.integer(SMALLEST, largest) if largest else 0
