"""`astray measure`, from the plan of its rounds to the terminal."""

import itertools
import json
import re
import zlib
from pathlib import Path

import pytest
from command import astray as command
from loopback import Loopback, clear_services, openai_error
from own_cluster import address_of
from simulated_service import Service, is_trial, trials
from tiny_models import save_tiny_model
from typer.testing import CliRunner

import astray
from astray.cli import app
from astray.cluster.connection import local
from astray.runs.results import ResultLog
from astray.task.build import short_examples

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")

SOFT = "sim:horizon=6,slope=5,heuristic=overlap"


def measure(model=SOFT, **options):
    return astray.measure(model, **{"conditions": "base", "progress": False} | options)


def stored(folder):
    lines = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
    return [(one["id"], one["condition"]) for line in lines for one in line["replies"]]


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789abcdef")
    with Loopback(Service("restarts", horizons={None: 9})) as server:
        yield server


def remote(server, **options):
    return measure("openai:mock", base_url=server.url, **options)


@pytest.mark.parametrize(("planted", "protocol"), [(1, "score"), (2, "ask"), (7, "continue"), (150, "ask")])
def test_a_planted_horizon_is_found(planted, protocol):
    [found] = measure(f"sim:horizon={planted}", protocol=protocol).horizons
    # The reasoner is right at `planted` and lost one step farther, so the interval must reach between the two.
    assert found["fitted"]["low"] < planted + 1
    assert found["fitted"]["high"] > planted
    assert found["horizon"] == pytest.approx(planted, rel=0.1)
    assert (found["stopped"], found["complete"], found["measures"]) == ("settled", True, "lookahead")
    assert found["n"] < 200


def test_the_terminal_gives_a_short_answer_and_a_next_command_that_works():
    done = command("measure", "--model", "sim:horizon=2,heuristic=overlap", "--conditions", "overlap")
    lines = done.stdout.splitlines()
    assert done.returncode == 0
    assert len(lines) <= 10
    assert "Near the goal, it plans instead." in done.stdout
    # The progress line has the estimate so far, the stage and a guess at the whole.
    assert re.search(r"Trials \d+ of about \d+, \S+ left. Horizon [\d.]+ .*; screening overlap", done.stderr)
    assert CliRunner().invoke(app, lines[-1].split("astray ")[1].split()).exit_code == 0
    figures = {one.name for one in Path().glob("runs/*/paper/appendix/figures/*")}
    assert {"measure-success.pdf", "measure-pull.pdf"} <= figures


@pytest.mark.parametrize(
    ("model", "options", "stopped", "words"),
    [
        ("rational=0.5", {}, "settled", "no clear horizon"),
        ("horizon=0", {}, "settled", "It looks under 1 step ahead"),
        ("horizon=0,leave=1", {}, "settled", "off task"),
        ("horizon=99", {"max_distance": 20}, "max-distance", "at least 20"),
        (
            "horizon=99,think=1",
            {"protocol": "ask", "max_tokens": 60},
            "settled",
            "token limit",
        ),
    ],
)
def test_what_is_no_plain_horizon_says_so(model, options, stopped, words):
    report = measure(f"sim:{model}", **options)
    assert report.horizons[0]["stopped"] == stopped
    assert words in report.answer


def test_a_kill_changes_nothing(monkeypatch):
    unbroken = measure(conditions="overlap", out="unbroken")
    last = len(Path("unbroken/results.jsonl").read_text().splitlines())
    kills = {saved for saved in (1, 16, 41) if saved < last} | {last}
    append, count = ResultLog.append, itertools.count(1)

    def dying(self, result):
        append(self, result)
        if next(count) in kills:
            raise KeyboardInterrupt

    monkeypatch.setattr(ResultLog, "append", dying)
    for _ in kills:
        with pytest.raises(KeyboardInterrupt):
            measure(conditions="overlap", out="run")
        assert not astray.report("run").complete
    assert measure(conditions="overlap", out="run").to_json() == unbroken.to_json()
    assert sorted(stored("run")) == sorted(stored("unbroken"))


def test_a_finer_precision_and_more_cues_go_on_from_the_saved_run():
    first = measure()
    asked = stored(first.html.parent)
    finer = measure(precision=0.1)
    value, low, high = finer.horizons[0]["fitted"].values()
    assert finer.html == first.html
    assert 0.9 * value <= low < 6 < high <= 1.1 * value
    cued = measure(precision=0.1, conditions="overlap")
    assert cued.horizons == finer.horizons
    assert stored(cued.html.parent)[: len(asked)] == asked
    assert len(set(stored(cued.html.parent))) == len(stored(cued.html.parent))


def test_several_models_on_workers_get_what_each_gets_alone():
    models = [SOFT, "sim:horizon=3"]
    with local(2, []) as cluster, address_of(cluster) as address:
        both = measure(models, conditions="overlap", cluster=address, out="both")
    alone = [measure(model, conditions="overlap", out=f"alone{place}") for place, model in enumerate(models)]
    unranked = [horizon | {"farther_than": []} for horizon in both.horizons]
    assert unranked == [one.horizons[0] for one in alone]
    assert both.trends == [one.trends[0] for one in alone]
    assert astray.report("both").complete


