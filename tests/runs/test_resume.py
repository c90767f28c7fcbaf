import json
import resource
import signal

import pytest
from scripted import Scripted, run_scripted

import astray
from astray.runs.folder import locked
from astray.runs.run import load_run


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return (run_scripted(tmp_path_factory.mktemp("unbroken")) / "results.jsonl").read_bytes()


def test_an_interrupted_run_goes_on_and_asks_nothing_twice(tmp_path, unbroken):
    backends = [Scripted(stop_after=2), Scripted(stop_after=0), Scripted()]
    for backend in backends[:2]:
        with pytest.raises(KeyboardInterrupt):
            run_scripted(tmp_path, backend)
    assert load_run(tmp_path).missing == 4 * 12
    run_scripted(tmp_path, backends[2])
    assert [len(backend.calls) for backend in backends] == [2, 0, 4]
    assert (tmp_path / "results.jsonl").read_bytes() == unbroken


@pytest.mark.parametrize(("cut", "asked"), [(0, 0), (1, 0), (2, 1), (700, 1)])
def test_a_torn_last_line_loses_only_itself(tmp_path, unbroken, cut, asked):
    results = run_scripted(tmp_path) / "results.jsonl"
    results.write_bytes(unbroken[: len(unbroken) - cut])
    assert len(load_run(tmp_path).observations[0]) == 12 * (6 - asked)
    run_scripted(tmp_path, backend := Scripted())
    assert len(backend.calls) == asked
    assert results.read_bytes().splitlines() == unbroken.splitlines()


def test_a_damaged_line_is_named_and_asked_again(tmp_path, unbroken, caplog):
    before = load_run(run_scripted(tmp_path)).observations
    lines = unbroken.splitlines(keepends=True)
    (tmp_path / "results.jsonl").write_bytes(b"".join([lines[0], b"\0\0\0\n", *lines[2:], lines[0]]))
    run_scripted(tmp_path, backend := Scripted())
    assert "Line 2" in caplog.text
    assert len(backend.calls) == 1
    assert load_run(tmp_path).observations == before


@pytest.mark.parametrize("started", [False, True])
def test_a_full_disk_loses_nothing(tmp_path, unbroken, started):
    """A limit on file size makes the kernel cut a write short and then fail, as a full disk does."""
    if started:
        with pytest.raises(KeyboardInterrupt):
            run_scripted(tmp_path, Scripted(stop_after=1))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(unbroken) * 7 // 12, limits[1]))
    try:
        with pytest.raises(astray.AstrayError, match="Free some space"):
            run_scripted(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    run_scripted(tmp_path, backend := Scripted())
    assert len(backend.calls) == (3 if started else 6)
    assert (tmp_path / "results.jsonl").read_bytes() == unbroken


def test_a_kill_between_manifest_and_problems_is_mended(tmp_path):
    problems = run_scripted(tmp_path) / "problems.jsonl"
    before = problems.read_bytes()
    problems.unlink()
    run_scripted(tmp_path)
    assert problems.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"n": 5}, "n is '6' there and '5' here"),
        ({"seed": 1}, "seed"),
        ({"model": "x"}, "model"),
        ({"shots": "none"}, "shots"),
    ],
)
def test_other_settings_are_refused(tmp_path, unbroken, change, named):
    run_scripted(tmp_path)
    with pytest.raises(astray.UsageError, match=named):
        run_scripted(tmp_path, **change)
    assert (tmp_path / "results.jsonl").read_bytes() == unbroken


def test_another_revision_or_prompt_is_refused(tmp_path, monkeypatch):
    run_scripted(tmp_path)
    (newer := Scripted()).identity["revision"] = "2"
    with pytest.raises(astray.UsageError, match="revision"):
        run_scripted(tmp_path, newer)
    monkeypatch.setattr("astray.task.text.forced", lambda problem, fork: ("", "So"))
    with pytest.raises(astray.UsageError, match="other problems or prompts"):
        run_scripted(tmp_path)


def test_a_held_folder_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(astray.UsageError, match="Another astray process"):
        run_scripted(tmp_path)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "problems.jsonl").write_text("mine")
    with pytest.raises(astray.UsageError, match="holds other files"):
        run_scripted(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("problems.jsonl", "mine")]


def test_a_newer_format_is_refused(tmp_path):
    manifest = run_scripted(tmp_path) / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(astray.UsageError, match="Upgrade astray"):
        astray.report(tmp_path)


def test_results_of_another_run_are_refused(tmp_path, unbroken):
    (run_scripted(tmp_path, model="other") / "results.jsonl").write_bytes(unbroken)
    with pytest.raises(astray.UsageError, match="from another run"):
        astray.report(tmp_path)


def test_an_arm_that_has_not_started_makes_the_run_incomplete(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_scripted(tmp_path, Scripted(stop_after=2), n=2, shots="none", domain="apples,natural")
    assert {cell["complete"] for cell in astray.report(tmp_path).cells} == {False}
