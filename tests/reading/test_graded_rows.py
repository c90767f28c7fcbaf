"""Ids, finish reasons and right answers in graded files. The files in `files/` are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

import astray
from astray.experiments.data import DataFile
from astray.grading.problems import MOST_VERSIONS

FILES = Path(__file__).with_name("files")
SHELF = {"problem": "A shelf has 7 rows of 9 books. How many books are on it?", "output": "63", "answer": 63}
BUS = {"problem": "A bus has 40 seats and 15 are taken. How many are free?", "output": "25", "answer": 25}
CUT = "The rows hold 7 x 9 = 63 books. Adding those on"


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


@pytest.fixture
def observed(tmp_path, monkeypatch):
    """What the report of a file is computed from: each row's observation, model by model."""
    from astray.grading import grades

    seen, as_run = [], grades._as_run

    def noting(path, solved, model):
        seen.extend(solved)
        return as_run(path, solved, model)

    def observe(path):
        seen.clear()
        astray.grade(path).report(tmp_path / "report")
        return list(seen)

    monkeypatch.setattr(grades, "_as_run", noting)
    monkeypatch.setattr("astray.reporting.report.write_page", lambda page, folder: folder)
    return observe


@pytest.fixture
def units(observed):
    """Each row's problem, numbered in the order of first appearance."""

    def of(path):
        numbers = {}
        return [numbers.setdefault(row.problem, len(numbers)) for row in observed(path)]

    return of


@pytest.mark.parametrize("name", ["id-batch.json", "id-constant.csv", "id-restarts.jsonl"])
def test_different_problems_that_share_an_id_stay_apart(units, caplog, name):
    assert units(FILES / name) == [0, 1, 2, 3]
    assert "share an id" in caplog.text


def test_twins_repeats_and_rewordings_are_one_problem(units, saved, caplog):
    rows = [
        SHELF,
        SHELF,
        SHELF | {"problem": f"Solve this in 2 steps. {SHELF['problem']}", "model": "other"},
        SHELF | {"problem": f"Al has 12 books. {SHELF['problem']}", "condition": "overlap"},
        SHELF | {"problem": "Ein Regal hat sieben Reihen mit je neun Büchern. Wie viele?", "condition": "de"},
        SHELF | {"problem": SHELF["problem"].replace("7", "8"), "answer": 72, "condition": "changed"},
    ]
    assert units(saved(row | {"id": 1} for row in rows)) == [0] * 6
    assert "share an id" not in caplog.text


@pytest.mark.parametrize(
    "other",
    [
        BUS | {"condition": "overlap"},
        BUS | {"model": "other"},
        BUS | {"answer": 63},
        SHELF | {"problem": SHELF["problem"].replace("7", "8"), "answer": 72},
    ],
)
def test_neither_a_label_nor_an_equal_answer_makes_two_problems_one(units, saved, other):
    assert units(saved([SHELF | {"id": 1}, other | {"id": 1}])) == [0, 1]


def test_an_id_that_names_a_whole_run_joins_only_equal_texts(units, saved):
    rows = [SHELF | {"id": "run", "problem": f"What is {n} times 9?"} for n in range(MOST_VERSIONS + 1)]
    assert units(saved(rows * 2)) == [*range(MOST_VERSIONS + 1)] * 2


@pytest.mark.parametrize("experiment", ["chain", "stepwise"])
def test_twins_find_each_other_when_ids_restart(units, saved, caplog, experiment):
    twins = sorted(astray.generate(experiment, n=6), key=lambda twin: twin["condition"])
    names = list(dict.fromkeys(twin["id"] for twin in twins))
    path = saved(twin | {"id": names.index(twin["id"]) % 2, "output": "8"} for twin in twins)
    assert units(path) == [names.index(twin["id"]) for twin in twins]
    caplog.clear()
    file = DataFile(path)
    data, _ = file.as_given(file.experiment)
    assert [len(data.twins(index)) for index in range(data.size)] == [len(twins) // 6] * 6
    assert "share an id" in caplog.text


@pytest.mark.parametrize("name", ["ollama-column.jsonl", "ollama-generate-flat.jsonl"])
def test_cut_off_replies_of_ollama_are_not_wrong(name):
    assert [(one["status"], one["correct"]) for one in astray.grade(FILES / name)] == [
        ("truncated", None)
    ] * 2


@pytest.mark.parametrize(
    ("cut_off", "whole"),
    [
        *(
            ({name: "length"}, {name: "stop"})
            for name in ("Done Reason", "finishReason", "details.finish_reason")
        ),
        ({"stopReason": "max_tokens"}, {"stopReason": "end_turn"}),
        ({"finish_reason": None, "stop_reason": "max_tokens"}, {"finish_reason": "stop", "stop_reason": 2}),
        ({"stop_type": "limit"}, {"stop_type": "eos"}),
        ({"truncated": "TRUE"}, {"truncated": "FALSE"}),
        ({"done": False}, {"done": True}),
        ({"status": "incomplete"}, {"status": "completed"}),
        ({"response_metadata": {"done_reason": "length"}}, {"judge": {"done_reason": "length"}}),
        (
            {"meta_info": {"finish_reason": {"type": "length"}}},
            {"finish_reason": {"type": "stop", "length": 9}},
        ),
        tuple({"output": {"response": CUT, "done": True, "done_reason": why}} for why in ("length", "stop")),
        tuple(
            {"output": str({"response": CUT, "done": True, "done_reason": why})} for why in ("length", "stop")
        ),
    ],
)
def test_a_reply_is_cut_off_in_the_words_of_any_server(saved, cut_off, whole):
    path = saved(SHELF | {"output": CUT} | ending for ending in (whole, cut_off))
    assert [(one["status"], one["answer"]) for one in astray.grade(path)] == [("ok", 63), ("truncated", None)]


def test_a_chat_response_of_ollama_may_be_the_row(saved):
    row = {"problem": SHELF["problem"], "message": {"role": "assistant", "content": CUT}, "done": True}
    path = saved(row | {"done_reason": why} for why in ("stop", "length"))
    assert [one["status"] for one in astray.grade(path)] == ["ok", "truncated"]


def test_filtered_and_empty_rows_have_their_own_outcomes(observed, saved):
    endings = [{"finish_reason": "content_filter"}, {"stopReason": "guardrail_intervened"}, {"output": " "}]
    path = saved(SHELF | ending for ending in [*endings, {"output": "No idea."}])
    assert [row.outcome for row in observed(path)] == ["refused", "refused", "empty", "unreadable"]


def test_a_row_beyond_any_spreadsheet_is_refused():
    with pytest.raises(astray.UsageError, match="1,048,576"):
        next(iter(astray.grade(FILES / "row-two-billion.xlsx")))


@pytest.mark.parametrize(
    ("answer", "correct", "warned"),
    [
        *((missing, None, False) for missing in ("", "n/a", "NaN")),
        *((odd, None, True) for odd in ("unknown", "#DIV/0!", True, {"value": 1})),
        ("82,3", True, False),
        ("#### 82,3", True, False),
    ],
)
def test_no_right_answer_drops_its_row(saved, caplog, answer, correct, warned):
    grades = astray.grade(saved([SHELF, SHELF | {"output": "It is 82.3.", "answer": answer}]))
    assert ([one["correct"] for one in grades], grades.bad_lines) == ([True, correct], [])
    assert ("Line 2" in caplog.text) == warned


def test_rows_in_place_of_a_path_are_refused():
    with pytest.raises(astray.UsageError, match="path"):
        astray.grade([SHELF])
