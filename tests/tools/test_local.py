"""Tools through a local model's chat template."""

import json
import math

import pytest
import torch
from chat_templates import real_template
from tiny_models import save_tiny_model, tiny_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

import astray
from astray.models.base import Prompt
from astray.models.hf.tokens import Renderer
from astray.tool_use import Tool, ToolCall, Turn

TOOLS = (Tool("get_depot", "Finds it.", "parcel_id"), Tool("get_depot_note", "Finds that.", "parcel_id"))
CALLS = tuple(ToolCall.of(tool.name, {"parcel_id": "K12345"}) for tool in TOOLS)
TEMPLATES = (
    "qwen2_5 qwen3 qwen3_coder qwen3_thinking_2507 smollm3 mistral_nemo mistral_medium_3_5 gemma4 glm4moe"
)
TEMPLATES += " olmo3_instruct lfm2_2_5 nemotron_3_nano deepseekv4_1_flash muse_spark llama3_1 gptoss"


def renderer_of(name):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = real_template(name).read_text()
    return Renderer(tokenizer, "auto")


@pytest.mark.parametrize("name", TEMPLATES.split())
def test_calls_are_read_as_a_real_template_writes_them(name):
    renderer = renderer_of(name)
    calls = CALLS[:1] if name in ("llama3_1", "gptoss") else CALLS  # These write only one in a turn.
    turn = Turn(calls=calls, results=("RESULT",) * len(calls))
    chat = renderer.text(Prompt("", "TASK", tools=TOOLS, turns=(turn,)))
    after_the_task = chat.rpartition("TASK")[2]
    # Gemma names the tool again before its result.
    written = after_the_task.partition("RESULT")[0].partition("<|tool_response>")[0].partition("<|call|>")[0]
    written = written.rpartition("<|eot|>")[0] or written
    assert renderer.call_format.read(written, TOOLS)[1] == calls


def test_a_call_in_the_thinking_is_none_and_a_broken_one_is_kept():
    read = renderer_of("qwen3").call_format.read
    thought = '<think><tool_call>\n{"name": "get_depot", "arguments": {"parcel_id": "K1"}}</think>No.'
    assert read(thought, TOOLS) == (thought, ())
    text, [call] = read('First this. <tool_call>{"name": "get_depot", "argu', TOOLS)
    assert (text, call.name, call.parsed) == ("First this. ", "get_depot", {})


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>{"arguments": {"parcel_id": "K12345"}, "name": "get_depot"}</tool_call>',
        '<tool_call>{"name": "get_depot", "arguments": {"parcel_id": "K12345"}}</tool_call> Then get_depot_note.',
    ],
)
def test_a_call_in_another_order_or_with_prose_after_it_is_one_call(written):
    assert renderer_of("qwen3").call_format.read(written, TOOLS)[1] == CALLS[:1]


@pytest.fixture
def model(tmp_path):
    folder = save_tiny_model(tmp_path / "tiny")
    (folder / "chat_template.jinja").write_text(real_template("qwen2_5").read_text())
    return folder


@pytest.mark.usefixtures("no_pages")
def test_the_tools_of_a_fork_are_scored_exactly(model):
    options = {"domain": "tools", "n": 1, "conditions": "overlap", "max_distance": 2, "history": 0}
    report = astray.run("horizon", model=f"hf:{model}", out="run", **options)
    record = next(one for one in astray.generate("horizon", **options) if one["id"].endswith("d2-b1"))
    [line] = (report.html.parent / "results.jsonl").read_text().splitlines()
    reply = next(
        one for one in json.loads(line)["replies"] if (one["id"], one["condition"]) == (record["id"], "base")
    )

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForCausalLM.from_pretrained(model)
    [preamble] = json.loads((report.html.parent / "run.json").read_text())["plans"][0]["preambles"]
    asked = [{"role": "user", "content": preamble + record["task"]}]
    start = tokenizer.apply_chat_template(asked, record["tools"], tokenize=False, add_generation_prompt=True)

    def log_probability(place):
        name = record["premises"][place]["text"].partition(":")[0]
        ids = tokenizer(
            f'{start}<tool_call>\n{{"name": "{name}", "arguments', add_special_tokens=False
        ).input_ids
        logs = network(torch.tensor([ids])).logits[0, :-1].double().log_softmax(-1)
        return logs[range(len(ids) - 1), ids[1:]].sum().item()

    right, [wrong] = reply["right"], reply["distractors"]
    odds = reply["logprobs"][right] - reply["logprobs"][wrong]
    assert odds == pytest.approx(log_probability(right) - log_probability(wrong), abs=1e-2)
    assert math.isfinite(odds)
    assert sum(report.cells[0]["calls"].values()) == report.cells[0]["n"]


@pytest.mark.usefixtures("no_pages")
def test_a_local_model_that_only_writes_makes_no_call(model):
    options = {"domain": "tools", "n": 1, "conditions": "base", "max_tokens": 4, "distances": "1"}
    [cell] = astray.run("chain", model=f"hf:{model}", **options).cells
    assert cell["truncated"] == 1


def test_a_template_with_no_place_for_tools_is_refused(tmp_path):
    with pytest.raises(astray.UsageError, match="cannot call tools: its chat template has no place"):
        astray.measure(f"hf:{save_tiny_model(tmp_path / 'tiny')}", domain="tools")