def test_a_cap_is_named_for_each_model_and_takes_no_verdict_back():
    capped = measure([SOFT, "sim:horizon=50"], conditions="overlap", max_distance=2, out="both")
    assert capped.answer.count("farthest distance allowed") == capped.answer.count("within the horizon") == 2
    assert "search farther" in capped.answer
    whole = measure(conditions="overlap", out="run")
    assert measure(conditions="overlap", max_distance=3, out="run").trends == whole.trends


def test_a_sweep_that_ends_too_soon_suggests_a_search_of_the_same_problems():
    options = {"domain": "natural", "branches": 3, "protocol": "ask", "progress": False}
    answer = astray.run("horizon", model="sim:horizon=9", n=5, conditions="base", **options).answer
    assert answer.endswith(
        "astray measure --model sim:horizon=9 --domain natural --branches 3 --protocol ask"
    )


def test_concurrency_changes_nothing(server):
    one, many = (remote(server, concurrency=count, out=str(count)) for count in (1, 16))
    assert one.horizons == many.horizons
    assert one.horizons[0]["horizon"] == 9
    assert len(trials(server)) == 2 * len(set(trials(server)))
    assert one.usage["requests"] + many.usage["requests"] == len(server.requests)


def test_a_spent_budget_stops_it_and_a_larger_one_goes_on(server):
    stopped = remote(server, price="1,1", max_cost=0.03, out="run")
    assert (stopped.horizons[0]["stopped"], stopped.complete) == ("budget", False)
    assert 0.02 < stopped.usage["dollars"] <= 0.03
    assert "higher --max-cost" in stopped.answer
    assert remote(server, price="1,1", max_cost=9, out="run").horizons == remote(server, out="fresh").horizons


def test_a_budget_that_ends_early_is_shared_and_still_gives_a_report(server):
    report = measure(["openai:a", "openai:b"], base_url=server.url, price="1,1", max_cost=0.03, out="both")
    assert [(one["model"], one["stopped"]) for one in report.horizons] == [
        ("openai:a", "budget"),
        ("openai:b", "budget"),
    ]
    assert report.usage["dollars"] <= 0.03
    assert not astray.report("both").complete


@pytest.mark.parametrize(("planted", "stopped"), [(9, "settled"), (99, "window")])
def test_a_full_window_caps_the_distance(server, planted, stopped):
    service, full = Service("restarts", horizons={None: planted}), openai_error(400, "maximum context length")
    server.handler = lambda request: full if len(str(request.body)) > 6_800 else service(request)
    report = remote(server)
    assert (report.horizons[0]["stopped"], report.complete) == (stopped, True)
    assert report.horizons[0]["horizon"] == min(planted, max(cell["distance"] for cell in report.cells))
    assert "window" in report.answer or stopped == "settled"


def test_a_trial_that_always_fails_does_not_stop_the_search(server):
    service = server.handler
    server.handler = lambda one: (
        openai_error(400) if is_trial(one) and zlib.crc32(str(one.body).encode()) % 20 == 0 else service(one)
    )
    report = remote(server, out="run")
    assert (report.horizons[0]["horizon"], report.complete) == (9, False)
    server.handler = service
    assert remote(server, out="run").complete


def test_a_real_local_model(tmp_path):
    report = measure(f"hf:{save_tiny_model(tmp_path / 'tiny')}", shots="none", max_distance=4)
    assert (report.horizons[0]["horizon"], report.horizons[0]["off_task"], report.complete) == (0, True, True)


def test_a_dry_run_prices_a_typical_run(server):
    expected = remote(server, dry_run=True, conditions=None, price="1,1").requests
    assert not server.requests
    asked = measure("sim:horizon=8,slope=4,heuristic=overlap", conditions=None, protocol="ask").observations
    assert 0.6 < len(asked) / expected < 1.6


@pytest.mark.parametrize(
    ("options", "fix"), [({"precision": 20}, "such as 0.1"), ({"n": 5}, "Unknown option")]
)
def test_bad_options_are_refused(options, fix):
    with pytest.raises(astray.UsageError, match=fix):
        measure(**options)


def test_a_context_serves_both_branches_after_one_set_of_short_examples():
    rows = measure().observations
    assert set(rows.groupby(["problem", "distance", "condition"], observed=True).size()) == {2}
    assert len(rows) > 3 * rows["problem"].nunique()
    prompt = measure(dry_run=True).prompt
    assert (prompt.count("Context:"), prompt.rpartition("Answer:")[2].count(" So, ")) == (3, 0)


@pytest.mark.parametrize("seed", range(6))
def test_the_short_examples_teach_no_position(seed):
    forks = [one.forks([one.distance() - 1])[0] for one in short_examples(seed, seed, "apples")]
    assert sorted(fork.right < fork.distractors[0] for fork in forks) == [False, True]
    assert sorted(fork.distance for fork in forks) == [2, 3]
