"""From a user's arguments to checked experiment settings."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from astray.api.arguments import FACTORS, Fields, conditions_in, flag, levels_of, named, whole
from astray.errors import UsageError
from astray.experiments.catalog import EXPERIMENTS, GROUPS
from astray.experiments.data import DataFile
from astray.experiments.design import FACTORS_OF, Arm
from astray.experiments.gsm8k_source import fetch_gsm8k
from astray.task.heuristics import BASE
from astray.task.remedies import REMEDIES

MOST_PROBLEMS = 1_000_000
MOST_TOKENS = 1_000_000

log = logging.getLogger(__name__)


def arms_of(sizes: Mapping[str | None, int | None], given: Mapping[str, Any]) -> list[Arm]:
    """Each experiment, at its default size, under each combination of the factors that bear on it.

    An experiment of None is the one that the file of `data` suits.
    """
    for name in filter(None, sizes):
        named("experiment", name, [*EXPERIMENTS, *GROUPS])
    common: Fields = {"seed": whole("--seed", given.get("seed", 0), 0, 2**63 - 1)}
    common["conditions"] = conditions_in(given.get("conditions", Arm.model_fields["conditions"].default))
    if "max_tokens" in given:
        common["max_tokens"] = whole("--max-tokens", given["max_tokens"], 1, MOST_TOKENS)
    asked = whole("-n", given["n"], 1, MOST_PROBLEMS) if "n" in given else None
    levels = {name: levels_of(name, given[name]) for name in FACTORS if name in given}

    file = DataFile(Path(given["data"])) if "data" in given else None
    chosen = {name or (file.experiment if file else ""): size for name, size in sizes.items()}
    experiments = {one: size for name, size in chosen.items() for one in GROUPS.get(name, [name])}
    for name in levels:
        if not any(name in FACTORS_OF[experiment] for experiment in experiments):
            takers = ", ".join(experiment for experiment, factors in FACTORS_OF.items() if name in factors)
            raise UsageError(f"{flag(name)} applies only to {takers}. Leave it out.")
    if file and len(experiments) > 1 and "gsm8k" not in experiments:
        raise UsageError("Among several experiments, --data is for gsm8k. Run one experiment on this file.")
    if file and file.ready and len(experiments) == 1 and {"conditions", "domain"} & set(given):
        raise UsageError(
            f"{file.path} is run as it is, so --conditions and --domain do not apply. Leave them out."
        )

    arms: list[Arm] = []
    for experiment, size in experiments.items():
        own_file = file if experiment == "gsm8k" or len(experiments) == 1 else None
        fields = common | _problems(experiment, own_file, common, asked or size)
        crossed = [values for name, values in levels.items() if name in FACTORS_OF[experiment]]
        for combination in itertools.product(*crossed):
            factors = {key: value for level in combination for key, value in level.items()}
            arms += _with_examples(Arm(experiment=experiment, **fields, **factors))
    return list(dict.fromkeys(arms))


def _problems(experiment: str, file: DataFile | None, common: Fields, size: int | None) -> Fields:
    """Where an experiment's problems come from, and how many are asked."""
    entry, conditions = EXPERIMENTS[experiment], common["conditions"]
    if entry.cues and (others := [name for name in conditions if name not in (BASE, *entry.cues)]):
        raise UsageError(f"{experiment} has no {others[0]} condition. Choose from: {', '.join(entry.cues)}.")
    if file is None and entry.twins:
        return {"n": size or entry.full_size}
    file = file or DataFile(fetch_gsm8k())
    if experiment == "gsm8k" and not file.ready:
        data = file.with_distractors(conditions, common["seed"])
    else:
        data, conditions = file.as_given(experiment)
    if size and size > data.size:
        log.warning("%s has only %d usable problems, so %s asks those.", data.name, data.size, experiment)
    return {"n": min(size or data.size, data.size), "data": data, "conditions": conditions}


def _with_examples(arm: Arm) -> Iterator[Arm]:
    """The arm and, for `shots`, one more for each cue that its worked examples can reward."""
    if REMEDIES[arm.remedy].searches and (arm.shots != "generated" or arm.experiment == "gsm8k"):
        raise UsageError(
            "The backward remedy needs our generated examples. Use it without --shots and without gsm8k."
        )
    yield arm
    for cue in arm.conditions[1:] if arm.experiment == "shots" else ():
        yield arm.model_copy(update={"rewards": cue, "conditions": (BASE, cue)})
