import json
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

import astray

LOG = Path(__file__).with_name("samples_chain.jsonl")


def changed(tmp_path, change):
    lines = [json.loads(line) for line in LOG.read_text().splitlines()]
    (path := tmp_path / "log.txt").write_text(
        "".join(json.dumps(line | change(line)) + "\n" for line in lines)
    )
    return astray.grade(path)


def test_each_raw_reply_counts_once(caplog):
    assert len(LOG.read_text().splitlines()) == 4
    rows = list(astray.grade(LOG))
    assert [(one["line"], one["id"], one["condition"]) for one in rows] == [
        (1, "chain-0-0", "base"),
        (2, "chain-0-0", "overlap"),
    ]
    for one in rows:
        assert (one["answer"], one["correct"], one["distracted"]) == (72, True, True)
        assert [step["premise"] for step in one["steps"]] == [4, 2, 0, 3, 1]
    assert "max_gen_toks" in caplog.text


def test_the_graph_comes_from_the_prompt_s_last_problem(tmp_path):
    grades = changed(tmp_path, lambda line: {"doc": {"question": line["doc"]["question"]}})
    assert [one["steps"] for one in grades] == [one["steps"] for one in astray.grade(LOG)]


def test_repeats_are_rows_of_one_problem(tmp_path):
    grades = changed(tmp_path, lambda line: {"resps": [["The answer is 72.", "The answer is 3.", ""]]})
    assert [(one["epoch"], one["correct"]) for one in grades] == [(1, True), (2, False), (3, None)] * 2


@pytest.mark.parametrize("request_", [{"arg_0": "Two and two is", "arg_1": " four"}, {"arg_0": "Some text"}])
def test_log_likelihoods_are_refused(tmp_path, request_):
    fields = {"arguments": {"gen_args_0": request_}, "resps": [[["-1.5", "False"]]]}
    with pytest.raises(astray.UsageError, match="scores log-likelihoods"):
        list(changed(tmp_path, lambda line: fields))


def test_a_torn_line_is_named(tmp_path):
    (path := tmp_path / "torn.jsonl").write_bytes(LOG.read_bytes()[:-50])
    grades = astray.grade(path)
    assert (len(list(grades)), grades.bad_lines) == (2, [4])


def test_named_columns_read_the_lines_as_they_are(caplog):
    grades = astray.grade(LOG, problem_column="doc.problem", output_column="filtered_resps")
    assert [one["answer"] for one in grades] == [None, None, 60, 60]
    assert "lm-eval filter" in caplog.text


@pytest.mark.skipif(not find_spec("lm_eval"), reason="lm-eval is only in the bench extra")
def test_the_installed_lm_eval_writes_logs_that_read_the_same(tmp_path):
    write_log = runpy.run_path(str(LOG.with_name("lm_eval_log.py")))["write_log"]
    assert list(astray.grade(write_log(tmp_path / "written"))) == list(astray.grade(LOG))
    scoring = dict.fromkeys(("generation_kwargs", "filter_list", "metric_list"))
    with pytest.raises(astray.UsageError, match="scores log-likelihoods"):
        list(astray.grade(write_log(tmp_path / "scored", output_type="loglikelihood", **scoring)))
