"""Which of a run's trials a pilot asks. The choice depends on no reply, so a repeated pilot asks nothing new."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest

from astray.backends.base import Batch
from astray.experiments.base import Arm
from astray.runs.manifest import Settings
from astray.runs.run import TrialPlace
from astray.runs.workload import distance_of
from astray.trials.requests import Trial, trials_of


def pilot_trials(settings: Settings, missing: Iterable[Batch], size: int, answered: int) -> set[TrialPlace]:
    """Choose the trials of a pilot of this size.

    A search plans each round from whole earlier ones, so its pilot is simply its first trials.
    """
    if not settings.is_search:
        return set(islice(_in_turn(settings.arms), size))
    in_order = (
        (batch.arm, index, trial.key)
        for batch in missing
        for index, trials in batch.trials.items()
        for trial in trials
    )
    return set(islice(in_order, max(0, size - answered)))


def _in_turn(arms: Sequence[Arm]) -> Iterator[TrialPlace]:
    """Yield a trial of each arm in turn. Every experiment comes once before any comes twice."""
    names = [arm.experiment for arm in arms]
    places = sorted(range(len(arms)), key=lambda place: names[:place].count(names[place]))
    conditions: Counter[str] = Counter()
    for turn in zip_longest(*(_spread(place, arms[place], conditions) for place in places)):
        yield from filter(None, turn)


def _spread(place: int, arm: Arm, conditions: Counter[str]) -> Iterator[TrialPlace]:
    """Yield every trial of an arm, each from the next problem and from where the fewest have been taken.

    The farthest distance comes first, then the nearest, then those in the widest gaps. After that, far ones come
    more often, since they cost most. Problems with the same examples go together, as they do in the run's cache.
    """
    distances: Counter[int] = Counter()
    left = cache(lambda index: list(trials_of(arm, index)))

    def rank(trial: Trial) -> tuple[float, ...]:
        distance = distance_of(trial)
        gap = min((abs(distance - other) for other in distances), default=0)
        return distances[distance] / distance, -gap, -distance, conditions[trial.twin.condition]

    indices = sorted(range(arm.n), key=lambda index: index % arm.example_sets)
    while indices:
        for index in indices:
            if trials := left(index):
                trials.remove(trial := min(trials, key=rank))
                distances[distance_of(trial)] += 1
                conditions[trial.twin.condition] += 1
                yield place, index, trial.key
        indices = list(filter(left, indices))
