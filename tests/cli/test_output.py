"""What the command line writes, and where."""

import errno
import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
from command import astray as command
from command import environment, words
from scripted import run_scripted

import astray

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", ["generate chain -n 50", "run chain --model sim:horizon=1 --dry-run"])
def test_output_that_does_not_fit_is_an_error(arguments, unbuffered):
    with Path("out").open("wb") as file:
        done = subprocess.run(
            words(*arguments.split()),
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            env=environment() | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    [message] = done.stderr.splitlines()
    assert done.returncode == 1
    assert os.strerror(errno.EFBIG) in message
    assert "incomplete" in message


def test_control_characters_do_not_reach_the_terminal():
    steering = "\x1b]0;x\x07\x9b2J\r"
    results = run_scripted(Path("run"), model=f"model{steering}") / "results.jsonl"
    first, second, *rest = map(json.loads, results.read_text().splitlines())
    first["replies"][0]["error"], second[steering] = steering, 1
    results.write_text("".join(json.dumps(line) + "\n" for line in (first, second, *rest)))
    done = subprocess.run(words("report", "run"), capture_output=True, env=environment())
    shown = (done.stdout + done.stderr).decode() + command("report", steering).stderr
    assert shown.count("\\x1b]0;x\\x07") >= 5
    assert not set(shown) & set("\x1b\x07\x9b\r")


@pytest.mark.parametrize("link", ["figures", "paper", "paper/appendix", "paper/appendix/tables"])
def test_nothing_is_written_through_a_link(link):
    astray.report(run_scripted(Path("run"), n=1)).export()
    Path("run", link).rename("moved")
    Path("elsewhere").mkdir()
    Path("run", link).symlink_to(Path("elsewhere").resolve())
    with pytest.raises(astray.UsageError, match="link out of"):
        astray.report("run").export()
    assert not list(Path("elsewhere").iterdir())


def test_a_linked_page_is_replaced_and_stale_files_go():
    astray.report(run_scripted(Path("run"), n=1)).html.unlink()
    Path("mine").write_text("mine")
    dead = subprocess.Popen(["true"])
    dead.wait()
    for name in ("report.html", f".report.html.{os.getpid()}.astray-tmp"):
        Path("run", name).symlink_to(Path("mine").resolve())
    live = Path(f"run/figures/.b.png.{os.getppid()}.astray-tmp")
    for path in (
        Path(f"run/.report.html.{dead.pid}.astray-tmp"),
        live.with_name(f".a.png.{dead.pid}.astray-tmp"),
        live,
    ):
        path.touch()
    astray.report("run")
    assert Path("mine").read_text() == "mine"
    assert list(Path("run").rglob("*.astray-tmp")) == [live]


def test_a_read_only_folder_gets_the_advice_to_give_another(monkeypatch):
    run_scripted(Path("run"), n=1)

    def refuse(*_, **__):  # The tests may run as root, whom no permission stops.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(astray.AstrayError, match="with --out"):
        astray.report("run")
