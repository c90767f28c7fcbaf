"""From findings to the sections of a report."""

from dataclasses import replace

from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.reporting.compared import compared
from astray.reporting.content import Section
from astray.reporting.figures import pictures
from astray.reporting.tables import tables
from astray.reporting.words import statements


def sections_of(analysis: Analysis) -> list[Section]:
    findings = analysis.findings
    experiments = [finding.arm.experiment for finding in findings]
    return compared(analysis) + [
        _section(finding, analysis, name if experiments.count(name) == 1 else f"{name}-{place + 1}")
        for place, (finding, name) in enumerate(zip(findings, experiments, strict=True))
    ]


def _section(finding: Finding, analysis: Analysis, name: str) -> Section:
    arm, manifest = finding.arm, finding.manifest
    factors = ", ".join(f"{key} {value}" for key, value in arm.factors.items())
    return Section(
        title=f"{arm.experiment}: {finding.model}",
        subtitle=f"{finding.problems:,} problems, protocol {manifest.settings.protocol}, seed {arm.seed}, {factors}",
        statements=statements(finding, analysis),
        pictures=[replace(picture, name=f"{name}-{picture.name}") for picture in pictures(finding)],
        tables=tables(finding),
        settings={"started": manifest.created}
        | manifest.settings.identity
        | manifest.details
        | manifest.versions,
    )
