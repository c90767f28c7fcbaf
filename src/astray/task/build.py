"""From the shape of a graph to a problem with names, numbers and an order."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from astray.task.domain import Domain
from astray.task.domains import topics_of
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
        drawn = [("given" if parent is None else "link", 0) for parent in parents]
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
