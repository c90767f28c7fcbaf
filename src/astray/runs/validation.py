"""Whether a stored reply can be an answer to a trial of its run. One that cannot is asked again."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from astray.runs.manifest import Manifest
from astray.runs.problems import PROBLEMS, is_intact
from astray.trials.protocols import FREE, protocol_of
from astray.trials.replies import Reply

MOST_CHECKED_BYTES = 200_000_000
"""Replies are checked against a `problems.jsonl` up to this size. Reading a larger one would slow every report."""
_LIKELY = -0.5


class _Fork(BaseModel):
    distance: int
    right: int
    distractors: list[int]


class _Premise(BaseModel):
    pass


class _Twin(BaseModel):
    arm: int
    index: int
    id: str
    condition: str
    premises: list[_Premise]
    forks: list[_Fork]


class Planned(NamedTuple):
    premises: int
    right: int | None = None
    distractors: list[int] | None = None


PlannedTrials = dict[tuple[int, int, tuple[str, str, int]], Planned]


def planned_trials(folder: Path, manifest: Manifest) -> PlannedTrials | None:
    """By arm, problem, and key less its repeat. None if the file of problems is too large, or not the manifest's."""
    path = folder / PROBLEMS
    if not path.is_file() or path.stat().st_size > MOST_CHECKED_BYTES or not is_intact(folder, manifest):
        return None
    return _read(path, manifest.problems_sha256, tuple(arm.free for arm in manifest.settings.arms))


@lru_cache(maxsize=1)
def _read(path: Path, sha256: str, free: tuple[bool, ...]) -> PlannedTrials:
    trials: PlannedTrials = {}
    with path.open("rb") as file:
        for twin in map(_Twin.model_validate_json, file):
            count = len(twin.premises)
            forks = {one.distance: Planned(count, one.right, one.distractors) for one in twin.forks}
            for distance, planned in ({0: Planned(count)} if free[twin.arm] else forks).items():
                trials[twin.arm, twin.index, (twin.id, twin.condition, distance)] = planned
    return trials


def fault_in(
    reply: Reply, place: int, index: int, manifest: Manifest, trials: PlannedTrials | None
) -> str | None:
    arm = manifest.settings.arms[place]
    protocol, forms = protocol_of(arm, manifest.settings.protocol), len(reply.verbs or ())
    if not 0 <= index < arm.n or reply.condition not in arm.conditions:
        return "the run has no such problem or condition"
    if not 0 <= reply.repeat < arm.repeats:
        return "the run has no such repeat"
    premises, fork = len(reply.logprobs or ()) // max(forms, 1), [reply.right, *(reply.distractors or ())]
    if trials is not None:
        planned = trials.get((place, index, reply.key[:3]))
        if planned is None or planned[1:] != (reply.right, reply.distractors):
            return "the run has no such trial"
        premises = planned.premises
    if (protocol == FREE) != (reply.distance is None) or (
        protocol != FREE and not (reply.distance and reply.distractors and None not in fork)
    ):
        return "its fork is missing or out of place"
    if reply.cued is not None and reply.cued not in fork[1:]:
        return "its cued premise is no distractor"
    if reply.logprobs and sum(one > _LIKELY for one in reply.logprobs) > 2:
        return "its probabilities add up to far more than 1"
    unanswered = reply.error is not None or (reply.search is not None and reply.finish_reason != "stop")
    if unanswered and reply.logprobs is None:
        return None
    if protocol != "score":
        return "it has no text or no finish reason" if None in (reply.text, reply.finish_reason) else None
    scored = (
        forms
        and len(reply.logprobs or ()) == premises * forms
        and all(0 <= (one or 0) < premises for one in fork)
    )
    return None if scored else "its scores do not match the premises"
