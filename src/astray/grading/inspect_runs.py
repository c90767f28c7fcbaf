"""This module turns an experiment's trials into Inspect samples, and their log into graded rows or a run folder.

Each sample carries its trial, so that the log can be read without the generator or the data file.
"""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from inspect_ai.dataset import Sample
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from astray.backends.base import Result
from astray.errors import UsageError
from astray.experiments.arms import arms_of
from astray.experiments.base import FACTORS, Arm
from astray.experiments.observing import observe
from astray.experiments.trials import FREE, Reply, known_requests, trials_of
from astray.files import replacing
from astray.grading.harness_logs import (
    completion_of,
    failure_of,
    sample_row,
    separate_thinking_of,
    token_limit,
)
from astray.grading.outputs import GradedReply
from astray.grading.rows import Row
from astray.models.base import GenerateRequest
from astray.models.thinking import find_stop
from astray.observations import LOST, ForkObservation, Observation
from astray.options.run import ProblemOptions
from astray.reading.records import Reading, Step
from astray.reading.solutions import read_solution
from astray.runs.folder import locked
from astray.runs.manifest import MANIFEST, PROBLEMS, Manifest, Plan, Settings, load_manifest, package_versions
from astray.runs.migration import add_old_wording
from astray.runs.problem_lines import problem_of
from astray.runs.problems import write_problems
from astray.runs.results import RESULTS, line_of
from astray.task.problem import Problem, WordProblem

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.model import ModelOutput

KEY = "astray"
"""This is the key of our records in the metadata of a task and of each of its samples."""
PROTOCOL = "ask"


class TaskRecord(BaseModel):
    """This is what a task stores about itself in a log."""

    format: Literal[1] = 1
    arms: list[Arm]
    plans: list[Plan]


class TrialRecord(BaseModel):
    """This is what a task stores about one trial, in that trial's sample."""

    arm: int
    index: int
    blank: Reply
    stop: list[str]
    twin: dict[str, Any]
    """This is its line of `problems.jsonl`."""

    @property
    def problem(self) -> Problem | WordProblem:
        return problem_of(self.twin["structure"])

    def reply(self, output: "ModelOutput", max_tokens: int | None) -> Reply:
        """Return the reply, cut at a stop string. A provider would match that string inside the thinking too."""
        text, finish_reason, *_ = completion_of(output, max_tokens)
        if (end := find_stop("", text, self.stop)) is not None:
            text, finish_reason = text[:end], "stop"
        reasoning, summarised, tokens = separate_thinking_of(output)
        thinking = {"reasoning": reasoning or None, "summarised": summarised, "thinking_tokens": tokens}
        return self.blank.model_copy(update={"text": text, "finish_reason": finish_reason, **thinking})

    def observe(self, reply: Reply) -> Observation:
        return observe(self.index, reply, FREE if reply.distance is None else PROTOCOL, lambda: self.problem)


class Questions(NamedTuple):
    """This is what an Inspect task needs to ask an experiment's trials."""

    samples: list[Sample]
    metadata: dict[str, Any]
    max_tokens: int


def questions_for(experiment: str, given: Mapping[str, Any]) -> Questions:
    plugins = given.get("plugins")
    given = {**given, "plugins": plugins.split(",") if isinstance(plugins, str) else plugins}
    arms = arms_of({experiment: None}, ProblemOptions.parse(given, FACTORS))
    if any(arm.has_tools or arm.system for arm in arms):
        raise UsageError(
            "An Inspect task sends no tools and no system prompt. For those, use astray run or astray measure."
        )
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


log = logging.getLogger(__name__)


def is_ours(logged: "EvalLog") -> bool:
    return KEY in (logged.eval.metadata or {})


