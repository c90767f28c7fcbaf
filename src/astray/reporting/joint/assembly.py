"""Which joint tables and figures an export has."""

from astray.analysis.summary import Summary
from astray.reporting.content import Section
from astray.reporting.joint.figures import paper_figures
from astray.reporting.joint.tables import horizon_sections, paper_tables


def joint_sections(summary: Summary, *, published: bool) -> list[Section]:
    """Return a section for each table and figure that the runs have results for. Its `name` names its files."""
    findings = summary.findings
    numbered = [
        *paper_tables(findings, published=published),
        *paper_figures(findings, published=published),
    ]
    return [*horizon_sections(summary), *sorted(numbered, key=lambda one: int(one.name.partition("-")[2]))]
