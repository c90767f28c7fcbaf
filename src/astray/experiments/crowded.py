"""`stepwise` with one cued and several plain distractors at each fork (App. H)."""

from astray.experiments.base import Arm
from astray.experiments.stepwise import StepwiseExperiment


class CrowdedExperiment(StepwiseExperiment):
    name, rank, size, reads, plain_distractors = "crowded", 5, 100, (), 8

    def chance(self, arm: Arm) -> float:
        return 1 - 1 / (2 + self.plain_distractors)
