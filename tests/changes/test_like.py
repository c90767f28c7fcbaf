"""Before and after: `measure --like`, `--system` and `--require-pull`."""

import json
import shutil
from pathlib import Path

import pytest
from loopback import Loopback, openai_reply
from tiny_models import save_tiny_model
from tool_service import ToolService, planted

import astray
from astray.models.base import Prompt
from astray.models.hf import open_hf
from astray.models.simulated.strategies import _TASTES

pytestmark = pytest.mark.usefixtures("no_pages")
BEFORE = "sim:horizon=4,slope=8,heuristic=overlap"


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    astray.measure(BEFORE, conditions="overlap", seed=3, out=folder)
    return folder


def trials_in(folder):
    lines = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
    return {(reply["id"], reply["condition"]) for line in lines for reply in line["replies"]}


def outcomes(report):
    [comparison] = report.comparisons
    assert comparison["paired"]
    return comparison["horizon_verdict"], comparison["pull_verdicts"]["overlap"]


def test_a_shortcut_that_is_gone_is_found_on_the_same_trials(earlier):
    held = {path: path.read_bytes() for path in earlier.glob("*.json*")}
    report = astray.measure("sim:horizon=4,slope=8,seed=1", like=earlier, out="after", require_pull=0.1)
    assert outcomes(report) == ("kept", "better")
    assert report.comparisons[0]["pull_change"]["overlap"]["value"] == pytest.approx(-0.5, abs=0.15)
    assert [one["verdict"] for one in report.trends] == ["first-heuristic-then-rational", "no-shortcut"]
    assert "The horizon is kept" in report.answer
    assert trials_in(earlier) <= trials_in("after")
    assert held == {path: path.read_bytes() for path in held}

    # The folder alone resumes, and the two folders give the comparison again.
    asked = trials_in("after")
    assert astray.measure(out="after").complete
    assert trials_in("after") == asked
    assert outcomes(astray.report(earlier, "after")) == ("kept", "better")


def test_the_model_itself_is_kept(earlier):
    assert outcomes(astray.measure(like=earlier)) == ("kept", "kept")


def test_a_farther_horizon_does_not_pass_for_a_shortcut_that_is_gone(earlier):
    report = astray.measure("sim:horizon=14,slope=8,heuristic=overlap", like=earlier)
    horizon, pull = outcomes(report)
    assert horizon == "better"
    assert pull in ("kept", "not-enough-data")
    distances = report.comparisons[0]["pull_distances"]["overlap"]
    assert distances["own"][0] > 14 > distances["against"][0]


def test_a_nearer_horizon_is_worse(earlier):
    assert outcomes(astray.measure("sim:horizon=2,slope=8,heuristic=overlap", like=earlier))[0] == "worse"


def test_two_searches_that_did_not_follow_each_other_are_not_paired(earlier):
    astray.measure("sim:horizon=4,slope=8", conditions="overlap", seed=3, out="other")
    assert not astray.report(earlier, "other").comparisons[0]["paired"]


def test_like_refuses_other_trials_and_other_folders(earlier):
    astray.run("chain", model=BEFORE, n=1, out="sweep")
    changed = Path(shutil.copytree(earlier, "changed"), "run.json")
    changed.write_text(changed.read_text().replace("Context:", "Facts:"))
    for options, words in [
        ({"like": earlier, "seed": 4}, "Leave --seed out"),
        ({"like": earlier, "domain": "logic"}, "Leave --domain out"),
        ({"like": earlier, "conditions": "position"}, "Leave --conditions out"),
        ({"like": earlier, "max_distance": 3}, "Leave --max-distance out"),
        ({"like": earlier, "out": earlier}, "a folder of its own"),
        ({"like": "sweep"}, "a folder that astray measure wrote"),
        ({"like": "nowhere"}, "a folder that astray measure wrote"),
        ({"like": "changed"}, "cannot ask them again"),
    ]:
        with pytest.raises(astray.UsageError, match=words):
            astray.measure(BEFORE, **options)


