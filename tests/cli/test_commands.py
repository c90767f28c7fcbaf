import json

import pytest
from command import astray
from scripted import run_scripted

from astray import generate

LOCAL = ("torch", "transformers", "huggingface_hub")


def test_help_imports_nothing_heavy():
    done = astray("--help", without=(*LOCAL, "numpy", "pandas", "matplotlib"))
    assert done.returncode == 0
    assert "generate" in done.stdout


@pytest.mark.parametrize(
    "arguments", ["run stepwize", "run horizon --max-distance 1", "train --model m --out o --cue x"]
)
def test_a_mistake_is_refused_before_anything_heavy_loads(arguments):
    done = astray(*arguments.split(), without=(*LOCAL, "numpy", "pandas", "matplotlib"))
    assert (done.returncode, done.stderr[:7]) == (2, "Error: ")


def test_generate_and_report_need_no_local_extra(tmp_path):
    generated = astray("generate", "stepwise", "-n", 2, without=LOCAL)
    assert [json.loads(line)["id"] for line in generated.stdout.splitlines()] == [
        f"stepwise-0-{index}" for index in range(2) for _ in range(4)
    ]
    reported = astray("report", run_scripted(tmp_path), "--json", without=LOCAL)
    assert len(json.loads(reported.stdout)["cells"]) == 12
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("run stepwize", "Did you mean 'stepwise'?"),
        ("generate stepwise --conditions overlop", "Did you mean 'overlap'?"),
        ("generate stepwise -n 0", "from 1 to"),
        ("generate stepwise --sede 1", "--seed"),
        ("run --protocol scor", "Did you mean 'score'?"),
        ("run --model openai-community/gpt2", "hf:openai-community/gpt2"),
        ("run --model hug:gpt2", "Choose from: hf"),
        ("run --shots nowhere.txt", "Check the path"),
        ("run --model hf:owner/name", "-m pip install --editable"),
        ("report nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_with_the_fix(tmp_path, arguments, fix):
    done = astray(*arguments.split(), cwd=tmp_path, without=LOCAL)
    assert (done.returncode, done.stdout) == (2, "")
    assert fix in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_large_set_is_the_same_as_from_python():
    lines = astray("generate", "horizon", "-n", 400).stdout.splitlines()
    assert [json.loads(line) for line in lines] == list(generate("horizon", n=400))
