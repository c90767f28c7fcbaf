"""Whole runs in which the model writes, on simulated reasoners whose choices are known."""

import json
import re

import pytest
from scripted import Scripted, run_scripted

import astray
from astray.experiments import observing
from astray.models.base import Completion
from astray.reading.records import Reading

WORDS = [
    {
        "question": f"{name} has {count} pens. {name} buys 3 more pens. How many pens does {name} have now?",
        "answer": count + 3,
    }
    for count, name in enumerate(["Mary", "James", "Susan"], 11)
]


def run(folder, experiment, spec, **options):
    return astray.run(experiment, model=f"sim:{spec}", out=folder, progress=False, **options)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Writes(Scripted):
    def __init__(self, *completions):
        super().__init__()
        self.completions = completions

    def generate(self, requests):
        return [self.completions[place % len(self.completions)] for place in range(len(requests))]


@pytest.mark.parametrize("protocol", ["continue", "ask"])
@pytest.mark.parametrize("domain", ["apples", "natural"])
def test_a_planted_horizon_is_recovered_from_written_steps(tmp_path, protocol, domain):
    options = {"n": 40, "conditions": "overlap", "protocol": protocol, "domain": domain}
    report = run(tmp_path, "horizon", "horizon=3,heuristic=overlap", **options)
    assert [cell["ratio"] for cell in report.cells if cell["condition"] == "overlap"] == [1, 1, 0, 0, 0]
    assert {
        (cell["protocol"], cell["preference"], cell["other"], cell["unreadable"]) for cell in report.cells
    } == {(protocol, None, 0, 0)}
    assert (report.horizons[0]["horizon"], report.trends[0]["verdict"]) == (
        3,
        "first-heuristic-then-rational",
    )
    assert "always like" in str(report)


def test_protocols_agree_on_a_reasoner_without_chance(tmp_path):
    def picks(protocol):
        report = run(tmp_path / protocol, "stepwise", "horizon=2,heuristic=position", n=20, protocol=protocol)
        return [(cell["right"], cell["distractor"], cell["other"]) for cell in report.cells]

    assert picks("score") == picks("continue") == picks("ask")


def test_chain_finds_the_planted_wrong_turns(tmp_path):
    """Blind beyond distance 1, it takes a cued distractor at distance 3 or 2, which is half the problems."""
    report = run(tmp_path, "chain", "horizon=1,heuristic=overlap", n=160, conditions="overlap")
    base, cued = report.cells
    assert (cued["distance"], cued["protocol"], cued["ratio"], cued["mentioned"]["value"]) == (
        None,
        "free",
        0.5,
        0.5,
    )
    assert [cued[name]["value"] for name in ("accuracy", "minimal", "came_back", "invented", "slipped")] == [
        1,
        0.5,
        1,
        0,
        0,
    ]
    turns = [(turn["distance"], turn["n"], turn["distractor"]) for turn in cued["wrong_turns"]]
    assert turns == [(4, 160, 0), (3, 160, 40), (2, 120, 40), (1, 80, 0)]
    assert base["ratio"] < 0.4
    # The paper's design has the cue on one side only, which cannot tell a shortcut from a disruption.
    assert report.trends[0]["verdict"] == "effect"


def test_cut_and_empty_solutions_are_neither_right_nor_wrong(tmp_path):
    backend = Writes(Completion("Let me think", "length"), Completion("", "stop"))
    cut, empty = astray.report(run_scripted(tmp_path, backend, "chain", n=5, conditions="overlap")).cells
    assert (cut["truncated"], empty["empty"]) == (5, 5)
    assert {cell[name] for cell in (cut, empty) for name in ("ratio", "accuracy", "mentioned")} == {None}


def test_crowded_measures_the_cued_share(tmp_path):
    report = run(tmp_path, "crowded", "horizon=0,heuristic=overlap", n=60, conditions="overlap")
    base, cued = report.cells[0], report.cells[3]
    assert base["cued_share"]["low"] < 1 / 9 < base["cued_share"]["high"]
    assert (cued["cued_share"]["value"], cued["distractor"]) == (1, 60)


