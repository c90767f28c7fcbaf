"""The twin with another goal, and the alignment of two twins' tokens."""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import chain, pairwise
from typing import NamedTuple

from astray.experiments.trials import Trial
from astray.mechanisms.places import Layout
from astray.task.problem import Problem


class Block(NamedTuple):
    """Positions that stand for each other: one equal token, or a stretch that differs, of any two lengths."""

    own: range
    twin: range
    differs: bool


def with_other_goal(trial: Trial) -> Problem:
    """The same context, asking as far down a distractor's branch as the goal is, or as far as it goes."""
    problem, (distance, _, distractors) = trial.twin.problem, trial.fork
    level = [problem.premises[index].subject for index in distractors]
    for _ in range(distance - 1):
        level = [one.subject for one in problem.premises if one.reference in level] or level
    return problem._replace(goal=level[0])


def aligned(own: Layout, twin: Layout) -> list[Block]:
    """Blocks that cover both texts in order. Sentences are matched first, so one that moved stays whole."""
    layouts = own, twin
    cuts = [
        [0, *(one.start for one in each.premises), each.after_context, len(each.tokens)] for each in layouts
    ]
    mine, theirs = (
        [each.tokens[low:high] for low, high in pairwise(at)] for each, at in zip(layouts, cuts, strict=True)
    )
    blocks: list[Block] = []
    for kind, i, end_i, j, end_j in SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes():
        here, there = range(cuts[0][i], cuts[0][end_i]), range(cuts[1][j], cuts[1][end_j])
        if kind == "equal":
            blocks += _equal(here, there)
        elif end_i - i != end_j - j:
            blocks.append(Block(here, there, differs=True))
        else:
            for a, b in zip(range(i, end_i), range(j, end_j), strict=True):
                blocks += _within(mine[a], theirs[b], cuts[0][a], cuts[1][b])
    return blocks


def _equal(here: range, there: range) -> Iterator[Block]:
    return (Block(range(a, a + 1), range(b, b + 1), differs=False) for a, b in zip(here, there, strict=True))


def _within(mine: tuple[int, ...], theirs: tuple[int, ...], at: int, twin_at: int) -> Iterator[Block]:
    for kind, i, end_i, j, end_j in SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes():
        here, there = range(at + i, at + end_i), range(twin_at + j, twin_at + end_j)
        yield from _equal(here, there) if kind == "equal" else [Block(here, there, differs=True)]


def spliced(blocks: list[Block], taken: Collection[int], own: list[int], twin: list[int]) -> list[int]:
    """The slots of the own text, with the twin's in the blocks that are `taken`."""
    return list(
        chain.from_iterable(
            (twin[at] for at in block.twin) if place in taken else (own[at] for at in block.own)
            for place, block in enumerate(blocks)
        )
    )
