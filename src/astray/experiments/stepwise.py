"""The paper's main experiment (section 4.2, App. C)."""

from collections.abc import Sequence

from astray.experiments.base import Arm, Experiment
from astray.experiments.twins import Twin
from astray.task.build import build
from astray.task.draw import Draw
from astray.task.heuristics import twin_of
from astray.task.problem import Problem

DISTANCES = (4, 3, 2)

# Table 5. A to E are the path; F, G and H are the distractors that take the cue.
_NODES = "ABCDEFGHIJKLMNOPQ"
_REFERENCES = "ABCDABCDFFGGJJKK"
_PARENTS = [None, *map(_NODES.index, _REFERENCES)]
_RIGHT, _CUED = list(map(_NODES.index, "BCD")), list(map(_NODES.index, "FGH"))


class StepwiseExperiment(Experiment):
    """This is the paper's main experiment. It asks at three forks along one path (section 4.2, App. C)."""

    name = "stepwise"
    rank = 2
    size = 300
    in_paper = True
    reads: Sequence[str] = ("several forks", "routes that join")
    plain_distractors = 0
    """This many more distractors, which take no cue, stand at each fork."""

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        name = self.name
        crowd = [_PARENTS[node] for node in _CUED] * self.plain_distractors
        parents = [*_PARENTS, *crowd]
        candidates = {*_RIGHT, *_CUED, *range(len(_PARENTS), len(parents))}
        base, names = build(
            parents,
            _NODES.index("E"),
            inner=candidates,
            domain=arm.domain,
            seed=arm.seed,
            index=index,
            purpose=name,
        )
        forks = base.forks(DISTANCES)
        if crowd:
            base = _marked(base, {names[node] for node in _CUED})
            forks = tuple(
                fork._replace(distractors=tuple(i for i in fork.distractors if base.premises[i].marked))
                for fork in forks
            )
        made = []
        for condition in arm.conditions:
            problem = twin_of(base, condition, forks, Draw(arm.seed, index, f"{name}/{condition}"))
            made.append(Twin(f"{name}-{arm.seed}-{index}", condition, problem, problem.forks(DISTANCES)))
        return made


def _marked(problem: Problem, subjects: set[str]) -> Problem:
    return problem._replace(
        premises=tuple(p._replace(marked=p.subject in subjects) for p in problem.premises)
    )
