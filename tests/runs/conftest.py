import pytest

from astray.reporting import report as reports


@pytest.fixture
def no_pages(monkeypatch):
    """Drawing takes most of a small run's time, and other tests cover it."""
    monkeypatch.setattr(reports, "write_page", lambda sections, folder: folder / "report.html")
