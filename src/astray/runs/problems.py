"""`problems.jsonl`: every twin of a run, with enough to read its replies again without the generator."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.trials import protocol_of
from astray.files import cannot_write
from astray.runs.manifest import PROBLEMS, Manifest, Plan, Settings, phrases_in_use
from astray.runs.problem_lines import in_full, problems_in, records_of
from astray.runs.stored_arm import StoredArm
from astray.task import text
from astray.task.domains import topics_of
from astray.task.heuristics import repelling
from astray.task.problem import Problem, WordProblem

MOST_CHECKED_BYTES = 200_000_000
"""Replies are checked against a file up to this size. Parsing a larger one would slow every report."""
_PLACE = re.compile(rb'\{"arm":(\d+),"index":(\d+),')
_PROBLEMS_KEPT = 128

ProblemPlace = tuple[int, int]
"""An arm's place and a problem's index."""
TwinName = tuple[str, str]
"""A twin's id and condition."""


class PlannedTrial(NamedTuple):
    premises: int
    right: int | None = None
    distractors: list[int] | None = None


class _Fork(BaseModel):
    distance: int
    right: int
    distractors: list[int]


class _Premise(BaseModel):
    pass


class _Outline(BaseModel):
    """The little of a line that a reply is checked against, which is quicker to parse than the whole."""

    id: str
    condition: str
    premises: list[_Premise] = []
    size: int = 0
    forks: list[_Fork]


