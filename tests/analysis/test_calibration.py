"""A few seeds of the calibration that docs/calibration.md reports in full."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "calibration.py"


@pytest.fixture(scope="module")
def shares():
    command = [sys.executable, SCRIPT, "--seeds", "4", "--planted-seeds", "2"]
    lines = [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]
    return lambda name: [line["share"] for line in lines if line["name"] == name]


def test_planted_horizons_are_recovered(shares):
    assert shares("horizon_recovered") == [1] * 4 * 5


def test_a_change_of_strategy_is_claimed_only_where_planted(shares):
    assert shares("claimed_rightly") == [1] * 3 * 5
    assert shares("claimed_wrongly") == [0] * 4 * 3


def test_intervals_cover_the_truth(shares):
    assert shares("coverage") == pytest.approx([0.95] * 3, abs=0.05)
