"""The problems of `chain`, under worked examples that reward each cue (App. G)."""

from astray.config.options import Option
from astray.experiments.base import PAPER_CUES, Arm
from astray.experiments.chain import ChainExperiment
from astray.experiments.factors import DOMAIN, REMEDY, FactorSet
from astray.task import prompts
from astray.task.examples import example_set
from astray.task.heuristics import BASE
from astray.task.remedies import REMEDIES
from astray.task.rewarding import rewarding


class ShotsExperiment(ChainExperiment):
    """This asks the problems of `chain` under worked examples that reward each cue (App. G)."""

    name = "shots"
    rank = 6
    cues = PAPER_CUES
    reads = ()

    class Factors(FactorSet):
        domain = DOMAIN
        remedy = REMEDY
        rewards = Option("none", "CUE", "The heuristic that the worked examples reward.")

    def arms(self, arm: Arm) -> list[Arm]:
        cued = [
            arm.model_copy(update={"rewards": cue, "conditions": (BASE, cue)}) for cue in arm.conditions[1:]
        ]
        return [arm, *cued]

    def examples(self, arm: Arm, number: int) -> str:
        problems = [rewarding(problem, arm.rewards) for problem in example_set(arm.seed, number, arm.domain)]
        return prompts.worked(problems, REMEDIES[arm.remedy])
