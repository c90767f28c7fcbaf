"""What must go wherever the figures of a set of results do."""

from collections.abc import Sequence
from typing import Literal, get_args

from astray.analysis.cues import CueFinding
from astray.analysis.measurements import Measurement
from astray.models.hf.network import FROM_SCRATCH
from astray.task.domains import DOMAINS

Caveat = Literal[
    "simulated",
    "demonstration",
    "translated",
    "shard",
    "incomplete",
    "left-out",
    "unpaired",
    "changed-prompt",
    "mixed-models",
    "off-task",
]
"""A caveat must go wherever the figures of a set of results do."""
CAVEATS: tuple[Caveat, ...] = get_args(Caveat)


def caveats_of(measured: Measurement, cues: Sequence[CueFinding]) -> list[Caveat]:
    manifest = measured.manifest
    applies: dict[Caveat, bool] = {
        "simulated": "simulated" in manifest.settings.identity,
        "demonstration": FROM_SCRATCH in manifest.settings.identity,
        "translated": any(topic.translated for topic in DOMAINS.get(measured.arm.domain, ())),
        "shard": manifest.shard is not None,
        "incomplete": measured.unfinished,
        "left-out": bool(manifest.details.get("rows_left_out")),
        "unpaired": measured.unpaired,
        "changed-prompt": bool(manifest.details.get("changed_prompts")),
        "mixed-models": len(measured.service.served) > 1,
        "off-task": _is_off_task(measured, cues),
    }
    return [caveat for caveat in CAVEATS if applies[caveat]]


def _is_off_task(measured: Measurement, cues: Sequence[CueFinding]) -> bool:
    """Say whether the model is so seldom at the fork that the results tell nothing of its choice there."""
    if measured.horizon and measured.horizon.off_task:
        return True
    if cues:
        return all(cue.verdict == "off-task" for cue in cues)
    return not measured.graded and all(cell.off_task for cell in measured.cells)
