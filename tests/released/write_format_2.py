"""Writes 5897303.tar.xz. Only a clean checkout of that release may do so:

    cd tests && OMP_NUM_THREADS=1 PYTHONPATH=/path/to/checkout/src python -m released.write_format_2

The archive holds the folders that the release wrote, and in `expected/` what it reported of each.
`expected/commands.json` has the call that made each folder, and `expected/requests.json` what each model was sent.
"""

import contextlib
import logging
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from loopback import clear_services
from released import reading
from released.write_fixtures import (
    FILES,
    LOCAL,
    MIXED,
    NEAR,
    SIM,
    SMALL,
    SOFT,
    StopAtCheckpoint,
    keep,
    keep_figures,
    pack,
    require_release,
)
from tiny_models import save_tiny_model

import astray
from astray.runs.results import ResultLog

SWEEP = {"experiment": "horizon", "n": 3, "max_distance": 2}
"""With that release's default cues and sides."""
SEARCH = {"model": SIM, "conditions": "overlap", "max_distance": 4, "precision": 0.5}
REMOTE = {"model": "openai:mock", "base_url": f"http://127.0.0.1:{reading.FORMAT_2_PORT}", "price": "1,2"}
RUNS = {
    "horizon": SWEEP | {"model": SOFT, "seed": 3},
    "sides": NEAR | {"model": f"soft={SOFT}", "cue_on": "wrong,right", "history": "0,1", "distances": "2,3"},
    "first-step": NEAR | {"model": MIXED, "protocol": "ask", "history": 0, "domain": "apples,apples-de"},
    "continue": SMALL | {"experiment": "stepwise", "model": MIXED, "protocol": "continue"},
    "crowded": SMALL | {"experiment": "crowded", "model": MIXED, "protocol": "ask", "shots": "none"},
    "chain": SMALL | {"experiment": "chain", "model": MIXED, "n": 4},
    "data": {"experiment": "gsm8k", "model": SIM, "data": "words.jsonl", "conditions": "overlap"},
    "study": SWEEP | {"model": [SIM, SOFT]},
    "shard-1": SWEEP | {"model": MIXED, "n": 4, "shard": "1/2"},
    "shard-2": SWEEP | {"model": MIXED, "n": 4, "shard": "2/2"},
    "remote": NEAR | REMOTE | {"protocol": "ask", "history": 0, "max_cost": 3},
    "explain": LOCAL | {"model": "hf:tiny"},
}
"""Each is kept in its default folder."""
TRAINING = {"model": "hf:tiny", "steps": 2, "save_every": 1, "contexts": 1, "device": "cpu"}


@contextlib.contextmanager
def stopped_after(count):
    """Ctrl-C comes when this many results are saved."""
    append, saved = ResultLog.append, []

    def appending(self, result):
        append(self, result)
        saved.append(result)
        if len(saved) == count:
            raise KeyboardInterrupt

    with mock.patch.object(ResultLog, "append", appending), pytest.raises(KeyboardInterrupt):
        yield


def write_training():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
    save_tiny_model("tiny", head_dim=4, tie_word_embeddings=True, **sizes)
    logger = logging.getLogger("astray")
    logger.setLevel(logging.INFO)
    logger.addHandler(stop := StopAtCheckpoint())
    with pytest.raises(KeyboardInterrupt):
        astray.train(out="half-trained", progress=False, **TRAINING)
    logger.removeHandler(stop)
    shutil.copytree("half-trained", "trained")
    astray.train(out="trained", progress=False, **TRAINING)


def write_all():
    Path("expected").mkdir()
    Path("words.jsonl").write_text(FILES["words.jsonl"])
    write_training()
    commands, requests = {}, {}
    for name, options in RUNS.items():
        with reading.simulated_requests() as requests[name]:
            report = astray.run(**options, progress=False)
        if name == "explain":
            report = astray.explain(report.html.parent, device="cpu", progress=False)
        commands[name] = {"options": options, "folder": report.html.parent.as_posix()}
        keep_figures(name, report)
    measured = astray.measure(**SEARCH, progress=False)
    commands["measure"] = {"options": SEARCH, "folder": measured.html.parent.as_posix()}
    keep_figures("measure", measured)
    shards = [commands[name]["folder"] for name in ("shard-1", "shard-2")]
    keep_figures("merged", astray.merge(*shards, out="merged"))
    for name in ("horizon", "study"):
        with stopped_after(1):
            astray.run(**RUNS[name], out=f"stopped-{name}", progress=False)
    with stopped_after(3):
        astray.measure(**SEARCH, out="stopped-measure", progress=False)
    keep("commands", commands | {"training": {"options": TRAINING}})
    keep("requests", requests)
    return [one["folder"] for one in commands.values()] + [path.name for path in Path().glob("stopped-*")]


def main():
    require_release(reading.FORMAT_2_RELEASE)
    with (
        tempfile.TemporaryDirectory() as scratch,
        pytest.MonkeyPatch.context() as patch,
        reading.FixedLoopback(reading.service, reading.FORMAT_2_PORT),
    ):
        clear_services(patch)
        patch.setenv("OPENAI_API_KEY", "key-for-loopback")
        patch.chdir(scratch)
        pack(write_all(), reading.FORMAT_2_ARCHIVE)


if __name__ == "__main__":
    main()
