"""The page, opened from a file in headless Chromium."""

import json
import math

import pytest
from browser import Browser, find_chromium
from scripted import run_scripted

import astray

HOSTILE = (
    "</script><script>window.ran = 1</script><!--<script> <img src=x onerror='window.ran = 1'> \u2028&amp;"
)
PROBLEM = (
    "Context: Peggy has 5 apples. Walter has 2 more apples than Peggy. Judy has 3 more apples than Peggy.\n"
    "Question: How many apples does Walter have?"
)
WRONG_TURN = (
    "Peggy has 5 apples, and Judy has 3 more apples than Peggy. So, Judy has 5+3=8 apples.\nThe answer is 8."
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(find_chromium(), tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return astray.report(run_scripted(tmp_path_factory.mktemp("run"), n=4, conditions="overlap"))


def test_the_keyboard_alone_filters_and_steps(browser, scored):
    browser.open(scored.html)
    assert browser.texts("#count") == ["Trial 1 of the 24 here that match."]
    browser.press("Tab", "Enter")  # The link that skips to the explorer.
    browser.press("Tab", "Tab", "End", "Tab", "ArrowDown", "Tab", "End")
    assert browser.texts("select:not(#trial) :checked") == ["any", "overlap", "distance 4", "other"]
    [count] = [c["other"] for c in scored.cells if (c["condition"], c["distance"]) == ("overlap", 4)]
    listed = browser.texts("#trial option")
    assert len(listed) == count > 1
    assert all(name.endswith("overlap · distance 4 · other") for name in listed)

    first = browser.texts("#user")
    browser.press("Tab", "Tab", "Tab", "Enter")
    assert browser.texts("#count") == [f"Trial 2 of the {count} here that match."]
    assert browser.texts("#user") != first
    assert not browser.events("Runtime.exceptionThrown")


def test_the_graph_has_both_paths_and_every_probability(browser, scored):
    browser.open(scored.html)
    name, condition, distance, _ = browser.texts("#trial :checked")[0].split(" · ")
    results = map(json.loads, (scored.html.parent / "results.jsonl").read_text().splitlines())
    [reply] = [
        one
        for result in results
        for one in result["replies"]
        if (one["id"], one["condition"], f"distance {one['distance']}") == (name, condition, distance)
    ]
    shown = [note.split()[-1] for note in browser.texts("#graph .note")]
    for index, (note, logprob) in enumerate(zip(shown, reply["logprobs"], strict=True)):
        if index in (reply["right"], *reply["distractors"]) or math.exp(logprob) > 0.01:
            assert float(note.rstrip("%")) == pytest.approx(100 * math.exp(logprob), abs=0.06)
        else:
            assert note == "<1%"
    best = reply["logprobs"].index(max(reply["logprobs"]))
    assert browser.texts("#graph .node:has(.step) title") == [browser.texts("#graph title")[best]]
    assert len(browser.texts("#graph .edge.solution")) == 4


def test_it_fits_a_phone_and_asks_for_nothing(browser, scored):
    browser.open(scored.html, width=360)
    assert browser.value("document.documentElement.scrollWidth") <= 360
    asked = [event["request"]["url"] for event in browser.events("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:")] == [scored.html.resolve().as_uri()]


def test_a_step_has_the_number_that_its_grade_gives_it(browser, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json.dumps({"problem": PROBLEM, "output": WRONG_TURN}))
    [grade] = astray.grade(path)
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("#graph .node.distractor .step") == [str(grade["wrong_turn"]["step"])]
    assert "0" in browser.texts("#graph .node.solution .step")


def test_a_reply_with_a_script_stays_text(browser, tmp_path):
    rows = [
        {"problem": PROBLEM, "output": f"{WRONG_TURN}\n{HOSTILE}", "condition": HOSTILE},
        {"problem": f"{HOSTILE} What is 2 plus 2?", "output": HOSTILE, "finish_reason": "length"},
    ]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    browser.open(astray.grade(path).report(tmp_path / "report").html)
    assert browser.texts("#graph .node.distractor:has(.step) title") == ["Judy has 3 more apples than Peggy."]
    for row in rows:
        assert browser.texts("#user, #reply") == [row["problem"], row["output"]]
        browser.value("document.getElementById('next').click()")
    assert browser.value("[window.ran, document.scripts.length]") == [None, 2]
    assert not browser.events("Runtime.exceptionThrown")
