"""Files as people and providers save them. Those of `files/` that are read here are made from `clean.jsonl`."""

import bz2
import gc
import gzip
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import astray
from astray.experiments.data import DataFile
from astray.grading.rows import format_of, read_rows

FILES = Path(__file__).with_name("files")
ROWS = [json.loads(line) for line in (FILES / "clean.jsonl").read_text().splitlines()]
EXAMPLE = "Context: Al has 1 fig.\nQuestion: How many figs does Al have?\nAnswer:\nThe final answer is 1.\n\n"


def grades(path, without=(), **options):
    return [
        {key: value for key, value in grade.items() if key not in ("line", *without)}
        for grade in astray.grade(path, **options)
    ]


def clean(*without):
    return grades(FILES / "clean.jsonl", without)


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="rows.jsonl"):
        (path := tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr("astray.reporting.report.write_page", lambda page, folder: folder)
    return lambda path, **options: astray.grade(path, **options).report(tmp_path)


def said(role, content):
    return {"role": role, "content": content}


def test_the_clean_file_is_read_right():
    found = [(one["correct"], one["distracted"], one["mentioned"]) for one in clean()]
    assert found == [(True, False, False), (True, True, True)] * 5


@pytest.mark.parametrize(
    "name",
    [
        "chat.jsonl",
        "table.parquet",
        "zipped.jsonl.gz",
        "pandas-default.json",
        "echoed-prompt.csv",
        "typed-conditions.csv",
    ],
)
def test_a_file_is_graded_and_run_as_the_clean_one(name):
    assert grades(FILES / name) == clean()
    given = [DataFile(FILES / one) for one in (name, "clean.jsonl")]
    assert [problem for _, problem in given[0].problems] == [problem for _, problem in given[1].problems]
    assert given[0].as_given(given[0].experiment)[1] == ("base", "overlap")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xlsx", lambda table, path: table.to_excel(path, startrow=3, startcol=1)),
        ("a.csv.gz", lambda table, path: table.to_csv(path, sep=";", encoding="utf-8-sig")),
        ("a.json.xz", lambda table, path: table.to_json(path, orient="records")),
        ("a", lambda table, path: path.write_bytes(bz2.compress(table.to_csv().encode()))),
        ("a.json", lambda table, path: table.to_json(path, orient="split")),
        ("a.json", lambda table, path: table.to_json(path, orient="index", indent=1)),
        ("a.json", lambda table, path: table.to_json(path, orient="table")),
        ("a.json", lambda table, path: table.set_axis(list("abcdefghij")).to_json(path)),
        ("a.json", lambda table, path: path.write_text(json.dumps(table.to_dict("list")))),
    ],
)
def test_a_table_reads_the_same_in_each_format(tmp_path, name, write):
    write(pd.DataFrame(ROWS), tmp_path / name)
    assert grades(tmp_path / name) == clean()


def test_an_array_s_rows_keep_their_lines(tmp_path):
    (path := tmp_path / "a.json").write_text(
        json.dumps([ROWS[0] | {"id": float("nan")}, 3, ROWS[1]], indent=1)
    )
    graded = astray.grade(path)
    assert ([one["line"] for one in graded], graded.bad_lines) == ([2, 10], [9])


