"""The paper's main experiment (section 4.2, App. C, Figure 3)."""

from astray.experiments.design import Arm, Twin
from astray.task.build import build
from astray.task.draw import Draw
from astray.task.heuristics import twin_of

DISTANCES = (4, 3, 2)

# Table 5. A to E are the path; F, G and H are the distractors that take the cue.
_NODES = "ABCDEFGHIJKLMNOPQ"
_REFERENCES = "ABCDABCDFFGGJJKK"
_PARENTS = [None, *map(_NODES.index, _REFERENCES)]
_CANDIDATES = frozenset(map(_NODES.index, "BCDFGH"))


def twins(arm: Arm, index: int) -> list[Twin]:
    base, _ = build(
        _PARENTS,
        _NODES.index("E"),
        inner=_CANDIDATES,
        domain=arm.domain,
        seed=arm.seed,
        index=index,
        purpose="stepwise",
    )
    forks = base.forks(DISTANCES)
    made = []
    for condition in arm.conditions:
        draw = Draw(arm.seed, index, f"stepwise/{condition}")
        problem = twin_of(base, condition, forks, draw)
        made.append(Twin(f"stepwise-{arm.seed}-{index}", condition, problem, problem.forks(DISTANCES)))
    return made
