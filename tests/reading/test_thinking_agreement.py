"""Real thoughts of HuggingFaceTB/SmolLM3-3B (Apache-2.0), model-labelled before the reader saw them.

They were sampled in bfloat16 at temperature 0.6, top-p 0.95 and top-k 50, with no worked examples.
Two thoughts are cut off. A cut thought is still a trace, and is labelled as far as it goes.
"""

import json
from pathlib import Path

import pytest

from astray.models.thinking import thinking_in
from astray.reading.thinking import read_thinking
from astray.task.text import parse

LINES = Path(__file__).with_name("labelled_thoughts.jsonl").read_text(encoding="utf-8").splitlines()
UNKNOWN = {("horizon-5-8-d4-b1", "backward")}
"""It follows a premise that it has misread, which leads away from the fork."""


@pytest.mark.parametrize("row", [json.loads(line) for line in LINES], ids=lambda row: row["id"])
def test_a_real_thought_is_read_as_it_was_labelled(row):
    problem = parse(row["problem"])
    [fork] = problem.forks([row["distance"]])
    for name, ours in read_thinking(thinking_in(row["reply"]), problem, fork)._asdict().items():
        assert ours == (None if (row["id"], name) in UNKNOWN else row[name]), row["quotes"][name]