def test_a_spreadsheet_hides_nothing(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("a")
    for cells in (
        ["problem", "output", "answer"],
        ["What share?", "It is 35%.", 0.35],
        ["How many?", "1" * 32_767, 1],
    ):
        sheet.append(cells)
    sheet["C2"].number_format = "0%"
    book.save(path)
    graded = astray.grade(path)
    assert ([one["correct"] for one in graded], graded.bad_lines) == ([True], [3])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(astray.UsageError, match="several sheets"):
        grades(path)


def test_each_model_has_a_result_and_they_are_compared(report):
    made = report(FILES / "two-models.jsonl")
    assert [(cell["model"], cell["accuracy"]["value"]) for cell in made.cells] == [("a", 1)] * 2 + [
        ("b", 0)
    ] * 2
    assert [(one["model"], one["against"]["model"], one["n"]) for one in made.comparisons] == [("b", "a", 5)]
    assert "-1.00 [-1.00, -0.48]" in str(made)


def test_a_failed_row_counts_against_its_own_model(saved, report):
    rows = [row | {"llm": name} for name in ("A", "b") for row in ROWS]
    rows += [ROWS[0] | {"llm": " a", "error": "Timeout"}]
    findings = report(saved(rows), model_column="llm")._summary.findings
    left_out = [finding.manifest.details for finding in findings]
    assert left_out == [{"rows_left_out": "1"}, {}]


@pytest.mark.parametrize("missing", [None, "", "NaN", "NA", "None"])
def test_a_missing_id_joins_no_rows(saved, report, missing):
    path = FILES / "nan-id.jsonl" if missing is None else saved(row | {"id": missing} for row in ROWS)
    assert grades(path) == clean("id")
    assert "10 problems" in str(report(path))


def test_a_list_of_replies_is_not_joined(saved):
    found = grades(FILES / "sampled-replies.jsonl")
    assert [(one["epoch"], one["correct"]) for one in found] == [(1, True), (2, False)] * 10
    assert grades(saved(row | {"output": row["output"].splitlines()} for row in ROWS)) == clean()
    path = saved([ROWS[0] | {"output": ["Quentin has 78 grapes.", "Quentin has 5 grapes."]}])
    assert grades(path) == []
    assert [one["answer"] for one in grades(path, lists="replies")] == [78, 5]
    assert len(grades(path, lists="lines")) == 1


@pytest.mark.parametrize(
    "prompt",
    [
        "{}\n",
        f"Use at most 5 steps.\n\n{EXAMPLE}{{}}\nAnswer:\n",
        f"{EXAMPLE}{{}} ",
        "<|im_start|>system\nHelp.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        "system\nToday Date: 26 Jul 2024\nuser\n{}\nThink step by step.\nassistant\n",
        "<s>[INST] {} [/INST] ",
    ],
)
def test_an_echoed_prompt_is_not_the_model_s(saved, prompt):
    assert (
        grades(saved(row | {"output": prompt.format(row["problem"]) + row["output"]} for row in ROWS))
        == clean()
    )


def test_a_reply_that_goes_on_to_repeat_the_problem_is_no_echo(saved):
    row = ROWS[0] | {
        "output": f"{ROWS[0]['output']}\n\n{ROWS[0]['problem']}\nAnswer:\nThe final answer is 2."
    }
    assert grades(saved([row]))[0]["answer"] == 78


@pytest.mark.parametrize(
    "pose",
    [
        lambda text: text.replace("\n", "\\n"),
        lambda text: f"Solve this:\n{text}\nThink first. Then answer.",
        lambda text: (
            "Solve this. " + text.replace("Context: ", "").replace("Question: ", "") + " Think. Be brief."
        ),
        lambda text: [
            said("system", "Help."),
            said("user", "1+1?"),
            said("assistant", "2"),
            said("user", text),
        ],
        lambda text: str([said("user", [{"type": "text", "text": text}])]),
        lambda text: json.dumps([{"from": "human", "value": text}]),
        lambda text: [said("system", text.split("\n")[0]), said("user", text.split("\n")[1])],
    ],
)
def test_a_problem_keeps_its_graph(saved, pose):
    assert grades(saved(row | {"problem": pose(row["problem"])} for row in ROWS)) == clean()


def test_a_lost_graph_is_pointed_out(saved, caplog):
    [grade] = grades(saved([ROWS[0] | {"problem": ROWS[0]["problem"].replace(". Rob", " | Rob")}]))
    assert (grade["correct"], grade["distracted"]) == (True, None)
    assert "gives no graph" in caplog.text


@pytest.mark.parametrize("typed", ["BASE", "base.", "ｂａｓｅ", "\u00a0Base"])
def test_a_condition_is_known_however_it_was_typed(saved, typed):
    assert grades(saved([ROWS[0] | {"condition": typed}])) == clean()[:1]


def test_a_chat_that_is_cut_short_is_not_read_as_text(saved, caplog):
    chat = str([said("user", ROWS[0]["problem"]), said("assistant", ROWS[0]["output"])])
    assert grades(saved([{"messages": chat[:-20]}, {"messages": chat}])) == clean("id", "condition")[:1]
    assert "cut short" in caplog.text


def test_a_chat_without_a_reply_is_not_graded_on_an_example(saved):
    chat = [said("user", "What is 1+1?"), said("assistant", "2"), said("user", ROWS[0]["problem"])]
    assert grades(saved([{"messages": chat}])) == []
    assert grades(saved([{"messages": chat, "response": "It is 78.", "stop_reason": "end"}]))[0]["correct"]


def openai(key, problem, text, reason="stop"):
    body = {"model": "gpt", "choices": [{"message": said("assistant", text), "finish_reason": reason}]}
    done = {
        "id": f"batch_req_{key}",
        "custom_id": key,
        "response": {"status_code": 200, "body": body},
        "error": None,
    }
    failed = done | {"response": {"status_code": 429, "body": {"error": {"message": "Try in 78 s"}}}}
    return {"custom_id": key, "body": {"messages": [said("user", problem)]}}, done if text else failed


def responses(key, problem, text, reason=None):
    output = [{"type": "reasoning", "content": [{"text": "5"}]}, said("assistant", [{"text": text}])]
    body = {"object": "response", "model": "gpt", "output": output, "incomplete_details": {"reason": reason}}
    done = {"response": {"body": body}} if text else {"response": None, "error": {"code": "batch_expired"}}
    return {"custom_id": key, "body": {"input": problem}}, done | {"custom_id": key}


def anthropic(key, problem, text, reason="end_turn"):
    blocks = [{"type": "thinking", "thinking": "Larry has 92."}, {"type": "text", "text": text}]
    message = said("assistant", blocks) | {"model": "claude", "stop_reason": reason}
    result = {"type": "succeeded", "message": message} if text else {"type": "expired"}
    return {"custom_id": key, "params": {"messages": [said("user", problem)]}}, {
        "custom_id": key,
        "result": result,
    }


def gemini(key, problem, text, reason="STOP"):
    content = {"role": "model", "parts": [{"text": "Larry has 92.", "thought": True}, {"text": text}]}
    response = {"candidates": [{"content": content, "finishReason": reason}], "modelVersion": "gemini"}
    done = {"response": response} if text else {"error": {"code": 13}}
    return {"key": key, "request": {"contents": [{"parts": [{"text": problem}]}]}}, done | {"key": key}


@pytest.mark.parametrize("provider", [openai, responses, anthropic, gemini])
def test_a_batch_is_joined_to_its_requests(saved, caplog, provider):
    pairs = [provider(f"r{place}", row["problem"], row["output"]) for place, row in enumerate(ROWS)]
    pairs += [
        provider("cut", ROWS[0]["problem"], "Rob has 98", "max_tokens"),
        provider("bad", ROWS[0]["problem"], ""),
    ]
    requests, path = saved([one for one, _ in pairs[::-1]], "in.jsonl"), saved(one for _, one in pairs)
    with pytest.raises(astray.UsageError, match="--requests"):
        grades(path)
    *whole, cut = grades(path, ("model", "custom_id", "thinking"), requests=requests)
    assert (whole, cut["status"]) == (clean("id", "condition"), "truncated")
    assert "Line 12" in caplog.text
    assert "its request failed" in caplog.text
    twins = saved([row | {"custom_id": f"r{n}", "output": "0"} for n, row in enumerate(ROWS)], "twins.jsonl")
    assert grades(path, ("model", "custom_id", "thinking"), requests=twins) == clean()


def test_a_path_indexes_a_list_and_keeps_the_finish_reason(saved):
    rows = [
        openai("r", "", "It is 78.", reason)[1] | {"problem": ROWS[0]["problem"]}
        for reason in ("stop", "length")
    ]
    for column in ("response.body.choices.0.message.content", "response.body.choices[-1].message.content"):
        assert [one["correct"] for one in grades(saved(rows), output_column=column)] == [True, None]


@pytest.mark.parametrize(
    "fields",
    [
        {"error": "Rate limit for key sk-secret"},
        {"Status Code": "503"},
        {"status": "error"},
        {"finish_reason": "error"},
        {"output": {"error": {"code": 78}}},
    ],
)
def test_a_failed_request_is_never_scored(saved, caplog, fields):
    fine = {"error": "None", "status": "failed", "status_code": 200}
    assert grades(saved([ROWS[0] | fields, ROWS[0] | fine])) == clean()[:1]
    assert "its request failed" in caplog.text
    assert "secret" not in caplog.text


def test_without_right_answers_the_report_says_so(saved, report):
    words = str(report(saved([{"problem": "How many in all?", "output": "It is 8."}])))
    assert "no right answer" in words
    assert "could be read." not in words


@pytest.fixture
def paused_collector():
    """Deep JSON fills the stack, and a collection just then would fail other tests' finalizers."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("paused_collector")
@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ('"x": ' + "[" * 200 + "]" * 200, "nested deeper"),
        ('"x": ' + "[" * 100_000 + "]" * 100_000, "nested deeper"),
        ('"answer": ' + "9" * 400, "over 300 digits"),
        ('"id": ' + "9" * 5000, "over 300 digits"),
        ('"problem": 1e999', "not a finite number"),
        (f'"problem": "Al has {"9" * 5000} figs. How many figs does Al have?"', "over 300 digits"),
        ('"condition": "\\ud800"', "surrogate"),
    ],
    ids=lambda text: text[:16],
)
def test_an_extreme_row_is_refused_with_the_cause(tmp_path, caplog, field, cause):
    good = json.dumps(ROWS[0])
    (path := tmp_path / "rows.jsonl").write_text(f"{good}\n{good[:-1]}, {field}}}\n")
    assert grades(path) == clean()[:1]
    assert cause in caplog.text
    with pytest.raises(astray.UsageError, match=f"Line 2.*{cause}"):
        DataFile(path)


@pytest.mark.parametrize("name", ["a.gz", "a.xlsx", "a.parquet"])
def test_a_packed_file_is_refused_before_its_first_row(tmp_path, name):
    table, path = pd.DataFrame([{"problem": "x" * 1000, "output": "y"}] * 900), tmp_path / name
    if name == "a.gz":
        path.write_bytes(gzip.compress(table.to_csv().encode()))
    else:
        (table.to_excel if name == "a.xlsx" else table.to_parquet)(path)
    with pytest.raises(astray.UsageError, match="once unzipped"):
        next(read_rows(path, ["problem"], 50_000))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(astray.UsageError, match="cut short"):
        next(iter(astray.grade(path)))


@pytest.mark.parametrize(
    ("name", "file_format"),
    [("clean.jsonl", "text"), ("zipped.jsonl.gz", "gz"), ("row-two-billion.xlsx", "xlsx")],
)
def test_a_format_is_known_by_content(tmp_path, name, file_format):
    (path := tmp_path / "misnamed.csv").write_bytes((FILES / name).read_bytes())
    assert format_of(path) == file_format


def test_an_inspect_log_is_no_file_of_problems(saved):
    path = saved([{"eval": {"task": "gsm8k", "eval_id": "a"}, "samples": [{"input": "What is 1 and 1?"}]}])
    assert format_of(path) == "inspect-json"
    with pytest.raises(astray.UsageError, match="Inspect log"):
        DataFile(path)


def test_a_zip_archive_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.write(FILES / "clean.jsonl", "clean.jsonl")
    with pytest.raises(astray.UsageError, match="Unzip it"):
        grades(path)


def test_a_note_in_an_error_column_drops_no_row(saved):
    assert grades(saved([ROWS[0] | {"error": "arithmetic slip"}])) == clean()[:1]


@pytest.mark.parametrize(
    ("output", "warned"),
    [
        (["The answer is 78.", "#### 78"], False),
        (["Rob has 98 grapes.", "The final answer is 78.", "#### 78"], False),
        (["So he ends up with 5 grapes.", "Quentin has 78 grapes."], True),
    ],
)
def test_lines_are_joined_and_a_doubt_is_named(saved, caplog, output, warned):
    assert [one["answer"] for one in grades(saved([ROWS[0] | {"output": output}] * 2))] == [78, 78]
    assert caplog.text.count("--lists replies") == warned


def test_a_follow_up_with_a_number_keeps_the_problem(saved):
    turns = [ROWS[0]["problem"], "Hm.", "Give just the number, in 1 line.", ROWS[0]["output"]]
    chat = [
        {"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, turns, strict=True)
    ]
    assert grades(saved([{"messages": chat}]))[0]["steps"] == clean()[0]["steps"]
