"""This module turns a user's options into the arms that they stand for."""

import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.errors import UsageError, unknown
from astray.experiments.base import EXPERIMENTS, FACTORS, Arm, Experiment, Factor, Stopping
from astray.experiments.mirror import mirrored_twins
from astray.options.declaring import flag
from astray.options.run import MeasureOptions, ProblemOptions
from astray.task.heuristics import BASE, HEURISTICS, cues_in, on_the_right

if TYPE_CHECKING:
    from astray.experiments.data import DataFile

GROUPS = {"paper": ("stepwise", "chain", "gsm8k", "shots", "crowded")}
"""Each of these names stands for several experiments."""
QUICK_STUDY = {"stepwise": 12, "horizon": 5}
"""A run that names no experiment asks these, at these sizes."""


log = logging.getLogger(__name__)


def runnable() -> list[str]:
    """Return the names that `astray run` takes."""
    return [*(name for name, one in EXPERIMENTS.items() if one.asks_model and not one.adaptive), *GROUPS]


def arms_of(sizes: Mapping[str, int | None], options: ProblemOptions, **decoding: Any) -> list[Arm]:
    """Return an arm for each experiment, at its size or its default, under each combination of its factors.

    With no experiment, the file of `--data` runs in the one that it suits. `decoding` has fields of every arm.
    """
    for name in sizes:
        if name not in runnable() and not isinstance(options, MeasureOptions):
            raise unknown("experiment", name, runnable())
    file = _read_file(options.data) if options.data else None
    if file and not sizes:
        sizes = {file.experiment.name: None}
    chosen = {EXPERIMENTS[one]: size for name, size in sizes.items() for one in GROUPS.get(name, [name])}
    for name in options.factors:
        if not any(name in one.Factors.offered() for one in chosen):
            raise UsageError(f"{flag(name)} applies only to {', '.join(takers_of(name))}. Leave it out.")
    readers = [one for one in chosen if one.size is None or len(chosen) == 1]
    if file and not readers:
        raise UsageError("Among several experiments, --data is for gsm8k. Run one experiment on this file.")
    if file and file.ready and len(chosen) == 1 and (options.conditions or "domain" in options.factors):
        raise UsageError(
            f"{file.path} is run as it is, so --conditions and --domain do not apply. Leave them out."
        )

    arms: list[Arm] = []
    for experiment, size in chosen.items():
        crossed = _crossed(experiment, options.factors)
        fields = _problems(experiment, file if experiment in readers else None, options, options.n or size)
        for levels in crossed:
            arm = Arm(experiment=experiment.name, seed=options.seed, **decoding, **(levels | fields))
            if not arm.data:
                arm = _with_its_cues(arm, asked=bool(options.conditions))
            if experiment.measures_horizon:
                arm = _swept(arm, options)
            elif arm.has_episodes:
                arm = arm.model_copy(update={"distances": tuple(sorted(set(options.distances)))})
            if not arm.has_episodes:
                arm = arm.model_copy(update={"max_turns": None})
            arms += experiment.arms(arm)
    _refuse_idle_options(arms, options)
    return list(dict.fromkeys(arms))


def _refuse_idle_options(arms: list[Arm], options: ProblemOptions) -> None:
    sweeps, episodes = any(arm.design.measures_horizon for arm in arms), any(arm.has_episodes for arm in arms)
    takers = {
        "distances": ("horizon, and to chain with --domain tools", sweeps or episodes),
        "cue_on": ("horizon", sweeps),
        "max_turns": ("chain with --domain tools", episodes),
    }
    for name, (words, is_taken) in takers.items():
        if vars(options).get(name) and not is_taken:
            raise UsageError(f"{flag(name)} applies only to {words}. Leave it out.")


def problem_factors() -> dict[str, Factor[Any]]:
    """Return the factors that `generate` takes."""
    return {name: factor for name, factor in FACTORS.items() if factor.changes != "prompt"}


def distinct_problems(experiment: str, options: ProblemOptions) -> list[Arm]:
    """Return the arms whose problems `generate` prints. Those that differ only in their prompts count once."""
    for name, levels in options.factors.items():
        if len(FACTORS[name].levels(name, levels)) > 1:
            raise UsageError("generate takes one value of each factor. Run it once for each.")
    by_first_id: dict[str, Arm] = {}
    for arm in arms_of({experiment: None}, options):
        by_first_id.setdefault(arm.twins(0)[0].id, arm)
    return list(by_first_id.values())


