import csv
import io
import json

import pytest
from command import astray as command

import astray
from astray.grading import rows

PROBLEM = (
    "Context: Peggy has 5 pears. Walter has 2 more pears than Peggy. Judy's son has 3 fewer pears than Peggy. "
    "Judy has 1 more pear than Walter.\nQuestion: How many pears does Judy have?"
)
DETOUR = (
    "Peggy has 5 pears, and Judy's son has 3 fewer pears than Peggy. So, Judy's son has 5-3=2 pears.\n"
    "Walter has 5+2=7 pears.\nJudy has 7+1=8 pears.\nThe final answer is 8."
)
ROWS = [
    {"problem": PROBLEM, "output": DETOUR, "answer": 8, "finish_reason": "stop"},
    {
        "problem": 'Zoë pays "cash"; how much, in all?',
        "output": "It is $1,240.00.",
        "answer": 1240,
        "finish_reason": "",
    },
    {"problem": PROBLEM, "output": "<think>Peggy has", "answer": 8, "finish_reason": "length"},
]


def graded(tmp_path, content, name="rows.txt", **columns):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    grades = astray.grade(path, **columns)
    return [
        {key: value for key, value in grade.items() if key != "line"} for grade in grades
    ], grades.bad_lines


def as_lines(some):
    return "".join(json.dumps(row) + "\n" for row in some)