class InspectRun:
    """This is the log of one of our own Inspect tasks, which can be graded or saved as a run folder."""

    def __init__(self, path: Path, logged: "EvalLog") -> None:
        self._logged, samples = logged, logged.samples or []
        self.key = hashlib.sha256(logged.eval.eval_id.encode()).hexdigest()[:12]
        try:
            self._task = TaskRecord.model_validate((logged.eval.metadata or {})[KEY])
            trials = [TrialRecord.model_validate(one.metadata.get(KEY)) for one in samples]
        except ValidationError:
            raise UsageError(
                f"The astray metadata in {path} was changed, or is from a newer astray. "
                "Use the log as Inspect wrote it, or upgrade astray."
            ) from None
        self._answered = list(zip(samples, trials, map(self._reply, samples, trials), strict=True))
        self._reworded = sum(map(_is_reworded, samples))
        if self._reworded:
            log.warning(
                "A solver or system message changed astray's prompt in %d samples of %s.",
                self._reworded,
                path,
            )

    def _reply(self, sample: "EvalSample", trial: TrialRecord) -> Reply:
        if failure := failure_of(sample):
            return trial.blank.model_copy(update={"error": failure})
        return trial.reply(sample.output, token_limit(self._logged, sample))

    def outputs(self) -> Iterator[GradedReply | Row]:
        for place, (sample, trial, reply) in enumerate(self._answered, 1):
            fields = reply.model_dump(include={"id", "condition"})
            seen = trial.observe(reply)
            row = sample_row(place, sample, fields, distance=reply.distance, outcome=seen.outcome)
            if row.fault:
                yield row
            else:
                reading = _reading(trial, reply, seen)
                yield GradedReply(row, trial.problem, trial.twin["answer"], reading, thought=seen.thought)

    def save(self, folder: Path) -> None:
        """Write the log as a run folder. One that was made from the same log is overwritten."""
        twins: dict[tuple[int, int, str, str], bytes] = {}
        results = []
        for sample, trial, reply in self._answered:
            # A later epoch is one more trial of the same problem.
            name = reply.id if sample.epoch == 1 else f"{reply.id}-epoch{sample.epoch}"
            twin = {"arm": trial.arm, "index": trial.index} | trial.twin | {"id": name}
            twins[trial.arm, trial.index, name, reply.condition] = to_json(twin) + b"\n"
            replies = [reply.model_copy(update={"id": name})]
            results.append(Result(run=self.key, arm=trial.arm, index=trial.index, replies=replies))
        problems = b"".join(twins[key] for key in sorted(twins))
        with locked(folder):
            if (folder / MANIFEST).exists() and load_manifest(folder).key != self.key:
                raise UsageError(f"{folder} holds another run. Choose a new or empty --out.")
            manifest = self._manifest(hashlib.sha256(problems).hexdigest())
            manifest.save(folder)
            with replacing(folder / PROBLEMS) as file:
                file.write(problems)
            if not manifest.plans[0].generator:  # The log is of an earlier release.
                add_old_wording(manifest, folder)
                manifest.save(folder)
            with replacing(folder / RESULTS) as file:
                file.writelines(map(line_of, results))

    def _manifest(self, problems_sha256: str) -> Manifest:
        spec, epochs = self._logged.eval, self._logged.eval.config.epochs or 1
        config = spec.model_generate_config.merge(self._logged.plan.config)
        asked = config.model_dump(
            include={"temperature", "max_tokens", "reasoning_effort"}, exclude_none=True
        )
        identity = {"harness": "Inspect", "epochs": str(epochs)} | {
            key: str(one) for key, one in asked.items()
        }
        return Manifest(
            created=spec.created,
            settings=Settings(model=spec.model, identity=identity, protocol=PROTOCOL, arms=self._task.arms),
            plans=[plan.model_copy(update={"trials": plan.trials * epochs}) for plan in self._task.plans],
            problems_sha256=problems_sha256,
            key=self.key,
            rounds=[[arm.n for arm in self._task.arms]],
            details={"changed_prompts": f"{self._reworded:,}"} if self._reworded else {},
            versions=package_versions() | spec.packages,
        )


def _is_reworded(sample: "EvalSample") -> bool:
    asked = [message.text for message in sample.messages if message.role != "assistant"]
    return bool(asked) and asked != [sample.input]


def _reading(trial: TrialRecord, reply: Reply, seen: Observation) -> Reading:
    """Read a reply: a whole solution, or at a fork the one step that was asked for."""
    problem, text = trial.problem, reply.text or ""
    if seen.outcome in ("refused", "empty"):
        return Reading("empty")
    if reply.error is not None:
        return Reading("unreadable")
    if not isinstance(seen, ForkObservation):
        return read_solution(text, reply.finish_reason, problem)
    assert isinstance(problem, Problem)
    if seen.outcome in LOST:
        return Reading("truncated" if seen.outcome == "truncated" else "unreadable")
    solution, pick = problem.solution(), seen.pick
    left = problem.distance(solution[: -seen.distance] + ([] if pick is None else [pick]))
    return Reading(
        "ok",
        steps=(Step(pick, left),),
        distracted=pick is not None and problem.premises[pick].subject not in problem.steps_left(),
    )