def takers_of(factor: str) -> list[str]:
    """Return the experiments of `astray run` that have this factor."""
    return [name for name, one in EXPERIMENTS.items() if factor in one.Factors.offered() and not one.adaptive]


def _with_its_cues(arm: Arm, *, asked: bool) -> Arm:
    """Drop the default cues that the domain has no words for, and refuse any such that the user `asked` for."""
    if not asked:
        usual = arm.design.usual_cues_in(arm.domain)
        arm = arm.model_copy(update={"conditions": (BASE, *(name for name in HEURISTICS if name in usual))})
    topic = arm.topic
    offered = [name for name, one in HEURISTICS.items() if one.suits(topic)]
    lacking = [name for name in arm.conditions[1:] if name not in offered]
    if lacking and asked:
        raise UsageError(
            f"The domain {arm.domain} has no {lacking[0]} cue. Choose from: {', '.join(offered)}."
        )
    for name in lacking:
        log.warning("The domain %s has no %s cue, so that condition is left out.", arm.domain, name)
    return arm.model_copy(update={"conditions": tuple(one for one in arm.conditions if one not in lacking)})


def _swept(arm: Arm, options: ProblemOptions) -> Arm:
    """Give the arm its distances, the sides of its cues, and the rule that stops it."""
    fields: dict[str, object] = {"distances": tuple(sorted(set(options.distances)))}
    if isinstance(options, MeasureOptions):
        fields["stopping"] = Stopping(options.precision, options.max_distance, pull=options.require_pull)
    if "right" in options.cue_on or arm.design.adaptive:
        sides = [
            (cue, on_the_right(cue)) if _can_mark_the_right(arm, cue) else (cue,)
            for cue in cues_in(arm.conditions)
        ]
        fields["conditions"] = (BASE, *itertools.chain(*sides))
    return arm.model_copy(update=fields)


def _can_mark_the_right(arm: Arm, cue: str) -> bool:
    try:
        list(mirrored_twins(arm, 0, 2, [(1, 2)], [on_the_right(cue)]))
    except UsageError:
        log.warning("%s would spoil the right premise, so it marks only distractors, and has no pull.", cue)
        return False
    return True


def _crossed(experiment: Experiment, given: Mapping[str, object]) -> list[dict[str, Any]]:
    """Return an arm's fields for each combination of levels. The remedy varies fastest, beside its control."""
    declared = sorted(experiment.Factors.offered().items(), key=lambda pair: pair[1].control is not None)
    levels = [factor.levels(name, given[name]) for name, factor in declared if name in given]
    defaults = vars(experiment.Factors.of(None))
    return [
        defaults | {field: value for level in combination for field, value in level.items()}
        for combination in itertools.product(*levels)
    ]


def _problems(
    experiment: Experiment, file: "DataFile | None", options: ProblemOptions, size: int | None
) -> dict[str, Any]:
    """Return the fields of an arm that say where its problems come from, how many there are, and their conditions."""
    asked = options.conditions or experiment.usual_cues
    conditions = (BASE, *(name for name in HEURISTICS if name in asked))
    if experiment.cues and (others := [name for name in conditions[1:] if name not in experiment.cues]):
        raise UsageError(
            f"{experiment.name} has no {others[0]} condition. Choose from: {', '.join(experiment.cues)}."
        )
    if file is None and (default := experiment.default_file()):
        file = _read_file(default)
    if file is None:
        return {"n": size or experiment.size, "conditions": conditions}
    data, conditions = experiment.from_file(file, conditions, options.seed)
    if size and size > data.size:
        log.warning(
            "%s has only %d usable problems, so %s asks those.", data.name, data.size, experiment.name
        )
    fields = {"n": min(size or data.size, data.size), "data": data, "conditions": conditions}
    if file.domain:
        fields["domain"] = file.domain
    return fields


def _read_file(path: Path) -> "DataFile":
    from astray.experiments.data import DataFile

    return DataFile(path)
