"""The `inspect_ai` entry point: a task for each experiment."""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.model import GenerateConfig

from astray.errors import unknown
from astray.experiments.catalog import EXPERIMENTS
from astray.inspect_tasks.scoring import reader


def _register(experiment: str) -> None:
    @task(name=experiment)
    def experiment_task(
        n: int | None = None,
        seed: int | None = None,
        conditions: str | list[str] | None = None,
        domain: str | list[str] | None = None,
        remedy: str | list[str] | None = None,
        shots: str | None = None,
        history: int | list[int] | None = None,
        branches: int | list[int] | None = None,
        max_distance: int | list[int] | None = None,
        data: str | None = None,
        plugins: str | list[str] | None = None,
        **kwargs: Any,
    ) -> Task:
        """The arguments are the options of `astray run`."""
        arguments = {name: value for name, value in locals().items() if name not in ("experiment", "kwargs")}
        # Inspect only warns of an argument that a task does not take.
        for name in kwargs:
            raise unknown("task argument", name, arguments)
        return _task(experiment, {name: value for name, value in arguments.items() if value is not None})


def _task(experiment: str, given: dict[str, Any]) -> Task:
    from astray.inspect_tasks.samples import questions_for

    samples, metadata, max_tokens = questions_for(experiment, given)
    config = GenerateConfig(temperature=0, max_tokens=max_tokens)
    return Task(dataset=samples, scorer=reader(), config=config, metadata=metadata)


for _name in EXPERIMENTS:
    _register(_name)
