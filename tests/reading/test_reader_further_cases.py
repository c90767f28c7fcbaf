"""100 model-written, model-labelled replies. The reader may say that it cannot read one, but must misread none."""

import json
from pathlib import Path

import astray

FILE = Path(__file__).with_name("further_cases.jsonl")


def test_none_is_misread():
    unread = []
    cases = map(json.loads, FILE.read_text(encoding="utf-8").splitlines())
    for case, grade in zip(cases, astray.grade(FILE), strict=True):
        expected, found = (
            case["expect"],
            grade | {"premises": sorted({step["premise"] for step in grade["steps"]})},
        )
        if grade["status"] != "ok" == expected["status"] or (
            "premises" in expected and grade["distracted"] is None
        ):
            unread.append(case["kind"])
        else:
            assert {name: found[name] for name in expected} == expected, case["output"]
    assert set(unread) <= {"retraction", "backward"}
    assert len(unread) <= 2
