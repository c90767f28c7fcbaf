"""A quick export, for tests that compile or read one."""

import pytest

from astray.reporting.plotting import render


def export_quickly(report, **options):
    """Export the report. Only the leading figures are rendered, and only as the PDF that LaTeX needs."""

    def render_lead(figure, caution, suffixes):
        return {"png": b"png"} | render(figure, caution, ["pdf"]) if "png" in suffixes else {}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("astray.reporting.plotting.render", render_lead)
        return report.export(**options)
