"""Stored data that parses, but is wrong."""

import json
from pathlib import Path

import pytest

import astray

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")

RUN = {"model": "sim:rational=0.5", "n": 3, "conditions": "overlap", "out": "run", "progress": False}
DEEP = "[" * 5000 + "]" * 5000
GONE = object()


def changed(line, place, value):
    holder = line = json.loads(line)
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in path:
        holder = holder[key]
    holder.pop(last) if value is GONE else holder.__setitem__(last, value)
    return json.dumps(line).replace('"DEEP"', DEEP) + "\n"


ANY = [("arm", 1), ("arm", -1), ("index", 3), ("index", -1), ("index", 10**30), ("index", 2), ("spend", {})]
ANY += [
    ("replies.0.condition", "position"),
    ("replies.0.id", "other"),
    ("replies.0.distance", 9),
    ("replies.0.txet", ""),
]
ANY += [("replies.0.id", "\ud800"), ("replies.0.sent", {"a": "DEEP"}), ("spent", {"dollars": float("nan")})]
FORK = [
    ("replies.0.right", 99),
    ("replies.0.right", GONE),
    ("replies.0.distractors", []),
    ("replies.0.cued", 99),
]
SCORES = [("replies.0.logprobs.0", value) for value in (float("nan"), float("-inf"), 3, None)]
SCORES += [("replies.0.logprobs.0", GONE), ("replies.0.logprobs", GONE), ("replies.0.verbs", [])]
SCORES += [("replies.0.logprobs", [0] * 17)]
TEXT = [("replies.0.text", GONE), ("replies.0.finish_reason", "lenght")]


@pytest.mark.parametrize(
    ("experiment", "protocol", "faults"),
    [
        ("stepwise", "score", ANY + FORK + SCORES),
        ("stepwise", "ask", ANY + FORK + TEXT),
        ("chain", "auto", ANY + TEXT),
    ],
    ids=["score", "ask", "free"],
)
def test_a_wrong_line_is_named_and_asked_again(experiment, protocol, faults, caplog):
    whole = astray.run(experiment, protocol=protocol, **RUN)
    first, *rest = (results := Path("run/results.jsonl")).read_text().splitlines(keepends=True)
    assert json.loads(first)["index"] != 2
    for fault in faults:
        results.write_text("".join([changed(first, *fault), *rest]))
        caplog.clear()
        assert astray.report("run").missing == len(json.loads(first)["replies"]), fault
        assert "Line 1 of run/results.jsonl is damaged" in caplog.text
        assert astray.run(experiment, protocol=protocol, **RUN).to_json() == whole.to_json()


def test_a_wrong_manifest_is_refused():
    astray.run("horizon", **RUN)
    sound = (path := Path("run/run.json")).read_text()
    faults = [("settings.model", "\ud800"), ("details", {"a": "DEEP"}), ("format", 10**400), ("plans", [])]
    faults += [
        (f"settings.arms.0.{name}", value) for name in ("n", "branches", "seed") for value in (-1, 10**400)
    ]
    faults += [
        ("plans.0.trials", 10**400),
        ("plans.0.preambles", []),
        ("settings.arms.0.remedy", "none at all"),
    ]
    for fault in faults:
        path.write_text(changed(sound, *fault))
        with pytest.raises(astray.UsageError, match="damaged"):
            astray.report("run")


@pytest.mark.parametrize(
    "line",
    [
        f"n = {DEEP}",
        "n = " + "9" * 5000,
        "n = 0x" + "f" * 5000,
        "timeout = " + "9" * 400,
        'data = "\\u0000"',
        'device = "\\ud800"',
    ],
    ids=lambda line: line[:14],
)
def test_an_absurd_study_file_is_refused(line):
    Path("study.toml").write_text(f'models = "sim:horizon=1"\n{line}\n')
    with pytest.raises(astray.UsageError) as refusal:
        astray.run("study.toml")
    assert len(str(refusal.value)) < 200


def test_the_json_flags_a_model_that_changed():
    assert not astray.run("stepwise", **RUN).cells[0]["mixed_models"]
    lines = (results := Path("run/results.jsonl")).read_text().splitlines()
    results.write_text(
        "".join(changed(line, "replies.0.served", f"v{place}") for place, line in enumerate(lines))
    )
    assert {one["mixed_models"] for one in json.loads(astray.report("run").to_json())["cells"]} == {True}
