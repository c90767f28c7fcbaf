"""What a run keeps in memory, and what it appends to its folder."""

import json
from pathlib import Path

import pytest
from loopback import Loopback
from scripted import run_scripted
from simulated_service import Service

import astray
from astray.backends.base import Result, Spent
from astray.experiments.trials import Reply
from astray.runs.run import Run

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")

SEARCH = {"model": "sim:horizon=3,slope=4", "conditions": "base", "progress": False}
DOMAIN = """
import astray

astray.register_domain("news", astray.Domain(
    instruction="Trace the news.",
    names=[f"{letter}ndy" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"],
    premises={"given": "{subject} saw the comet", "link": "{reference} writes to {subject}"},
    question="How does the news reach {goal}?",
    step="{reference} knows. {premise}. So {subject} knows.",
    conclusion="The news goes through {answer}.",
    phrases={"answer": "%s"},
))
"""


def test_a_search_appends_its_rounds_under_one_key_and_never_reads_its_results_back(monkeypatch):
    readings, read = [], Run.read_results
    monkeypatch.setattr(Run, "read_results", lambda run: readings.append(run.count_asked()) or read(run))
    in_memory = astray.measure(**SEARCH, domain="apples,logic", out="run")
    manifest = json.loads(Path("run/run.json").read_text())
    assert readings == [0]
    assert len(manifest["rounds"]) > 3
    assert manifest["earlier"] == {}
    assert [plan["stopped"] for plan in manifest["plans"]] == ["settled", "settled"]
    assert astray.report("run").to_json() == in_memory.to_json()


@pytest.mark.parametrize("protocol", ["score", "ask"])
@pytest.mark.parametrize("damage", ["missing", "half a round too many"])
def test_a_search_goes_on_from_damaged_problems(protocol, damage):
    given = SEARCH | {"protocol": protocol, "domain": "apples,logic"}
    astray.measure(**given, precision=0.4, out="whole")
    astray.measure(**given, precision=0.4, out="damaged")
    problems = Path("damaged/problems.jsonl")
    if damage == "missing":
        problems.unlink()
    else:
        problems.write_bytes(problems.read_bytes() + b'{"arm":0,"index":9999,"id":"x"}\n{"arm":0,"ind')
    whole, damaged = (astray.measure(**given, precision=0.25, out=out) for out in ("whole", "damaged"))
    assert damaged.cells == astray.report("damaged").cells == whole.cells
    assert damaged.horizons == whole.horizons


def test_written_replies_are_not_resumed_under_other_words_of_a_plugin():
    given = {
        "model": "sim:horizon=3",
        "domain": "news",
        "protocol": "ask",
        "shots": "none",
        "conditions": "base",
    }
    for name, heading in (("first", "Answer:"), ("second", "Solution:")):
        Path(f"{name}.py").write_text(DOMAIN % heading)
    astray.run("stepwise", **given, n=2, plugins=["first.py"], out="run", progress=False)
    with pytest.raises(astray.UsageError, match="other problems or prompts"):
        astray.run("stepwise", **given, n=3, plugins=["second.py"], out="run", progress=False)


def test_a_search_that_gains_an_arm_at_the_cap_keeps_that_arm():
    with Loopback(Service()) as server:
        given = {"model": "openai:m", "base_url": server.url, "price": "1,1", "protocol": "ask", "out": "run"}
        given |= {"conditions": "base", "max_distance": 2, "progress": False}
        spent = astray.measure(**given).usage["dollars"]
        assert not astray.measure(**given, domain="apples,logic", max_cost=spent).complete
        finished = astray.run(out="run", max_cost=10, progress=False)
    assert [horizon["factors"]["domain"] for horizon in finished.horizons] == ["apples", "logic"]


def test_a_bill_counts_once_and_only_with_a_result_that_counts():
    run = Run.load(run_scripted(Path("run"), n=1))
    paid = Result(arm=0, index=0, replies=[], spent=Spent(requests=1, dollars=2), bill="one")
    impossible = paid.model_copy(update={"replies": [Reply(id="x", condition="base")], "bill": "two"})
    assert [run.append(one) for one in (paid, paid, impossible)] == [True, True, False]
    run.close()
    assert run.spent.dollars == Run.load(Path("run")).spent.dollars == 2
