import pytest
from loopback import clear_services


@pytest.fixture(autouse=True)
def _on_its_own(monkeypatch, own_folder_and_tables):
    clear_services(monkeypatch)
