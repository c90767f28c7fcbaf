"""`problems.jsonl`: every twin of a run, with enough to read its replies again without the generator."""

import hashlib
import json
import re
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pydantic_core import to_json

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.twins import Twin, WordTwin
from astray.runs.manifest import PROBLEMS as PROBLEMS
from astray.runs.manifest import Manifest, Plan, Settings, phrases_in_use
from astray.runs.stored_arm import StoredArm
from astray.task import prompts, text
from astray.task.domains import restore, saved_form, topics_of
from astray.task.heuristics import repelling
from astray.task.problem import Premise, Problem
from astray.task.words import WordProblem
from astray.trials.protocols import protocol_of
from astray.trials.records import record_of

_UNIT = re.compile(rb'\{"arm":(\d+),"index":(\d+),')
_QUICK_TO_HASH = 50_000_000

Unit = tuple[int, int]
"""An arm's place and a problem's index."""
Records = dict[Unit, dict[tuple[str, str], dict[str, Any]]]
Problems = dict[tuple[str, str], Problem | WordProblem]


class ProblemDigests(NamedTuple):
    plans: list[Plan]
    problems_sha256: str
    file_sha256: str


def write_problems(
    settings: Settings, write: Callable[[bytes], object], last_round: tuple[Path, Manifest] | None = None
) -> ProblemDigests:
    """Write every line. Those of the last round's folder are copied, and not made again."""
    problems, file, plans = hashlib.sha256(), hashlib.sha256(), []
    for place, arm in enumerate(settings.arms):
        lines, trials = _made(arm, place, range(arm.n), arm), 0
        if last_round:
            folder, last = last_round
            kept = ((line, 0) for line in lines_of_arm(folder, place))
            added = _made(arm, place, range(last.settings.arms[place].n, arm.n), arm)
            lines, trials = chain(kept, added), last.plans[place].trials
        protocol = protocol_of(arm, settings.protocol)
        for line, count in lines:
            problems.update(_hashed(line, protocol))
            file.update(line)
            write(line)
            trials += count
        plans.append(_plan_of(arm, settings.protocol, trials))
    return ProblemDigests(plans, problems.hexdigest(), file.hexdigest())


def sample_digest(arms: Sequence[Arm]) -> str:
    """A hash of each arm's first problem and of the words around it, under any protocol."""
    sample = [(_fingerprints(arm), prompts_of(arm, "ask")) for arm in arms]
    return hashlib.sha256(to_json(sample)).hexdigest()


def makes_the_same(held: Manifest, larger: Settings) -> bool:
    """Whether these settings, with today's code and plugins, give every problem and prompt of the held run."""
    digest, places = hashlib.sha256(), held.grown_to(larger).places()[held.key]
    for place, (arm, plan) in enumerate(zip(held.settings.arms, held.plans, strict=True)):
        grown, protocol = larger.arms[places[place]], protocol_of(arm, larger.protocol)
        if not plan.asks_as(prompts_of(grown, larger.protocol, arm.conditions)):
            return False
        for line, _ in _made(grown, place, range(arm.n), arm):
            digest.update(_hashed(line, protocol))
    return digest.hexdigest() == held.problems_sha256


def changed_conditions(folder: Path, held: Manifest, place: int, arm: Arm) -> set[str]:
    """The conditions in which the held arm at this place has other twins than `arm` makes."""
    part = held.settings.arms[place]
    protocol = protocol_of(part, held.settings.protocol)

    def twins(lines: Iterable[bytes]) -> set[tuple[str, int]]:
        return {(json.loads(line)["condition"], hash(_hashed(line, protocol))) for line in lines}

    made = twins(line for line, _ in _made(arm, place, range(part.n), part))
    return {condition for condition, _ in made ^ twins(lines_of_arm(folder, place))}


def lines_of_arm(folder: Path, place: int) -> Iterator[bytes]:
    for line in _lines(folder / PROBLEMS):
        if (unit := _unit_of(line)) and unit[0] == place:
            yield _as_written(line)


def _made(arm: Arm, place: int, indices: range, part: Arm) -> Iterator[tuple[bytes, int]]:
    """Each twin's line, and its number of trials, as far as the conditions and distances of `part` go."""
    for index in indices:
        for twin in arm.twins(index):
            forks = _forks(twin)
            if twin.condition in part.conditions and (
                not part.distances or forks[0]["distance"] in part.distances
            ):
                record = {"arm": place, "index": index, **record_of(twin), "forks": forks}
                yield (
                    to_json(record | {"structure": _structure(twin.problem)}) + b"\n",
                    part.repeats * (1 if arm.free else len(forks)),
                )


def _hashed(line: bytes, protocol: str) -> bytes:
    """The line as format 1 had it, so that a run has one key in every format."""
    start, mark, _ = line.rpartition(b',"structure":')
    return start + b"}\n" if mark and protocol == "score" else line


def prompts_of(arm: Arm, protocol: str, conditions: Sequence[str] = ()) -> Plan:
    """The part of an arm's plan that does not depend on its problems, for these `conditions` or all."""
    asking = {name: getattr(topics_of(arm.domain)[0].words, name) for name in phrases_in_use(arm, protocol)}
    short_steps = False
    if isinstance(arm, StoredArm) and protocol != "score":
        asking = {name: arm.plan.asking.get(name, words) for name, words in asking.items()}
        short_steps = arm.plan.short_steps
    return Plan(
        preambles=[arm.preamble(number) for number in range(arm.example_sets)],
        asking=asking,
        short_steps=short_steps,
        repelling=repelling(conditions or arm.conditions),
        trials=0,
    )


