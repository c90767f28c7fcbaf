"""Which trials the explorer shows: a seeded sample in which every run, outcome and cell takes turns."""

import heapq
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count, islice, product
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from astray.analysis.findings import Finding
from astray.errors import UsageError
from astray.observations import OUTCOMES, Observation, Outcome, SolutionObservation
from astray.runs.cases import LONGEST_TEXT, Case, graded_case, saved_case
from astray.runs.problems import ProblemFile, not_intact
from astray.runs.run import trials_in
from astray.trials.replies import Reply

if TYPE_CHECKING:
    from astray.reading.files.outputs import GradedReply

MOST_DRAWS = 500
SEED = 0
_MOST_TWINS = 20

T = TypeVar("T")


class Sample(NamedTuple):
    cases: list[tuple[int, Case]]
    """Each case comes with its finding's place. Any first part of them is as evenly spread as the whole."""
    faults: Sequence[str] = ()


class _Draw(NamedTuple):
    place: int
    problem: int
    kind: tuple[str, int, Outcome]
    nth: int
    """This is its place among the problem's trials of that condition, distance and outcome."""


def sample_of(runs: Sequence[Sequence[Finding]]) -> Sample:
    """Return a seeded sample of trials, in which every run, outcome and cell takes turns.

    The draws come from the counts, so only the lines of the drawn problems are parsed.
    """
    findings = [finding for run in runs for finding in run]
    draws = list(islice(_in_turn(_draws(place, one) for place, one in enumerate(findings)), MOST_DRAWS))
    cases: dict[_Draw, list[Case]] = {}
    faults = []
    for folder in dict.fromkeys(findings[draw.place].folder for draw in draws):
        try:
            cases |= _read_cases([draw for draw in draws if findings[draw.place].folder == folder], findings)
        except UsageError as error:
            faults.append(str(error))
    once = {
        (draw.place, case.twins, case.condition): (draw.place, case)
        for draw in draws
        for case in cases.get(draw, ())
    }
    return Sample(list(once.values()), faults)


def _draws(place: int, finding: Finding) -> Iterator[_Draw]:
    panel = finding.panel
    order = np.random.default_rng(SEED).permutation(len(panel.problems))

    def of_kind(condition: str, distance: int, outcome: Outcome) -> Iterator[_Draw]:
        counts = panel.column(outcome, condition, distance)
        for at in order[counts[order] > 0]:
            for nth in range(int(counts[at])):
                yield _Draw(place, panel.problems[at], (condition, distance, outcome), nth)

    cells = list(product(panel.distances[::-1], panel.conditions))
    return _in_turn(
        [_in_turn([of_kind(name, distance, outcome) for distance, name in cells]) for outcome in OUTCOMES]
    )


def _read_cases(draws: Sequence[_Draw], findings: Sequence[Finding]) -> dict[_Draw, list[Case]]:
    """The cases of one run: for each draw its own, and then its twins'."""
    folder, manifest = findings[draws[0].place].folder, findings[draws[0].place].manifest
    units = {draw: (manifest.settings.arms.index(findings[draw.place].arm), draw.problem) for draw in draws}
    problems = ProblemFile(folder, manifest)
    records = {unit: problems.records(*unit) for unit in set(units.values())}
    trials = trials_in(problems, manifest, records)
    made: dict[tuple[object, ...], Case] = {}

    def case_of(unit: tuple[int, int], reply: Reply, seen: Observation) -> Case:
        if (record := records[unit].get((reply.id, reply.condition))) is None:
            raise not_intact(folder)
        if (key := (unit, reply.condition, _question(reply))) not in made:
            made[key] = saved_case(manifest, record, reply, seen)
        return made[key]

    cases = {}
    for draw, unit in units.items():
        replies = [
            (reply, seen)
            for reply, seen in trials[unit]
            if (seen.condition, seen.distance, seen.outcome) == draw.kind
        ]
        # A run that is still going may have answered a failed trial since it was counted.
        for drawn, own in replies[draw.nth : draw.nth + 1]:
            twins = [
                one for one in trials[unit] if _question(one[0]) == _question(drawn) and one[0] is not drawn
            ]
            cases[draw] = [case_of(unit, *one) for one in [(drawn, own), *twins]]
    return cases


def _question(reply: Reply) -> tuple[object, ...]:
    return reply.id, reply.distance, reply.repeat


def _in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield the first of each group, then the second of each, and so on."""
    left = [iter(group) for group in groups]
    while left:
        going, left = left, []
        for group in going:
            for one in islice(group, 1):
                left.append(group)
                yield one


class _Kept(NamedTuple):
    rank: tuple[int, int]
    """The highest are kept. Twins share its first part, so that they tend to be kept together."""
    problem: int
    case: Callable[[], Case]


class Reservoir:
    """This takes the same kind of sample from the rows of a graded file, as they pass."""

    def __init__(self) -> None:
        self._kept: dict[str, dict[Outcome, dict[str, list[_Kept]]]] = {}
        self._offered = count()

    def offer(self, output: "GradedReply", seen: SolutionObservation, model: str) -> None:
        outcomes = self._kept.setdefault(model, {outcome: {} for outcome in OUTCOMES})
        kept = outcomes[seen.outcome].setdefault(seen.condition, [])
        rank = zlib.crc32(f"{SEED}/{seen.problem}".encode()), -next(self._offered)
        if len(kept) == MOST_DRAWS and rank < kept[0].rank:
            return
        # Finding the line of a wrong turn takes time, so it waits for the sample, unless the row is large.
        case = partial(graded_case, output, seen, output.posed, output.reply)
        made = (
            case()
            if len(output.posed) + len(output.reply) + len(output.thinking.reasoning or "") > LONGEST_TEXT
            else None
        )
        one = _Kept(rank, seen.problem, case if made is None else lambda: made)
        (heapq.heapreplace if len(kept) == MOST_DRAWS else heapq.heappush)(kept, one)

    def sample(self, models: Sequence[str]) -> Sample:
        """Return the sample. `models` are in the order of their findings."""

        def of_model(place: int, model: str) -> Iterator[list[tuple[int, _Kept]]]:
            kinds = [
                [sorted(one, reverse=True) for one in own.values()] for own in self._kept[model].values()
            ]
            twins: dict[int, list[_Kept]] = {}
            for one in chain.from_iterable(chain.from_iterable(kinds)):
                twins.setdefault(one.problem, []).append(one)
            for one in _in_turn(map(_in_turn, kinds)):
                yield [(place, row) for row in (one, *twins[one.problem][:_MOST_TWINS])]

        draws = islice(_in_turn(of_model(*one) for one in enumerate(models)), MOST_DRAWS)
        once = {row.rank: (place, row) for draw in draws for place, row in draw}
        return Sample([(place, row.case()) for place, row in once.values()])
