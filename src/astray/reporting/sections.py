"""From findings to the sections of a report."""

from collections.abc import Sequence
from dataclasses import replace

from astray.analysis.findings import Finding
from astray.reporting.content import Section
from astray.reporting.figures import pictures
from astray.reporting.tables import tables
from astray.reporting.words import statements


def sections_of(findings: Sequence[Finding]) -> list[Section]:
    experiments = [finding.arm.experiment for finding in findings]
    return [
        _section(finding, name if experiments.count(name) == 1 else f"{name}-{place + 1}")
        for place, (finding, name) in enumerate(zip(findings, experiments, strict=True))
    ]


def _section(finding: Finding, name: str) -> Section:
    arm, manifest = finding.arm, finding.manifest
    factors = ", ".join(f"{key} {value}" for key, value in arm.factors.items())
    return Section(
        title=f"{arm.experiment}: {finding.model}",
        subtitle=f"{finding.problems:,} problems, protocol {manifest.settings.protocol}, seed {arm.seed}, {factors}",
        statements=statements(finding),
        pictures=[replace(picture, name=f"{name}-{picture.name}") for picture in pictures(finding)],
        tables=tables(finding),
        settings={"started": manifest.created}
        | manifest.settings.identity
        | manifest.details
        | manifest.versions,
    )
