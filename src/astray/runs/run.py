"""A run in memory. It reads its folder once, and from then on only appends to it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from astray.backends.base import Result, Spent
from astray.backends.registry import may_hide
from astray.experiments.base import Arm, Stopped
from astray.experiments.observing import observe
from astray.experiments.trials import Key, Reply, protocol_of
from astray.files import replacing
from astray.observations import Observation, Outcome
from astray.runs.manifest import PROBLEMS, Ended, Manifest, Settings, load_manifest
from astray.runs.problems import ProblemFile, ProblemPlace, write_problems
from astray.runs.results import ResultLog, checked, read_results, replaces

TrialPlace = tuple[int, int, Key]
"""An arm's place, a problem's index and a trial's key."""

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "num_predict")


@dataclass(frozen=True)
class Service:
    """What a run on a remote model showed besides its replies."""

    spent: Spent = field(default_factory=Spent)
    errors: Counter[str] = field(default_factory=Counter)
    """The errors of the trials that are still failed."""
    served: list[str] = field(default_factory=list)
    token_limit: int | None = None
    """The largest limit on a reply's tokens that was sent, with any room for thinking."""
    providers: list[str] = field(default_factory=list)
    """A router passed the requests on to these."""
    tiers: list[str] = field(default_factory=list)
    """The requests asked for these service tiers."""


@dataclass(frozen=True)
class SavedRun:
    """A run as it stands, which is all that the analysis needs."""

    folder: Path
    manifest: Manifest
    observations: Sequence[Sequence[Observation]]
    """The observations of each arm."""
    service: Service = field(default_factory=Service)

    @cached_property
    def missing(self) -> int:
        """How many trials have no result yet."""
        answered = sum(one.outcome != "failed" for arm in self.observations for one in arm)
        return self.manifest.trials - answered


class Run:
    """A run's settings, and what each of its replies shows. Only the holder of the folder's lock may change it."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.spent = Spent()
        self.dollars = 0.0
        """The cost of those results whose price is known."""
        self.problems = ProblemFile(folder, manifest)
        self._log: ResultLog | None = None
        self._observations: list[dict[int, dict[Key, Observation]]] = [{} for _ in manifest.settings.arms]
        """For each arm and problem, what each trial showed."""
        self._lost: dict[TrialPlace, Reply] = {}
        """The replies that are to be asked again."""
        self._bills: set[str] = set()
        self._served: set[str] = set()
        self._providers: set[str] = set()
        self._tiers: set[str] = set()
        self._token_limit = 0

    @classmethod
    def load(cls, folder: Path, manifest: Manifest | None = None) -> Self:
        """Read a folder. Its written replies go through the current reader each time."""
        run = cls(folder, manifest or load_manifest(folder))
        run.read_results()
        return run

    def read_results(self) -> None:
        for result in read_results(self.folder, self.manifest, self.problems):
            self._add(result)
        if self.manifest.first_format < 3:
            from astray.runs.migration import with_reasons_for_stopping

            self.manifest = with_reasons_for_stopping(self.manifest, self.reasons_for_stopping)

    @property
    def is_saved(self) -> bool:
        """Whether the folder holds this run yet."""
        return bool(self.manifest.key)

    def plan(self, settings: Settings, details: Mapping[str, str] = {}) -> None:
        """Make the folder hold the problems of these settings, which include all that it holds so far.

        The next round of a search is appended. A new or grown run, or a damaged file, is written whole.
        """
        held = self.manifest
        if self.is_saved and self.problems.is_intact and settings.continues(held.settings):
            if settings != held.settings:
                self._save(self.problems.append(settings))
            return
        # The manifest lands first: once any visible file is there, the folder is known to be a run.
        with replacing(self.folder / PROBLEMS) as file:
            plans, digest = write_problems(settings, file.write)
            self._save(held.grown_to(settings, plans, digest, details))
        self.problems = ProblemFile(self.folder, self.manifest)
        # The arms may have moved, so the results are read again in their new places.
        self._observations, self._lost = [{} for _ in settings.arms], {}
        self.spent, self.dollars, self._bills = Spent(), 0.0, set()
        self.read_results()

    def append(self, result: Result) -> bool:
        """Save a result, and return whether it counts. One that cannot be a reply is asked again on resume."""
        self._log = self._log or ResultLog(self.folder)
        self._log.append(result.model_copy(update={"run": self.manifest.key}))
        # It is checked as it will be when the folder is read again, so that both give the same report.
        if saved := checked(result, self.folder, self.manifest):
            self._add(saved)
        return saved is not None

    def end(self, ended: Ended, stopped: Sequence[Stopped | None] = ()) -> None:
        """Record why a search asks no further round, and for a settled one why each arm needed none."""
        if (manifest := self.manifest.with_ending(ended, stopped)) != self.manifest:
            self._save(manifest)

    def close(self) -> None:
        if self._log:
            self._log.close()
            self._log = None

    def asked_of(self, arm: Arm, index: int) -> Set[Key]:
        """Return the trials of a problem that have any reply. The arm may be one that the run is yet to gain."""
        place = self.manifest.place_of(arm)
        return frozenset() if place is None else self._observations[place].get(index, {}).keys()

    def answered_of(self, arm: Arm, index: int, *, refusals_too: bool = False) -> Set[Key]:
        """Return the trials of a problem that are not to be asked again."""
        place = self.manifest.place_of(arm)
        if place is None:
            return frozenset()
        asked = self._observations[place].get(index, {})
        return {key for key in asked if not _is_open(self._lost.get((place, index, key)), refusals_too)}

    def count_asked(self) -> int:
        return sum(len(trials) for arm in self._observations for trials in arm.values())

    def count_answered(self, *, refusals_too: bool = False) -> int:
        return self.count_asked() - sum(_is_open(reply, refusals_too) for reply in self._lost.values())

    def outcomes(self, starts: Sequence[int]) -> set[Outcome]:
        """Return the outcomes that occur in each arm's problems from its start on."""
        return {
            observation.outcome
            for arm, start in zip(self._observations, starts, strict=True)
            for index, trials in arm.items()
            if index >= start
            for observation in trials.values()
        }

    def observations(self, place: int) -> list[Observation]:
        """Return an arm's observations in a fixed order, so that sums do not depend on when replies came."""
        arm = self._observations[place]
        return [arm[index][key] for index in sorted(arm) for key in sorted(arm[index])]

    def reasons_for_stopping(self) -> list[Stopped | None]:
        """Ask the experiment of each arm why it needs no further round."""
        arms = enumerate(self.manifest.settings.arms)
        return [arm.design.why_stopped(arm, self.observations(place)) for place, arm in arms]

    def as_saved(self) -> SavedRun:
        observations = [self.observations(place) for place in range(len(self._observations))]
        errors = Counter(reply.error for reply in self._lost.values() if reply.error is not None)
        served, providers, tiers = map(sorted, (self._served, self._providers, self._tiers))
        service = Service(self.spent, errors, served, self._token_limit or None, providers, tiers)
        return SavedRun(self.folder, self.manifest, observations, service)

    def _save(self, manifest: Manifest) -> None:
        manifest.save(self.folder)
        self.manifest = manifest

    def _add(self, result: Result) -> None:
        """Of a trial that is stored twice, the first answer counts. A later reply replaces only a lost one."""
        # After an interrupt, one bill may stand on two lines.
        if result.spent and result.bill not in self._bills:
            if result.bill:
                self._bills.add(result.bill)
            self.spent += result.spent
            self.dollars += result.spent.dollars or 0
        for reply in result.replies:
            trials = self._observations[result.arm].setdefault(result.index, {})
            place = result.arm, result.index, reply.key
            if reply.key in trials and not (place in self._lost and replaces(reply, self._lost[place])):
                continue
            trials[reply.key] = _observation_of(reply, result, self.manifest, self.problems)
            if reply.asked_again:
                self._lost[place] = reply
            else:
                self._lost.pop(place, None)
            if reply.served:
                self._served.add(reply.served)
            if reply.provider:
                self._providers.add(reply.provider)
            if reply.sent:
                if tier := reply.sent.get("service_tier"):
                    self._tiers.add(str(tier))
                self._token_limit = max(self._token_limit, _token_limit_in(reply.sent))


