"""A study's services, asked at the same time."""

import gc
import json
import os
import signal
import threading
import weakref

import pytest
from loopback import Loopback, clear_services, openai_error
from simulated_service import is_trial
from study_service import StudyService, Thinker, options_for

import astray
from astray.backends.base import LocalBackend
from astray.errors import BudgetSpentError

pytestmark = pytest.mark.usefixtures("no_pages")

THINKERS = {"a": Thinker(2, 100), "b": Thinker(2.5, 400), "c": Thinker(3, 50)}
SWEEP = {"n": 6, "conditions": "base", "shots": "none"}
SEARCH = {"conditions": "position", "shots": "none", "precision": 0.4, "max_tokens": 4000}


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    with Loopback(StudyService(THINKERS)) as server:
        server.service, server.options = server.handler, options_for(server)
        yield server


def test_the_models_are_asked_at_the_same_time(server, tmp_path):
    meeting, met = threading.Barrier(3, timeout=60), set()

    def handler(request):
        if is_trial(request) and request.body["model"] not in met:
            met.add(request.body["model"])
            meeting.wait()
        return server.service(request)

    server.handler = handler
    assert astray.run("stepwise", out=tmp_path, **SWEEP, **server.options).complete


def test_a_cap_buys_every_horizon_first_and_changes_no_result(server, tmp_path):
    alone = astray.measure(out=tmp_path / "alone", **SEARCH, **server.options | {"model": "openai:b"})
    whole_cost, its_trials = server.service.dollars["b"], sorted(server.service.asked)
    server.service.dollars.clear()
    server.service.asked.clear()

    capped = astray.measure(out=tmp_path / "study", max_cost=whole_cost / 2, **SEARCH, **server.options)
    assert not capped.complete
    assert sum(server.service.dollars.values()) <= whole_cost / 2
    assert [bool(one["fitted"]["value"]) for one in capped.horizons] == [True] * 3
    assert capped.horizons[1]["fitted"] == alone.horizons[0]["fitted"]

    finished = astray.measure(out=tmp_path / "study", max_cost=100, **SEARCH, **server.options)
    assert finished.complete
    assert sorted(one for one in server.service.asked if one[0] == "b") == its_trials


def test_a_sweep_shares_its_cap_fairly(server, tmp_path):
    sweep = SWEEP | {"n": 200, "max_tokens": 2000}
    with pytest.raises(BudgetSpentError, match="max_cost="):
        astray.run("stepwise", out=tmp_path, max_cost=0.6, **sweep, **server.options)
    assert list(server.service.dollars.values()) == pytest.approx([0.2] * 3, abs=0.045)
    assert sum(server.service.dollars.values()) <= 0.6


@pytest.mark.parametrize("from_the_start", [True, False])
def test_one_failure_stops_no_other_model(server, tmp_path, from_the_start):
    def handler(request):
        fails = request.body["model"] == "a" and (from_the_start or is_trial(request))
        return openai_error(429, "insufficient_quota") if fails else server.service(request)

    server.handler = handler
    with pytest.raises(astray.AstrayError, match=r"1 of the 3 models failed.\nopenai:a: .*quota") as raised:
        astray.run("stepwise", out=tmp_path, **SWEEP, **server.options)
    assert {cell["model"] for cell in raised.value.report.cells} == {"openai:b", "openai:c"}

    server.handler = server.service
    server.service.asked.clear()
    assert astray.run("stepwise", out=tmp_path, **SWEEP, **server.options).complete
    assert {name for name, _ in server.service.asked} == {"a"}


def test_a_mistyped_model_does_not_stay_in_the_study(server, tmp_path):
    with pytest.raises(astray.AstrayError, match="No such model") as raised:
        astray.run("stepwise", out=tmp_path, pilot=5, **SWEEP, **options_for(server, "a", "bb"))
    assert [row.trials_measured for row in raised.value.report.rows] == [5, 0]
    astray.run("stepwise", out=tmp_path, **SWEEP, **options_for(server, "a", "b"))
    assert astray.report(tmp_path).complete


def test_a_pause_for_a_share_asks_no_refused_trial_again(server, tmp_path):
    def handler(request):
        reply = server.service(request)
        if is_trial(request) and len(str(request.body)) % 2:
            reply["choices"][0]["finish_reason"] = "content_filter"
        return reply

    server.handler = handler
    with pytest.raises(BudgetSpentError):
        astray.run(
            "stepwise", out=tmp_path, max_cost=0.3, max_tokens=2000, **SWEEP | {"n": 200}, **server.options
        )
    assert len(set(server.service.asked)) == len(server.service.asked)


def test_a_local_model_beside_a_service_is_freed_when_it_is_done(server, tmp_path, monkeypatch):
    used, alive, answer = weakref.WeakSet(), [], LocalBackend.answer

    def watched(self, batches, save):
        gc.collect()
        used.add(self)
        alive.append(len(used))
        answer(self, batches, save)

    monkeypatch.setattr(LocalBackend, "answer", watched)
    models = ["openai:a", "sim:horizon=2", "sim:horizon=3"]
    assert astray.run("stepwise", out=tmp_path, **SWEEP, **server.options | {"model": models}).complete
    assert alive == [1, 1]


def test_ctrl_c_stops_all_and_keeps_what_was_paid_for(server, tmp_path, request):
    # A process that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    first = threading.Lock()

    def handler(request):
        if len(server.service.asked) >= 20 and first.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        return server.service(request)

    server.handler, server.service.latency = handler, 0.05
    with pytest.raises(KeyboardInterrupt):
        astray.run("stepwise", out=tmp_path, **SWEEP | {"n": 200}, **server.options)
    lines = [
        json.loads(line)
        for path in tmp_path.glob("*/results.jsonl")
        for line in path.read_text().splitlines()
    ]
    assert 20 <= sum(len(line["replies"]) for line in lines) == len(server.service.asked) < 600


def test_a_pilot_gives_a_likely_cost_and_time_and_says_what_the_cap_buys(server, tmp_path):
    options = SEARCH | server.options | {"model": "openai:b", "out": tmp_path}
    before, after = astray.measure(dry_run=True, **options), astray.measure(pilot=60, max_cost=8, **options)
    astray.measure(max_cost=100, **options)
    [row], cost = after.rows, server.service.dollars["b"]
    assert cost / 2 < row.dollars < cost * 2
    assert row.dollars_low < row.dollars < row.dollars_high
    assert row.minutes_low < row.minutes < row.minutes_high
    assert after.dollars_high / after.dollars_low < before.dollars_high / before.dollars_low
    assert "The cap of $8.00 is likely to buy every horizon" in str(after)
