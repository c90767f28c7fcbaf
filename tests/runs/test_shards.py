import json
import logging
import shutil

import pytest
from command import astray as command
from loopback import Loopback, clear_services
from simulated_service import Service

import astray
from astray.backends.base import Spent
from astray.runs.results import Result

RUN = {"experiment": "stepwise", "model": "sim:rational=0.6,heuristic=overlap", "n": 12, "progress": False}

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture
def shards(tmp_path):
    for number in (1, 2, 3):
        assert astray.run(**RUN, shard=f"{number}/3", out=tmp_path / str(number)).missing == 0
    return [tmp_path / name for name in "123"]


def lines(folder):
    return sorted((folder / "results.jsonl").read_bytes().splitlines())


def contents(folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_merged_shards_are_the_whole_run(shards, tmp_path, caplog):
    whole, before = astray.run(**RUN, out=tmp_path / "whole"), contents(shards)
    assert sum(len(lines(shard)) for shard in shards) == 12
    copy, out = shutil.copytree(shards[0], tmp_path / "copy"), tmp_path / "merged"
    for given in ([*shards, copy], [out, *reversed(shards)]):
        merged = astray.merge(*given, out=out)
        assert merged.complete
        assert merged.to_json() == whole.to_json()
        assert lines(out) == lines(tmp_path / "whole")
    assert astray.report(out, shards[0], out=tmp_path / "both").to_json() == whole.to_json()
    assert contents(shards) == before
    assert "another answer" not in caplog.text
    other = Result.model_validate_json(lines(copy)[0])
    other.replies[0].logprobs[0] -= 1
    (copy / "results.jsonl").write_text(other.model_dump_json())
    assert astray.merge(copy, out=out).to_json() == whole.to_json()
    assert "1 of the dropped trials had another answer" in caplog.text


def test_what_is_missing_is_named_and_the_plain_command_fills_it(shards, tmp_path, caplog):
    first, *rest = (shards[0] / "results.jsonl").read_bytes().splitlines(keepends=True)
    (shards[0] / "results.jsonl").write_bytes(b"".join(rest) + first[:50])
    absent = sorted(json.loads(line)["index"] for line in [first, *lines(shards[1])])
    assert not astray.merge(shards[0], shards[2], out=tmp_path / "merged").complete
    assert "Shards not given: 2/3." in caplog.text
    assert "Shard 1/3 is unfinished" in caplog.text
    assert f"(stepwise): {', '.join(map(str, absent))}." in caplog.text
    astray.merge(shards[0], out=tmp_path / "merged")
    assert "Shards not given this time: 2/3, 3/3." in caplog.text
    assert astray.run(**RUN, out=tmp_path / "merged").complete
    astray.run(**RUN, shard="1/3", out=shards[0])
    assert lines(tmp_path / "merged") == sorted(line for shard in shards for line in lines(shard))


def test_a_shard_says_what_it_is_and_has_a_folder_of_its_own(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "astray")
    first, second = (astray.run(**RUN, shard=shard) for shard in ("1/2", (2, 2)))
    assert first.html != second.html
    assert "only shard 2/2" in str(second)
    assert {(cell["shard"], cell["complete"]) for cell in second.cells} == {("2/2", False)}
    pattern, _, out = caplog.messages[-1].split("astray merge ")[1].split()
    merged = astray.merge(*tmp_path.glob(pattern), out=out)
    assert merged.complete
    assert astray.run(**RUN).html == merged.html


def test_other_runs_are_refused_and_nothing_is_written(shards, tmp_path):
    astray.run(**RUN, seed=1, shard="3/3", out=tmp_path / "other")
    before, new = contents([tmp_path]), tmp_path / "new"
    for given, out, words in [
        ([shards[0], tmp_path / "other"], new, "seed is '0' there and '1' here"),
        ([shards[0], tmp_path / "nowhere"], new, "not a run folder"),
        (shards, shards[0], "is shard 1/3"),
        (shards, shards[0] / "inside", "lies inside"),
    ]:
        with pytest.raises(astray.UsageError, match=words):
            astray.merge(*given, out=out)
    for shard in ("2/3", "1/4", "1/1"):
        with pytest.raises(astray.UsageError, match="holds shard 1/3"):
            astray.run(**RUN, shard=shard, out=shards[0])
    assert contents([tmp_path]) == before


@pytest.mark.parametrize("shard", ["0/3", "4/3", "1", "1/0", "a/b", "-1/2", "", 2])
def test_a_bad_shard_is_refused(shard):
    with pytest.raises(astray.UsageError, match="I from 1 to N"):
        astray.run(**RUN, shard=shard)


def test_an_answer_replaces_a_failure_and_each_payment_counts_once(shards, tmp_path):
    failed = Result.model_validate_json(lines(shards[1])[0])
    failed.replies = [failed.replies[0].model_copy(update={"error": "down", "logprobs": None})]
    probe = Result(run=failed.run, arm=0, index=0, replies=[], spent=Spent(requests=1, dollars=0.5))
    for shard, extra in zip(shards, ([failed, probe], [probe], [probe, failed]), strict=True):
        with (shard / "results.jsonl").open("a") as file:
            file.writelines(f"{one.model_dump_json()}\n" for one in extra)
    for _ in range(2):
        merged = astray.merge(*shards, out=tmp_path / "merged")
        assert (merged.complete, merged.usage["dollars"]) == (True, 1.5)


def test_shards_of_a_study_merge(tmp_path, caplog):
    study = tmp_path / "study.toml"
    study.write_text('models = ["sim:horizon=1", "sim:horizon=3"]\nexperiments = ["chain"]\nn = 4')
    shards, out = [tmp_path / name for name in "12"], tmp_path / "merged"
    for number, shard in enumerate(shards, 1):
        astray.run(study, shard=(number, 2), out=shard)
    assert not astray.merge(shards[0], out=out).complete
    assert caplog.text.count("Shards not given: 2/2.") == 2
    merged = astray.merge(*shards, out=out)
    assert merged.complete
    assert merged.cells == astray.run(study, out=tmp_path / "whole").cells
    with pytest.raises(astray.UsageError, match="is a study"):
        astray.merge(shards[0], next(shards[1].glob("sim*")), out=out)
    with pytest.raises(astray.UsageError, match="is a file"):
        astray.merge(*shards, out=study)
    listed = json.loads((out / "study.json").read_text())
    (out / "study.json").write_text(json.dumps(listed | {"runs": [*listed["runs"], "unstarted"]}))
    assert not astray.merge(*shards, out=out).complete


def test_exit_codes_of_a_shard_without_work_and_of_a_merge_with_gaps(tmp_path):
    shard = command("run", "chain", "--model", "sim:horizon=2", "-n", 1, "--shard", "2/2", cwd=tmp_path)
    assert shard.returncode == 0, shard.stderr
    assert "astray merge" in shard.stderr
    merged = command("merge", *tmp_path.glob("runs/*"), "--out", "all", cwd=tmp_path)
    assert merged.returncode == 1
    assert "Shards not given: 1/2." in merged.stderr


def test_shards_of_a_remote_model_merge(tmp_path, monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789abcdef")
    with Loopback(Service()) as server:
        run = RUN | {"model": "openai:mock", "base_url": server.url, "n": 2, "conditions": "overlap"}
        parts = [astray.run(**run, shard=(number, 2), out=tmp_path / str(number)) for number in (1, 2)]
        whole = astray.run(**run, out=tmp_path / "whole")
    merged = astray.merge(tmp_path / "1", tmp_path / "2", out=tmp_path / "merged")
    assert merged.to_json() == whole.to_json()
    assert merged.usage["requests"] == sum(part.usage["requests"] for part in parts)


def test_a_shard_keeps_its_problems_from_release_to_release(tmp_path):
    astray.run("chain", model="sim:horizon=2", n=100, shard="2/10", out=tmp_path, progress=False)
    assert sorted(json.loads(line)["index"] for line in lines(tmp_path)) == [80, 85, 90, 95]
