"""Whole runs of a tiny random model, stopped in the ways that real runs are."""

import signal
import subprocess
import time

import pytest
import torch
from command import environment, words
from tiny_models import save_tiny_model

import astray

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture
def one_thread():
    """Scores are equal bit for bit only with the same number of threads, and the command gets one."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


def start_and_wait_for_a_result(arguments, results):
    # A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(words(*arguments), env=environment(), stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, usual)
    while not (results.exists() and b"\n" in results.read_bytes()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return process


@pytest.mark.usefixtures("one_thread")
def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path):
    model = f"hf:{save_tiny_model(tmp_path / 'model')}"
    options = {"model": model, "n": 20, "shots": "none", "progress": False}
    unbroken = astray.run("stepwise", out=tmp_path / "unbroken", **options)
    assert unbroken.cells[0]["n"] == 20
    expected = (tmp_path / "unbroken" / "results.jsonl").read_bytes()

    broken = tmp_path / "broken"
    arguments = ["run", "stepwise", "--model", model, "-n", 20, "--shots", "none", "--out", broken]
    process = start_and_wait_for_a_result(arguments, broken / "results.jsonl")
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(astray.UsageError, match="Another astray process"):
            astray.run("stepwise", out=broken, **options)
    finally:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        _, message = process.communicate()
    assert process.returncode == 1
    assert "same command" in message
    assert "Traceback" not in message
    assert len((broken / "results.jsonl").read_bytes()) < len(expected)

    assert astray.run("stepwise", out=broken, **options).cells == unbroken.cells
    assert (broken / "results.jsonl").read_bytes() == expected


def test_a_prompt_past_the_window_is_refused_and_leaves_no_folder(tmp_path):
    model = save_tiny_model(tmp_path / "model", window=128)
    with pytest.raises(astray.UsageError, match="128"):
        astray.run("stepwise", model=f"hf:{model}", out=tmp_path / "run", progress=False)
    assert not (tmp_path / "run").exists()
