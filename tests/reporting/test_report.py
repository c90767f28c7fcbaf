import json
import re
import sys

import pytest
from rich.console import Console
from scripted import Scripted, arms_for, run_scripted

import astray

HOSTILE = "<script>alert(1)</script> [bold]$\\frac{$"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return astray.report(run_scripted(tmp_path_factory.mktemp("run"), model=HOSTILE, seed=3))


def test_json_keeps_the_contract(report):
    data = json.loads(report.to_json())
    labels = {"model", "experiment", "protocol", "factors"}
    counts = ["right", "distractor", "other", "unreadable", "truncated", "failed"]
    assert list(data) == ["cells", "horizons", "trends", "thinking"]
    assert (len(data["cells"]), len(data["trends"])) == (12, 3)
    for cell in data["cells"]:
        assert set(cell) >= labels | {"condition", "distance", "ratio", "low", "high", "preference"}
        assert sum(cell[name] for name in counts) == cell["n"] == 6
    assert all(
        set(trend) >= labels | {"condition", "verdict", "grows_with_distance"} for trend in data["trends"]
    )


def test_the_page_is_self_contained_and_text_stays_text(report):
    page = report.html.read_text()
    assert re.findall("<script[^>]*>", page) == ['<script id="data" type="application/json">', "<script>"]
    assert "&lt;script&gt;alert(1)" in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"#][^"]*)"', page)} == {"data:"}
    console = Console(width=200, record=True)
    console.print(report)
    assert HOSTILE in console.export_text()


def test_figures_are_written_as_png_and_pdf(report, real_figures):
    report.write()
    figures = {path.name: path.read_bytes()[:4] for path in (report.html.parent / "figures").iterdir()}
    kinds = {"png": b"\x89PNG", "pdf": b"%PDF"}
    assert figures == {
        f"stepwise-{name}.{kind}": kinds[kind] for name in ("ratio", "effect") for kind in kinds
    }


def test_the_summary_names_its_limits(report):
    assert "Small sample" in str(report)
    assert re.search("^Limit: .*horizon experiment", str(report), re.MULTILINE)


def test_only_a_model_on_task_is_told_to_run_the_full_size(report, tmp_path):
    assert {trend["verdict"] for trend in report.trends} == {"off-task"}
    assert "-n 300" not in str(report)
    on_task = astray.run("stepwise", model="sim:horizon=2", n=6, seed=3, out=tmp_path)
    assert "-n 300 --seed 3" in str(on_task)


def test_an_unfinished_run_says_so(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_scripted(tmp_path, Scripted(stop_after=1), conditions="base")
    report = astray.report(tmp_path)
    assert "still lacks 15 trials" in str(report)
    assert {cell["complete"] for cell in report.cells} == {False}


def test_a_file_of_examples_reads_the_same_however_it_was_saved(tmp_path):
    def read(content):
        (path := tmp_path / "shots.txt").write_bytes(content)
        return arms_for({"stepwise": 1}, {"shots": path})[0].shots_text

    assert read("\ufeff\r\nContext: Zoë\r\nAnswer: 2\r\n\r\n".encode()) == "Context: Zoë\nAnswer: 2"
    for content, cause in [
        ("Zoë".encode("utf-16"), "UTF-8"),
        (b" \n", "no UTF-8 text"),
        (b"x" * 1_000_001, "limit"),
    ]:
        with pytest.raises(astray.UsageError, match=cause):
            read(content)


def test_a_simulated_run_needs_no_code_for_explanations_or_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "astray.explaining.summary", None)  # Importing it now fails.
    monkeypatch.setattr("astray.analysis.series.checkpoint_of", lambda *_: pytest.fail("It has no weights."))
    report = astray.run("chain", model="sim:horizon=2", n=1, conditions="base", out=tmp_path)
    assert report.mechanisms == []
    assert "step" not in report.cells[0]