class ProblemFile:
    """A run's problems, which are looked up and not held. The file is indexed when it is first needed."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self._manifest = folder, manifest
        self._path = folder / PROBLEMS
        self._spans: dict[ProblemPlace, tuple[int, int]] = {}
        self._digest, self._end = hashlib.sha256(), 0
        # Replies from a remote model come a line each, and those of one problem close together.
        self.twins = lru_cache(_PROBLEMS_KEPT)(self._twins)
        self.planned = lru_cache(_PROBLEMS_KEPT)(self._planned)

    @cached_property
    def is_intact(self) -> bool:
        """Whether the file holds what the manifest says. After that, a kill may have left part of a round."""
        sizes = dict(enumerate(arm.n for arm in self._manifest.settings.arms))
        if self._path.is_file():
            with self._path.open("rb") as file:
                for line in file:
                    place = _place_of(line)
                    if place[1] >= sizes.get(place[0], 0) if place else not line.endswith(b"\n"):
                        break
                    self._index(line)
        return self._digest.hexdigest() == self._manifest.problems_sha256

    @property
    def can_check_replies(self) -> bool:
        return self.is_intact and self._end <= MOST_CHECKED_BYTES

    def require_intact(self) -> None:
        if not self.is_intact:
            raise not_intact(self.folder)

    def append(self, settings: Settings) -> Manifest:
        """Add the problems that a search's next round has, and return the manifest that the caller must then save."""
        held, plans = self._manifest, []
        try:
            with self._path.open("r+b") as file:
                file.seek(self._end - 1)
                if file.read(1) != b"\n":
                    self._end += file.write(b"\n")
                file.truncate()
                for place, arm in enumerate(settings.arms):
                    trials = held.plans[place].trials
                    for line, count in self._lines(arm, place, range(held.settings.arms[place].n, arm.n)):
                        file.write(line)
                        self._index(line)
                        trials += count
                    plans.append(_plan_of(arm, settings.protocol, trials))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self._manifest = held.model_copy(
            update={
                "settings": settings,
                "plans": plans,
                "problems_sha256": self._digest.hexdigest(),
                "rounds": [*held.rounds, [arm.n for arm in settings.arms]],
                "ended": None,
            }
        )
        return self._manifest

    def lines(self, arm: int, index: int) -> list[bytes]:
        """Return the line of each twin of a problem, without its ending."""
        self.require_intact()
        start, end = self._spans.get((arm, index), (0, 0))
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(end - start).splitlines()

    def records(self, arm: int, index: int) -> dict[TwinName, dict[str, Any]]:
        """Return the whole record of each twin of a problem."""
        records = in_full(map(json.loads, self.lines(arm, index)))
        return {(record["id"], record["condition"]): record for record in records}

    def changed_conditions(self, place: int, arm: Arm) -> set[str]:
        """Find the conditions in which the held arm at this place has other twins than `arm` makes."""
        held, changed = self._manifest.settings.arms[place], set()
        for index in range(held.n):
            made = (line for line, _ in self._lines(arm, place, [index], within=held))
            different = {self._as_asked(place, line) for line in made} ^ self._asked_in(place, index)
            changed |= {json.loads(line)["condition"] for line in different}
        return changed

    def asks_the_same(self, other: "ProblemFile") -> bool:
        """Whether two files of the same settings have the same problems, even if their formats differ."""
        if self._manifest.problems_sha256 == other._manifest.problems_sha256:
            return True
        if not (self.is_intact and other.is_intact):
            return False
        return all(self._asked_in(*place) == other._asked_in(*place) for place in self._spans | other._spans)

    def is_made_by(self, larger: Settings) -> bool:
        """Whether these settings, with today's code and plugins, give every problem and prompt of the held run."""
        held = self._manifest
        arms = [
            next(arm for arm in larger.arms if arm.identity == own.identity) for own in held.settings.arms
        ]
        for arm, own, plan in zip(arms, held.settings.arms, held.plans, strict=True):
            if not plan.asks_as(prompts_of(arm, larger.protocol, own.conditions)):
                return False
        if self.is_intact:
            return not any(self.changed_conditions(place, arm) for place, arm in enumerate(arms))
        digest, digest_of_format_1, starts = hashlib.sha256(), hashlib.sha256(), [0] * len(arms)
        for sizes in held.rounds:
            for place, (arm, own) in enumerate(zip(arms, held.settings.arms, strict=True)):
                for line, _ in self._lines(arm, place, range(starts[place], sizes[place]), within=own):
                    digest.update(line)
                    digest_of_format_1.update(self._as_asked(place, line) + b"\n")
            starts = sizes
        return held.problems_sha256 in (digest.hexdigest(), digest_of_format_1.hexdigest())

    def _lines(
        self, arm: Arm, place: int, indices: Iterable[int], within: Arm | None = None
    ) -> Iterator[tuple[bytes, int]]:
        """Make the lines as this folder has them. Before format 3, every twin of a search had its whole context."""
        return _lines_for(
            arm, place, indices, within, in_brief=arm.design.adaptive and self._manifest.first_format >= 3
        )

    def _asked_in(self, arm: int, index: int) -> set[bytes]:
        return {self._as_asked(arm, line) for line in self.lines(arm, index)}

    def _as_asked(self, arm: int, line: bytes) -> bytes:
        """Return the part of a line by which problems are compared. Format 1 has no graph of a scored problem."""
        settings = self._manifest.settings
        start, mark, _ = line.rpartition(b',"structure":')
        if mark and protocol_of(settings.arms[arm], settings.protocol) == "score":
            return start + b"}"
        return line.rstrip(b"\n")

    def _index(self, line: bytes) -> None:
        # An editor or git may have changed the line endings.
        self._digest.update(line.rstrip(b"\r\n") + b"\n")
        start, self._end = self._end, self._end + len(line)
        if place := _place_of(line):
            self._spans[place] = self._spans.get(place, (start,))[0], self._end

    def _twins(self, arm: int, index: int) -> dict[TwinName, Problem | WordProblem]:
        records = list(map(json.loads, self.lines(arm, index)))
        return {
            (record["id"], record["condition"]): problem
            for record, problem in zip(records, problems_in(records), strict=True)
        }

    def _planned(self, arm: int, index: int) -> dict[tuple[str, str, int], PlannedTrial]:
        """Return a problem's trials by id, condition and distance. That of a whole solution is 0."""
        trials = {}
        for twin in map(_Outline.model_validate_json, self.lines(arm, index)):
            premises = twin.size or len(twin.premises)
            if self._manifest.settings.arms[arm].free:
                trials[twin.id, twin.condition, 0] = PlannedTrial(premises)
                continue
            for fork in twin.forks:
                trials[twin.id, twin.condition, fork.distance] = PlannedTrial(
                    premises, fork.right, fork.distractors
                )
        return trials


