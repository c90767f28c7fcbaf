"""The cap on cost, against a service that keeps its own bill."""

import json
import shlex
import signal
import socket
import threading
from pathlib import Path

import pytest
from billing_service import BILLED_FAULTS, FAULTS, FREE_FAULTS, PRICE, Biller, spend
from command import astray as command
from loopback import Loopback, clear_services, openai_error
from simulated_service import Service, is_trial, trials

import astray
from astray.errors import BudgetSpentError
from astray.runs.ledger import COSTS

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture
def server(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.chdir(tmp_path)
    with Loopback(Biller()) as server:
        yield server


def run(server, **options):
    usual = {"model": "openai:m", "base_url": server.url, "price": PRICE, "protocol": "ask", "out": "run"}
    small = {"n": 1, "conditions": "base", "progress": False}
    return astray.run("stepwise", **usual | small | options)


@pytest.mark.parametrize(("thinking", "cap"), [(0, 0.3), (2000, 3)])
def test_no_mix_of_faults_kills_and_resumes_passes_the_cap(server, thinking, cap):
    biller = Biller(FAULTS, 0.2, thinking)
    kills = (1, 2, 14, 14)
    assert spend(biller, kills, max_cost=cap) == [-signal.SIGKILL] * 4 + [0]
    assert 0.5 * cap < biller.dollars <= cap
    [folder] = Path("runs").iterdir()
    assert biller.dollars <= astray.report(folder).usage["dollars"] <= cap
    assert not (folder / COSTS).exists()


def test_probes_that_are_killed_before_the_run_has_begun_count(server):
    biller = Biller()
    codes = spend(biller, [1] * 4, max_cost=0.4, reasoning_effort="high", out="run")
    assert codes == [-signal.SIGKILL] * 3 + [0, 0]
    assert biller.dollars <= 0.4
    assert not Path("run", "run.json").exists()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_request_of_unknown_cost_counts_at_its_worst_case_and_one_turned_away_is_free(server, fault):
    sound, faulty = Biller(), Biller([fault], 1)

    def first_trial_fails(request):
        return (faulty if is_trial(request) and len(trials(server)) == 1 else sound)(request)

    server.handler = first_trial_fails
    usage = run(server, timeout=1 if fault == "timeout" else None).usage
    assert usage["dollars"] - usage["unconfirmed_dollars"] == pytest.approx(sound.dollars)
    assert faulty.dollars <= usage["unconfirmed_dollars"] <= 1.25 * faulty.dollars
    assert (faulty.dollars == 0) == (fault in FREE_FAULTS)
    assert len(trials(server)) == 3 + (fault in BILLED_FAULTS or fault in FREE_FAULTS)


def test_a_refused_connection_is_free(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(astray.AstrayError, match="No reply"):
            run(server, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}", retries=1)
    assert not Path("run").exists()


def test_a_request_that_is_sent_again_by_another_route_must_be_covered_again(server):
    with pytest.raises(BudgetSpentError):
        run(server, model="openai:gpt-5-mini", reasoning_effort="low", max_cost=0.25)
    assert [request.path for request in server.requests] == ["/responses"]
    assert 0.16 < server.handler.dollars <= 0.25


def test_a_service_that_bills_past_its_limit_is_stopped_too(server):
    service = Service("restarts")

    def dear(request):
        reply = service(request)
        if is_trial(request):
            reply["usage"]["total_tokens"] += 40_000
        return reply

    server.handler = dear
    with pytest.raises(BudgetSpentError):
        run(server, n=20, max_cost=3)
    assert 2 < astray.report("run").usage["dollars"] <= 3


def test_a_study_stops_at_ten_dollars_and_prints_the_command_that_goes_on(server):
    Path("study.toml").write_text(f"""
        experiments = ["stepwise"]
        conditions = ["base"]
        n = 2
        protocol = "ask"
        base_url = "{server.url}"
        models = [{{model = "openai:a", price = [300, 0]}}, {{model = "openai:b", price = [300, 0]}}, "openai:free"]
    """)
    stopped = command("run", "study.toml", "--out", "my study")
    assert stopped.returncode == 1
    assert "of $10.00 spent" in stopped.stderr
    assert 9 < astray.report("my study").usage["dollars"] <= 10
    program, *arguments = shlex.split(stopped.stderr.splitlines()[-1])
    assert (program, command(*arguments).returncode) == ("astray", 0)
    assert len(trials(server)) == 3 * 6


def test_requests_in_flight_do_not_hold_back_a_cheap_run(server):
    """Eight replies at their limit would cost $3.30, and the whole run costs cents."""
    biller, gate = Biller(thinking=200), threading.Barrier(8, timeout=30)

    def together(request):
        if is_trial(request) and len(trials(server)) > 1:
            gate.wait()
        return biller(request)

    server.handler = together
    assert run(server, n=11, price="1,25", reasoning_effort="low").complete


def test_what_an_earlier_release_spent_counts_even_without_a_price(server):
    spent = run(server).usage["dollars"]
    lines = [json.loads(line) for line in Path("run/results.jsonl").read_text().splitlines()]
    for place, line in enumerate(lines):
        del line["bill"]
        if place % 2:
            del line["spent"]["dollars"]
    Path("run/results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    server.requests.clear()
    assert run(server, max_cost=spent / 2).complete
    with pytest.raises(BudgetSpentError, match=f"Stopped at .{spent:.4f}.*max_cost="):
        run(server, n=2, max_cost=spent)
    assert not server.requests


def test_two_processes_cannot_spend_one_budget(server):
    errors = []

    def start_another(request):
        server.handler = Biller()
        with pytest.raises(astray.UsageError, match="Another astray process") as caught:
            run(server)
        errors.append(caught.value)
        return openai_error(503)

    server.handler = start_another
    assert run(server).usage["requests"] == len(server.requests) - 1
    assert errors


def test_a_private_address_is_free_but_an_explicit_cap_needs_a_price(server):
    for options in ({"max_cost": 5}, {"model": "openai:claude-opus-99"}):
        with pytest.raises(astray.UsageError, match="--price"):
            run(server, price=None, **options)
    assert not server.requests
    assert run(server, price=None).usage["dollars"] == 0
    assert run(server, price=None, model="openai:gpt-4.1", out="proxy").usage["dollars"] > 0


def test_a_dry_run_says_when_the_forecast_passes_the_cap(server):
    assert "--max-cost" in str(run(server, price="10000,0", dry_run=True))
    assert "--max-cost" not in str(run(server, price="10000,0", max_cost=100, dry_run=True))
