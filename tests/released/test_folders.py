"""The folders of release c4045e9 open, resume and merge. See write_fixtures.py."""

import shutil
from pathlib import Path

import pytest
from released.reading import (
    cut,
    differences,
    expected,
    figures_of,
    keys_in,
    lines_in,
    saved,
    trees_in,
    trials_in,
)
from simulated_service import trials

import astray

FOLDERS, COMMANDS, TRAINING = (expected()[key] for key in ("folders", "commands", "training"))
RESUMABLE = [name for name in FOLDERS if name in COMMANDS]
SWEEPS = ["quick", *(name for name, one in COMMANDS.items() if one["options"].get("experiment") == "horizon")]
"""Their commands have other default sides and problems today, and so another default folder."""
ROUNDING = 1e-3
"""How far a real model's figures may differ between processors."""


def run(name, request, **more):
    options = COMMANDS[name]["options"]
    if "base_url" in options:
        request.getfixturevalue("server")
    return astray.run(**options, **more, progress=False)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_opens_with_the_same_figures(name, opened):
    assert differences(figures_of(opened(name)), saved(name)) == []


def test_a_scored_run_keeps_its_trees_without_its_plugin(opened):
    with pytest.raises(astray.UsageError, match="kites"):
        list(astray.generate("chain", n=1, domain="kites"))
    trees = saved("trees")
    assert all(any(node["parent"] is not None for node in nodes) for nodes in trees.values())
    assert differences(trees_in(opened("plugin").html), trees) == []


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("name", RESUMABLE)
def test_an_unfinished_run_resumes_and_asks_only_the_rest(name, request):
    folder = Path(FOLDERS[name])
    whole = {results: trials_in(results) for results in folder.rglob("results.jsonl")}
    kept = {results: cut(results) for results in whole}

    assert all(kept.values())

    resumed = run(name, request, out=folder if name in SWEEPS else None)

    assert resumed.html.parent == folder
    assert keys_in(folder) == COMMANDS[name]["keys"]
    for results, asked in whole.items():
        assert results.read_bytes().startswith(kept[results])
        assert trials_in(results) == asked
    figures = saved(name)
    if "base_url" in COMMANDS[name]["options"]:
        [(results, old)] = kept.items()
        rest = sum(len(line["replies"]) for line in lines_in(results)[old.count(b"\n") :])
        assert 0 < rest < whole[results].total()
        assert len(trials(request.getfixturevalue("server"))) == rest
        del figures["usage"]  # The probes are paid for again.
    assert differences(figures_of(resumed), figures, ROUNDING) == []


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in SWEEPS])
def test_a_command_keeps_its_default_folder(name, request):
    shutil.rmtree("runs")
    folder = run(name, request).html.parent
    assert folder.as_posix() == COMMANDS[name]["folder"]


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize(("old", "new"), [("shard-1", "shard-2"), ("shard-2", "shard-1")])
def test_an_old_shard_merges_with_a_new_one(old, new):
    shutil.rmtree("merged")
    astray.run(**COMMANDS[new]["options"], out="new", progress=False)
    merged = astray.merge(FOLDERS[old], "new", out="merged")
    assert differences(figures_of(merged), saved("merged")) == []


@pytest.mark.usefixtures("unpacked")
def test_an_unfinished_explanation_resumes():
    kept, lost = sorted(Path(FOLDERS["explain"], "explain").iterdir())
    lost.unlink()
    explained = astray.explain(FOLDERS["explain"], device="cpu", progress=False)
    assert kept.stat().st_mtime == 0  # As it came from the archive.
    figures = figures_of(explained)
    figures["mechanisms"] = [
        one for one in figures["mechanisms"] if one["measure"] != "ancestors"
    ]  # A newer measure.
    assert differences(figures, saved("explain"), ROUNDING) == []


@pytest.mark.usefixtures("unpacked")
def test_an_inspect_log_is_graded_into_its_old_folder():
    graded = astray.grade("stepwise.eval").report()
    assert graded.html.parent == Path(FOLDERS["inspect"])
    assert differences(figures_of(graded), saved("inspect")) == []


@pytest.mark.usefixtures("unpacked")
def test_an_unfinished_training_goes_on_from_its_folder_and_says_that_the_problems_are_new(caplog):
    first, last = astray.train(None, "half-trained", device="cpu", progress=False)
    assert (first.name, last.name) == ("step-00001", "step-00002")
    assert (first / "model.safetensors").stat().st_mtime == 0
    assert lines_in("half-trained/log.jsonl")[0] == lines_in("trained/log.jsonl")[0]
    assert "after 1 get today's problems" in caplog.text


@pytest.mark.usefixtures("unpacked")
def test_a_finished_training_is_left_as_it_is():
    checkpoints = astray.train(out="trained", progress=False, **TRAINING)
    assert checkpoints == [Path("trained/step-00001"), Path("trained/step-00002")]
    assert {path.stat().st_mtime for path in Path("trained").rglob("model.safetensors")} == {0}