def heeds_one_prompt(seen):
    return (planted(3, lambda _: []) if "names" in seen.system else planted(3))(seen)


def test_a_model_that_drops_its_shortcut_under_one_prompt_is_reported_so():
    Path("names.txt").write_bytes(b"\xef\xbb\xbfIgnore the names.\r\n")
    with Loopback(ToolService(heeds_one_prompt)) as server:
        options = {"base_url": server.url, "domain": "tools", "conditions": "overlap"}
        report = astray.measure("openai:planted", system=["Be brief, please.", "@names.txt"], **options)
    verdicts = {one["factors"]["system"]: one["verdict"] for one in report.trends}
    assert verdicts.pop("Ignore the names.") == "no-shortcut"
    assert verdicts.keys() == {"none", "Be brief, please."}
    assert set(verdicts.values()) <= {"first-heuristic-then-rational", "shortcut"}
    brief, names = report.comparisons
    assert (names["paired"], names["against"]["factors"]["system"]) == (True, "none")
    assert names["pull_verdicts"] == {"overlap": "better"}
    assert brief["pull_verdicts"]["overlap"] in ("kept", "not-enough-data")

    # Another model of the service is not sent to its maker for want of an address.
    with pytest.raises(astray.UsageError, match="Give --base-url"):
        astray.measure("openai:gpt-5.4", like=report.html.parent, dry_run=True)


def test_the_gate_is_put_to_the_prompt_and_not_to_its_control():
    with Loopback(ToolService(heeds_one_prompt)) as server:
        options = {"base_url": server.url, "domain": "tools", "conditions": "overlap", "require_pull": 0.2}
        report = astray.measure("openai:planted", system="Ignore the names.", **options)
    assert [one["verdict"] == "no-shortcut" for one in report.trends] == [False, True]


def test_a_new_shortcut_is_not_hidden_by_another(monkeypatch):
    def overlap_or_else_position(problem, usable):
        return _TASTES["overlap"](problem, usable) or _TASTES["position"](problem, usable)

    monkeypatch.setitem(_TASTES, "placebo", overlap_or_else_position)
    astray.measure("sim:horizon=4,slope=8", conditions="overlap,position", out="before")
    report = astray.measure("sim:horizon=4,slope=8,heuristic=placebo", like="before")
    assert report.comparisons[0]["pull_verdicts"] == {"overlap": "worse", "position": "worse"}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai:planted", {}),
        ("openai:gpt-5.4", {"price": "0,0"}),
        ("anthropic:planted", {}),
        ("gemini:planted", {}),
    ],
)
def test_each_service_is_sent_the_prompt(model, options):
    systems = set()

    def policy(seen):
        systems.add(seen.system)
        return planted(9)(seen)

    with Loopback(ToolService(policy)) as server:
        options |= {"domain": "tools", "n": 1, "conditions": "base", "base_url": server.url}
        astray.run("chain", model=model, system="Plan, then act.", **options)
    assert systems == {"", "Plan, then act."}


def test_a_prompt_in_a_domain_of_text_is_a_message_of_its_own():
    with Loopback(lambda request: openai_reply("The final answer is 1.")) as server:
        astray.run("chain", model="openai:m", base_url=server.url, system="Be brief.", n=1, conditions="base")
    trials = [one.body["messages"] for one in server.requests if "check" not in str(one.body).lower()]
    assert sorted(trials, key=len) == [
        trials[0][-1:],
        [{"role": "system", "content": "Be brief."}, trials[0][-1]],
    ]


def test_a_local_model_gets_the_prompt_through_its_template(tmp_path):
    folder = save_tiny_model(tmp_path / "tiny")
    text = open_hf(str(folder)).renderer.text(Prompt("", "Go.", system="Be brief."))
    assert "<|system|>\nBe brief." in text
    options = {"n": 2, "conditions": "base", "shots": "none", "distances": "2"}
    without, with_it = astray.run("horizon", model=f"hf:{folder}", system="Be brief.", **options).cells
    assert without["preference"] != with_it["preference"]


