"""The experiment of docs/architecture.md, as one more file of the package, through the real command line."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from command import environment

import astray
from astray.experiments.base import EXPERIMENTS

SOURCE = Path(astray.__file__).parent
GUIDE = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture
def command(tmp_path):
    """Runs a copy of the package that has the new file, and no other change."""
    for path in SOURCE.rglob("*"):
        if path.is_file() and path.suffix != ".pyc":
            (link := tmp_path / "astray" / path.relative_to(SOURCE)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    code = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    (tmp_path / "astray" / "experiments" / "fan.py").write_text(code)

    def run(*words):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_one_file_runs_resumes_reports_and_exports(command, tmp_path):
    run = "-m astray run fan --dead-ends 1,3 -n 8 --conditions overlap --model sim:heuristic=overlap --out run --json"
    whole = json.loads(command(*run.split()))
    cued = {
        cell["factors"]["dead_ends"]: cell["ratio"]
        for cell in whole["cells"]
        if cell["condition"] == "overlap"
    }
    assert cued == {1: 1, 3: 1}
    assert "comparisons" not in whole
    assert "chance is 0.75" in (tmp_path / "run" / "report.html").read_text()

    lines = (results := tmp_path / "run" / "results.jsonl").read_text().splitlines(keepends=True)
    results.write_text("".join(lines[:5]))
    (tmp_path / "study.toml").write_text(
        'models = "sim:horizon=2"\nexperiments = "fan"\n[factors]\ndead_ends = [2]'
    )

    others = """
import astray
from inspect_ai.util import registry_create
from pathlib import Path
Path("resumed.json").write_text(astray.run(out="run").to_json())
astray.export("run")
print(astray.run("study.toml", dry_run=True, n=3).requests, len(next(astray.generate("fan", dead_ends=4))["premises"]))
print(len(registry_create("task", "astray/fan", n=1, dead_ends=[1, 2]).dataset))
"""
    assert command("-c", others).split() == ["12", "7", "8"]
    assert json.loads((tmp_path / "resumed.json").read_text()) == whole
    assert results.read_text() == "".join(lines)
    table = pd.read_csv(tmp_path / "run" / "paper" / "observations.csv")
    assert table["dead_ends"].value_counts().to_dict() == {1: 16, 3: 16}

    with pytest.raises(astray.UsageError, match="no experiment 'fan'"):
        astray.report(tmp_path / "run")


def test_no_code_tests_the_name_of_an_experiment():
    def names_one(node):
        return any(isinstance(one, ast.Constant) and one.value in EXPERIMENTS for one in ast.walk(node))

    tests = [
        f"{path.name}:{node.lineno}"
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare | ast.MatchValue) and names_one(node)
        if isinstance(node, ast.MatchValue) or re.search("experiment|design", ast.unparse(node))
    ]
    assert tests == []
