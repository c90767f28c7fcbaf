"""One seed of the calibration that docs/calibration.md reports in full."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "calibration.py"


def test_what_is_planted_is_read_back(tmp_path):
    words = [
        "--seeds",
        "1",
        "--first-seed",
        "1",
        "--parts",
        "horizon,cues,sweep",
        "--jobs",
        "1",
        "--rows",
        tmp_path / "rows.jsonl",
    ]
    lines = list(
        map(json.loads, subprocess.check_output([sys.executable, SCRIPT, *words], text=True).splitlines())
    )
    assert [line["within_20"] for line in lines if line["part"] == "horizon"] == [1] * 8
    claims = [(line["reasoner"], line["claimed"]) for line in lines if "claimed" in line]
    assert claims == [(name, name == "switch") for name, _ in claims]
    assert len(claims) == 12
