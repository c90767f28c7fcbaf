"""Which joint tables and figures an export has."""

from astray.analysis.summary import Summary
from astray.reporting.content import Section
from astray.reporting.joint import figures, horizons, tables


def joint_sections(summary: Summary, *, published: bool) -> list[Section]:
    """One for each that the runs have results for, the paper's in its order. Its `name` is that of its files."""
    findings = summary.findings
    numbered = [
        *tables.sections(findings, published=published),
        *figures.sections(findings, published=published),
    ]
    return [*horizons.sections(summary), *sorted(numbered, key=lambda one: int(one.name.partition("-")[2]))]
