"""From a summary to the sections of a report."""

from collections import Counter
from dataclasses import replace

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import Section
from astray.reporting.names import RunNames, slug
from astray.reporting.next_steps import next_step
from astray.reporting.sections.checkpoints import checkpoint_section, shown_in_full
from astray.reporting.sections.compared import comparison_sections
from astray.reporting.sections.thinking import thinking_content
from astray.reporting.views.registry import view_of


def sections_of(summary: Summary) -> list[Section]:
    """Return a section for each arm, and then their comparison. If there are checkpoints, their section leads."""
    sections = []
    if summary.series:
        sections.append(checkpoint_section(summary))
        summary = shown_in_full(summary)

    # An arm with rewarding examples is shown in the section of the arm with neutral ones.
    joined = {id(pair.finding) for finding in summary.findings for pair in summary.rewarded(finding)}
    findings = [finding for finding in summary.findings if id(finding) not in joined]
    experiments = Counter(finding.arm.experiment for finding in findings)
    for place, finding in enumerate(findings, 1):
        prefix = finding.arm.experiment
        if experiments[prefix] > 1:
            prefix += f"-{place}"
        sections.append(_section(finding, summary, prefix))

    if len(summary.findings) > 1:
        sections += comparison_sections(summary)
    return sections


def _section(finding: Finding, summary: Summary, prefix: str) -> Section:
    """Return the section of one arm. The names of its figures start with `prefix`."""
    arm, manifest = finding.arm, finding.manifest
    statements, pictures, tables = view_of(finding).content(finding, summary)
    if finding.thinking:
        more = thinking_content(finding, finding.thinking)
        statements += more.statements
        pictures += more.pictures
        tables += more.tables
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
        statements=statements,
        pictures=[replace(picture, name=f"{prefix}-{picture.name}") for picture in pictures],
        tables=tables,
        settings={"started": manifest.created}
        | ({"spec": finding.spec} if manifest.label else {})
        | manifest.settings.identity
        | manifest.details
        | manifest.versions,
        caveats=caveats_in_brief([finding]),
        name=slug(f"{arm.experiment} {RunNames(peers).row(finding, 'experiment', 'rewards')}"),
        next_step=next_step([finding], [str(finding.folder)]),
    )
