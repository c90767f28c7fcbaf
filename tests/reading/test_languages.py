"""Replies in other languages than English. The cases are model-written and model-labelled."""

import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

import astray
from astray.reading.solutions import read_solution
from astray.task.problem import WordProblem

GERMAN = WordProblem(("Eine Werkstatt verkauft 12 Räder.",), "Wie viel Euro nimmt sie ein?", None)
JAPANESE = WordProblem((), "かごが4つあります。みかんは全部で何個ですか？", None)
ENGLISH = WordProblem(("A shop sells 12 bikes.",), "How much does it take in?", None)


@pytest.mark.parametrize(
    ("language", "reply", "answer", "without_language"),
    [
        ("de", "Antwort: 42.000", 42000, None),
        ("de", "Sie nimmt **1,250** Euro ein.", 1.25, None),
        ("de", r"\boxed{1{,}250}", 1.25, None),
        ("de", "Das sind 1.234,50 €.", 1234.5, 1234.5),
        ("de", "Das sind -0,125 Euro.", -0.125, -0.125),
        ("de", "Das sind 2.5 Euro.", 2.5, 2.5),
        ("de", "Das sind 1,250,000 Euro.", 1250000, 1250000),
        ("de", "Die Antwort ist 2,4 Mio. Euro.", 2400000, 2400000),
        ("de", "Es sind 3 Milliarden Euro.", 3 * 10**9, 3 * 10**9),
        ("de", "12 × 7 = 84 Euro.\nProbe: 84 / 12 = 7", 84, 84),
        ("de", "Each of the bikes costs 3,500, and so the total is 42,000.", None, None),
        ("en", "Each of the bikes costs 3,500, and so the total is 42,000.", 42000, None),
        ("de_CH", "Antwort: 42’000.50", 42000.5, 42000.5),
        ("fr", "La réponse est 42\u202f000,5.", 42000.5, 42000.5),
        ("fr", "Réponse : 42.000", None, None),
        ("es", "La respuesta es 2 mil millones.", 2 * 10**9, 2 * 10**9),
    ],
)
def test_a_number_is_read_in_its_notation_or_not_at_all(language, reply, answer, without_language):
    assert read_solution(reply, None, GERMAN, language).answer == answer
    assert read_solution(reply, None, GERMAN).answer == without_language


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It takes in 2.125 dollars.", 2.125),
        ("Revenue: 1,240", 1240),
        ("Die Antwort lautet 42.000.", None),
        ("Der Laden nimmt also insgesamt 42.000 Euro ein.", None),
    ],
)
def test_english_notation_holds_only_in_an_english_reply(reply, answer):
    assert read_solution(reply, None, ENGLISH).answer == answer


@pytest.mark.parametrize("language", [None, "ja"])
@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("答えは１，５００個です。", 1500),
        ("答えは二万五千円です。", 25000),
        ("答えは1.5万です。", 15000),
        ("答えは3億500万個です。", 305000000),
        ("答えは2千5百個です。", 2500),
        ("答えは二〇五個です。", 205),
        ("みかんは全部で八個です。", 8),
        ("答えは4分の3です。", 0.75),
        ("答えはマイナス5です。", -5),
        ("【答え】60個", 60),
        ("みかんは60個で、十分です。", 60),
        ("30×4=120，120+5=125，一共125千克。", 125),
    ],
)
def test_japanese_and_chinese_numerals(reply, answer, language):
    assert read_solution(reply, None, JAPANESE, language).answer == answer


def test_the_language_holds_for_right_answers_that_are_text(tmp_path, caplog):
    book, path = openpyxl.Workbook(), tmp_path / "rows.xlsx"
    book.active.append(["problem", "output", "answer"])
    for output, answer in [("42.000", "42.000"), ("2,125", 2.125), (2.125, "#### 2,125")]:
        book.active.append([GERMAN.question, output, answer])
    book.save(path)
    assert [one["correct"] for one in astray.grade(path, language="de-DE")] == [True] * 3
    assert [one["correct"] for one in astray.grade(path)] == [None] * 3
    assert "--language" in caplog.text


def test_a_point_in_the_text_of_a_spreadsheet_may_mark_thousands(tmp_path, caplog):
    book, path = openpyxl.Workbook(), tmp_path / "rows.xlsx"
    book.active.append(["problem", "output", "answer"])
    for answer in ("1.240", "1,240", 1240, 1.24):
        book.active.append([ENGLISH.question, "It takes in 1240 dollars.", answer])
    book.save(path)
    assert [one["correct"] for one in astray.grade(path)] == [None, True, True, False]
    assert "--language" in caplog.text


def test_the_command_takes_the_language(tmp_path):
    row = {"problem": GERMAN.question, "output": "Antwort: 42.000", "answer": 42000}
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    command = [Path(sys.executable).with_name("astray"), "grade", path, "--json", "--language", "de"]
    assert json.loads(subprocess.check_output(command))["correct"] is True


def test_an_unknown_language_is_refused(tmp_path):
    with pytest.raises(astray.UsageError, match="language code"):
        astray.grade(tmp_path / "rows.jsonl", language="German")


def test_english_replies_need_no_babel(tmp_path):
    row = {"problem": ENGLISH.question, "output": "It takes in $1,240.50.", "answer": 1240.5}
    (path := tmp_path / "rows.jsonl").write_text(json.dumps(row))
    code = "import astray, sys; print([one['correct'] for one in astray.grade(sys.argv[1])], 'babel' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "[True] False"
