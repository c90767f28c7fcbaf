"""Commands that a report suggests: the one that made a set of results, with a change."""

import shlex
from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.config.models import LOADED, is_object, labelled
from astray.config.options import flag
from astray.experiments.base import Arm, Stopping
from astray.reporting.names import own_data
from astray.task.heuristics import BASE, cues_in, on_the_right


def command_for(finding: Finding, *, grows: bool = True, start: Sequence[str] = (), **changes: object) -> str:
    """Return the command that made a finding, with some options changed.

    A command that `grows` the run names its folder. A change to None leaves an option out.
    """
    arm, design, manifest = finding.arm, finding.arm.design, finding.manifest
    usual = dict(Arm(experiment=arm.experiment, n=0)) | vars(design.Factors.of(None))
    named = ("seed", "max_tokens", "temperature", "repeats", *design.Factors.offered())
    options = {
        name: "FILE" if value == "file" else value
        for name, value in arm
        if name in named and value != usual[name]
    }
    if (cues := cues_in(arm.conditions)) != list(design.usual_cues):
        options["conditions"] = ",".join(cues) or BASE
    if own_data(finding):
        options["data"] = "FILE"
    if finding.protocol in ("continue", "ask"):
        options["protocol"] = finding.protocol
    if design.adaptive:
        options["precision"] = (
            arm.stopping.precision if arm.stopping.precision != Stopping().precision else None
        )
        options["max_distance"] = (
            arm.stopping.farthest if arm.stopping.farthest != Stopping().farthest else None
        )
    else:
        options["distances"] = ",".join(map(str, arm.distances)) or None
        if design.measures_horizon and cues and not any(on_the_right(cue) in arm.conditions for cue in cues):
            options["cue_on"] = "wrong"
        options = {"n": arm.n, **options}
    if grows and len(manifest.settings.arms) == 1 and not manifest.shard and not is_object(finding.spec):
        options["out"] = finding.folder
    given = [(name, value) for name, value in (options | changes).items() if value is not None]
    start = start or ([arm.experiment] if design.adaptive else ["run", arm.experiment])
    if is_object(finding.spec):
        return _python_call(finding, start, dict(given))
    model = labelled(finding.spec, manifest.label)
    words = []
    for name, value in [*given, *manifest.options.items()]:
        if isinstance(value, list):
            words += [word for plugin in value for word in ("--plugin", plugin)]
        else:
            words += ["-n" if name == "n" else flag(name), str(value)]
    return shlex.join(["astray", *start, "--model", model, *words])


def _python_call(finding: Finding, start: Sequence[str], options: dict[str, object]) -> str:
    """No shell command can name a Python object, so this is a call in Python."""
    options |= finding.manifest.options
    model = "(model, tokenizer)" if finding.spec.startswith(LOADED) else "function"
    if label := finding.manifest.label:
        model = f"dict(model={model}, label={label!r})"
    keywords = [f"{name}={value!r}" for name, value in options.items()]
    return f"astray.{start[0]}({', '.join([*map(repr, start[1:]), f'model={model}', *keywords])})"