def load_run(folder: Path) -> SavedRun:
    return Run.load(folder).as_saved()


def trials_in(
    problems: ProblemFile, manifest: Manifest, places: Collection[ProblemPlace]
) -> dict[ProblemPlace, list[tuple[Reply, Observation]]]:
    """Return the replies that count for a few problems, each with what it shows."""
    trials: dict[ProblemPlace, dict[Key, tuple[Reply, Observation]]] = {place: {} for place in places}
    for result in read_results(problems.folder, manifest, problems, only={index for _, index in places}):
        if (held := trials.get((result.arm, result.index))) is None:
            continue
        for reply in result.replies:
            if reply.key not in held or replaces(reply, held[reply.key][0]):
                held[reply.key] = reply, _observation_of(reply, result, manifest, problems)
    return {place: [held[key] for key in sorted(held)] for place, held in trials.items()}


def _observation_of(reply: Reply, result: Result, manifest: Manifest, problems: ProblemFile) -> Observation:
    settings = manifest.settings
    return observe(
        result.index,
        reply,
        protocol_of(settings.arms[result.arm], settings.protocol),
        lambda: problems.twins(result.arm, result.index)[reply.id, reply.condition],
        hides=may_hide(settings.model),
    )


def _is_open(lost: Reply | None, refusals_too: bool) -> bool:
    """Whether a trial is to be asked again. With `refusals_too`, a refused or empty reply counts as an answer."""
    return lost is not None and (lost.error is not None or not refusals_too)


def _token_limit_in(sent: Mapping[str, Any]) -> int:
    """Find the limit in a request's settings, under any service's name for it. Ollama has it among its options."""
    options = sent.get("options")
    settings = {**sent, **options} if isinstance(options, dict) else sent
    return max((limit for name in _LIMIT_NAMES if isinstance(limit := settings.get(name), int)), default=0)
