"""Whole runs of a tiny random model, stopped in the ways that real runs are."""

import json
import signal
import subprocess
import time

from command import astray, environment, words
from tiny_models import save_tiny_model


def start_and_wait_for_a_result(arguments, results):
    def lines():
        return results.read_bytes().count(b"\n") if results.exists() else 0

    before = lines()
    # A shell starts its background jobs deaf to Ctrl-C, and their children inherit that.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(words(*arguments), env=environment(), stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, usual)
    while lines() == before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return process


def test_killed_and_interrupted_runs_end_like_an_unbroken_one(tmp_path):
    model = save_tiny_model(tmp_path / "model")
    arguments = ["run", "stepwise", "--model", f"hf:{model}", "-n", 20, "--shots", "none", "--json", "--out"]
    unbroken = astray(*arguments, tmp_path / "unbroken")
    assert json.loads(unbroken.stdout)["cells"][0]["n"] == 20

    arguments.append(tmp_path / "broken")
    results = tmp_path / "broken" / "results.jsonl"
    process = start_and_wait_for_a_result(arguments, results)
    process.send_signal(signal.SIGSTOP)
    second = astray(*arguments)
    process.kill()
    process.communicate()
    assert (second.returncode, process.returncode) == (2, -signal.SIGKILL)
    assert "Another astray process" in second.stderr

    process = start_and_wait_for_a_result(arguments, results)
    process.send_signal(signal.SIGINT)
    _, message = process.communicate()
    assert process.returncode == 1
    assert "Run the same command again" in message
    assert "Traceback" not in message

    resumed = astray(*arguments)
    assert (resumed.returncode, resumed.stdout) == (0, unbroken.stdout)
    assert results.read_bytes() == (tmp_path / "unbroken" / "results.jsonl").read_bytes()


def test_a_prompt_past_the_window_is_refused_and_leaves_no_folder(tmp_path):
    model = save_tiny_model(tmp_path / "model", window=128)
    done = astray("run", "stepwise", "--model", f"hf:{model}", "--out", tmp_path / "run")
    assert done.returncode == 2
    assert "128" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()
