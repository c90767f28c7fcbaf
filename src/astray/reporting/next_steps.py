"""What to do next, given a result."""

import shlex
from collections.abc import Sequence
from typing import Any

from astray.analysis.findings import Finding
from astray.config.run import FARTHEST, SIZE
from astray.experiments.measure import MeasureExperiment
from astray.reporting.caveats import roomier_limit
from astray.reporting.commands import command_for
from astray.reporting.content import Statement

_Advice = tuple[str, str]
"""Advice has words, and a command that may be empty."""


def next_step(findings: Sequence[Finding], folders: Sequence[str]) -> Statement:
    """Return what to do next. What keeps any result from standing comes first, and then what would add to one."""
    steps = [*map(_advice_to_mend, findings)]
    if all(one.spec.startswith("ref:") for one in findings):
        steps.append(("measure your own model:", "astray measure --model hf:ID-or-folder"))
    if len(findings) == 1:
        steps.append(_advice_to_add(findings[0]))
    export = "write the tables and figures:", shlex.join(["astray", "export", *folders])
    words, command = next(filter(None, steps), export)
    return Statement("Next", words, command=command)


def _advice_when_off_task(finding: Finding) -> _Advice:
    words = "see its replies in the report's explorer. More problems will not bring it to the fork"
    if finding.arm.shots == "none":
        return f"{words}, but worked examples may:", command_for(finding, grows=False, shots=None)
    return f"{words}, but a larger or instruction-tuned model may.", ""


def _advice_to_mend(finding: Finding) -> _Advice | None:
    horizon, stopping = finding.horizon, finding.arm.stopping
    ending = finding.reach.stopped if finding.reach else None
    if finding.manifest.shard:
        return "join all shards:", "astray merge SHARD_FOLDER... --out DIR"
    if ending == "budget":
        return "run the same command with a higher --max-cost.", ""
    if ending == "window":
        return "give the model a larger window, or use --shots none, and choose a new --out.", ""
    if finding.unfinished:
        return finding.manifest.way_to_finish, ""
    if finding.manifest.harness or finding.graded:
        return None
    mostly_cut = 2 * finding.count("truncated") > finding.trials
    limits = [one.limited_by for one in (horizon, *finding.trends) if one]
    if mostly_cut or "token-limit" in limits:
        return "leave more room:", command_for(finding, grows=False, max_tokens=roomier_limit(finding))
    if horizon and horizon.limited_by:
        words = "see the lost replies in the report's explorer."
        if finding.count("empty", "refused"):
            words += " If an outage lost them, the same command asks empty and filtered ones again."
        return words, ""
    if not horizon:
        return None
    if ending == "max-distance" and stopping.farthest < FARTHEST:
        return "search farther:", command_for(finding, max_distance=None)
    if horizon.at_least and not ending:
        sweep: dict[str, Any] = dict.fromkeys(["n", "distances", "cue_on", "max_distance", "conditions"])
        return "search farther:", command_for(finding, grows=False, start=[MeasureExperiment.name], **sweep)
    return None


def _advice_to_add(finding: Finding) -> _Advice | None:
    horizon, adaptive = finding.horizon, finding.arm.design.adaptive
    if finding.manifest.harness:
        return None
    if finding.graded:
        return "read single replies in the report's explorer.", ""
    if finding.off_task:
        return _advice_when_off_task(finding)
    if adaptive and not finding.trends:
        return "test the cues:", command_for(finding, conditions=None)
    if horizon and any({"one-sided", "one-sided-size"} & set(cue.limits) for cue in finding.cues):
        return "tell pull from disruption:", command_for(finding, cue_on="wrong,right")
    if sizes := [cue.size_needed for cue in finding.cues if cue.size_needed]:
        return "settle what is open:", command_for(finding, n=min(max(sizes), SIZE.high))
    return None
