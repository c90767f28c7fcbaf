"""The benchmark behind docs/calibration.md runs. Other tests check that planted values are read back."""

import importlib
from pathlib import Path


def test_one_job_of_the_benchmark_runs_and_is_summarised(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    calibration = importlib.import_module("calibration")
    job = (1, "score", "sweep", "switch")
    [line] = calibration.summarise([{"job": job} | calibration.one_run(job)])
    assert (line["seeds"], line["claimed"], line["coverage"]) == (1, 1, 1)
