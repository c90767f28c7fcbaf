"""Folders that astray 0.1.0 wrote before it had shards. Never write the archive again with newer code."""

import tarfile
from pathlib import Path

import pytest

import astray

RUN = {"model": "sim:rational=0.6,heuristic=overlap", "n": 2, "conditions": "overlap", "progress": False}
RATIOS = {"stepwise": [0, 1, 0, 1, 0, 0], "chain": [0.5, 0.5]}
"""As that version reported them."""


@pytest.mark.parametrize("experiment", RATIOS)
def test_an_old_folder_opens_resumes_and_merges(experiment, tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    whole = astray.report(old := tmp_path / experiment)
    assert whole.complete
    assert [cell["ratio"] for cell in whole.cells] == RATIOS[experiment]

    first, second = (results := old / "results.jsonl").read_bytes().splitlines(keepends=True)
    results.write_bytes(first + second[:50])
    assert not astray.report(old).complete
    assert astray.run(experiment, **RUN, out=old).to_json() == whole.to_json()
    assert len(results.read_bytes().splitlines()) == 2
    assert astray.merge(old, out=tmp_path / "merged").to_json() == whole.to_json()
