"""Model-labelled replies in the styles of strong models."""

import json
from pathlib import Path

import pytest

from astray.reading.solutions import read_solution
from astray.task.text import parse

LINES = Path(__file__).with_name("step_cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_a_reply_gives_its_steps(case):
    reading = read_solution(case["output"], "stop", parse(case["problem"]))
    assert [step.premise for step in reading.steps] == case["premises"]
    assert reading.distracted is case["distracted"]
    assert [place for place, step in enumerate(reading.steps) if step.slip] == case.get("slips", [])
