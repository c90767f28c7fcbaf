"""Dry runs, pilots and the cap on cost, against simulated services whose thinking grows with distance."""

import html
import json
import random
import re
import shlex
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from command import astray as command
from loopback import Loopback, clear_services, openai_reply
from simulated_service import Service, is_trial, trials
from thinking_service import thinking_service

import astray
from astray.models.base import Prompt
from astray.models.simulated.strategies import situation_in

GROWTH = {
    "linear": lambda distance, luck: 200 + 150 * distance,
    "steep and noisy": lambda distance, luck: 40 * distance**2 * luck.lognormvariate(0, 0.5),
}


def billing(growth):
    """A service that bills these tokens of thinking for a trial, up to the request's limit."""
    service = Service("restarts", horizons={None: 6})

    def answer(request):
        reply = service(request)
        if not is_trial(request):
            return reply
        user = request.body["messages"][0]["content"]
        shared, mark, own = user.rpartition("Context:")
        wanted = round(growth(len(situation_in(Prompt(shared, mark + own)).way), random.Random(user)))
        limit = request.body.get("max_completion_tokens") or request.body["max_tokens"]
        thought, text = min(wanted, limit - 30), reply["choices"][0]["message"]["content"]
        return openai_reply(text, tokens=(len(user) // 3, thought + 30), thought=thought)

    return answer


@pytest.fixture
def server(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.chdir(tmp_path)
    with Loopback(billing(GROWTH["linear"])) as server:
        server.options = {"model": "openai:m", "base_url": server.url, "protocol": "ask", "price": "1,10"}
        yield server


def sweep(service, **options):
    usual = {"n": 8, "conditions": "overlap", "cue_on": "wrong", "progress": False}
    return astray.run("horizon", **service.options | usual | options)


def saved(folder):
    lines = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
    return [reply for line in lines for reply in line["replies"]]


def test_a_dry_run_has_a_row_for_each_model_and_effort():
    models = ["mini=openai:gpt-4o-mini", "openai:unlisted"]
    dry = astray.run("horizon", n=2, model=models, reasoning_effort="none,low,high", dry_run=True)
    none, low, high, *unlisted = dry.rows
    assert [(row.label, row.effort) for row in dry.rows[2:4]] == [
        ("mini", "high"),
        ("openai:unlisted", "none"),
    ]
    assert none.dollars_low == none.dollars_high == none.dollars
    assert none.dollars < low.dollars_low < high.dollars_low < high.dollars_high < high.dollars_ceiling
    assert [row.dollars_high for row in unlisted] == [None] * 3
    assert (dry.dollars, dry.unpriced) == (None, ("openai:unlisted",))
    assert dry.dollars_high == pytest.approx(none.dollars_high + low.dollars_high + high.dollars_high)
    assert "without openai:unlisted" in str(dry)
    assert str(dry).endswith("Nothing was called.")


def test_the_range_allows_for_thinking_within_the_token_limit(server):
    dry = sweep(server, dry_run=True)
    [short] = sweep(server, dry_run=True, max_tokens=100).rows
    [scored] = sweep(server, dry_run=True, protocol="score").rows
    assert not server.requests
    assert dry.dollars == dry.dollars_low < sweep(server).usage["dollars"] < dry.dollars_high
    assert (short.output_tokens_high, short.dollars_high) == (100 * short.requests, short.dollars_ceiling)
    assert scored.output_tokens_high == 0


def test_a_dry_run_expects_the_protocol_that_thinking_or_sampling_needs():
    options = {"n": 1, "model": "vllm:m", "price": "1,10", "dry_run": True}
    [thinking], [sampled] = (
        astray.run("horizon", **options, **more).rows
        for more in ({"reasoning_effort": "high"}, {"temperature": 1})
    )
    assert (thinking.protocol, sampled.protocol) == ("ask", "continue")
    assert thinking.output_tokens_high > 4000 * thinking.requests


@pytest.mark.parametrize("growth", GROWTH)
def test_a_pilot_foretells_the_cost_and_nothing_is_asked_twice(server, growth):
    server.handler = billing(GROWTH[growth])
    pilot = sweep(server, pilot=30)
    [folder] = Path("runs").iterdir()
    distances = Counter(one["distance"] for one in saved(folder))
    assert sorted(distances) == [1, 2, 3, 4, 5]
    assert Counter(one["condition"] for one in saved(folder)) == {"base": 15, "overlap": 15}
    assert pilot.rows[0].dollars_spent == astray.report(folder).usage["dollars"]
    asked = len(trials(server))
    assert sweep(server, pilot=30, dry_run=True) == pilot
    assert len(trials(server)) == asked

    report = sweep(server)
    assert (report.complete, report.html.parent, len(saved(folder))) == (True, folder, 160)
    assert pilot.dollars == pytest.approx(report.usage["dollars"], rel=0.25)
    assert pilot.dollars_low < report.usage["dollars"] < pilot.dollars_high
    assert sweep(server, pilot=30).dollars_high == pytest.approx(report.usage["dollars"])


def test_a_pilot_foretells_a_simulated_thinker(tmp_path):
    options = {"distances": "2,8,32", "price": "0.1,10", "out": tmp_path / "run"}
    with thinking_service("openai-chat", "horizon=40,think=1") as service:
        pilot = sweep(service, pilot=12, **options)
        assert pilot.dollars == pytest.approx(sweep(service, **options).usage["dollars"], rel=0.25)


def test_a_pilot_covers_the_arms_of_each_remote_model_and_no_other(server):
    models = {"model": ["sim:horizon=2", "openai:m"], "reasoning_effort": "low,high", "out": "study"}
    pilot = sweep(server, pilot=4, branches="2,3", **models)
    assert [row.trials_measured for row in pilot.rows] == [0, 4, 4]
    for results in Path("study").glob("*/results.jsonl"):
        lines = map(json.loads, results.read_text().splitlines())
        assert Counter(line["arm"] for line in lines if line["replies"]) == {0: 2, 1: 2}
    assert len(list(Path("study").glob("*/run.json"))) == 2
    with pytest.raises(astray.UsageError, match="--pilot is for hosted"):
        astray.run("horizon", model="sim:horizon=2", pilot=4)


def test_a_pilot_says_so_if_the_service_counts_nothing(server):
    server.handler = lambda request: openai_reply("One, two", tokens=(0, 0))
    pilot = sweep(server, pilot=3)
    assert "The pilot measured nothing" in str(pilot)
    # The 157 trials that are left are forecast as in a dry run, and the pilot's own count at their worst case.
    rest = pilot.dollars_high - pilot.rows[0].dollars_spent
    assert rest == pytest.approx(sweep(server, dry_run=True).dollars_high * 157 / 160, rel=0.01)


def test_a_pilot_does_not_change_a_search(server):
    options = server.options | {"conditions": "base", "progress": False}
    pilot = astray.measure(pilot=45, out="piloted", **options)
    assert astray.measure(pilot=45, out="piloted", **options) == pilot
    assert len(saved("piloted")) == 45
    assert pilot.dollars_low < pilot.dollars < pilot.dollars_high
    assert re.search(r"a horizon of [5-8] \(so far", str(pilot))
    piloted, fresh = (astray.measure(out=out, **options) for out in ("piloted", "fresh"))
    assert piloted.horizons == fresh.horizons
    assert 0.5 < piloted.usage["dollars"] / pilot.dollars < 2
    assert len(saved("piloted")) == len(saved("fresh"))
    assert astray.measure(pilot=45, out="piloted", **options).dollars == pytest.approx(
        piloted.usage["dollars"]
    )


@pytest.mark.parametrize("near", [0, 20], ids=["thinks only when far", "always thinks"])
@pytest.mark.parametrize("pilot", [None, 100])
def test_the_cap_holds_when_later_trials_think_far_longer(server, near, pilot):
    server.handler, billed = (lambda request: count(service(request))), []
    service = billing(lambda distance, luck: near if len(billed) < 12 else 16_000)

    def count(reply):
        billed.append(reply["usage"]["prompt_tokens"] / 1e6 + reply["usage"]["completion_tokens"] / 1e5)
        return reply

    with pytest.raises(astray.AstrayError, match="--max-cost"):
        sweep(server, max_cost=0.6, concurrency=16, out="run", pilot=pilot)
    assert 0.4 < sum(billed) <= 0.6
    assert astray.report("run").usage["dollars"] == pytest.approx(sum(billed))


@pytest.mark.parametrize("later", [200, 16_000])
def test_a_cap_under_one_token_limit_is_used_and_keeps_no_cut_reply(server, later):
    def answer(request):
        reply = billing(lambda distance, luck: 200 if len(trials(server)) < 5 else later)(request)
        if reply["usage"]["completion_tokens"] == request.body["max_tokens"]:
            reply["choices"][0]["finish_reason"] = "length"
        return reply

    server.handler = answer
    with pytest.raises(astray.AstrayError, match="--max-cost"):
        sweep(server, max_cost=0.05, out="run")
    assert len(saved("run")) >= 3
    assert {one["finish_reason"] for one in saved("run")} == {"stop"}
    assert 0.035 < astray.report("run").usage["dollars"] <= 0.05


def test_suggested_commands_keep_the_latest_cap_and_price(server):
    for cap, price in [(5, "1,10"), (123456.78, "0.123456789,10"), (0.00005, "0,0.0000001")]:
        sweep(server, n=1, max_cost=cap, price=price, out="run")
        report = astray.report("run")
        page = html.unescape(report.html.read_text())
        found = [
            re.findall(r"astray (?:run|measure) [^<\n]*--model[^<\n]*", one) for one in (report.answer, page)
        ]
        assert all(found)
        for words in map(shlex.split, found[0] + found[1]):
            given = dict(pairwise(words))
            assert float(given["--max-cost"]) == cap
            assert [*map(float, given["--price"].split(","))] == [*map(float, price.split(","))]


def test_the_command_prints_a_pilot_as_json(server):
    flags = [
        word for name, value in server.options.items() for word in (f"--{name.replace('_', '-')}", value)
    ]
    done = command("run", "horizon", "-n", 2, "--pilot", 5, "--json", *flags)
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["pilot"], printed["rows"][0]["trials_measured"]) == (0, 5, 5)
    assert printed["dollars_low"] < printed["dollars"] < printed["dollars_high"]
