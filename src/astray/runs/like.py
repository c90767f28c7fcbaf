"""`--like RUN` takes the settings and the trials of a new search from an earlier one."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.measure import MeasureExperiment
from astray.options.declaring import flag
from astray.options.run import PROTOCOLS, RunOptions
from astray.runs.held import Held, arms_in, as_named, held_in
from astray.runs.outdated import require_plugins
from astray.runs.problems import ProblemFile
from astray.runs.protocols import expected_protocol

log = logging.getLogger(__name__)

_DECIDE_THE_TRIALS = ("seed", "conditions", "domain", "history", "branches", "question")


def earlier_run(folder: Path) -> Held:
    """Open the run of `--like`, or refuse one whose trials cannot be asked again."""
    held = held_in(folder) if folder.is_dir() else None
    if held is None or not held.is_search:
        raise UsageError(f"--like takes a folder that astray measure wrote, and {folder} is none.")
    if held.is_study:
        raise UsageError(
            f"{folder} is a study. Give --like one of its runs: {', '.join(map(str, held.begun))}."
        )
    [manifest] = held.begun.values()
    require_plugins(held.arms)
    if manifest.first_format < 3 or not ProblemFile(folder, manifest).is_made_by(manifest.settings):
        raise UsageError(
            f"This astray, with these plugins, does not make the problems of {folder}, so it cannot ask them again. "
            "Measure that model anew, and give the new run to --like."
        )
    if manifest.ended != "settled":
        log.warning(
            "%s ended early, so there are few trials to compare on. Finish it first if you can.", folder
        )
    return held


def arms_like(earlier: Held, options: RunOptions, given: Collection[str], begun: Sequence[Arm]) -> list[Arm]:
    """Return arms that follow the earlier run's.

    `given` names the options of the command itself. `begun` are the arms in its folder, if it resumes. They go on
    following what they began with, even if the earlier run has grown since.
    """
    [manifest] = earlier.begun.values()
    followed = manifest.settings.arms
    if "system" in given:
        followed = [arm for arm in followed if not arm.system] or followed[:1]
    arms = []
    for other in followed:
        named = arms_in(
            earlier._replace(arms=[as_named(other)]), {MeasureExperiment.name: None}, options, given
        )
        # The earlier run is what a prompt is compared with, so no arm without one is added.
        for arm in [one for one in named if one.system and "system" in given] or named:
            if changed := [name for name in _DECIDE_THE_TRIALS if getattr(arm, name) != getattr(other, name)]:
                raise UsageError(f"--like asks the trials of {earlier.folder}. Leave {flag(changed[0])} out.")
            if arm.stopping.farthest < (deepest := max(block.deepest for block in other.blocks)):
                raise UsageError(
                    f"{earlier.folder} was asked up to distance {deepest}. Leave --max-distance out."
                )
            own = [one.like for one in begun if one.factors == arm.factors]
            kept = [like for like in own if like and other.blocks[: len(like)] == like]
            arms.append(arm.model_copy(update={"like": kept[0] if kept else other.blocks}))
    return list(dict.fromkeys(arms))


def check_same_service(earlier: Held, variant: RunOptions) -> None:
    """A new model takes no address or effort from the earlier run, so say if the command lacks one that it had."""
    for record in filter(None, earlier.models.values()):
        if record.model.partition(":")[0] != variant.model[0].partition(":")[0]:
            continue
        if (address := record.option("base_url")) and not variant.base_url:
            raise UsageError(
                f"{earlier.folder} was asked at {address}. Give --base-url, with that or another address."
            )
        if (effort := record.option("reasoning_effort")) and not variant.effort:
            log.warning("%s had --reasoning-effort %s, and this run has the default.", earlier.folder, effort)


def with_its_protocol(earlier: Held, variant: RunOptions, arms: list[Arm]) -> RunOptions:
    """Horizons are compared only under one protocol, so a model that could serve a better one takes the earlier's."""
    [manifest] = earlier.begun.values()
    protocol = manifest.settings.protocol
    if variant.protocol != "auto" or PROTOCOLS.index(protocol) <= PROTOCOLS.index(
        expected_protocol(variant, arms)
    ):
        return variant
    return variant.replace(protocol=protocol)
