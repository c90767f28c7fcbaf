"""The twin with another goal, and the alignment of two twins' tokens."""

from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

from astray.mechanisms.positions import TokenLayout
from astray.task.problem import Problem
from astray.trials.requests import ForkTrial


class TokenBlock(NamedTuple):
    """This pairs positions that stand for each other: one equal token, or stretches of any two lengths that differ."""

    own: range
    twin: range
    differs: bool


def with_other_goal(trial: ForkTrial) -> Problem:
    """Return the same context, asking as far down a distractor's branch as the goal is, or as far as it goes."""
    problem, (distance, _, distractors) = trial.twin.problem, trial.fork
    level = [problem.premises[index].subject for index in distractors]
    for _ in range(distance - 1):
        level = [one.subject for one in problem.premises if one.reference in level] or level
    return problem._replace(goal=level[0])


def aligned(own: TokenLayout, twin: TokenLayout, cued: Collection[int] = ()) -> list[TokenBlock]:
    """Return the blocks that cover both texts in order. The last is the deciding position.

    Sentences are matched first, so one that moved stays whole. They are matched by their words, because the
    last one's full stop may share a token with the line break. If two changed places, the `cued` one moved.
    """
    mine, theirs = (
        [0, *(one.start for one in each.premises), each.after_context, len(each.tokens) - 1]
        for each in (own, twin)
    )

    def part(a: int, b: int) -> Iterator[TokenBlock]:
        return _token_blocks(
            own.tokens[mine[a] : mine[a + 1]], twin.tokens[theirs[b] : theirs[b + 1]], mine[a], theirs[b]
        )

    shared, movable = set(own.sentences) & set(twin.sentences), {own.sentences[at] for at in cued}
    matcher = SequenceMatcher(movable.__contains__, own.sentences, twin.sentences, autojunk=False)
    blocks = list(part(0, 0))
    for kind, i, end_i, j, end_j in matcher.get_opcodes():
        moved = shared.intersection(own.sentences[i:end_i] + twin.sentences[j:end_j])
        if kind == "equal" or (end_i - i == end_j - j and not moved):
            for step in range(1, end_i - i + 1):
                blocks += part(i + step, j + step)
        else:
            here, there = range(mine[i + 1], mine[end_i + 1]), range(theirs[j + 1], theirs[end_j + 1])
            blocks.append(TokenBlock(here, there, differs=True))
    deciding = _equal_blocks(range(mine[-1], len(own.tokens)), range(theirs[-1], len(twin.tokens)))
    return [*blocks, *part(-2, -2), *deciding]


def new_words(cued: TokenLayout, plain: TokenLayout) -> list[int]:
    """Return the positions at which the cued context's premises are worded otherwise."""
    reworded = set(cued.of(at for at, one in enumerate(cued.sentences) if one not in plain.sentences))
    return [at for block in aligned(cued, plain) if block.differs for at in block.own if at in reworded]


def _equal_blocks(here: range, there: range) -> Iterator[TokenBlock]:
    return (
        TokenBlock(range(a, a + 1), range(b, b + 1), differs=False) for a, b in zip(here, there, strict=True)
    )


def _token_blocks(
    mine: tuple[int, ...], theirs: tuple[int, ...], at: int, twin_at: int
) -> Iterator[TokenBlock]:
    if mine == theirs:  # Matching thousands of tokens of worked examples would be slow.
        yield from _equal_blocks(range(at, at + len(mine)), range(twin_at, twin_at + len(mine)))
        return
    for kind, i, end_i, j, end_j in SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes():
        here, there = range(at + i, at + end_i), range(twin_at + j, twin_at + end_j)
        yield from _equal_blocks(here, there) if kind == "equal" else [TokenBlock(here, there, differs=True)]


def spliced(blocks: list[TokenBlock], taken: Collection[int], own: list[int], twin: list[int]) -> list[int]:
    """Return the slots of the own text, with the twin's in the blocks that are `taken`."""
    return list(
        chain.from_iterable(
            (twin[at] for at in block.twin) if place in taken else (own[at] for at in block.own)
            for place, block in enumerate(blocks)
        )
    )
