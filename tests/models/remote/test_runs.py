"""Whole runs through the OpenAI SDK, against a simulated service on loopback."""

import json
import logging
import subprocess
import threading
import time
from itertools import pairwise

import pytest
from command import astray as command
from command import words
from loopback import Loopback, anthropic_reply, clear_services, openai_error, openai_reply
from simulated_service import Service, faulty, is_trial, trials

import astray
from astray.reporting import report as reports

KEY, PASSWORD = "key-0123456789abcdef", "hunter2-pass"


@pytest.fixture
def server(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.chdir(tmp_path)
    with Loopback(Service()) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.fixture(autouse=True)
def _no_pages(monkeypatch):
    """Drawing takes most of a small run's time, and other tests look at it."""
    monkeypatch.setattr(reports, "write_page", lambda sections, folder: folder / "report.html")


def run(server, experiment="stepwise", out="run", **options):
    usual = {
        "model": "openai:mock",
        "base_url": server.url,
        "n": 4,
        "conditions": "overlap",
        "progress": False,
    }
    return astray.run(experiment, out=out, **usual | options)


def stored(folder):
    lines = (folder / "results.jsonl").read_text().splitlines()
    return [reply for line in lines for reply in json.loads(line)["replies"]]


def unless(test, reply, handler=None):
    """The service, except for the trials that pass the test."""
    handler = handler or Service()
    return lambda request: reply if is_trial(request) and test(request) else handler(request)


@pytest.mark.parametrize(
    ("habit", "protocol"), [("continues", "continue"), ("repeats", "continue"), ("restarts", "ask")]
)
def test_the_probe_picks_the_protocol_and_picks_are_the_models(server, habit, protocol, caplog):
    server.handler = Service(habit)
    with caplog.at_level(logging.INFO):
        cells = run(server).cells
    assert cells == [
        cell | {"model": "openai:mock", "spec": "openai:mock"}
        for cell in run(
            server, out="sim", model="sim:horizon=2,heuristic=overlap", base_url=None, protocol=protocol
        ).cells
    ]
    assert "Not using protocol score" in caplog.text


@pytest.mark.parametrize(
    ("service", "protocol", "reason"),
    [
        (Service(), "score", "echo"),
        (Service("restarts"), "continue", "starts a new one"),
        (lambda request: openai_reply("One, two"), "continue", "did not continue"),
        (Service(window=512), "ask", "silently cuts"),
    ],
)
def test_what_a_service_only_seems_to_do_is_refused(server, tmp_path, service, protocol, reason):
    server.handler = service
    with pytest.raises(astray.AstrayError, match=reason):
        run(server, protocol=protocol)
    assert not trials(server)
    assert not (tmp_path / "run").exists()


def test_a_restart_or_a_cut_after_the_probe_is_never_a_pick(server):
    service = Service()
    server.handler = lambda request: (Service("restarts") if is_trial(request) else service)(request)
    restarted = [
        cell for cell in run(server, model="openai:a", conditions="base", n=10).cells if cell["distance"] < 4
    ]
    assert all(cell["unreadable"] + cell["empty"] and not cell["right"] for cell in restarted)
    server.handler = lambda request: Service(window=512 if is_trial(request) else None)(request)
    report = run(server, out="cut", n=1)
    assert [cell["failed"] for cell in report.cells] == [1] * 6
    assert "cut the prompt" in str(report)


def test_reasoning_is_kept_apart_and_gets_room(server, tmp_path):
    server.handler = lambda request: openai_reply(None, "stop", reasoning_content="Hmm.")
    assert {cell["empty"] for cell in run(server, protocol="ask", n=1).cells} == {1}
    reply = stored(tmp_path / "run")[0]
    assert (reply["text"], reply["reasoning"]) == ("", "Hmm.")
    body = {
        name: value for name, value in server.requests[-1].body.items() if name not in ("model", "messages")
    }
    assert reply["sent"] == body
    assert "stop" not in body
    assert 512 + 16384 in body.values()


def test_reasoning_efforts_are_compared(server):
    server.handler = Service(horizons={"low": 1, "high": 3})
    report = run(server, "horizon", n=25, conditions="base", protocol="ask", reasoning_effort="low,high")
    assert [(one["factors"]["reasoning_effort"], one["horizon"]) for one in report.horizons] == [
        ("low", 1),
        ("high", 3),
    ]
    assert report.comparisons[0]["difference"]["high"] < 0


def test_a_trial_that_always_fails_is_listed_and_asked_again_on_resume(server):
    clean = run(server, out="clean").to_json()
    doomed = trials(server)[3]
    server.handler = unless(
        lambda request: str(request.body["messages"]) == doomed, openai_error(500, "Broken")
    )
    server.requests.clear()
    report = run(server, retries=2)
    assert (report.complete, sum(cell["failed"] for cell in report.cells), trials(server).count(doomed)) == (
        False,
        1,
        3,
    )
    assert "1 × HTTP 500: Broken" in str(report)
    server.handler = Service()
    server.requests.clear()
    assert run(server).to_json() == clean
    assert trials(server) == [doomed]


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (openai_error(401, "Bad key"), "OPENAI_API_KEY"),
        (openai_error(429, "No credit", "insufficient_quota"), "quota"),
    ],
)
def test_a_bad_key_or_spent_quota_stops_at_once_and_resumably(server, tmp_path, error, fix):
    server.handler = unless(lambda request: len(trials(server)) > 5, error)
    with pytest.raises(astray.AstrayError, match=f"{fix}.*same command"):
        run(server, concurrency=1)
    assert (len(trials(server)), len(stored(tmp_path / "run"))) == (6, 5)
    server.handler = Service()
    assert run(server).complete
    assert len(trials(server)) == 24 + 1


