import contextlib
import errno
import functools
import tarfile

import pytest
from loopback import clear_services
from released import reading

import astray


def unpack(folder, path=reading.ARCHIVE):
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture
def unpacked(own_folder_and_tables, tmp_path, monkeypatch):
    """A working folder with a copy of the archive, which the test may change."""
    unpack(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "inspect"))


@pytest.fixture
def format_2(own_folder_and_tables, tmp_path):
    """A working folder with a copy of the second release's archive. Gives the call that made each folder."""
    unpack(tmp_path, reading.FORMAT_2_ARCHIVE)
    return reading.saved("commands")


@pytest.fixture(scope="session")
def _reports(tmp_path_factory):
    unpack(root := tmp_path_factory.mktemp("released"))

    @functools.cache
    def opened(name):
        with contextlib.chdir(root):
            return astray.report(reading.expected()["folders"][name])

    return root, opened


@pytest.fixture
def opened(_reports, monkeypatch):
    """Gives today's report on a fixture, made once. The working folder is the archive's, and is shared."""
    root, opened = _reports
    monkeypatch.chdir(root)
    return opened


@pytest.fixture
def server(monkeypatch, request):
    """The simulated service, where the release found it."""
    port = reading.FORMAT_2_PORT if "format_2" in request.fixturenames else reading.PORT
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-loopback")
    try:
        loopback = reading.FixedLoopback(reading.service, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        pytest.skip(f"port {port} is in use, and the remote fixtures need that one")
    with loopback:
        yield loopback
