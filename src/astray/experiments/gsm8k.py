"""The experiment `gsm8k` adds a distractor to word problems, which the model solves whole (section 4.1, App. A)."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from astray.errors import UsageError
from astray.experiments.base import (
    PAPER_CUES,
    REMEDY,
    SHOTS,
    Arm,
    Data,
    Experiment,
    FactorSet,
    Twins,
    WordTwin,
)
from astray.task import text
from astray.task.problem import Problem
from astray.task.text import REMEDIES

if TYPE_CHECKING:
    from astray.experiments.data import DataFile

log = logging.getLogger(__name__)


class Gsm8kExperiment(Experiment):
    name = "gsm8k"
    rank = 4
    size = None
    at_forks = False
    cues = PAPER_CUES
    reads = ("words",)
    in_paper = True
    instruction = text.WORD_INSTRUCTION

    class Factors(FactorSet):
        shots = SHOTS
        remedy = REMEDY

    def arms(self, arm: Arm) -> list[Arm]:
        if REMEDIES[arm.remedy].searches:
            raise UsageError("The backward remedy needs our generated examples. Use it without gsm8k.")
        if arm.shots == "short":
            raise UsageError("gsm8k has no short examples. Leave --shots out, or give a file.")
        return [arm]

    def examples(self, arm: Arm, number: int) -> str:
        from astray.gsm8k.examples import worked_examples

        solved, remedy = worked_examples(number), REMEDIES[arm.remedy]
        return "\n\n".join(f"{text.posed(problem, remedy)}\n{solution}" for problem, solution in solved)

    def default_file(self) -> Path:
        from astray.gsm8k.download import fetch_gsm8k

        return fetch_gsm8k()

    def from_file(
        self, file: "DataFile", conditions: tuple[str, ...], seed: int
    ) -> tuple[Data, tuple[str, ...]]:
        return file.as_given(self) if file.ready else (_with_distractors(file, conditions, seed), conditions)


def _with_distractors(file: "DataFile", conditions: Sequence[str], seed: int) -> Data:
    from astray.grading.problems import is_worked, text_of
    from astray.gsm8k.distractors import word_twins
    from astray.gsm8k.people import Ineligible

    problems: list[Twins] = []
    left_out: Counter[str] = Counter()
    for index, (row, (posed, problem)) in enumerate(zip(file.rows, file.problems, strict=True)):
        answer = problem.answer() if isinstance(problem, Problem) else problem.answer
        assert answer is not None
        # Digits in a solution are barred from the distractor, and `1.4E+01` would bar 1.4 and 1.
        given = text_of(row.get("answer") or "", "answer")
        solution = given if is_worked(given) else str(answer)
        try:
            twins = word_twins(posed, solution, answer, seed=seed, index=index)
        except Ineligible as reason:
            left_out[str(reason)] += 1
        else:
            problems.append([WordTwin(f"gsm8k-{seed}-{index}", name, twins[name]) for name in conditions])
    reasons = "; ".join(f"{reason} ({count})" for reason, count in left_out.most_common())
    if not problems:
        raise UsageError(f"No problem in {file.path} can be rewritten safely: {reasons}. See docs/method.md.")
    log.info(
        "%d of %d problems are eligible.%s",
        len(problems),
        len(file.rows),
        f" Left out: {reasons}." if reasons else "",
    )
    return Data.of(file.path.name, file.sha256, problems, dict(left_out.most_common()))