def as_csv(header=None, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(
        [header or ROWS[0], *(row.values() for row in ROWS)]
    )
    return file.getvalue()


def test_grades_keep_the_contract(tmp_path):
    (detour, words, cut), _ = graded(tmp_path, as_lines(ROWS))
    assert [(step["premise"], step["distance"]) for step in detour["steps"]] == [
        (0, 2),
        (2, 2),
        (1, 1),
        (3, 0),
    ]
    assert [detour[key] for key in ("answer", "correct", "status", "distracted", "mentioned")] == [
        8,
        True,
        "ok",
        True,
        True,
    ]
    assert (detour["wrong_turn"], detour["came_back"], detour["minimal"]) == (
        {"step": 1, "distance": 2},
        True,
        False,
    )
    assert [words[key] for key in ("answer", "correct", "distracted", "mentioned", "steps")] == [
        1240,
        True,
        None,
        None,
        [],
    ]
    assert (cut["status"], cut["answer"], cut["correct"]) == ("truncated", None, None)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\r\n" + as_lines(ROWS).replace("\n", "\r\n\r\n"),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"data": ROWS}, indent=2),
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        as_csv(),
        "\ufeffMy results\n\n"
        + as_csv([" Problem", "OUTPUT", "Answer", "Finish Reason"], delimiter=";")
        + ";;;\r\n",
        as_csv(delimiter="\t").replace("\n", "\r\n").replace("\r\r", "\r"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    clean = graded(tmp_path, as_lines(ROWS))
    assert graded(tmp_path, content) == clean


def test_bad_rows_are_named_and_the_others_graded(tmp_path, monkeypatch):
    good = as_lines(ROWS[:1])
    bad = [
        "{oops\n",
        "[1]\n",
        '{"output": "x"}\n',
        as_lines([ROWS[0] | {"output": True}]),
        '{"problem": "x"}\n',
    ]
    (path := tmp_path / "rows.jsonl").write_bytes(
        (good + "".join(bad)).encode() + b'{"a": "\xe9"}\n' + good.encode()
    )
    done = command("grade", path, "--json")
    assert [json.loads(line)["line"] for line in done.stdout.splitlines()] == [1, 8]
    assert [line.split()[1] for line in done.stderr.splitlines()[:-1]] == ["2", "3", "4", "5", "6", "7"]
    assert done.returncode == 1
    monkeypatch.setattr(rows, "MOST_ROW_CHARACTERS", 500)
    grades, bad_lines = graded(tmp_path, as_lines([ROWS[1], ROWS[1] | {"output": "x" * 999}, ROWS[1]]))
    assert (len(grades), bad_lines) == (2, [2])


def test_a_doubtful_number_is_not_guessed(tmp_path):
    grades, bad_lines = graded(
        tmp_path, "problem;output;answer\nHow much?;It is 2.5;2,5\nHow much?;It is 1240;1.240\n"
    )
    assert ([grade["correct"] for grade in grades], bad_lines) == ([True, None], [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (as_lines(ROWS).encode("utf-16"), "UTF-8"),
        (b'{"prompt": "x", "output": "y"}\n', "--problem-column"),
        (b"Prompt,Response\r\nHow many?,2\r\n", "starts with 'Prompt,Response'.*--problem-column"),
        (b"problem,output,Output\n", "two columns"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(astray.UsageError, match=message):
        graded(tmp_path, content)


def test_a_file_past_the_limit_is_refused_at_once(tmp_path):
    with (path := tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(rows.MOST_FILE_BYTES + 1)
    with pytest.raises(astray.UsageError, match="limit"):
        list(astray.grade(path))


def test_other_columns_can_be_named(tmp_path):
    row = {"Prompt": PROBLEM, "gpt": {"text": DETOUR}}
    [grade], _ = graded(tmp_path, as_lines([row]), problem_column="prompt", output_column="gpt.text")
    assert grade["correct"]
    assert grade["distracted"]


def test_a_log_is_graded_on_the_models_text_and_its_last_problem(tmp_path):
    shot = (
        "Context: Al has 1 figs.\nQuestion: How many figs does Al have?\nAnswer:\nThe final answer is 1.\n\n"
    )
    row = {
        "input": f"{shot}{PROBLEM}\nAnswer:",
        "output": ["The final answer is 8."],
        "pred_output": DETOUR + " No, the answer is 9.",
    }
    (grade,), bad_lines = graded(tmp_path, as_lines([row, {"input": PROBLEM, "output": "8"}]))
    assert (grade["answer"], grade["correct"], grade["distracted"], bad_lines) == (9, False, True, [2])


@pytest.mark.parametrize("name", ["exp1", "exp2"])
def test_the_authors_gold_steps_are_minimal(outside_data, name):
    grades = list(astray.grade(outside_data(f"authors-{name}-overlap.jsonl")))
    assert [(grade["correct"], grade["minimal"], grade["distracted"]) for grade in grades] == [
        (True, True, False)
    ] * 10


def test_correct_agrees_with_the_published_labels(outside_data):
    path = outside_data("gsm8k-model-solutions.jsonl")
    labels = [json.loads(line) for line in path.read_text().splitlines()]
    agreed = [
        bool(grade["correct"]) == label[model]["is_correct"]
        for model in ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
        for grade, label in zip(
            astray.grade(path, output_column=f"{model}.solution", answer_column="ground_truth"),
            labels,
            strict=True,
        )
    ]
    assert len(agreed) == 5276
    assert sum(agreed) / len(agreed) >= 0.999


def test_twins_in_a_file_get_the_report_of_a_run(tmp_path):
    ran = astray.run(
        "chain", model="sim:horizon=1,heuristic=overlap", n=24, out=tmp_path / "run", progress=False
    )
    lines = (tmp_path / "run" / "results.jsonl").read_text().splitlines()
    texts = {
        (one["id"], one["condition"]): one["text"] for line in lines for one in json.loads(line)["replies"]
    }
    outputs = [
        record | {"output": texts[record["id"], record["condition"]]}
        for record in astray.generate("chain", n=24)
    ]
    (path := tmp_path / "outputs.jsonl").write_text(as_lines(outputs))
    report = astray.grade(path).report(tmp_path / "graded")
    for name in ("ratio", "accuracy", "wrong_turns", "effect"):
        assert [cell[name] for cell in report.cells] == [cell[name] for cell in ran.cells]


@pytest.mark.parametrize(
    ("name", "problems"),
    [(lambda twin: twin["id"], 3), (lambda _: None, 12), (lambda twin: twin["problem"], 12)],
)
def test_twins_that_no_id_joins_are_pointed_out(tmp_path, caplog, monkeypatch, name, problems):
    monkeypatch.setattr("astray.reporting.report.write_page", lambda page, folder: folder)
    twins = [twin | {"id": name(twin), "output": "It is 8."} for twin in astray.generate("chain", n=3)]
    (path := tmp_path / "outputs.jsonl").write_text(as_lines(twins))
    report = astray.grade(path).report(tmp_path)
    assert f"{problems} problems" in str(report)
    pointed_out = ["the same id" in caplog.text, "Unpaired" in str(report), "most lack" in report.methods]
    assert pointed_out == [problems == 12] * 3


def test_questions_about_one_context_are_one_problem(tmp_path, monkeypatch):
    monkeypatch.setattr("astray.reporting.report.write_page", lambda page, folder: folder)
    problems = astray.generate(
        "horizon", n=3, max_distance=2, conditions="base,overlap,position", cue_on="wrong"
    )
    twins = [twin | {"output": "It is 8."} for twin in problems]
    # With base last, twins come before the rows that show their contexts to be one.
    (path := tmp_path / "outputs.jsonl").write_text(as_lines(twins[::-1]))
    cells = astray.grade(path).report(tmp_path).cells
    assert [(cell["n"], cell["accuracy"]["n"]) for cell in cells] == [(12, 3)] * 3


@pytest.mark.parametrize("reason", ["content_filter", "refusal", "FinishReason.SAFETY"])
def test_a_reply_that_a_filter_stopped_is_not_wrong(tmp_path, reason):
    [grade], _ = graded(
        tmp_path, as_lines([ROWS[0] | {"output": "Walter has 5+2=7", "finish_reason": reason}])
    )
    assert (grade["status"], grade["correct"]) == ("empty", None)


def test_what_is_not_a_row_is_never_graded(tmp_path):
    clean, _ = graded(tmp_path, as_lines(ROWS))
    assert graded(tmp_path, f"```json\n{as_lines(ROWS)}```\n") == (clean, [1, 5])
    assert graded(tmp_path, as_csv() + "Total,,1256,\n") == (clean, [10])
