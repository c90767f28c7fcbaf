import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "reader_agreement.py"


def test_real_replies_are_read_as_they_were_labelled():
    lines = map(json.loads, subprocess.check_output([sys.executable, SCRIPT], text=True).splitlines())
    [total] = [line for line in lines if line["name"] == "all"]
    assert total["replies"] == 200
    assert total["share"] >= 0.97
