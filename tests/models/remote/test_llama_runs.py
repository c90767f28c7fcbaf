"""Whole runs against a real llama-server, beside the same runs in transformers."""

import json
import math

import pytest
from gguf_conversion import MODEL
from loopback import clear_services

import astray
from astray.models.base import PRUNED_PROBABILITY

SMALL = {"n": 1, "conditions": "base", "shots": "none", "max_distance": 2, "history": 1, "max_tokens": 12}


def replies(folder, **options):
    """The protocol that was used, and each trial's saved reply."""
    report = astray.run("horizon", out=folder, progress=False, **SMALL, **options)
    lines = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return report.cells[0]["protocol"], {one["id"]: one for line in lines for one in line["replies"]}


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    clear_services(monkeypatch)


def test_auto_scores_as_transformers_does(llama_server, tmp_path):
    protocol, served = replies(tmp_path / "served", model="llamacpp:smol", base_url=llama_server)
    _, local = replies(tmp_path / "local", model=f"hf:{MODEL}")
    assert (protocol, len(served)) == ("score", 4)
    for name, reply in local.items():
        exact = [at for at, log in enumerate(reply["logprobs"]) if log > math.log(PRUNED_PROBABILITY)]
        for at in (*exact, reply["right"], *reply["distractors"]):
            assert served[name]["logprobs"][at] == pytest.approx(reply["logprobs"][at], abs=0.05)


@pytest.mark.parametrize("protocol", ["continue", "ask"])
def test_written_steps_are_those_of_transformers(llama_server, tmp_path, protocol):
    def texts(model, **options):
        _, saved = replies(tmp_path / model[:2], model=model, protocol=protocol, **options)
        return {name: reply["text"].strip() for name, reply in saved.items()}

    local = texts(f"hf:{MODEL}")
    assert all(local.values())
    assert texts("llamacpp:smol", base_url=llama_server) == local
    assert texts("openai:smol", base_url=f"{llama_server}/v1") == local


def test_the_ignored_echo_is_noticed(llama_server, tmp_path):
    with pytest.raises(astray.UsageError, match="cannot serve --protocol score"):
        replies(tmp_path, model="openai:smol", base_url=f"{llama_server}/v1", protocol="score")
