"""Whether the reference network can stand in for a model that the user did not name."""

from collections.abc import Sequence

from astray.config.options import flag
from astray.config.run import RunOptions
from astray.config.service import ServiceOptions
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.twins import Twin
from astray.models.hf.network import MOST_PREMISES
from astray.task.remedies import NO_REMEDY


def require_default_fits(options: RunOptions, arms: Sequence[Arm]) -> None:
    if reason := _why_unfit(options) or next(filter(None, map(_why_unreadable, arms)), None):
        raise UsageError(
            "Give a model, such as --model hf:Qwen/Qwen3-8B or --model openai:gpt-5-mini. "
            f"The default, {options.model[0]}, is a small network that {reason}."
        )


def _why_unfit(options: RunOptions) -> str | None:
    if options.protocol in ("continue", "ask") or options.temperature or options.repeats > 1:
        return "only picks the next premise, and cannot write a step"
    for name in (*ServiceOptions.declared(), "reasoning_effort", "pilot"):
        if name in vars(options) and not (name == "timeout" and options.cluster):
            return f"has no use for {flag(name)}"
    return None


def _why_unreadable(arm: Arm) -> str | None:
    if arm.free:
        return f"cannot write the whole solutions of {arm.experiment}"
    if arm.data:
        return "reads only generated problems"
    if arm.domain != "apples":
        return f"cannot read the domain {arm.domain}"
    if arm.remedy != NO_REMEDY or arm.shots not in ("generated", "none"):
        return "reads no advice and no worked examples"
    premises = max(len(twin.problem.premises) for twin in arm.twins(0) if isinstance(twin, Twin))
    if premises > MOST_PREMISES:
        return f"holds {MOST_PREMISES} premises, and these problems of {arm.experiment} have {premises}"
    return None
