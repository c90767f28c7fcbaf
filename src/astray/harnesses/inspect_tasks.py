"""The `inspect_ai` entry point: a task for each experiment. Inspect imports it at every start."""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.model import GenerateConfig

from astray.config.keywords import takes
from astray.config.run import ProblemOptions
from astray.errors import unknown
from astray.experiments.base import EXPERIMENTS, FACTORS
from astray.harnesses.inspect_scoring import reader

_ARGUMENTS = ProblemOptions.declared() | FACTORS


def _register(experiment: str) -> None:
    # Open-ended, because Inspect only warns of an argument that a task does not take.
    @task(name=experiment)
    @takes(_ARGUMENTS, open_ended=True)
    def experiment_task(**kwargs: Any) -> Task:
        """Build the experiment's task. The arguments are the options of `astray run`."""
        if strange := kwargs.keys() - _ARGUMENTS.keys():
            raise unknown("task argument", min(strange), _ARGUMENTS)
        from astray.harnesses.inspect_samples import questions_for

        samples, metadata, max_tokens = questions_for(experiment, kwargs)
        config = GenerateConfig(temperature=0, max_tokens=max_tokens)
        return Task(dataset=samples, scorer=reader(), config=config, metadata=metadata)


for _name, _experiment in EXPERIMENTS.items():
    if _experiment.asks_model and not _experiment.adaptive:
        _register(_name)