def not_intact(folder: Path) -> UsageError:
    return UsageError(f"{folder / PROBLEMS} is missing or changed. Run the run's command, which mends it.")


def write_problems(settings: Settings, write: Callable[[bytes], object]) -> tuple[list[Plan], str]:
    """Write every line, and return each arm's plan and the hash of the whole."""
    digest, plans = hashlib.sha256(), []
    for place, arm in enumerate(settings.arms):
        trials = 0
        for line, count in _lines_for(arm, place, range(arm.n), in_brief=arm.design.adaptive):
            digest.update(line)
            write(line)
            trials += count
        plans.append(_plan_of(arm, settings.protocol, trials))
    return plans, digest.hexdigest()


def sample_digest(arms: Sequence[Arm]) -> str:
    """Hash each arm's first problem and the words around it, under any protocol."""
    sample = [(_fingerprints(arm), prompts_of(arm, "ask")) for arm in arms]
    return hashlib.sha256(to_json(sample)).hexdigest()


def prompts_of(arm: Arm, protocol: str, conditions: Sequence[str] = ()) -> Plan:
    """Return the part of an arm's plan that does not depend on its problems, for these conditions or for all."""
    asking = {name: getattr(topics_of(arm.domain)[0].words, name) for name in phrases_in_use(arm, protocol)}
    short_steps = False
    if isinstance(arm, StoredArm) and protocol != "score":
        asking = {name: arm.plan.asking.get(name, words) for name, words in asking.items()}
        short_steps = arm.plan.short_steps
    return Plan(
        preambles=[arm.worked_examples(number) for number in range(arm.example_sets)],
        asking=asking,
        short_steps=short_steps,
        repelling=repelling(conditions or arm.conditions),
        trials=0,
    )


def _lines_for(
    arm: Arm, place: int, indices: Iterable[int], within: Arm | None = None, *, in_brief: bool
) -> Iterator[tuple[bytes, int]]:
    """Yield each twin's line and its number of trials. `within` is a smaller arm to whose twins they are kept."""
    part = within or arm
    conditions = part.asked_conditions
    for index in indices:
        for record in records_of(arm.twins(index), in_brief=in_brief):
            forks = record["forks"]
            if record["condition"] not in conditions:
                continue
            if part.distances and forks[0]["distance"] not in part.distances:
                continue
            line = to_json({"arm": place, "index": index, **record}) + b"\n"
            yield line, part.repeats * (1 if arm.free else len(forks))


def _place_of(line: bytes) -> ProblemPlace | None:
    found = _PLACE.match(line)
    return (int(found[1]), int(found[2])) if found else None


def _plan_of(arm: Arm, protocol: str, trials: int) -> Plan:
    facts = {"trials": trials, "fingerprints": _fingerprints(arm), "spoiling": arm.spoiling_cues()}
    if isinstance(arm, StoredArm):
        facts |= arm.plan.model_dump(include={"generator", "matched_overlap"})
    else:
        is_mirrored = arm.design.measures_horizon or arm.has_episodes
        facts |= {"generator": _generator_of(arm), "matched_overlap": is_mirrored}
    return prompts_of(arm, protocol).model_copy(update=facts)


def _generator_of(arm: Arm) -> str:
    if arm.data:
        return arm.data.sha256[:12]
    [usual, *_] = arm.design.arms(Arm(experiment=arm.experiment, n=1))
    return hashlib.sha256(to_json(_fingerprints(usual))).hexdigest()[:12]


def _fingerprints(arm: Arm) -> dict[str, str]:
    texts = dict.fromkeys(arm.conditions, "")
    for twin in arm.twins(0):
        texts[twin.condition] += text.render(twin.problem)
    return {name: hashlib.sha256(words.encode()).hexdigest()[:12] for name, words in texts.items()}
