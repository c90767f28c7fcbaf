import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from astray.errors import AstrayError
from astray.gsm8k.download import GSM8K_SHA256, fetch_gsm8k

BODY = b'{"question": "Ann has 3 hats. How many hats does Ann have?", "answer": "3"}\n'


@pytest.fixture
def host(monkeypatch, tmp_path):
    state = SimpleNamespace(body=BODY, status=200, hangs=False, extra=0, calls=0, cache=tmp_path / "cache")
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.calls += 1
            if state.hangs:
                finished.wait(10)
                return
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.extra))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop():
        finished.set()
        server.shutdown()
        server.server_close()

    state.url, state.stop = f"http://127.0.0.1:{server.server_port}/test.jsonl", stop
    monkeypatch.setattr("astray.gsm8k.download.GSM8K_URL", state.url)
    monkeypatch.setattr("astray.gsm8k.download.GSM8K_SHA256", hashlib.sha256(BODY).hexdigest())
    monkeypatch.setattr("astray.gsm8k.download.TIMEOUT_SECONDS", 0.5)
    monkeypatch.setenv("ASTRAY_CACHE", str(state.cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield state
    stop()


def test_it_downloads_once_and_speaks_only_on_stderr(host, capfd):
    path = fetch_gsm8k()
    out, err = capfd.readouterr()
    assert (path.parent, path.read_bytes(), out) == (host.cache, BODY, "")
    assert err.count("Downloading") == 1
    assert (fetch_gsm8k(), host.calls, tuple(capfd.readouterr())) == (path, 1, ("", ""))


def test_a_damaged_copy_is_replaced(host):
    fetch_gsm8k().write_bytes(b"damaged")
    assert fetch_gsm8k().read_bytes() == BODY


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"body": b"other"}, "wrong SHA-256"),
        ({"status": 404}, "could not be downloaded"),
        ({"hangs": True}, "Timeout"),
        ({"extra": 9}, "could not be downloaded"),
    ],
)
def test_a_failed_download_names_the_fix_and_leaves_nothing(host, fault, said):
    vars(host).update(fault)
    with pytest.raises(AstrayError, match=said) as error:
        fetch_gsm8k()
    assert host.url in str(error.value)
    assert "--data FILE" in str(error.value)
    assert not list(host.cache.glob("*"))


def test_no_network_names_the_fix(host):
    host.stop()
    with pytest.raises(AstrayError, match=r"downloaded.*--data FILE"):
        fetch_gsm8k()


def test_a_cache_that_cannot_be_written_names_the_variable(host):
    host.cache.write_text("a file, not a folder")
    with pytest.raises(AstrayError, match="ASTRAY_CACHE"):
        fetch_gsm8k()


def test_the_pinned_hash_is_that_of_the_test_set(outside_data):
    assert hashlib.sha256(outside_data("gsm8k-test.jsonl").read_bytes()).hexdigest() == GSM8K_SHA256
