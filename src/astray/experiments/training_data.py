"""This module writes an experiment's problems as training data, in the columns that TRL's trainers read.

Every problem is a fork between two branches, and is asked about both. So each solution is the chosen one for one
question and the rejected one for the other, and without the question neither its length nor its words tell which it
is. A rejected solution stops on the wrong branch, so it never names the goal. Each cue marks the right premise as
often as the distractor. One branch is a premise longer than the other, and neither ends in the goal. No measurement
has that shape, at any seed.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from astray.errors import UsageError
from astray.experiments.base import Arm, Twin
from astray.experiments.mirror import branching, twins_in
from astray.options.run import DataOptions
from astray.task import text
from astray.task.domains import topic_named
from astray.task.heuristics import BASE, cues_in, on_the_right
from astray.task.problem import Problem
from astray.task.text import NO_REMEDY, REMEDIES

Row = dict[str, Any]


def training_rows(arms: list[Arm], options: DataOptions) -> Iterator[Row]:
    """Check that the arms can give training data, and return their rows."""
    return chain.from_iterable([_rows_of(arm, options) for arm in arms])


def _rows_of(arm: Arm, options: DataOptions) -> Iterator[Row]:
    if not arm.design.training_forks(arm):
        raise UsageError(f"{arm.experiment} has no training data. Use horizon, stepwise or chain.")
    if arm.data or arm.has_tools or arm.branches != 2:
        raise UsageError(
            "Training data is of written steps, at generated forks with two branches. "
            "Leave out --data, --branches and --domain tools."
        )
    conditions = _on_both_sides(arm, is_asked=bool(options.conditions))
    return (_row(twin, options) for index in range(arm.n) for twin in _twins(arm, index, conditions))


def _on_both_sides(arm: Arm, *, is_asked: bool) -> list[str]:
    """A denial cannot mark the right premise. Among the default cues, the aside stands in for it."""
    cues = cues_in(arm.conditions)
    if not is_asked and "negative" in cues:
        cues = [cue for cue in cues if cue != "negative"] + ["negation"] * bool(arm.topic.aside)
    for cue in cues:
        try:
            list(_twins(arm.model_copy(update={"distances": (2,)}), 0, [on_the_right(cue)]))
        except UsageError:
            raise UsageError(
                f"{cue} cannot mark the right premise, so it would teach a shortcut. Leave it out of --conditions."
            ) from None
    return [BASE, *(side for cue in cues for side in (cue, on_the_right(cue)))]


def _twins(arm: Arm, index: int, conditions: list[str]) -> Iterator[Twin]:
    forks = arm.design.training_forks(arm)
    history, distance = forks[index % len(forks)]
    if distance == 1:
        conditions = [BASE]  # The right premise is the goal's own, which a cue cannot mark.
    name = f"train-{arm.experiment}"
    lengths = [distance + 2, distance + 1]
    mirror = branching(history, lengths, domain=arm.domain, seed=arm.seed, index=index, purpose=name)
    return twins_in(mirror, name, arm.seed, index, [(1, distance), (2, distance)], conditions)


def _row(twin: Twin, options: DataOptions) -> Row:
    problem, remedy, is_chat = twin.problem, REMEDIES[NO_REMEDY], options.prompt_format == "chat"
    domain = topic_named(problem.topic)
    asked = text.preamble(domain.instruction, "", remedy, domain.words) + text.posed(problem, remedy)

    def solution_of(solved: Problem) -> object:
        lines = "\n".join(text.solution_lines(solved))
        return [{"role": "assistant", "content": lines}] if is_chat else lines

    row: Row = {"prompt": [{"role": "user", "content": asked}] if is_chat else f"{asked}\n"}
    if options.format == "sft":
        row["completion"] = solution_of(problem)
    if options.format == "preference":
        row |= {"chosen": solution_of(problem), "rejected": solution_of(_on_the_wrong_branch(twin))}
    labels = {"id": twin.id, "condition": twin.condition, "distance": twin.forks[0].distance}
    return row | labels | {"answer": text.answer(problem)}


def _on_the_wrong_branch(twin: Twin) -> Problem:
    """Return the problem that asks about the subject as deep as the goal on the other branch."""
    problem, [(distance, _, [distractor])] = twin.problem, twin.forks
    following = {premise.reference: premise.subject for premise in problem.premises}
    subject = problem.premises[distractor].subject
    for _ in range(distance - 1):
        subject = following[subject]
    return problem._replace(goal=subject)
