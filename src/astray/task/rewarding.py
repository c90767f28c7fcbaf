"""Worked examples changed so that a heuristic solves them (App. G)."""

from astray.task.domains import topic_named
from astray.task.problem import Problem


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
