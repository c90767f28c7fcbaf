"""An experiment's trials as Inspect samples, in the words of `astray run --protocol ask`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from inspect_ai.dataset import Sample

from astray.config.run import ProblemOptions
from astray.experiments.arms import arms_of
from astray.experiments.base import FACTORS, Arm
from astray.harnesses.inspect_trials import KEY, PROTOCOL, TaskRecord, TrialRecord
from astray.models.base import GenerateRequest
from astray.runs.manifest import Settings
from astray.runs.problems import write_problems
from astray.trials.protocols import known_requests
from astray.trials.replies import Reply
from astray.trials.requests import trials_of


class Questions(NamedTuple):
    """This is what an Inspect task needs to ask an experiment's trials."""

    samples: list[Sample]
    metadata: dict[str, Any]
    max_tokens: int


def questions_for(experiment: str, given: Mapping[str, Any]) -> Questions:
    plugins = given.get("plugins")
    given = {**given, "plugins": plugins.split(",") if isinstance(plugins, str) else plugins}
    arms = arms_of({experiment: None}, ProblemOptions.parse(given, FACTORS))
    lines: list[bytes] = []
    plans, _ = write_problems(Settings(model="", identity={}, protocol=PROTOCOL, arms=arms), lines.append)
    twins = {(one["arm"], one["index"], one["id"], one["condition"]): one for one in map(json.loads, lines)}
    samples, max_tokens = [], 0
    for place, index, blank, request in _trials(arms):
        twin = twins[place, index, blank.id, blank.condition]
        trial = TrialRecord(arm=place, index=index, blank=blank, stop=list(request.stop), twin=twin)
        cell = _cell(arms, place, blank)
        samples.append(
            Sample(
                request.prompt.shared + request.prompt.user,
                target=str(twin["answer"]) if blank.right is None else twin["premises"][blank.right]["text"],
                id=f"{blank.id}/{cell}",
                metadata={"cell": cell, KEY: trial.model_dump(mode="json", exclude_defaults=True)},
            )
        )
        max_tokens = max(max_tokens, request.max_tokens)
    return Questions(samples, {KEY: TaskRecord(arms=arms, plans=plans).model_dump(mode="json")}, max_tokens)


def _trials(arms: Sequence[Arm]) -> Iterator[tuple[int, int, Reply, GenerateRequest]]:
    """Yield every trial of the arms, problem by problem, so that `--limit` keeps twins together."""
    for index in range(arms[0].n):
        for place, arm in enumerate(arms):
            for trial in trials_of(arm, index):
                [request] = known_requests(trial, PROTOCOL)
                assert isinstance(request, GenerateRequest)
                yield place, index, trial.blank(), request


def _cell(arms: Sequence[Arm], place: int, blank: Reply) -> str:
    """Return the name of a trial's cell, such as `overlap/d3`. Factors that vary in the task come first."""
    varied = [
        f"{name}={value}"
        for name, value in arms[place].factors.items()
        if any(arm.factors[name] != value for arm in arms)
    ]
    parts = [*varied, blank.condition]
    if blank.distance:
        parts.append(f"d{blank.distance}")
    return "/".join(parts)