def test_a_service_that_only_fails_is_given_up(server):
    server.handler = unless(lambda request: True, openai_error(400, "No"))
    with pytest.raises(astray.AstrayError, match="20 trials in a row"):
        run(server, n=50, concurrency=1)


def test_the_cap_on_cost_holds_over_resumes(server):
    options = {"n": 10, "price": "1,10", "protocol": "ask"}
    for cap in (0.03, 0.06):
        with pytest.raises(astray.AstrayError, match="--max-cost"):
            run(server, max_cost=cap, **options)
        # It stops once what is left does not cover a request's worst case, which here is about $0.008.
        assert cap - 0.009 < astray.report("run").usage["dollars"] <= cap
    usage = run(server, max_cost=1, **options).usage
    assert len(trials(server)) == len(set(trials(server))) == 60
    assert usage["requests"] == len(server.requests)
    assert usage["input_tokens"] == sum(
        len(request.body["messages"][0]["content"]) // 4 for request in server.requests
    )
    assert usage["dollars"] == pytest.approx((usage["input_tokens"] + 10 * 30 * usage["requests"]) / 1e6)
    with pytest.raises(astray.UsageError, match="--price"):
        run(server, max_cost=1, out="unpriced")


def test_a_dry_run_calls_nobody_and_foretells_the_run(server, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    options = {"model": "openai:gpt-4o-mini", "protocol": "ask"}
    dry = astray.run("stepwise", n=4, conditions="overlap", dry_run=True, **options)
    assert not list(tmp_path.iterdir())
    assert not server.requests
    usage = run(server, **options).usage
    assert dry.requests == len(trials(server))
    assert dry.prompt.strip() in [request.body["messages"][0]["content"] for request in server.requests]
    assert dry.dollars == pytest.approx(usage["dollars"], rel=0.15)


def test_concurrency_is_reached_and_never_passed(server):
    service, gate, lock, counts = Service(), threading.Barrier(4, timeout=30), threading.Lock(), [0]

    def handler(request):
        with lock:
            counts.append(counts[-1] + 1)
            number = len(trials(server))
        if is_trial(request) and 1 < number <= 5:
            gate.wait()
        with lock:
            counts.append(counts[-1] - 1)
        return service(request)

    server.handler = handler
    assert run(server, concurrency=4).complete
    assert max(counts) == 4


def test_requests_with_the_same_examples_go_together(server):
    run(server, n=10, concurrency=1)
    openings = [one.rpartition("Context:")[0] for one in trials(server)]
    assert sum(a != b for a, b in pairwise(openings)) == 4


def test_faults_and_a_kill_change_no_figure(server, tmp_path):
    clean = run(server, out="clean", n=10, protocol="ask").to_json()
    server.handler = faulty(Service(), 0.3)
    arguments = [
        "run",
        "stepwise",
        "--model",
        "openai:mock",
        "--base-url",
        server.url,
        "-n",
        10,
        "--out",
        "run",
    ]
    arguments += ["--conditions", "overlap", "--protocol", "ask", "--timeout", 1, "--retries", 15, "--json"]
    process, results = subprocess.Popen(words(*arguments)), tmp_path / "run" / "results.jsonl"
    while not results.exists() or results.read_bytes().count(b"\n") < 20:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    before, answered, service = results.read_bytes().count(b'"id":'), set(), Service()
    server.handler = faulty(
        lambda request: answered.update([str(request.body)] * is_trial(request)) or service(request), 0.3
    )
    done = command(*arguments)
    assert (done.returncode, done.stdout.strip()) == (0, clean)
    assert len(stored(tmp_path / "run")) == 60
    assert len(answered) == 60 - before < 60


def test_no_secret_is_stored_or_shown(server, tmp_path):
    """The service quotes the key, the password and the header that it got, in replies and in errors."""
    url = server.url.replace("//", f"//me:{PASSWORD}@")
    headers, service = set(), Service()

    def leaky(request):
        headers.add(request.headers["authorization"].split()[-1])
        leak = f"{KEY} {url} {request.headers['authorization']}"
        replies = [
            openai_error(400, leak),
            openai_reply(leak, tokens=(2000, 9), reasoning_content=leak, model=leak),
        ]
        number = len(trials(server))
        return (
            service(request)
            if not is_trial(request)
            else replies[number % 2]
            if number < 5
            else openai_error(401, leak)
        )

    server.handler = leaky
    arguments = [
        "run",
        "stepwise",
        "--model",
        "openai:mock",
        "-n",
        2,
        "--concurrency",
        1,
        "--out",
        "run",
        "--base-url",
    ]
    outputs = [
        command(*arguments, url),
        command("report", "run"),
        command(*arguments, url.replace("http", "htp")),
    ]
    assert [done.returncode for done in outputs] == [1, 0, 2]
    seen = "".join(done.stdout + done.stderr for done in outputs)
    seen += "".join(
        path.read_text(errors="ignore") for path in (tmp_path / "run").rglob("*") if path.is_file()
    )
    assert "[hidden]" in seen
    assert not [secret for secret in (KEY, PASSWORD, *headers) if secret in seen]


@pytest.mark.parametrize("reply", [openai_error(400), openai_reply("Half", "abort", tokens=(1400, 30))])
def test_failures_do_not_break_the_cap(server, reply):
    server.handler = unless(lambda request: len(trials(server)) < 3 or "choices" in reply, reply)
    with pytest.raises(astray.AstrayError, match="--max-cost"):
        run(server, n=20, price="1,0", max_cost=0.01, concurrency=64, retries=0, protocol="ask")
    assert len(trials(server)) < 9


def test_trials_that_always_fail_do_not_block_a_resume(server):
    server.handler = unless(lambda request: True, openai_error(400))
    with pytest.raises(astray.AstrayError, match="in a row"):
        run(server, n=5, protocol="ask")
    doomed = set(trials(server))
    server.handler = unless(lambda request: str(request.body["messages"]) in doomed, openai_error(400))
    assert sum(cell["failed"] for cell in run(server, n=5, protocol="ask").cells) == len(doomed) == 20


def test_a_whole_run_on_claude_with_a_thinking_budget(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.handler = lambda request: anthropic_reply(
        "No idea.", thinking="Hmm.", tokens=(len(str(request.body)) // 4, 9)
    )
    report = run(server, model="anthropic:claude-haiku-4-5", reasoning_effort="low", n=1)
    assert {(cell["protocol"], cell["unreadable"]) for cell in report.cells} == {("ask", 1)}
    assert report.usage["dollars"] > 0
