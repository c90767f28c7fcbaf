"""A run folder, read for analysis. Written replies go through the current reader each time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from astray.backends.registry import may_hide
from astray.experiments.base import Arm
from astray.experiments.graded import Graded
from astray.observations import Observation, SolutionObservation
from astray.runs.format_1 import with_evidence
from astray.runs.manifest import Manifest, Plan, Settings, load_manifest, now, package_versions
from astray.runs.problems import Problems, Records, SavedProblems, Unit, problem_of
from astray.runs.results import Result, read_results, replaces
from astray.runs.spending import Spent
from astray.task.heuristics import BASE, repelling
from astray.trials.observing import observe
from astray.trials.protocols import FREE, protocol_of
from astray.trials.replies import Key, Reply

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "num_predict")

Observed = dict[tuple[int, int, Key], Observation]


@dataclass(frozen=True)
class Service:
    """What a run on a remote model showed besides its replies."""

    spent: Spent = field(default_factory=Spent)
    errors: Counter[str] = field(default_factory=Counter)
    """Of the trials that are still failed."""
    served: list[str] = field(default_factory=list)
    token_limit: int | None = None
    """The largest limit on a reply's tokens that was sent, with any room for thinking."""


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    manifest: Manifest
    observations: Sequence[Sequence[Observation]]
    """For each arm."""
    service: Service = field(default_factory=Service)

    @cached_property
    def missing(self) -> int:
        """How many trials have no result yet."""
        answered = sum(one.outcome != "failed" for arm in self.observations for one in arm)
        return self.manifest.trials - answered


def load_run(folder: Path, observed: Observed | None = None) -> SavedRun:
    """Of a trial that is stored twice, the first answer counts. A later reply replaces a lost one.

    `observed` keeps the answers between the calls of one run, so that each is read once.
    """
    manifest = load_manifest(folder)
    arms, problems = manifest.settings.arms, SavedProblems(folder, manifest)
    units: list[dict[int, dict[Key, Observation]]] = [{} for _ in arms]
    lost: dict[tuple[int, int, Key], Reply] = {}
    spent, served, token_limit = Spent(), set(), 0
    for result in read_results(folder, manifest):
        unit = units[result.arm].setdefault(result.index, {})
        spent = spent + result.spent if result.spent else spent
        for reply in result.replies:
            key = reply.key
            trial = result.arm, result.index, key
            if key in unit and not (trial in lost and replaces(reply, lost[trial])):
                continue
            if reply.asked_again:
                lost[trial] = reply
                unit[key] = _observe(result, reply, manifest, problems.unit)
            else:
                lost.pop(trial, None)
                known = observed.get(trial) if observed else None
                unit[key] = known or _observe(result, reply, manifest, problems.unit)
                if observed is not None:
                    observed[trial] = unit[key]
            if reply.served:
                served.add(reply.served)
            if reply.sent:
                token_limit = max(token_limit, _token_limit(reply.sent))
    # In a fixed order, so that sums do not depend on when replies came.
    observations = [[arm[index][key] for index in sorted(arm) for key in sorted(arm[index])] for arm in units]
    errors = Counter(reply.error for reply in lost.values() if reply.error is not None)
    service = Service(spent, errors, sorted(served), token_limit or None)
    return SavedRun(folder, manifest, observations, service)


def _token_limit(sent: Mapping[str, Any]) -> int:
    """The limit in a request's settings, under any service's name for it, or 0. Ollama has it among its options."""
    options = sent.get("options")
    settings = {**sent, **options} if isinstance(options, dict) else sent
    return max((limit for name in _LIMIT_NAMES if isinstance(limit := settings.get(name), int)), default=0)


def trials_in(
    folder: Path, manifest: Manifest, records: Records
) -> dict[Unit, list[tuple[Reply, Observation]]]:
    """The replies to a few problems that `load_run` counts, each with what it shows."""
    trials = {unit: dict[Key, tuple[Reply, Observation]]() for unit in records}

    def twins(arm: int, index: int) -> Problems:
        return {twin: problem_of(record["structure"]) for twin, record in records[arm, index].items()}

    problems = cache(twins)
    for result in read_results(folder, manifest, only={index for _, index in records}):
        if (unit := trials.get((result.arm, result.index))) is None:
            continue
        for reply in result.replies:
            if reply.key not in unit or replaces(reply, unit[reply.key][0]):
                unit[reply.key] = reply, _observe(result, reply, manifest, problems)
    return {place: [unit[key] for key in sorted(unit)] for place, unit in trials.items()}


def _observe(
    result: Result, reply: Reply, manifest: Manifest, problems: Callable[[int, int], Problems]
) -> Observation:
    settings = manifest.settings
    return observe(
        result.index,
        with_evidence(reply, result.spent, settings.model),
        protocol_of(settings.arms[result.arm], settings.protocol),
        lambda: problems(result.arm, result.index)[reply.id, reply.condition],
        hides=may_hide(settings.model),
    )


def outside_run(file: Path, seen: Sequence[SolutionObservation], model: str | None = None) -> SavedRun:
    """Graded outputs from elsewhere, in the shape of a run. It is named for the file, or for one of its models."""
    conditions = list(dict.fromkeys(one.condition for one in seen))
    ordered = tuple(sorted(conditions, key=BASE.__ne__))
    arm = Arm(experiment=Graded.name, n=len({one.problem for one in seen}), conditions=ordered)
    manifest = Manifest(
        created=now(),
        settings=Settings(model=model or file.name, identity={}, protocol=FREE, arms=[arm]),
        plans=[Plan(preambles=[""], repelling=repelling(conditions), trials=len(seen))],
        problems_sha256="",
        key="",
        options=[],
        details={},
        versions=package_versions(),
    )
    return SavedRun(file, manifest, [seen])
