import os
from pathlib import Path

import pytest
from hypothesis import settings

from astray.experiments.base import EXPERIMENTS, FACTORS
from astray.reporting.plotting import render
from astray.task.domains import DOMAINS, TOPICS
from astray.task.heuristics import HEURISTICS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _empty_figures():
    """Build every figure, but leave its files empty, since rendering would take most of a small run's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "astray.reporting.plotting.render",
            lambda figure, caution, suffixes: dict.fromkeys(suffixes, b""),
        )
        yield


@pytest.fixture
def real_figures(monkeypatch):
    """Render the figures of this one test."""
    monkeypatch.setattr("astray.reporting.plotting.render", render)


@pytest.fixture
def outside_data():
    """Finds a file of data that is not ours to commit, or skips the test."""

    def find(name):
        path = (
            Path(os.environ.get("ASTRAY_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data") / name
        )
        if not path.exists():
            pytest.skip(f"{name} is outside data, and is not in the folder ASTRAY_TEST_DATA")
        return path

    return find


@pytest.fixture
def own_folder_and_tables(tmp_path, monkeypatch):
    """An empty working folder, and the cues, domains and experiments put back afterwards."""
    monkeypatch.chdir(tmp_path)
    saved = [(table, dict(table)) for table in (DOMAINS, TOPICS, HEURISTICS, EXPERIMENTS, FACTORS)]
    yield
    for table, entries in saved:
        table.clear()
        table.update(entries)


@pytest.fixture
def no_pages(monkeypatch):
    """Drawing takes most of a small run's time, and other tests cover it."""
    monkeypatch.setattr("astray.reporting.report.write_page", lambda page, folder: None)
