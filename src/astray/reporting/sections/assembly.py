"""From a summary to the sections of a report."""

from dataclasses import replace

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import caveats_of
from astray.reporting.content import Section
from astray.reporting.names import RunNames, slug
from astray.reporting.next_steps import next_step
from astray.reporting.sections import thinking
from astray.reporting.sections.checkpoints import across_checkpoints, in_full
from astray.reporting.sections.compared import compared
from astray.reporting.views.base import view_of


def sections_of(summary: Summary) -> list[Section]:
    """A section for each arm, then their comparison. Arms with rewarding examples join the neutral one."""
    opening, summary = across_checkpoints(summary), in_full(summary)
    joined = [pair.finding for finding in summary.findings for pair in summary.rewarded(finding)]
    findings = [finding for finding in summary.findings if not any(finding is other for other in joined)]
    experiments = [finding.arm.experiment for finding in findings]
    arms = [
        _section(finding, summary, name if experiments.count(name) == 1 else f"{name}-{place + 1}")
        for place, (finding, name) in enumerate(zip(findings, experiments, strict=True))
    ]
    return [*opening, *arms, *compared(summary)]


def _section(finding: Finding, summary: Summary, name: str) -> Section:
    arm, manifest = finding.arm, finding.manifest
    said, drawn, listed = view_of(finding).content(finding, summary)
    more_said, more_drawn, more_listed = thinking.content(finding)
    said, drawn, listed = said + more_said, drawn + more_drawn, listed + more_listed
    facts = {} if finding.graded else {"protocol": finding.protocol, "seed": arm.seed, **finding.factors}
    if summary.rewarded(finding):
        del facts["rewards"]
    if arm.data:
        facts["data"] = arm.data.name
    peers = [
        one for one in summary.findings if (one.arm.experiment, one.model) == (arm.experiment, finding.model)
    ]
    return Section(
        topic=arm.experiment,
        model=finding.model,
        subtitle=", ".join(
            [f"{finding.problems:,} problems", *(f"{key} {value}" for key, value in facts.items())]
        ),
        statements=said,
        pictures=[replace(picture, name=f"{name}-{picture.name}") for picture in drawn],
        tables=listed,
        settings={"started": manifest.created}
        | ({"spec": finding.spec} if manifest.label else {})
        | manifest.settings.identity
        | manifest.details
        | manifest.versions,
        caveats=caveats_of([finding]),
        name=slug(f"{arm.experiment} {RunNames(peers).row(finding, 'experiment', 'rewards')}"),
        next_step=next_step([finding], [str(finding.folder)]),
    )
