"""What the page holds. `test_explorer.py` uses it in a browser."""

import html
import json
import re
from collections import Counter

import pytest
from scripted import Scripted, run_scripted

import astray
from astray.analysis.findings import planning_in
from astray.experiments.trials import trials_of
from astray.runs.manifest import load_manifest
from astray.stats.horizons import Horizon
from astray.task.domains import DOMAINS, TOPICS
from astray.task.text import forget

SIM = {"model": "sim:horizon=2,heuristic=overlap", "progress": False}


def data_in(report):
    return json.loads(re.search('type="application/json">(.*?)</script>', report.html.read_text())[1])


def opening_of(report):
    return report.html.read_text().partition('id="verdict"')[2].partition("</section>")[0]


def assert_as_asked(report, protocol):
    """Each prompt and graph is the one that the generator gives, and each pick has the outcome that was counted."""
    arms, data = load_manifest(report.html.parent).settings.arms, data_in(report)
    assert len(data["cases"]) == sum(cell["n"] for cell in report.cells)
    twins = {(one.id, one.condition): (i, one) for i in range(arms[0].n) for one in arms[0].twins(i)}
    for case in data["cases"]:
        arm, (index, twin) = arms[case["place"]], twins[case["id"], case["condition"]]
        subjects = [premise.subject for premise in twin.problem.premises]
        assert [
            (name, None if parent is None else subjects[parent]) for *_, name, parent in case["nodes"]
        ] == [(premise.subject, premise.reference) for premise in twin.problem.premises]
        if arm.free:
            request = next(one.request for one in trials_of(arm, index) if one.twin == twin)
            assert (case["taken"] == twin.problem.solution()) == (case["outcome"] == "right")
        else:
            [trial] = [
                t for t in trials_of(arm, index) if (t.twin, t.fork.distance) == (twin, case["distance"])
            ]
            search = case["texts"].get("Search")
            request = (
                trial.ask_request() if protocol == "ask" else getattr(trial, f"{protocol}_request")(search)
            )
            outcomes = dict.fromkeys(trial.fork.distractors, "distractor") | {trial.fork.right: "right"}
            assert [outcomes.get(pick, "other") for pick in case["taken"]] == [case["outcome"]]
            assert case["forced"] == twin.problem.solution()[: -case["distance"]]
        assert (data["preambles"][case["preamble"]], case["user"], case["prefill"]) == request.prompt[:3]


@pytest.mark.parametrize(
    ("experiment", "options"),
    [
        ("horizon", {"protocol": "score", "remedy": "backward", "max_distance": 2}),
        ("crowded", {"protocol": "score", "remedy": "question-first"}),
        ("stepwise", {"protocol": "continue", "remedy": "backward"}),
        ("stepwise", {"protocol": "ask", "remedy": "backward"}),
        ("stepwise", {"protocol": "ask"}),
        ("chain", {}),
    ],
)
def test_trials_are_shown_as_they_were_asked(tmp_path, experiment, options):
    report = astray.run(experiment, n=2, conditions="overlap,negative", out=tmp_path, **SIM, **options)
    assert_as_asked(report, options.get("protocol"))


@pytest.mark.parametrize("domain", [name for name in DOMAINS if name != "tools"])
def test_each_domain_is_shown_as_it_was_asked(tmp_path, domain):
    cues = "overlap" if domain == "code" else "overlap,negative"
    assert_as_asked(astray.report(run_scripted(tmp_path, n=2, domain=domain, conditions=cues)), "score")


@pytest.mark.usefixtures("own_folder_and_tables")
def test_a_plugins_domain_need_not_be_loaded(tmp_path, monkeypatch):
    [code] = DOMAINS.pop("code")  # Its sentences would clash with those of its copy.
    astray.register_domain("mine", code)
    run_scripted(tmp_path / "run", n=2, domain="mine", conditions="overlap")
    with monkeypatch.context() as patch:
        patch.delitem(TOPICS, DOMAINS["mine"][0].name)
        patch.delitem(DOMAINS, "mine")
        forget()
        report = astray.report(tmp_path / "run")
    forget()
    assert_as_asked(report, "score")


def test_a_sample_keeps_the_rare_outcome_and_is_the_same_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr("astray.reporting.explorer.MOST_DRAWS", 12)
    lines = (run_scripted(tmp_path, n=12, conditions="base") / "results.jsonl").read_text().splitlines()
    last = json.loads(lines.pop())
    last["replies"][0] |= {"logprobs": None, "error": "overloaded"}
    (tmp_path / "results.jsonl").write_text("\n".join([*lines, "damaged", json.dumps(last), ""]))
    report = astray.report(tmp_path)
    cases, page = data_in(report)["cases"], report.html.read_text()
    assert [case["texts"] for case in cases if case["outcome"] == "failed"] == [{"Error": "overloaded"}]
    assert "12 of the 36" in page
    assert "1 (2.8%)" in page
    assert astray.report(tmp_path).html.read_text() == page


