"""A run folder, read for analysis. Written replies go through the current reader each time."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from astray.experiments.design import GRADE, Arm
from astray.experiments.observations import Observation, observe_scores, observe_step
from astray.experiments.protocols import FREE, protocol_of
from astray.experiments.replies import Key, Reply
from astray.experiments.solved import WHOLE, Solved, observe_solution
from astray.reading.solutions import read_solution
from astray.runs.manifest import Manifest, Plan, Settings, load_manifest, now, package_versions
from astray.runs.problems import Records, SavedProblems, Twins, Unit, problem_of
from astray.runs.results import RESULTS, Result, read_results, result_in
from astray.runs.spending import Spent
from astray.task.heuristics import BASE, repelling
from astray.task.problem import Problem
from astray.task.words import WordProblem

Seen = Observation | Solved
_UNIT = re.compile(rb'\{"run":"\w*","arm":(\d+),"index":(\d+),')


@dataclass(frozen=True)
class Service:
    """What a run on a remote model showed besides its replies."""

    spent: Spent = field(default_factory=Spent)
    errors: Counter[str] = field(default_factory=Counter)
    """Of the trials that are still failed."""
    served: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    manifest: Manifest
    observations: Sequence[Sequence[Seen]]
    """For each arm."""
    service: Service = field(default_factory=Service)

    @cached_property
    def missing(self) -> int:
        """How many trials have no result yet."""
        answered = sum(one.outcome != "failed" for arm in self.observations for one in arm)
        return self.manifest.trials - answered


def load_run(folder: Path) -> SavedRun:
    """Of a trial that is stored twice, the first answer counts. An answer replaces a failure."""
    manifest = load_manifest(folder)
    arms, problems = manifest.settings.arms, SavedProblems(folder, manifest.problems_sha256)
    units: list[dict[int, dict[Key, Seen]]] = [{} for _ in arms]
    errors: dict[tuple[int, Key], str] = {}
    spent, served = Spent(), set()
    for result in read_results(folder, manifest.key):
        protocol = protocol_of(arms[result.arm], manifest.settings.protocol)
        unit = units[result.arm].setdefault(result.index, {})
        spent = spent + result.spent if result.spent else spent
        for reply in result.replies:
            key = reply.key
            if key in unit and errors.pop((result.arm, key), None) is None:
                continue
            unit[key] = _observe(result, reply, protocol, problems.unit)
            if reply.error is not None:
                errors[result.arm, key] = reply.error
            if reply.served:
                served.add(reply.served)
    # In a fixed order, so that sums do not depend on when replies came.
    observations = [[arm[index][key] for index in sorted(arm) for key in sorted(arm[index])] for arm in units]
    return SavedRun(folder, manifest, observations, Service(spent, Counter(errors.values()), sorted(served)))


def trials_in(folder: Path, manifest: Manifest, records: Records) -> dict[Unit, list[tuple[Reply, Seen]]]:
    """The replies to a few problems that `load_run` counts, each with what it shows."""
    settings, trials = manifest.settings, {unit: dict[Key, tuple[Reply, Seen]]() for unit in records}

    def twins(arm: int, index: int) -> Twins:
        return {twin: problem_of(record["structure"]) for twin, record in records[arm, index].items()}

    problems = cache(twins)
    for result in _results_of(folder, records):
        protocol = protocol_of(settings.arms[result.arm], settings.protocol)
        unit = trials[result.arm, result.index]
        for reply in result.replies:
            if reply.key not in unit or unit[reply.key][0].error is not None:
                unit[reply.key] = reply, _observe(result, reply, protocol, problems)
    return {place: [unit[key] for key in sorted(unit)] for place, unit in trials.items()}


def _results_of(folder: Path, units: Collection[Unit]) -> Iterator[Result]:
    """The start of a line tells its problem, so the other lines are not parsed."""
    with (folder / RESULTS).open("rb", buffering=1 << 20) as file:
        for line in file:
            if (start := _UNIT.match(line)) and (int(start[1]), int(start[2])) not in units:
                continue
            # `load_run` names the damaged lines.
            if (result := result_in(line)) and (result.arm, result.index) in units:
                yield result


def _observe(result: Result, reply: Reply, protocol: str, problems: Callable[[int, int], Twins]) -> Seen:
    if protocol == "score":
        return observe_scores(result.index, reply)
    problem = problems(result.arm, result.index)[reply.id, reply.condition]
    return observe_written(result.index, reply, problem, protocol)


def observe_written(index: int, reply: Reply, problem: Problem | WordProblem, protocol: str) -> Seen:
    if protocol != FREE:
        assert isinstance(problem, Problem)
        return observe_step(index, reply, problem, protocol)
    if reply.lost:
        return Solved(index, reply.condition, WHOLE, reply.lost)
    answer = problem.answer() if isinstance(problem, Problem) else problem.answer
    reading = read_solution(reply.text or "", reply.finish_reason, problem)
    return observe_solution(index, reply.condition, problem, answer, reading)


def outside_run(file: Path, conditions: Sequence[str], seen: Sequence[Solved]) -> SavedRun:
    """Graded outputs from elsewhere, in the shape of a run."""
    ordered = tuple(sorted(conditions, key=BASE.__ne__))
    arm = Arm(experiment=GRADE, n=len({one.problem for one in seen}), conditions=ordered)
    manifest = Manifest(
        created=now(),
        settings=Settings(model=file.name, identity={}, protocol=FREE, arms=[arm]),
        plans=[Plan(preambles=[""], repelling=repelling(conditions), trials=len(seen))],
        problems_sha256="",
        key="",
        options=[],
        details={},
        versions=package_versions(),
    )
    return SavedRun(file, manifest, [seen])