def test_saved_replies_go_through_the_current_reader(tmp_path, monkeypatch):
    assert run(tmp_path, "chain", "horizon=9", n=3).cells[0]["right"] == 3
    monkeypatch.setattr(observing, "read_solution", lambda *_: Reading("unreadable"))
    assert astray.report(tmp_path).cells[0]["unreadable"] == 3


def test_changed_problems_are_not_read_against(tmp_path):
    before = run(tmp_path, "chain", "horizon=9", n=3).to_json()
    problems = tmp_path / "problems.jsonl"
    problems.write_text(problems.read_text().replace("more", "fewer"))
    with pytest.raises(astray.UsageError, match="missing or changed"):
        astray.report(tmp_path)
    problems.unlink()
    assert run(tmp_path, "chain", "horizon=9", n=3).to_json() == before


def test_paper_gives_every_table_and_figure(tmp_path):
    data = write_lines(tmp_path / "words.jsonl", WORDS)
    report = run(tmp_path / "run", "paper", "horizon=1,heuristic=overlap", n=6, data=data)
    sizes = {cell["experiment"]: cell["n"] for cell in report.cells}
    assert sizes == {"stepwise": 6, "chain": 6, "gsm8k": 3, "shots": 6, "crowded": 6}
    page = report.html.read_text()
    assert all(
        name in page for name in ("Figure 3", "Table 1", "Table 6", "Table 7", "Table 8", "Figures 4 and 5")
    )
    assert all(f"<td>{share}</td>" in page for share in ("0.579", "0.987", "0.933"))


def test_another_file_or_token_limit_never_gets_the_old_replies(tmp_path):
    data = write_lines(tmp_path / "words.jsonl", WORDS)
    run(tmp_path / "run", "gsm8k", "horizon=1", data=data)
    with pytest.raises(astray.UsageError, match="max_tokens"):
        run(tmp_path / "run", "gsm8k", "horizon=1", data=data, max_tokens=9)
    with pytest.raises(astray.UsageError, match="data is"):
        run(tmp_path / "run", "gsm8k", "horizon=1", data=write_lines(data, WORDS[::-1]))


@pytest.mark.parametrize("experiment", ["stepwise", "chain"])
def test_generated_problems_run_as_a_file(tmp_path, experiment, caplog):
    data = write_lines(tmp_path / "mine.jsonl", astray.generate(experiment, n=8))
    given = run(tmp_path / "given", None, "horizon=1,heuristic=overlap", data=data)
    assert given.cells == run(tmp_path / "made", experiment, "horizon=1,heuristic=overlap", n=8).cells
    assert "too narrow" not in caplog.text


def test_questions_about_one_context_get_a_warning(tmp_path, caplog):
    data = write_lines(tmp_path / "mine.jsonl", astray.generate("horizon", n=2, max_distance=2))
    run(tmp_path / "given", None, "horizon=1", data=data)
    assert re.search(r"\b6 of.*\b8 problems", caplog.text)


@pytest.mark.parametrize(
    ("name", "experiment"), [("exp1", "chain"), ("exp2", "stepwise"), ("gsm8k", "gsm8k")]
)
def test_the_authors_files_run(tmp_path, outside_data, name, experiment):
    cells = run(tmp_path, None, "horizon=9", data=outside_data(f"authors-{name}-overlap.jsonl")).cells
    assert {(cell["experiment"], cell["condition"], cell["n"]) for cell in cells} == {
        (experiment, "overlap", 10)
    }
    assert {cell["unreadable" if name == "gsm8k" else "right"] for cell in cells} == {10}


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        ("chain", {"protocol": "score"}, "whole solutions"),
        ("gsm8k", {"conditions": "placebo"}, "no placebo condition"),
        ("gsm8k", {"domain": "natural"}, "applies only to"),
        ("shots", {"shots": "none"}, "applies only to"),
        ("horizon", {"data": "words.jsonl"}, "holds problems for gsm8k"),
        ("gsm8k", {"data": "bad.jsonl"}, "Line 2 .* no answer"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, monkeypatch, experiment, options, message):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "words.jsonl", WORDS)
    write_lines(tmp_path / "bad.jsonl", [WORDS[0], {"question": "Why?"}])
    with pytest.raises(astray.UsageError, match=message):
        run("run", experiment, "horizon=1", **options)
