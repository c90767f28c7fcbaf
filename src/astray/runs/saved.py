"""A run folder, read for analysis. Written replies go through the current reader each time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from astray.experiments.design import Arm
from astray.experiments.observations import Observation, observe_scores, observe_step
from astray.experiments.protocols import FREE, protocol_of
from astray.experiments.solved import Solved, observe_solution
from astray.reading.solutions import read_solution
from astray.runs.manifest import Manifest, Plan, Settings, load_manifest, now, package_versions
from astray.runs.problems import SavedProblems
from astray.runs.results import Result, read_results
from astray.task.heuristics import BASE, repelling
from astray.task.problem import Problem

Seen = Observation | Solved


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    manifest: Manifest
    observations: Sequence[Sequence[Seen]]
    """For each arm."""

    @cached_property
    def missing(self) -> int:
        """How many trials have no result yet."""
        answered = sum(one.outcome != "failed" for arm in self.observations for one in arm)
        return sum(plan.trials for plan in self.manifest.plans) - answered


def load_run(folder: Path) -> SavedRun:
    """A unit that is stored twice counts once."""
    manifest = load_manifest(folder)
    arms, problems = manifest.settings.arms, SavedProblems(folder, manifest.problems_sha256)
    units: list[dict[int, list[Seen]]] = [{} for _ in arms]
    for result in read_results(folder, manifest.key):
        protocol = protocol_of(arms[result.arm], manifest.settings.protocol)
        units[result.arm].setdefault(result.index, _observe(result, protocol, problems))
    observations = [[one for index in sorted(unit) for one in unit[index]] for unit in units]
    return SavedRun(folder, manifest, observations)


def _observe(result: Result, protocol: str, problems: SavedProblems) -> list[Seen]:
    if protocol == "score":
        return [observe_scores(result.index, reply) for reply in result.replies]
    twins = problems.unit(result.arm, result.index)
    seen: list[Seen] = []
    for reply in result.replies:
        problem = twins[reply.id, reply.condition]
        if protocol == FREE:
            answer = problem.answer() if isinstance(problem, Problem) else problem.answer
            reading = read_solution(reply.text or "", reply.finish_reason, problem)
            seen.append(observe_solution(result.index, reply.condition, problem, answer, reading))
        else:
            assert isinstance(problem, Problem)
            seen.append(observe_step(result.index, reply, problem, protocol))
    return seen


def outside_run(file: Path, conditions: Sequence[str], seen: Sequence[Solved]) -> SavedRun:
    """Graded outputs from elsewhere, in the shape of a run."""
    ordered = tuple(sorted(conditions, key=BASE.__ne__))
    arm = Arm(experiment="grade", n=len({one.problem for one in seen}), conditions=ordered)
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