def _plan_of(arm: Arm, protocol: str, trials: int) -> Plan:
    facts = {"trials": trials, "fingerprints": _fingerprints(arm), "spoiling": arm.spoiling_cues()}
    if isinstance(arm, StoredArm):
        facts |= arm.plan.model_dump(include={"generator", "matched_overlap"})
    else:
        facts |= {"generator": _generator_of(arm), "matched_overlap": arm.design.measures_horizon}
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


def _forks(twin: Twin | WordTwin) -> list[dict[str, Any]]:
    if isinstance(twin, WordTwin):
        return []
    return [fork._asdict() | {"forced": "".join(prompts.forced(twin.problem, fork))} for fork in twin.forks]


def is_intact(folder: Path, manifest: Manifest) -> bool:
    digest = hashlib.sha256()
    for line in _lines(folder / PROBLEMS):
        digest.update(_as_written(line))
    return digest.hexdigest() == (manifest.file_sha256 or manifest.problems_sha256)


def trials_by_problem(folder: Path, settings: Settings) -> Counter[tuple[int, int]]:
    trials: Counter[tuple[int, int]] = Counter()
    for record in map(json.loads, _lines(folder / PROBLEMS)):
        arm = settings.arms[record["arm"]]
        trials[record["arm"], record["index"]] += arm.repeats * (1 if arm.free else len(record["forks"]))
    return trials


def records_of(folder: Path, manifest: Manifest, units: Iterable[Unit]) -> Records:
    """A few problems' lines, by id and condition. They are found by bisection, so a large file is not read."""
    path, found = folder / PROBLEMS, {}
    size = path.stat().st_size if path.is_file() else 0
    if size <= _QUICK_TO_HASH and not is_intact(folder, manifest):
        raise not_intact(folder)
    with path.open("rb") as file:
        for unit in units:
            _seek_line(file, bisect_left(range(size), unit, key=partial(_unit_from, file)))
            try:
                records = list(map(json.loads, takewhile(partial(_is_of, unit), file)))
            except ValueError:
                records = []
            if not records:
                raise not_intact(folder)
            found[unit] = {(record["id"], record["condition"]): record for record in records}
    return found


def _seek_line(file: BinaryIO, offset: int) -> None:
    """Go to the first line that starts at the offset or later."""
    file.seek(max(offset - 1, 0))
    if offset:
        file.readline()


def _unit_from(file: BinaryIO, offset: int) -> Unit:
    _seek_line(file, offset)
    return _unit_of(file.readline()) or (sys.maxsize, 0)


def _is_of(unit: Unit, line: bytes) -> bool:
    return _unit_of(line) == unit


def _unit_of(line: bytes) -> Unit | None:
    found = _UNIT.match(line)
    return (int(found[1]), int(found[2])) if found else None


def not_intact(folder: Path) -> UsageError:
    return UsageError(f"{folder / PROBLEMS} is missing or changed. Run the run's command, which mends it.")


def _lines(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from file


def _as_written(line: bytes) -> bytes:
    return line.rstrip(b"\r\n") + b"\n"


class SavedProblems:
    """Looks problems up without holding them. The file is read only if one is asked for."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._path, self._sha256 = folder / PROBLEMS, manifest.file_sha256 or manifest.problems_sha256
        # Replies from a remote model come a line each, and those of one problem close together.
        self.unit = lru_cache(128)(self._unit)

    def _unit(self, arm: int, index: int) -> Problems:
        """One problem's twins, by id and condition."""
        start, end = self._spans[arm, index]
        with self._path.open("rb") as file:
            file.seek(start)
            records = map(json.loads, file.read(end - start).splitlines())
        return {(record["id"], record["condition"]): problem_of(record["structure"]) for record in records}

    @cached_property
    def _spans(self) -> dict[tuple[int, int], tuple[int, int]]:
        spans: dict[tuple[int, int], tuple[int, int]] = {}
        digest, end = hashlib.sha256(), 0
        for line in _lines(self._path):
            digest.update(_as_written(line))
            start, end = end, end + len(line)
            if unit := _unit_of(line):
                spans[unit] = spans.get(unit, (start,))[0], end
        if digest.hexdigest() != self._sha256:
            raise not_intact(self._path.parent)
        return spans


def _structure(problem: Problem | WordProblem) -> dict[str, Any]:
    saved = saved_form(problem.topic) if isinstance(problem, Problem) else None
    return problem._asdict() | ({"domain": saved} if saved else {})


def problem_of(fields: dict[str, Any]) -> Problem | WordProblem:
    if "domain" in fields:
        restore(fields["topic"], fields["domain"])
    if "premises" in fields:
        return Problem(tuple(Premise(*one) for one in fields["premises"]), fields["goal"], fields["topic"])
    return WordProblem(**fields)._replace(
        sentences=tuple(fields["sentences"]), numbers=tuple(fields["numbers"])
    )
