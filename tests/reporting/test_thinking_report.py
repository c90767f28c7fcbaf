"""A planted pull on the first branch of the thinking, read back from the report."""

import json
import re

import pytest
from thinking_service import thinking_service

import astray
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")
TEMPTED = "horizon=99,heuristic=overlap,tempted=0.6"
SWEEP = {
    "distances": "4",
    "conditions": "overlap",
    "cue_on": "wrong,right",
    "shots": "none",
    "progress": False,
}


def cell(report, condition):
    return next(one for one in report.thinking if one["condition"] == condition)


def covers(estimate, value):
    return estimate["low"] <= value <= estimate["high"]


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    ("wire", "style", "source"),
    [
        ("openai-responses", "summary", "summary"),
        ("anthropic", "prose", "summary"),
        ("gemini", "listing", "summary"),
        ("compatible", "equations", "text"),
        ("llamacpp", "arrows", "text"),
        ("vllm", "backward", "text"),
        ("ollama", "listing", "text"),
    ],
)
def test_a_planted_pull_is_read_back_through_each_wire(wire, style, source):
    with thinking_service(wire, f"{TEMPTED},style={style}") as server:
        report = astray.run("horizon", n=25, **SWEEP, **server.options)
    cued, [trend] = cell(report, "overlap"), report.trends
    assert (cued["source"], cued["distance"], cued["n"], cued["read"]) == (source, 4, 50, 50)
    assert covers(cued["pull"], 0.3)
    assert covers(cued["first_wrong"], 0.6)
    assert cued["backtracked"]["value"] == cued["first_wrong"]["value"]
    assert cell(report, "overlap:right")["first_wrong"]["value"] == 0
    assert cell(report, "base")["backward"]["value"] == (style == "backward")
    assert cued["token_cost"]["low"] > 0
    assert (trend["pull"]["value"], trend["thinking_read"], trend["thinking"]["verdict"]) == (
        0,
        True,
        "shortcut",
    )
    assert ("summary of its thinking" in report.answer) == (source == "summary")


@pytest.mark.usefixtures("no_pages")
def test_a_count_alone_gives_the_cost_of_a_cue_and_says_that_nothing_was_read():
    with thinking_service("openai-chat", TEMPTED) as server:
        report = astray.run("horizon", n=80, **SWEEP, **server.options)
    cued = cell(report, "overlap")
    assert (cued["source"], cued["read"], cued["first_wrong"], cued["pull"]) == ("hidden", 0, None, None)
    assert cued["token_cost"]["value"] == pytest.approx(
        cued["tokens"]["value"] - cell(report, "base")["tokens"]["value"]
    )
    assert cued["token_cost"]["low"] > 0
    assert (report.trends[0]["verdict"], report.trends[0]["thinking_read"]) == ("no-shortcut", False)
    assert re.search(r"not read.*hidden.*\+\d+ \[.*tokens", report.answer)


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(("usage", "measures"), [(True, "lookahead"), (False, "unknown")])
def test_unknown_thinking_is_not_none(usage, measures):
    with thinking_service("compatible", "horizon=99", usage=usage) as server:
        report = astray.run("horizon", n=3, **SWEEP, **server.options)
    assert (report.horizons[0]["measures"], report.thinking) == (measures, [])
    assert set(report.observations["thinking"]) == {"none" if usage else "unknown"}
    assert report.observations["thinking_tokens"].isna().all() != usage
    assert ("No thinking was read" in report.answer) != usage


def test_measure_shows_the_shortcut_that_the_answers_hide():
    model = "sim:horizon=99,heuristic=overlap,tempted=1"
    report = astray.measure(model, protocol="ask", conditions="overlap", max_distance=6, progress=False)
    assert "Its choice is not noticeably swayed" in report.answer
    assert re.search(r"its thinking first tries .* 100% of the time", report.answer)
    assert "its thinking first tries" in report.html.read_text()
    assert (report.html.parent / "figures" / "measure-thinking.png").exists()
    rows = report.observations.groupby("condition", observed=True)["first_wrong"].mean()
    assert rows.to_dict() == {"base": 0, "overlap": 1, "overlap:right": 0}
    assert json.loads(report.to_json())["thinking"] == report.thinking


def test_efforts_share_a_protocol_and_a_figure():
    specs = {"none": "horizon=2", "high": "horizon=4,style=prose"}
    with thinking_service("vllm", specs) as server:
        options = server.options | {"protocol": None, "reasoning_effort": "none,high"}
        report = astray.run("horizon", n=5, conditions="base", shots="none", progress=False, **options)
    assert [(one["protocol"], one["measures"]) for one in report.horizons] == [
        ("ask", "lookahead"),
        ("ask", "written search"),
    ]
    assert (report.html.parent / "figures" / "efforts.png").exists()


