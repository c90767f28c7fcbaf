"""`stepwise` with one cued and several plain distractors at each fork (App. H)."""

from astray.experiments.base import Arm
from astray.experiments.stepwise import StepwiseExperiment


class CrowdedExperiment(StepwiseExperiment):
    """This is `stepwise` with one cued and several plain distractors at each fork (App. H)."""

    name = "crowded"
    rank = 5
    size = 100
    reads = ()
    plain_distractors = 8

    def chance(self, arm: Arm) -> float:
        return 1 - 1 / (2 + self.plain_distractors)
