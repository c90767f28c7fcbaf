"""Four steps and one distractor, solved freely (section 4.1, App. B)."""

from collections.abc import Sequence

from astray.experiments.base import Arm, Experiment
from astray.experiments.twins import Twin
from astray.task.build import build
from astray.task.draw import Draw
from astray.task.heuristics import twin_of
from astray.task.problem import Fork

_GOAL, _DISTRACTOR = 3, 4


class ChainExperiment(Experiment):
    """The model writes the whole solution of a problem with four steps and one distractor (section 4.1, App. B)."""

    name = "chain"
    rank = 3
    size = 300
    at_forks = False
    in_paper = True
    reads: Sequence[str] = ("one fork", "routes that join", "several forks")

    def twins(self, arm: Arm, index: int) -> list[Twin]:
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
