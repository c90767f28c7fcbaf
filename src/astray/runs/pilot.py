"""Which of a run's trials a pilot asks. The choice depends on no reply, so a repeated pilot asks nothing new."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest

from astray.experiments.base import Arm
from astray.runs.batches import Batch
from astray.runs.manifest import Settings
from astray.runs.workload import Place, distance_of
from astray.trials.requests import Trial, trials_of


def piloted(settings: Settings, batches: Sequence[Batch], size: int, answered: int) -> list[Batch]:
    """The unfinished batches, cut down to a pilot of this size.

    A search plans each round from whole earlier ones, so its pilot is simply its first trials.
    """
    if any(arm.design.adaptive for arm in settings.arms):
        in_order = (
            (batch.arm, index, trial.key)
            for batch in batches
            for index in batch.indices
            for trial in batch.trials(settings, index)
        )
        chosen = set(islice(in_order, max(0, size - answered)))
    else:
        chosen = set(islice(_in_turn(settings.arms), size))
    units, cut = {(arm, index) for arm, index, _ in chosen}, []
    for batch in batches:
        part = batch._replace(only=frozenset((index, key) for arm, index, key in chosen if arm == batch.arm))
        if indices := [i for i in batch.indices if (batch.arm, i) in units and part.trials(settings, i)]:
            cut.append(part._replace(indices=indices))
    return cut


def _in_turn(arms: Sequence[Arm]) -> Iterator[Place]:
    """A trial of each arm in turn. Every experiment comes once before any comes twice."""
    names = [arm.experiment for arm in arms]
    places = sorted(range(len(arms)), key=lambda place: names[:place].count(names[place]))
    conditions: Counter[str] = Counter()
    for turn in zip_longest(*(_spread(place, arms[place], conditions) for place in places)):
        yield from filter(None, turn)


def _spread(place: int, arm: Arm, conditions: Counter[str]) -> Iterator[Place]:
    """Every trial of an arm, each from the next problem and from where the fewest have been taken.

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
