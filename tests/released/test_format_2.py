"""The folders of release 5897303 open and finish, and are never mixed with today's problems. See write_format_2.py."""

import shutil
from pathlib import Path

import pytest
from released.reading import (
    cut,
    differences,
    figures_of,
    keys_in,
    lines_in,
    saved,
    simulated_requests,
    trials_in,
)
from simulated_service import trials

import astray
from astray.runs.manifest import load_manifest

FIXED = ("horizon", "sides", "first-step", "continue", "crowded", "chain", "data", "study", "shard-1")
ROUNDING = 1e-3

pytestmark = pytest.mark.usefixtures("format_2", "no_pages")


def stored(folder):
    """The bytes of every problem and reply in a folder."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*.jsonl")}


def unnamed(figures):
    """Without the name of the folder, which each observation has."""
    return figures | {"observations": [row | {"run": None} for row in figures["observations"]]}


def run(command, **more):
    return astray.run(**command["options"] | more, progress=False)


@pytest.mark.parametrize("name", [*FIXED, "measure", "remote", "explain"])
def test_a_folder_opens_with_the_same_figures(name, format_2):
    assert differences(figures_of(astray.report(format_2[name]["folder"])), saved(name)) == []


@pytest.mark.parametrize("name", FIXED)
def test_its_folder_alone_finishes_a_run_with_the_requests_of_the_release(name, format_2):
    folder = Path(format_2[name]["folder"])
    Path("words.jsonl").unlink()
    keys, whole = keys_in(folder), {results: trials_in(results) for results in folder.rglob("results.jsonl")}
    kept = {results: cut(results) for results in whole}

    with simulated_requests() as sent:
        astray.run(out=folder, progress=False)

    assert sent
    assert set(sent) <= set(saved("requests")[name])
    assert keys_in(folder) == keys
    for results, asked in whole.items():
        assert results.read_bytes().startswith(kept[results])
        assert trials_in(results) == asked


@pytest.mark.parametrize("name", ["horizon", "study"])
def test_the_old_command_finishes_a_stopped_run_though_its_defaults_have_changed(name, format_2):
    """In the study, the second model has not begun, and gets the problems of the first."""
    finished = run(format_2[name], out=f"stopped-{name}")
    stopped, whole = Path(f"stopped-{name}"), Path(format_2[name]["folder"])
    for problems in whole.rglob("problems.jsonl"):
        assert (stopped / problems.relative_to(whole)).read_bytes() == problems.read_bytes()
    assert differences(unnamed(figures_of(finished)), unnamed(saved(name))) == []


def test_an_old_study_cannot_name_a_model_that_has_not_begun():
    with pytest.raises(astray.UsageError, match="each --model"):
        astray.run(out="stopped-study")


def test_workers_get_the_stored_problems(format_2):
    finished = astray.run(out="stopped-horizon", workers=1, progress=False)
    assert differences(unnamed(figures_of(finished)), unnamed(saved("horizon"))) == []


def test_a_remote_run_finishes_at_its_address_and_price_and_in_its_words(format_2, server):
    results = Path(folder := format_2["remote"]["folder"], "results.jsonl")
    whole, kept = trials_in(results), cut(results)
    assert astray.run(out=folder, progress=False).complete
    assert trials_in(results) == whole
    assert trials(server)
    assert all("Answer:\\nWrite only the first step." in sent for sent in trials(server))
    for line in lines_in(results)[kept.count(b"\n") :]:
        assert line["spent"]["dollars"] > 0


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("horizon", {"n": 4}),
        ("horizon", {"cue_on": "wrong,right"}),
        ("horizon", {"history": "1,2"}),
        ("study", {"n": 4}),
        ("first-step", {"n": 3}),
        ("continue", {"n": 3}),
    ],
)
def test_a_run_that_would_need_new_problems_is_refused_in_one_line(name, more, format_2):
    before = stored(folder := format_2[name]["folder"])
    with pytest.raises(astray.UsageError, match=r"\A.*cannot grow.*--out.*\Z"):
        astray.run(out=folder, **more)
    assert stored(folder) == before


def test_a_run_of_the_paper_still_grows(format_2):
    grown = astray.run(out=format_2["chain"]["folder"], n=6, progress=False)
    assert [cell["n"] for cell in grown.cells] == [6, 6]


def test_a_finished_search_reports_and_asks_nothing(format_2):
    before = stored(folder := format_2["measure"]["folder"])
    with simulated_requests() as sent:
        reports = [astray.measure(**format_2["measure"]["options"]), astray.run(out=folder)]
    assert (sent, stored(folder)) == ([], before)
    for report in reports:
        assert report.html.parent == Path(folder)
        assert differences(figures_of(report), saved("measure")) == []


def test_a_search_cannot_go_on(format_2):
    for more in ({"out": "stopped-measure"}, {"out": format_2["measure"]["folder"], "precision": 0.2}):
        before = stored(more["out"])
        with pytest.raises(astray.UsageError, match=r"\A.*cannot go on.*--out.*\Z"):
            astray.measure(**more)
        assert stored(more["out"]) == before


def test_a_default_folder_that_cannot_go_on_gives_way_to_a_new_one(format_2, caplog):
    shutil.rmtree(old := format_2["measure"]["folder"])
    before = stored(Path("stopped-measure").rename(old))
    first = astray.measure(**format_2["measure"]["options"], progress=False)
    assert first.complete
    assert f"A new run starts in {first.html.parent}" in caplog.text
    assert stored(old) == before
    with simulated_requests() as sent:
        assert astray.measure(**format_2["measure"]["options"]).html == first.html
    assert sent == []


def test_an_unfinished_run_under_other_defaults_is_named(format_2, caplog):
    cut(Path(old := format_2["horizon"]["folder"], "results.jsonl"))
    assert run(format_2["horizon"]).html.parent != Path(old)
    assert f"--out {old}" in caplog.text


@pytest.mark.parametrize("name", ["sides", "first-step", "continue", "crowded"])
def test_old_replies_are_not_reused_for_new_requests(name, format_2):
    with simulated_requests() as beside_the_old:
        run(format_2[name], n=3)
    with simulated_requests() as alone:
        run(format_2[name], n=3, out="alone")
    assert beside_the_old == alone


def test_old_shards_merge_only_with_old_ones(format_2):
    first, second = (format_2[name]["folder"] for name in ("shard-1", "shard-2"))
    assert differences(figures_of(astray.merge(first, second, out="merged")), saved("merged")) == []
    run(format_2["shard-2"], conditions="overlap,position,negative", cue_on="wrong", out="new")
    with pytest.raises(astray.UsageError, match="other problems or prompts"):
        astray.merge(first, "new", out="mixed")


def test_one_old_shard_is_finished_as_a_whole_run(format_2):
    astray.merge(format_2["shard-1"]["folder"], out="whole")
    finished = astray.run(out="whole", progress=False)
    assert differences(unnamed(figures_of(finished)), unnamed(saved("merged"))) == []


@pytest.mark.parametrize("wording", [{}, {"history": 2}])
def test_old_problems_are_not_paired_with_new_ones(wording, format_2):
    run(format_2["horizon"], model="sim:horizon=1", out="new", **wording)
    both = astray.report(format_2["horizon"]["folder"], "new", out="both")
    assert [one for one in both.comparisons if one["difference"]] == []


def test_a_run_is_explained_from_its_stored_problems(format_2):
    shutil.rmtree(Path(folder := format_2["explain"]["folder"], "explain"))
    explained = astray.explain(folder, device="cpu", progress=False)
    assert differences(figures_of(explained), saved("explain"), ROUNDING) == []


def test_weights_that_were_hashed_by_samples_get_a_plain_answer(format_2, monkeypatch):
    """Weights that large would not fit the archive. Their whole hash differs from the stored one, as this does."""
    monkeypatch.setattr("astray.models.hf.source.fingerprint", lambda folder: "sha256:" + "0" * 40)
    folder = format_2["explain"]["folder"]
    assert astray.report(folder).complete
    with pytest.raises(astray.UsageError, match=r"\A.*only by samples.*--out.*\Z"):
        astray.run(out=folder)


def test_its_folder_alone_finishes_a_training_and_says_that_the_problems_are_new(caplog):
    first, last = astray.train(None, "half-trained", device="cpu", progress=False)
    assert (first / "model.safetensors").stat().st_mtime == 0
    assert last.name == "step-00002"
    assert lines_in("half-trained/log.jsonl")[0] == lines_in("trained/log.jsonl")[0]
    assert "after 1 get today's problems" in caplog.text


@pytest.mark.parametrize(("name", "matched"), [("horizon", False), ("measure", False), ("new", True)])
def test_a_folder_tells_whether_its_overlap_is_matched(name, matched, format_2):
    run(format_2["horizon"], out="new")
    astray.run(out="stopped-horizon", progress=False)
    folder = {"horizon": "stopped-horizon", "measure": format_2["measure"]["folder"]}.get(name, name)
    assert [plan.matched_overlap for plan in load_manifest(Path(folder)).plans] == [matched]
