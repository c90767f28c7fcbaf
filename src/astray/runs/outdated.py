"""Going on with a run whose problems or prompts differ from those that its settings give today.

The comparison is of the problems themselves, so it holds for any change to the generator or the wording.

Such a run finishes with its stored problems, worked examples and wording. It cannot grow, and a search that has not
ended cannot go on, since both would need new problems. One folder never holds both kinds.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from astray.errors import UsageError
from astray.experiments.base import Arm, Twin, WordTwin
from astray.runs.folder import continued, holds
from astray.runs.manifest import MANIFEST, PROBLEMS, Manifest, load_manifest
from astray.runs.problem_lines import problem_of
from astray.runs.problems import ProblemFile, prompts_of
from astray.runs.stored_arm import StoredArm
from astray.runs.studies import runs_in
from astray.task.domains import DOMAINS, OUTSIDE
from astray.task.heuristics import HEURISTICS, cue_of, cues_in, parts_of
from astray.task.plugins import extensions_of
from astray.task.problem import Fork, Problem
from astray.task.text import parse

log = logging.getLogger(__name__)


class OutdatedRunError(UsageError):
    """The command needs problems that the folder does not hold, and that can no longer be made."""

    def __init__(
        self, folder: Path, reason: str, fix: str = "To start a new run, give another --out."
    ) -> None:
        self.reason = f"{folder} holds other problems or prompts than its settings give today, {reason}."
        super().__init__(f"{self.reason} {fix}")


def arms_to_ask(folder: Path, runs: Mapping[str, Path], arms: Sequence[Arm]) -> dict[str, list[Arm]]:
    """Return `arms` as each of these runs in a run or study folder must ask them.

    In a study, a model that has not begun gets the problems of those that have, so that all can be compared.
    """
    begun = [run for run in runs_in(folder) if (run / MANIFEST).exists()]
    outdated = {run: stored for run in begun if (stored := _if_outdated(run, arms))}
    if not outdated:
        return {name: list(arms) for name in runs}
    if any(arm.design.adaptive for arm in arms) and not set(runs.values()) <= set(begun):
        raise OutdatedRunError(folder, "and a model that has not begun would need new ones")
    log.warning(
        "%s holds other problems or prompts than its settings give today, and keeps its own. "
        "For today's, give another --out.",
        folder,
    )
    # Only a run under `ask` knows the words that requested a step.
    shared = max(outdated.values(), key=lambda own: sum(map(_has_own_phrases, own)))
    return {name: outdated.get(run, list(arms)) if run in begun else shared for name, run in runs.items()}


def _has_own_phrases(arm: Arm) -> bool:
    return isinstance(arm, StoredArm) and bool(arm.plan.asking)


def _if_outdated(run: Path, arms: Sequence[Arm]) -> list[Arm] | None:
    """Return the run's arms with their stored problems, unless it needs none or has other settings altogether."""
    held = load_manifest(run)
    wanted, problems = continued(held.settings, held.settings.with_arms(arms)), ProblemFile(run, held)
    if held.harness or not holds(wanted.arms, held.settings.arms) or problems.is_made_by(wanted):
        return None
    _require_no_new_problems(run, held, wanted.arms)
    if not problems.is_intact:
        raise OutdatedRunError(
            run, f"and its {PROBLEMS} is missing or changed", "Restore that file, or give another --out."
        )
    today = {place: arm for arm in wanted.arms if (place := held.place_of(arm)) is not None}
    return list(_as_asked(problems, held, dict(sorted(today.items()))).values())


def arms_as_asked(run: Path, held: Manifest, places: Sequence[int]) -> dict[int, Arm]:
    """Return the run's arms at these places, each with the very problems and prompts that it was asked."""
    return _as_asked(ProblemFile(run, held), held, {place: held.settings.arms[place] for place in places})


def _as_asked(problems: ProblemFile, held: Manifest, today: Mapping[int, Arm]) -> dict[int, Arm]:
    changed = {place: problems.changed_conditions(place, arm) for place, arm in today.items()}
    _refuse_changed_plugin(problems.folder, set().union(*changed.values()))
    asked = dict(today)
    for place, arm in today.items():
        if changed[place]:
            asked[place] = stored_arm(problems, held, place)
            # A problem is stored as a graph, and its domain may put that in other words today.
            if problems.changed_conditions(place, asked[place]):
                raise _reworded(problems.folder)
        elif not held.plans[place].asks_as(prompts_of(arm, held.settings.protocol)):
            # Format 1 does not store all of a problem, so the generator's own are used where they are the same.
            reached = held.settings.arms[place]
            asked[place] = StoredArm.of(reached, held.plans[place], list(map(arm.twins, range(arm.n))))
    return asked


def _require_no_new_problems(run: Path, held: Manifest, arms: Sequence[Arm]) -> None:
    if not holds(held.settings.arms, arms):
        raise OutdatedRunError(run, "so it can be finished but cannot grow")
    if not any(arm.design.adaptive for arm in arms):
        return
    has_other_rule = {arm.stopping for arm in arms} != {arm.stopping for arm in held.settings.arms}
    if held.ended != "settled" or has_other_rule:
        raise OutdatedRunError(
            run,
            "so its search cannot go on",
            "`astray report` still reads it. To measure anew, give another --out.",
        )


def _refuse_changed_plugin(run: Path, conditions: set[str]) -> None:
    """Someone who has edited a cue of their own expects results for the new one."""
    plugged = [extensions_of([cue_of(part) for part in parts_of(name)]).heuristics for name in conditions]
    if plugged and all(plugged):
        cue = min(name for cues in plugged for name in cues)
        raise OutdatedRunError(
            run, f"because the cue {cue} has changed", "Restore its plugin, or give another --out."
        )


def _reworded(run: Path) -> OutdatedRunError:
    return OutdatedRunError(
        run,
        "and they cannot be asked again as they were",
        "Resume it with the plugins and the astray that started it, or give another --out.",
    )


def require_plugins(arms: Sequence[Arm]) -> None:
    """Refuse a run whose plugins are not loaded. They are never run unasked: the folder may be someone else's."""
    cues = [
        name for arm in arms if not arm.data for name in cues_in(arm.conditions) if name not in HEURISTICS
    ]
    if names := cues + [arm.domain for arm in arms if arm.domain not in DOMAINS | OUTSIDE]:
        raise UsageError(f"The run uses {names[0]!r}, which a plugin defines. Give its file with --plugin.")


def stored_arm(problems: ProblemFile, held: Manifest, place: int) -> Arm:
    """Return one arm of a run, with the problems that its folder holds."""
    arm = held.settings.arms[place]
    records = [problems.records(place, index).values() for index in range(arm.n)]
    if not all(records):
        raise UsageError(
            f"{problems.folder / MANIFEST} does not match {PROBLEMS} beside it. Restore it from a copy."
        )
    try:
        twins: list[Any] = [list(map(_twin_of, own)) for own in records]
    except UsageError:
        raise _reworded(problems.folder) from None
    return StoredArm.of(arm, held.plans[place], twins)


def _twin_of(record: dict[str, Any]) -> Twin | WordTwin:
    # Format 1 stores only the text of a scored problem.
    problem = problem_of(record["structure"]) if "structure" in record else parse(record["problem"])
    if not isinstance(problem, Problem):
        return WordTwin(record["id"], record["condition"], problem)
    forks = [Fork(fork["distance"], fork["right"], tuple(fork["distractors"])) for fork in record["forks"]]
    return Twin(record["id"], record["condition"], problem, tuple(forks))