SAVED = {
    "tags": lambda thought, text: {"output": f"<think>{thought}</think>{text}"},
    "column": lambda thought, text: {"output": text, "Reasoning Content": thought, "reasoning_tokens": 7},
    "chat": lambda thought, text: {
        "output": {
            "choices": [{"message": {"role": "assistant", "content": text, "reasoning_content": thought}}],
            "usage": {"completion_tokens_details": {"reasoning_tokens": 7}},
        }
    },
    "responses": lambda thought, text: {
        "output": {
            "object": "response",
            "output": [
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]},
                {"type": "message", "content": [{"type": "output_text", "text": text}]},
            ],
            "usage": {"output_tokens_details": {"reasoning_tokens": 7}},
        }
    },
    "anthropic": lambda thought, text: {
        "output": {
            "stop_reason": "end_turn",
            "content": [{"type": "thinking", "thinking": thought}, {"type": "text", "text": text}],
        }
    },
    "gemini": lambda thought, text: {
        "output": {
            "candidates": [{"content": {"parts": [{"thought": True, "text": thought}, {"text": text}]}}],
            "usageMetadata": {"thoughtsTokenCount": 7},
        }
    },
}


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("form", SAVED)
def test_grade_reads_the_thinking_of_saved_outputs(form, tmp_path):
    thinker, rows = open_sim("horizon=99,heuristic=overlap,tempted=1"), []
    for record in astray.generate("horizon", n=4, distances="2,4", conditions="overlap", cue_on="wrong"):
        [reply] = thinker.generate([GenerateRequest(Prompt("", f"{record['problem']}\nAnswer:"), 999)])
        rows.append(record | SAVED[form](*reply.text.removeprefix("<think>").split("</think>")))
    (file := tmp_path / "outputs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    grades = astray.grade(file)
    assert [
        (one["thinking"]["distance"], one["thinking"]["first_wrong"], one["correct"]) for one in grades
    ] == [(row["distance"], row["condition"] == "overlap", True) for row in rows]
    found = grades.report().thinking
    assert [(one["condition"], one["distance"], one["first_wrong"]["value"]) for one in found] == [
        ("base", 4, 0),
        ("base", 2, 0),
        ("overlap", 4, 1),
        ("overlap", 2, 1),
    ]
    assert found[0]["source"] == ("text" if form in ("tags", "column", "chat") else "summary")
    assert (found[0]["tokens"] or {}).get("value") == (None if form in ("tags", "anthropic") else 7)


@pytest.mark.usefixtures("no_pages")
def test_a_thought_cut_off_on_a_wrong_branch_may_yet_have_backed_up():
    model = "sim:horizon=99,heuristic=overlap,tempted=1"
    report = astray.run("horizon", model=model, protocol="ask", max_tokens=60, n=3, **SWEEP)
    cued = cell(report, "overlap")
    assert (cued["first_wrong"]["value"], cued["backtracked"]) == (1, None)


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(("every", "words"), [(4, "% of trials"), (1, "was not read")])
def test_a_verdict_says_how_much_of_the_thinking_it_rests_on(every, words):
    thinker, tempted = open_sim("horizon=99,heuristic=overlap,tempted=1"), []

    def model(prompt):
        """Of the thoughts that the cue misleads, some show no branch."""
        request = GenerateRequest(Prompt("", prompt), 9999)
        text = thinker.generate([request])[0].text
        if text != open_sim("horizon=99,heuristic=overlap,tempted=0").generate([request])[0].text:
            tempted.append(prompt)
            if len(tempted) % every == 0:
                return "<think>Hm.</think>" + text.rpartition("</think>")[2]
        return text

    report = astray.run("horizon", model=model, n=8, **SWEEP)
    assert words in report.answer


@pytest.mark.usefixtures("no_pages")
def test_one_problem_gives_no_interval_for_tokens():
    report = astray.run("horizon", model=f"sim:{TEMPTED}", protocol="ask", n=1, **SWEEP)
    assert {(one["tokens"], one["token_cost"]) for one in report.thinking} == {(None, None)}


@pytest.mark.usefixtures("no_pages")
def test_a_sampled_run_is_named_apart_from_a_greedy_one():
    options = SWEEP | {"model": f"sim:{TEMPTED}", "protocol": "ask", "cue_on": "wrong", "n": 12}
    greedy = astray.run("horizon", out="greedy", **options)
    astray.run("horizon", out="sampled", temperature=0.7, **options)
    assert "temperature 0.7: " in astray.report("greedy", "sampled").answer
    assert "disruption" in greedy.answer.partition("Thinking: ")[2]
