"""In a mirror-image context, a stem leads to one fork into equal branches. Only the question tells them apart."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from astray.experiments.base import Arm, Factor, Twin, WordingFactors
from astray.options.declaring import Whole, one_of
from astray.task.build import build
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.heuristics import BASE, DIRECT, OVERLAP, cue_of, parts_of, twin_of
from astray.task.problem import Fork, Problem

MIRROR_CUES = (OVERLAP, "position", "negation")
"""These are the default cues. Each can mark either side of a fork, and leaves its premise usable."""
HISTORY = Factor(1, "0-10", "Steps forced before the fork.", Whole(0, 10), changes="wording")
_QUESTION = "step asks for the next step, and direct which of the fork's subjects is needed."


class MirrorFactors(WordingFactors):
    history = HISTORY
    question = Factor(
        "step", "NAME", _QUESTION, one_of("question", ["step", "direct"]), changes="prompt", first="step"
    )
    branches = Factor(2, "2-8", "Branches at the fork.", Whole(2, 8))


def mirror_chance(arm: Arm) -> float:
    return 1 - 1 / arm.branches


class MirrorContext(NamedTuple):
    """This is a context with one fork, which can be asked about any subject of any branch."""

    context: Problem
    subjects: list[list[str]]
    """These are the subjects of each branch, from the fork outward."""

    def asking(self, branch: int, distance: int) -> Problem:
        return Problem(self.context.premises, self.subjects[branch][distance - 1], self.context.topic)


def branching(
    history: int, lengths: Sequence[int], *, domain: str, seed: int, index: int, purpose: str
) -> MirrorContext:
    """Build a context with a stem of `history` steps, and one fork into branches of these lengths."""
    parents: list[int | None] = [None, *range(history)]
    heads = []
    for length in lengths:
        head = len(parents)
        heads.append(head)
        parents += [history, *range(head, head + length - 1)]
    context, names = build(
        parents, heads[0], inner=heads, domain=domain, seed=seed, index=index, purpose=purpose, mirrored=True
    )
    return MirrorContext(
        context, [names[head : head + length] for head, length in zip(heads, lengths, strict=True)]
    )


def mirrored_twins(
    arm: Arm, index: int, depth: int, questions: Iterable[tuple[int, int]], conditions: Sequence[str]
) -> Iterator[Twin]:
    """Return the twins of one context, for each question. A question is a branch, counted from 1, and a distance.

    Each branch is one premise longer than `depth`, so that no goal is a leaf.
    """
    name, lengths = arm.experiment, [depth + 1] * arm.branches
    mirror = branching(arm.history, lengths, domain=arm.domain, seed=arm.seed, index=index, purpose=name)
    return twins_in(mirror, name, arm.seed, index, questions, conditions)


def twins_in(
    mirror: MirrorContext,
    name: str,
    seed: int,
    index: int,
    questions: Iterable[tuple[int, int]],
    conditions: Sequence[str],
) -> Iterator[Twin]:
    """Yield the twins of a context. `name`, `seed` and `index` make their ids, and decide the form of their cues."""
    places = {premise.subject: place for place, premise in enumerate(mirror.context.premises)}
    heads = [places[subjects[0]] for subjects in mirror.subjects]
    for branch, distance in questions:
        base, head = mirror.asking(branch - 1, distance), heads[branch - 1]
        forks: tuple[Fork, ...] = (
            Fork(distance, head, tuple(sorted(other for other in heads if other != head))),
        )
        for condition in conditions:
            parts = [] if condition in (BASE, DIRECT) else parts_of(condition)
            if distance == 1 and any(part != cue_of(part) for part in parts):
                continue  # The right premise is then the goal's own, and a cue on it could rename the goal.
            problem, own = base, forks
            # The matched names are those of the plain context, so `overlap` comes first.
            for part in sorted(parts, key=lambda part: cue_of(part) != OVERLAP):
                # The stream is the same at every distance and on either side, so that the cue has the same form.
                draw = Draw(seed, index, f"{name}/{cue_of(part)}/{branch}")
                if cue_of(part) == OVERLAP and distance > 1:
                    problem = _matched_overlap(
                        mirror, branch - 1, distance, draw, on_the_right=part != OVERLAP
                    )
                else:
                    problem = twin_of(problem, part, own, draw)
                own = problem.forks([distance])
            yield Twin(f"{name}-{seed}-{index}-d{distance}-b{branch}", condition, problem, own)


def _matched_overlap(
    mirror: MirrorContext, asked: int, distance: int, draw: Draw, *, on_the_right: bool
) -> Problem:
    """Name the head of every branch as a relative: of the goal on the cue's side, and of a stranger on the other.

    The stranger is the subject that stands as deep as the goal on the next branch, so the context mentions the
    two equally often. Each head keeps its kinship word on either side. Only the question then tells which
    relative carries the cue, and no taste for long, possessive or familiar names can look like a pull.
    """
    count = len(mirror.subjects)
    problem, domain = mirror.asking(asked, distance), topic_named(mirror.context.topic)
    stranger = mirror.subjects[(asked + 1) % count][distance - 1]
    names = {}
    for branch, subjects in enumerate(mirror.subjects):
        carries_cue = (branch == asked) == on_the_right
        namesake = problem.goal if carries_cue else stranger
        names[subjects[0]] = domain.relatives_of(namesake, count, draw)[branch]
    return domain.arranged(problem.renamed(names))
