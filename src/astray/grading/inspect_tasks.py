"""This is the `inspect_ai` entry point, with the scorer and a task for each experiment.

Inspect imports it at every start, so it imports little. In its metrics, a reply without a pick is never a wrong one.

A metric is a count of an outcome, a ratio such as `ratio/overlap/d3`, or an accuracy such as `accuracy/overlap`.
Factors that vary come first in a name, and a cell with nothing to divide by has no metric. No stop strings are
sent, since providers match them inside the thinking too.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any

from inspect_ai import Task, task
from inspect_ai.log import transcript
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from astray.errors import unknown
from astray.experiments.base import EXPERIMENTS, FACTORS
from astray.observations import OUTCOMES, SolutionObservation
from astray.options.declaring import takes
from astray.options.run import ProblemOptions


# Unreduced: each epoch's reply is counted, where Inspect would average the epochs as numbers.
@metric(scores="unreduced")
def outcomes() -> Metric:
    """Count the replies with each outcome. Inspect does not score a sample that failed."""

    def compute(scores: list[SampleScore]) -> Value:
        counts = Counter(one.score.text for one in scores)
        return {name: counts[name] for name in OUTCOMES if name != "failed"}

    return compute


@metric(scores="unreduced")
def ratio() -> Metric:
    """Return distractor picks / (distractor picks + right picks), for each cell."""
    return _by_cell("ratio", lambda score: {"distractor": 1, "right": 0}.get(score.text))


@metric(scores="unreduced")
def answer_accuracy() -> Metric:
    """Return the share of right answers, among the whole solutions that give one."""
    return _by_cell("accuracy", lambda score: (score.metadata or {}).get("correct"))


def _by_cell(name: str, measure: Callable[[Score], float | None]) -> Metric:
    def compute(scores: list[SampleScore]) -> Value:
        cells = defaultdict(list)
        for one in scores:
            if (value := measure(one.score)) is not None:
                cells[(one.sample_metadata or {})["cell"]].append(value)
        return {f"{name}/{cell}": fmean(cells[cell]) for cell in sorted(cells)}

    return compute


@scorer(metrics=[outcomes(), ratio(), answer_accuracy()])
def reader() -> Scorer:
    """Return a scorer whose score for a sample is its outcome."""
    from astray.grading.harness_logs import limit_of_call
    from astray.grading.inspect_runs import KEY, TrialRecord

    async def score(state: TaskState, target: Target) -> Score:
        trial = TrialRecord.model_validate(state.metadata[KEY])
        seen = trial.observe(trial.reply(state.output, limit_of_call(state.output, transcript().events)))
        if isinstance(seen, SolutionObservation) and not math.isnan(seen.accuracy):
            return Score(value=seen.outcome, metadata={"correct": bool(seen.accuracy)})
        return Score(value=seen.outcome)

    return score


_ARGUMENTS = ProblemOptions.declared() | FACTORS


def _register(experiment: str) -> None:
    # Open-ended, because Inspect only warns of an argument that a task does not take.
    @task(name=experiment)
    @takes(_ARGUMENTS, open_ended=True)
    def experiment_task(**kwargs: Any) -> Task:
        """Build the experiment's task. The arguments are the options of `astray run`."""
        if strange := kwargs.keys() - _ARGUMENTS.keys():
            raise unknown("task argument", min(strange), _ARGUMENTS)
        from astray.grading.inspect_runs import questions_for

        samples, metadata, max_tokens = questions_for(experiment, kwargs)
        config = GenerateConfig(temperature=0, max_tokens=max_tokens)
        return Task(dataset=samples, scorer=reader(), config=config, metadata=metadata)


for _name, _experiment in EXPERIMENTS.items():
    if _experiment.asks_model and not _experiment.adaptive:
        _register(_name)
