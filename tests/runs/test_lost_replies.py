"""A resumed run asks empty and filtered replies again, and no run pays for them over and over."""

import zlib
from collections import Counter
from pathlib import Path

import pytest
from loopback import Loopback, clear_services, openai_error, openai_reply
from simulated_service import Service, is_trial, trials

import astray

pytestmark = pytest.mark.usefixtures("no_pages")

SOUND = Service("restarts", horizons={None: 6})
LOST = {"empty": ("", "stop"), "refused": (None, "content_filter")}


@pytest.fixture
def server(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.chdir(tmp_path)
    with Loopback(SOUND) as server:
        server.options = {
            "model": "openai:m",
            "base_url": server.url,
            "conditions": "base",
            "progress": False,
        }
        yield server


def losing(outcome, is_lost):
    def answer(request):
        reply = SOUND(request)
        if is_trial(request) and is_lost(request):
            return openai_reply(*LOST[outcome], tokens=(reply["usage"]["prompt_tokens"], 0))
        return reply

    return answer


def is_filtered(request):
    return zlib.crc32(str(request.body["messages"]).encode()) % 8 == 0


@pytest.mark.parametrize("outcome", LOST)
def test_a_resume_asks_only_the_lost_replies_and_rewrites_no_line(server, outcome):
    def run(out):
        server.requests.clear()
        return astray.run("stepwise", n=10, out=out, **server.options)

    clean = run("clean")
    server.handler = losing(outcome, is_filtered)
    first = run("run")
    lost = sum(cell[outcome] for cell in first.cells)
    assert (first.complete, first.missing, len(trials(server))) == (True, 0, 30)
    assert lost
    stored = Path("run/results.jsonl").read_bytes()

    server.handler = lambda request: openai_error(400) if is_trial(request) else SOUND(request)
    assert run("run").cells == first.cells
    server.handler = SOUND
    assert run("run").cells == clean.cells
    assert len(trials(server)) == lost
    assert Path("run/results.jsonl").read_bytes().startswith(stored)
    run("run")
    assert not server.requests


@pytest.mark.parametrize("start", [0, 50])
def test_a_measure_that_ended_in_an_outage_is_sound_after_the_same_command(server, start):
    server.handler = losing("empty", lambda request: len(trials(server)) > start)
    # One at a time, the same trials are lost in every run.
    astray.measure(out="run", **server.options | {"concurrency": 1})
    assert max(Counter(trials(server)).values()) == 2
    server.handler = SOUND
    report = astray.measure(out="run", **server.options)
    [horizon] = report.horizons
    assert (report.complete, horizon["horizon"], horizon["limited_by"]) == (True, 6, None)
    assert not any(cell["empty"] for cell in report.cells)


def test_a_reply_that_is_always_filtered_is_asked_once_by_each_measure(server):
    server.handler = losing("refused", is_filtered)
    for _ in range(2):
        server.requests.clear()
        assert astray.measure(out="run", **server.options).complete
        assert set(Counter(trials(server)).values()) == {1}
