"""A run that grows has the figures of a fresh one, and pays only for what is new."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from loopback import Loopback, clear_services
from own_cluster import address_of
from simulated_service import Service, trials

import astray
from astray.cluster.connection import local
from astray.models.simulated.reasoner import Reasoner

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")

SIM = {"model": "sim:rational=0.5,heuristic=overlap", "progress": False}
SMALL = {"n": 5, "conditions": "position"}
LARGE = {"n": 12, "conditions": "overlap,position"}


@pytest.fixture
def asked(monkeypatch):
    """Every request that a simulated reasoner gets in this process."""
    requests = []
    for name in ("score", "generate"):
        real = getattr(Reasoner, name)
        monkeypatch.setattr(
            Reasoner, name, lambda self, some, real=real: requests.extend(some) or real(self, some)
        )
    return requests


def figures(report):
    return report.cells, report.horizons, report.trends, [one["difference"] for one in report.comparisons]


def stored(folder):
    results = map(json.loads, (Path(folder) / "results.jsonl").read_text().splitlines())
    return [(one["id"], one["condition"], one.get("distance")) for line in results for one in line["replies"]]


def key(folder):
    return json.loads((Path(folder) / "run.json").read_text())["key"]


@pytest.mark.parametrize(
    ("experiment", "options"),
    [("horizon", {}), ("stepwise", {"protocol": "ask"}), ("stepwise", {"remedy": "backward"}), ("shots", {})],
)
def test_locally(asked, experiment, options):
    fresh = astray.run(experiment, **SIM, **LARGE, **options, out="fresh")
    once = Counter(asked)
    asked.clear()
    astray.run(experiment, **SIM, **SMALL, **options, out="grown")
    before = Path("grown/results.jsonl").read_bytes()
    grown = astray.run(experiment, **SIM, **LARGE, **options, out="grown")
    assert Counter(asked) == once
    assert figures(grown) == figures(fresh)
    assert grown.observations.drop(columns="run").equals(fresh.observations.drop(columns="run"))
    assert Path("grown/results.jsonl").read_bytes().startswith(before)
    assert key("grown") == key("fresh")


def test_remotely(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789abcdef")
    with Loopback(Service()) as server:
        remote = {"model": "openai:mock", "base_url": server.url, "progress": False}
        astray.run("stepwise", **remote, **SMALL, out="grown")
        grown = astray.run("stepwise", **remote, **LARGE, out="grown")
        assert len(trials(server)) == len(set(trials(server))) == 12 * 3 * 3
        assert figures(grown) == figures(astray.run("stepwise", **remote, **LARGE, out="fresh"))


def test_on_workers():
    with local(2, []) as cluster, address_of(cluster) as address:
        for size in (SMALL, LARGE):
            grown = astray.run("stepwise", **SIM, **size, cluster=address, out="grown")
    assert figures(grown) == figures(astray.run("stepwise", **SIM, **LARGE, out="fresh"))
    assert sorted(stored("grown")) == sorted(stored("fresh"))


def test_a_factor_value_may_come_before_the_old_one(asked):
    options = SIM | {"n": 5, "conditions": "base", "max_distance": 3}
    astray.run("horizon", **options, history=2, out="grown")
    astray.run("horizon", **options, history="0,2", out="grown")
    grown = astray.run("horizon", **options, history="1,2,0", out="grown")
    assert len(asked) == len(set(asked)) == 3 * 5 * 6
    assert figures(grown) == figures(astray.run("horizon", **options, history="1,2,0", out="fresh"))
    assert figures(astray.merge("grown", "fresh", out="merged")) == figures(grown)


@pytest.mark.parametrize("model", [SIM["model"], [SIM["model"], "sim:horizon=2"]])
def test_without_a_folder_the_smaller_run_is_found(asked, model):
    small = astray.run("stepwise", **SIM, **SMALL).html.parent
    astray.run("stepwise", **SIM, **SMALL, seed=1)
    files = {path: path.read_bytes() for path in small.iterdir()}
    asked.clear()
    grown = astray.run("stepwise", **SIM | {"model": model}, **LARGE)
    models = len(grown.cells) // 9
    assert len(asked) == models * 12 * 3 * 3 - 5 * 2 * 3
    assert {path: path.read_bytes() for path in small.iterdir()} == files
    assert figures(grown) == figures(astray.run("stepwise", **SIM | {"model": model}, **LARGE, out="fresh"))


def test_larger_shards_reuse_smaller_ones(asked):
    for size in (SMALL, LARGE):
        shards = [astray.run("stepwise", **SIM, **size, shard=(one, 2)).html.parent for one in (1, 2)]
    assert len(asked) == 12 * 3 * 3
    merged = astray.merge(*shards, out="merged")
    assert figures(merged) == figures(astray.run("stepwise", **SIM, **LARGE, out="fresh"))
    with pytest.raises(astray.UsageError, match="Merge the shards"):
        astray.run("stepwise", **SIM, **LARGE | {"n": 13}, shard="2/2", out=shards[1])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"n": 4}, "n is '5' there and '4' here"),
        ({"conditions": "overlap"}, "conditions is 'base,position' there and 'base,overlap' here"),
        ({"domain": "natural"}, "domain"),
        ({"max_tokens": 9}, "max_tokens"),
        ({"protocol": "ask"}, "protocol"),
        ({"model": "sim:horizon=1"}, "model"),
    ],
)
def test_what_would_change_or_drop_a_reply_is_refused(change, named):
    astray.run("stepwise", **SIM, **SMALL, out="run")
    files = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(astray.UsageError, match=named):
        astray.run("stepwise", **SIM | LARGE | change, out="run")
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == files


def test_a_cue_that_has_changed_is_neither_grown_nor_reused(asked):
    for name in ("Ann", "Bea"):
        astray.register_heuristic(
            "mine", lambda problem, *_, name=name: problem.renamed({problem.goal: name})
        )
        if name == "Ann":
            small = astray.run("stepwise", **SIM, n=2, conditions="mine").html.parent
    with pytest.raises(astray.UsageError, match="other problems or prompts"):
        astray.run("stepwise", **SIM, n=3, conditions="mine", out=small)
    asked.clear()
    astray.run("stepwise", **SIM, n=3, conditions="mine")
    assert len(asked) == 3 * 2 * 3


def test_a_study_that_is_stopped_while_it_grows_is_incomplete(monkeypatch):
    study = SIM | {"model": ["sim:horizon=1", "sim:horizon=3"], "out": "study"}
    astray.run("stepwise", **study, n=2)
    with pytest.raises(astray.UsageError, match="protocol"):
        astray.run("stepwise", **study, n=100, protocol="ask")
    score = Reasoner.prepare
    monkeypatch.setattr(Reasoner, "prepare", lambda self, _: self.strategy.amount < 3 or sys.exit())
    with pytest.raises(SystemExit):
        astray.run("stepwise", **study, **LARGE | {"conditions": "overlap,position,negative,placebo"})
    assert not astray.report("study").complete
    assert not astray.merge("study", out="merged").complete
    monkeypatch.setattr(Reasoner, "prepare", score)
    astray.run("stepwise", **study, **LARGE | {"conditions": "overlap,position,negative,placebo"})
    assert astray.report("study").complete


def test_a_shard_is_not_compared_with_the_run_that_grew_from_it():
    for number in (1, 2):
        astray.run("stepwise", **SIM, **SMALL, shard=(number, 2), out=f"shard{number}")
    astray.merge("shard1", "shard2", out="merged")
    astray.run("stepwise", **SIM, **LARGE, out="merged")
    assert astray.report("merged", "shard1").comparisons == []


def test_a_damaged_neighbour_is_passed_over(asked):
    results = astray.run("stepwise", **SIM, **SMALL).html.parent / "results.jsonl"
    results.write_text(damaged := results.read_text().replace('"run":"', '"run":"other'))
    fresh = astray.run("stepwise", **SIM, **LARGE, out="fresh")
    asked.clear()
    assert astray.run("stepwise", **SIM, **LARGE).cells == fresh.cells
    assert len(asked) == sum(cell["n"] for cell in fresh.cells)
    assert results.read_text() == damaged


def test_paths_and_lists_may_come_in_any_form():
    class Place:
        def __fspath__(self):
            return "place"

    Path("plugin.py").write_text(
        "import astray; astray.register_heuristic('same', lambda problem, *_: problem)"
    )
    report = astray.run("stepwise", **SIM, n=1, conditions={"same"}, plugins=Path().glob("*.py"), out=Place())
    assert (report.html.parent, report.trends[0]["condition"]) == (Path("place"), "same")