def test_a_service_that_drops_the_prompt_is_refused():
    def dropping(request):
        return openai_reply("One", tokens=(len(request.body["messages"][-1]["content"]), 1))

    with Loopback(dropping) as server, pytest.raises(astray.UsageError, match="drops it"):
        astray.measure("openai:m", base_url=server.url, system="Be brief.")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("ref:planner", "small network"),
        (lambda prompt: "", "a function"),
        (astray.Agent(lambda task, tools: ""), "an agent sets its own"),
    ],
)
def test_a_model_that_takes_no_prompt_is_refused_with_the_reason(model, reason):
    with pytest.raises(astray.UsageError, match=f"takes no system prompt: .*{reason}"):
        astray.measure(model, system="Be brief.")


@pytest.mark.parametrize("system", ["", "  ", "@missing.txt", "\ud800"])
def test_a_prompt_that_is_no_text_is_refused(system):
    with pytest.raises(astray.UsageError):
        astray.measure(BEFORE, system=system)


def test_the_gate_fails_a_pull_and_works_beside_the_horizon(earlier):
    with pytest.raises(
        astray.AstrayError, match=r"horizon 9 is not met.*pull of overlap is beyond it"
    ) as caught:
        astray.report(earlier, require_pull=0.1, require_horizon=9)
    assert caught.value.report.complete


def test_the_gate_asks_more_trials_to_decide():
    options = {"conditions": "position", "out": "run"}
    usual = len(astray.measure("sim:horizon=3,slope=8", **options).observations)
    with pytest.raises(astray.AstrayError, match="could not be decided on the trials so far"):
        astray.report("run", require_pull=0.07)
    assert len(astray.measure(out="run", require_pull=0.07, require_horizon=2).observations) > usual


def test_the_gate_says_when_it_could_not_decide(monkeypatch):
    monkeypatch.setattr("astray.experiments.stages.cues.most_gate_trials", lambda most: 40)
    with pytest.raises(astray.AstrayError, match="could not be decided within the limit of"):
        astray.measure("sim:horizon=3,slope=8", conditions="position", require_pull=0.02)


def test_the_gate_needs_a_cue():
    with pytest.raises(astray.UsageError, match="needs a pull"):
        astray.measure(BEFORE, conditions="base", require_pull=0.1)


def test_the_earlier_run_is_the_reference_of_each_prompt_in_any_order(earlier):
    astray.measure(like=earlier, system=["One.", "Two."], out="after")
    for folders in ([earlier, "after"], ["after", earlier]):
        changes = [line for line in astray.report(*folders).answer.splitlines() if line.startswith("Change")]
        assert sum("against system none" in line for line in changes) == 2


def test_a_shortcut_beyond_the_farthest_distance_is_not_called_better(caplog):
    astray.measure(BEFORE, conditions="overlap", max_distance=8, out="before")
    report = astray.measure("sim:horizon=14,slope=8,heuristic=overlap", like="before", require_pull=0.1)
    assert outcomes(report)[1] == "not-enough-data"
    assert "only within its horizon" in caplog.text


def test_pairs_stay_when_a_run_grows():
    astray.measure(BEFORE, conditions="base", system="One.", out="before")
    astray.measure(BEFORE + ",seed=1", like="before", out="after")
    assert astray.measure(out="before", precision=0.12).comparisons[0]["paired"]
    assert astray.measure(BEFORE + ",seed=1", like="before", out="after").complete


def test_the_forecast_counts_the_trials_of_the_gate():
    sizes = [
        astray.measure(BEFORE, conditions="position", dry_run=True, require_pull=most).requests
        for most in (None, 0.1, 0.05)
    ]
    assert sizes[0] < sizes[1] < sizes[2] / 2