def test_changed_problems_are_not_shown(tmp_path):
    path = run_scripted(tmp_path, Scripted(), n=1, conditions="base") / "problems.jsonl"
    path.write_text(path.read_text().replace("more", "fewer"))
    report = astray.report(tmp_path)
    assert data_in(report)["cases"] == []
    assert "problems.jsonl" in report.html.read_text().partition('id="explorer"')[2]


def test_it_opens_with_the_verdict_and_every_choice(tmp_path):
    report = astray.run("horizon", n=20, conditions="overlap", max_distance=3, out=tmp_path, **SIM)
    top = opening_of(report)
    assert f"looks {report.horizons[0]['fitted']['value']:.1f} steps ahead" in top
    assert f"{0.5 + report.trends[0]['pull_far']['value']:.0%} of the time" in top
    assert html.unescape(top).count("“Alice's mother”") == 1
    assert report.trends[0]["verdict"] not in top
    assert "not a language model" in top
    bars = [tuple(map(int, bar)) for bar in re.findall(r"right step: (\d+). wrong turn: (\d+)", top)]
    assert bars == [(cell["right"], cell["distractor"]) for cell in report.cells]


def test_its_bars_name_their_experiment_among_several(tmp_path):
    runs = [
        run_scripted(tmp_path / one, experiment=one, n=1, conditions="base")
        for one in ("stepwise", "horizon")
    ]
    assert "From the horizon experiment." in opening_of(astray.report(*runs, out=tmp_path))


def test_a_model_that_leaves_the_fork_gets_no_horizon(tmp_path):
    top = opening_of(astray.report(run_scripted(tmp_path, experiment="horizon", n=5, conditions="base")))
    assert "cannot say" in top
    assert "It looks" not in top


@pytest.mark.parametrize(
    ("horizon", "planning"),
    [
        ((5, 3, 5, True), "shown"),
        ((2, 0, 3, False), "likely"),
        ((1, 0, 4, False), "open"),
        ((1, 1, 1, True), "open"),
        ((1, 1, None, True), "open"),
        ((1, 1, 1, False), "absent"),
    ],
)
def test_the_verdict_says_no_more_than_the_interval(horizon, planning):
    assert planning_in(Horizon(*horizon, None, None, None, {})) == planning


def test_huge_replies_and_figures_keep_it_under_10_mb(tmp_path, monkeypatch):
    monkeypatch.setattr("astray.reporting.plotting.render", lambda *_: {"png": bytes(3_000_000)})
    rows = [{"problem": "What is 2 plus 2?", "output": "<" * 9_000 + " 4", "answer": 4}] * 70
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = astray.grade(path).report(tmp_path / "graded")
    assert report.html.stat().st_size < 7_000_000
    assert "1,002 characters cut" in data_in(report)["cases"][0]["texts"]["Reply"]

    report = astray.report(run_scripted(tmp_path / "run", n=1))
    assert report.html.stat().st_size < 5_000_000
    assert 'href="figures/stepwise-effect.png"' in report.html.read_text()


def test_sections_without_room_are_left_out_with_a_notice(tmp_path, monkeypatch):
    monkeypatch.setattr("astray.reporting.page.MOST_TEXT_BYTES", 12_000)
    report = astray.report(*(run_scripted(tmp_path / name, n=1, model=name) for name in "abc"), out=tmp_path)
    page = report.html.read_text()
    assert "sections are left out" in page
    assert re.findall("<h2><a [^>]*>(Comparison|Data quality)", page) == ["Comparison", "Data quality"]
    assert Counter(case["results"] for case in data_in(report)["cases"]) == dict.fromkeys("abc", 12)


def test_a_long_reply_is_cut_around_its_first_wrong_turn(tmp_path):
    problem = (
        "Context: Peggy has 5 apples. Rob has 2 more apples than Peggy. Judy has 3 more apples than Peggy. "
        "Sam has 4 more apples than Peggy.\nQuestion: How many apples does Rob have?"
    )
    padding, turn = "Let me think.\n" * 500, "Judy has 5 + 3 = 8 apples."
    row = {
        "problem": problem,
        "output": f"{padding}{turn}\n{padding}Sam has 5 + 4 = 9 apples. The answer is 9.",
    }
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    [case] = data_in(astray.grade(path).report(tmp_path / "graded"))["cases"]
    assert case["texts"]["Reply"].split("\n")[case["wrong_line"]] == turn
    assert len(case["texts"]["Reply"]) < 8_000
