"""These are the paper's experiments on generated problems. Its experiment on word problems is in `gsm8k.py`."""

from collections.abc import Sequence

from astray.errors import UsageError
from astray.experiments.base import DOMAIN, PAPER_CUES, REMEDY, SYSTEM, Arm, Experiment, FactorSet, Twin
from astray.experiments.mirror import mirrored_twins
from astray.options.declaring import Option
from astray.options.run import FARTHEST
from astray.task import text
from astray.task.build import build, example_set, rewarding
from astray.task.draw import Draw
from astray.task.heuristics import BASE, twin_of
from astray.task.problem import Fork, Problem
from astray.task.text import REMEDIES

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

    def training_forks(self, arm: Arm) -> list[tuple[int, int]]:
        return (
            [] if self.plain_distractors else [(DISTANCES[0] - distance, distance) for distance in DISTANCES]
        )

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


class CrowdedExperiment(StepwiseExperiment):
    """This is `stepwise` with one cued and several plain distractors at each fork (App. H)."""

    name = "crowded"
    rank = 5
    size = 100
    reads = ()
    plain_distractors = 8

    def chance(self, arm: Arm) -> float:
        return 1 - 1 / (2 + self.plain_distractors)


_GOAL, _DISTRACTOR = 3, 4
EPISODE_DISTANCE = 4


class ChainExperiment(Experiment):
    """The model writes the whole solution of a problem with four steps and one distractor (section 4.1, App. B)."""

    name = "chain"
    rank = 3
    size = 300
    at_forks = False
    in_paper = True
    reads: Sequence[str] = ("one fork", "routes that join", "several forks")

    def training_forks(self, arm: Arm) -> list[tuple[int, int]]:
        return [(_GOAL - distance, distance) for distance in range(_GOAL, 0, -1)]

    def arms(self, arm: Arm) -> list[Arm]:
        if arm.has_tools:
            distances = arm.distances or (EPISODE_DISTANCE,)
            arm = arm.model_copy(update={"history": 0, "distances": distances, "max_distance": FARTHEST})
        return super().arms(arm)

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        if arm.has_tools:
            # An episode starts at a fork whose wrong branch is as long as the right one, so that it can be lost in.
            contexts = [mirrored_twins(arm, index, one, [(1, one)], arm.conditions) for one in arm.distances]
            return [twin for twins in contexts for twin in twins]
        # The distractor hangs from each subject of the path in turn, the goal included. One turn
        # lasts four problems, so that it meets every kinship word.
        parent = index // 4 % 4
        base, names = build(
            [None, 0, 1, 2, parent],
            _GOAL,
            inner=[_DISTRACTOR],
            domain=arm.domain,
            seed=arm.seed,
            index=index,
            purpose="chain",
        )
        place = [premise.subject for premise in base.premises].index(names[_DISTRACTOR])
        # No one premise is the rival here, so a cue that moves the distractor moves it from its own place.
        forks = [Fork(_GOAL - parent, place, (place,))]
        return [
            Twin(
                f"chain-{arm.seed}-{index}",
                name,
                twin_of(base, name, forks, Draw(arm.seed, index, f"chain/{name}")),
            )
            for name in arm.conditions
        ]


class ShotsExperiment(ChainExperiment):
    """This asks the problems of `chain` under worked examples that reward each cue (App. G)."""

    name = "shots"
    rank = 6
    cues = PAPER_CUES
    reads = ()

    class Factors(FactorSet):
        domain = DOMAIN
        remedy = REMEDY
        system = SYSTEM
        rewards = Option("none", "CUE", "The heuristic that the worked examples reward.")

    def arms(self, arm: Arm) -> list[Arm]:
        if arm.has_tools:
            raise UsageError(
                "shots varies the worked examples, and tools come with none. Use another --domain."
            )
        cued = [
            arm.model_copy(update={"rewards": cue, "conditions": (BASE, cue)}) for cue in arm.conditions[1:]
        ]
        return [arm, *cued]

    def examples(self, arm: Arm, number: int) -> str:
        problems = [rewarding(problem, arm.rewards) for problem in example_set(arm.seed, number, arm.domain)]
        return text.worked(problems, REMEDIES[arm.remedy])
