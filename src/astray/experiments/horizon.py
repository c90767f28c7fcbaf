"""The experiment `horizon` asks each mirror-image context about every distance on every branch."""

from itertools import product

from astray.experiments.base import Arm, Experiment, Factor, Twin
from astray.experiments.mirror import MIRROR_CUES, MirrorFactors, mirror_chance, mirrored_twins
from astray.options.declaring import Whole
from astray.options.run import FARTHEST


class HorizonExperiment(Experiment):
    name = "horizon"
    rank = 1
    measures_horizon = True
    usual_cues = MIRROR_CUES

    class Factors(MirrorFactors):
        max_distance = Factor(5, f"2-{FARTHEST}", "The farthest goal.", Whole(2, FARTHEST))

    def chance(self, arm: Arm) -> float:
        return mirror_chance(arm)

    def arms(self, arm: Arm) -> list[Arm]:
        return super().arms(arm.model_copy(update={"max_distance": max([arm.max_distance, *arm.distances])}))

    def training_forks(self, arm: Arm) -> list[tuple[int, int]]:
        return [(arm.history, distance) for distance in arm.distances or range(1, arm.max_distance + 1)]

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        questions = product(range(1, arm.branches + 1), arm.distances or range(1, arm.max_distance + 1))
        return list(mirrored_twins(arm, index, arm.max_distance, questions, arm.conditions))
