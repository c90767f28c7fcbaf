"""Whole runs against a real llama-server and a real Ollama, beside the same runs in transformers."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from chat_templates import real_template
from gguf_conversion import MODEL
from llama_server import free_port, serving, serving_with_ollama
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


def test_a_prefill_that_the_messages_route_repeats_is_removed(llama_server, tmp_path):
    _, saved = replies(tmp_path, model="anthropic:smol", base_url=f"{llama_server}/v1", protocol="continue")
    assert len(saved) == 4
    assert all(one["finish_reason"] in ("stop", "length") and one["text"].strip() for one in saved.values())
    assert sum(" than " in one["text"] for one in saved.values()) >= 2


def test_a_reply_that_the_responses_route_cuts_is_marked(llama_server, tmp_path):
    served = {"model": "openai:gpt-5-smol", "base_url": f"{llama_server}/v1", "price": "0,0"}
    _, saved = replies(tmp_path, protocol="ask", **served)
    assert all("max_output_tokens" in one["sent"] and one["text"] for one in saved.values())
    assert "length" in {one["finish_reason"] for one in saved.values()}


def test_a_real_server_takes_the_tools_and_its_calls_are_read(smol_gguf, llama_server, tmp_path):
    """This small model was never taught to call tools, so it gets Qwen's template, the server's grammar,
    and a push toward the token that ends its turn."""
    options = {"model": "llamacpp:smol", "domain": "tools", "n": 1, "conditions": "base", "distances": "1"}
    options |= {"history": 0, "max_distance": 2}
    with pytest.raises(astray.UsageError, match="cannot call tools"):
        astray.run("horizon", base_url=llama_server, out=tmp_path / "refused", max_tokens=4, **options)
    options["extra_body"] = {
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "logit_bias": [[2, 100]],
    }
    options["max_tokens"] = 80
    with serving(smol_gguf, "--chat-template-file", real_template("qwen3_coder")) as url:
        report = astray.run("horizon", base_url=url, out=tmp_path / "run", **options)
    lines = map(json.loads, (tmp_path / "run" / "results.jsonl").read_text().splitlines())
    calls = [call for line in lines for reply in line["replies"] for call in reply["turns"][0]["calls"]]
    assert len(calls) == sum(report.cells[0]["calls"].values()) == 2
    assert all(call["name"].startswith("get_") and json.loads(call["arguments"]) for call in calls)


def test_ollama_gives_whole_steps(smol_gguf, tmp_path):
    with serving_with_ollama(smol_gguf, "smol") as url:
        protocol, saved = replies(tmp_path / "a", model="ollama:smol", base_url=url, reasoning_effort="none")
        _, asked = replies(tmp_path / "b", model="ollama:smol", base_url=url, protocol="ask")
    assert (protocol in ("continue", "ask"), len(saved), len(asked)) == (True, 4, 4)
    for reply in (*saved.values(), *asked.values()):
        assert (reply.get("error"), reply["served"], reply["thinking_tokens"]) == (None, "smol", 0)
        assert reply["text"].strip()
        assert reply["finish_reason"] in ("stop", "length")


def test_scoring_on_the_default_slots_reads_little_more_than_on_one(smol_gguf, tmp_path):
    def tokens_read(name, *options):
        with serving(smol_gguf, "--metrics", *options) as url:
            replies(tmp_path / name, model="llamacpp:smol", base_url=url)
            metrics = httpx2.get(f"{url}/metrics", trust_env=False).text
        return float(metrics.split("\nllamacpp:prompt_tokens_total ")[1].split()[0])

    assert 0 < tokens_read("default") <= 1.5 * tokens_read("one", "-np", 1)


def test_a_restart_of_the_server_loses_no_trial(smol_gguf, tmp_path):
    port, options = free_port(), {"model": "llamacpp:smol", "protocol": "ask", "concurrency": 1}
    results = tmp_path / "broken" / "results.jsonl"
    with ThreadPoolExecutor() as pool:
        with serving(smol_gguf, port=port) as url:
            running = pool.submit(replies, results.parent, base_url=url, **options)
            while not (running.done() or results.exists()):
                time.sleep(0.005)
        assert len(results.read_text().splitlines()) < 4
        with serving(smol_gguf, port=port):
            _, saved = running.result()
    assert [bool(one.get("text")) for one in saved.values()] == [True] * 4
    assert '"error"' not in results.read_text()


def test_the_ignored_echo_is_noticed(llama_server, tmp_path):
    with pytest.raises(astray.UsageError, match="cannot serve --protocol score"):
        replies(tmp_path, model="openai:smol", base_url=f"{llama_server}/v1", protocol="score")
