"""The instruction and worked examples that open an arm's prompts."""

from functools import lru_cache

from astray.experiments.design import Arm
from astray.task import gsm8k, prompts
from astray.task.examples import SETS, example_set
from astray.task.remedies import REMEDIES
from astray.task.rewarding import rewarding


def example_sets(arm: Arm) -> int:
    """How many sets of worked examples rotate over the problems. Problem `i` has set `i % sets`."""
    return SETS if arm.shots == "generated" else 1


@lru_cache(maxsize=64)
def preamble_of(arm: Arm, index: int) -> str:
    remedy, number = REMEDIES[arm.remedy], index % example_sets(arm)
    if number != index:
        return preamble_of(arm, number)
    words = arm.experiment == "gsm8k"
    if arm.shots != "generated":
        examples = arm.shots_text
    elif words:
        solved = gsm8k.worked_examples(number)
        examples = "\n\n".join(
            f"{prompts.posed(problem, remedy)}\n{solution}" for problem, solution in solved
        )
    else:
        problems = [rewarding(problem, arm.rewards) for problem in example_set(arm.seed, number, arm.domain)]
        examples = prompts.worked(problems, remedy)
    return prompts.preamble(prompts.WORD_INSTRUCTION if words else prompts.INSTRUCTION, examples, remedy)
