"""The summary in plain words."""

import shlex

from astray.analysis import verdicts
from astray.analysis.estimates import FEWEST_TESTED
from astray.analysis.findings import Finding
from astray.analysis.trends import Trend
from astray.experiments.catalog import EXPERIMENTS
from astray.experiments.design import Arm
from astray.reporting.content import Statement, interval
from astray.task.heuristics import BASE

_MEANINGS: dict[verdicts.Verdict, str] = {
    "off-task": "The model mostly goes elsewhere than the fork, so its choice there says little.",
    "constant-shortcut": "The model follows this cue, about equally at every distance.",
    "shortcut": "The model follows this cue.",
    "reversed": "The model goes against this cue.",
    "no-shortcut": f"Averaged over distances, any effect of this cue is smaller than {verdicts.MARGIN}.",
    "not-enough-data": "There is not enough data to say whether the model follows this cue.",
}

_STEPWISE_LIMIT = (
    "In this design the forced history, the number of usable premises and the subtrees all change with "
    "distance. A policy that never changes can draw a falling curve, so no curve here shows a change of strategy."
)


def statements(finding: Finding) -> list[Statement]:
    said = [*_sample(finding), _curve(finding)]
    said += [_cue(finding, trend) for trend in finding.trends]
    return [*said, Statement("Limit", _STEPWISE_LIMIT)]


def _sample(finding: Finding) -> list[Statement]:
    said = []
    if not finding.complete:
        done = f"{finding.answered:,} of {finding.planned:,} trials have a result"
        said.append(Statement("Incomplete", f"Only {done}. Run the same command again to go on."))
    full = EXPERIMENTS[finding.arm.experiment].full_size
    if finding.arm.n < full:
        said.append(
            Statement(
                "Small sample",
                f"This run has {finding.arm.n} of the usual {full} problems, so intervals are wide. For the full size:",
                command=_full_command(finding, full),
            )
        )
    return said


def _full_command(finding: Finding, size: int) -> str:
    arm, plain = finding.arm, Arm(experiment=finding.arm.experiment, n=size)
    words = ["astray", "run", arm.experiment, "--model", finding.model, "-n", str(size)]
    for name, value in arm:
        if name not in ("n", "shots_text") and value != getattr(plain, name):
            given = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            words += [f"--{name}", "FILE" if (name, given) == ("shots", "file") else given]
    for name, given in finding.manifest.options.items():
        words += [f"--{name.replace('_', '-')}", given]
    return shlex.join(words)


def _curve(finding: Finding) -> Statement:
    far, *_, near = (cell for cell in finding.cells if cell.condition == BASE)
    if far.ratio is None or near.ratio is None:
        return Statement("No cue", "At some distance no pick was at the fork, so there is no curve to judge.")
    rise = finding.ratio_growth[BASE]
    if verdicts.above(rise):
        shape = "The curve falls toward the goal even with no cue."
    elif verdicts.below(rise):
        shape = "The curve rises toward the goal."
    elif verdicts.within(rise):
        shape = "The curve is flat."
    else:
        shape = "There is not enough data to say whether the curve falls."
    return Statement(
        "No cue",
        f"Among picks at the fork, the distractor's share is {interval(far.ratio)} at distance {far.distance} "
        f"and {interval(near.ratio)} at distance {near.distance}; chance is 0.50. {shape}",
    )


def _cue(finding: Finding, trend: Trend) -> Statement:
    verdict = finding.verdict(trend)
    words = [_MEANINGS[verdict]]
    if finding.problems < FEWEST_TESTED:
        words.append(f"Nothing is tested with fewer than {FEWEST_TESTED} problems.")
    if verdict == "off-task":
        words.append(
            f"The fork holds {trend.on_task:.0%} of the picks or of the probability; "
            f"a verdict needs {verdicts.ON_TASK:.0%}."
        )
    if trend.effect is not None:
        words.append(f"Its effect is {interval(trend.effect, signed=True)}.")
    if verdict == "shortcut":
        words.append(_shape(trend))
    return Statement(trend.condition, " ".join(words), verdict)


def _shape(trend: Trend) -> str:
    if verdicts.above(trend.growth):
        return f"The effect is larger far from the goal, by {interval(trend.growth)}."
    if verdicts.below(trend.growth):
        return f"The effect is larger near the goal: its growth with distance is {interval(trend.growth)}."
    return "There is not enough data to say whether the effect changes with distance."
