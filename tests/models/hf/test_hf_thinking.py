"""Thinking is off unless an effort is given. The templates are small imitations of the real ones."""

import pytest
from tiny_models import save_tiny_model, tiny_tokenizer

import astray
from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import generation as decoding
from astray.models.hf import open_hf, tokens
from astray.models.hf.generation import ReplyBuilder
from astray.models.hf.tokens import Renderer


def template(finished="", generation=""):
    """What follows the reply's header in a finished turn, and in the generation prompt."""
    return (
        "{% for turn in messages %}{% if turn.role == 'user' %}<|user|>{{ turn.content }}"
        f"{{% else %}}<|assistant|>{finished}{{{{ turn.content }}}}</s>{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}<|assistant|>{generation}{{% endif %}}"
    )


def switch(on, off):
    return f"{{% if enable_thinking %}}{{{{ {on!r} }}}}{{% else %}}{{{{ {off!r} }}}}{{% endif %}}"


EMPTY, CHANNEL = "<think>\n\n</think>\n\n", "<|channel>thought\n<channel|>"
FINAL = "<|channel|>final<|message|>"
CHANGED = {
    "gemma-4": (template(generation=switch("", CHANNEL)), CHANNEL),
    "r1-distill": (template(generation="<think>\n"), EMPTY),
    "olmo-3-think": (template(generation="<think>"), "<think>\n</think>\n\n"),
    "always-empty": (template(generation="<think></think>"), "<think></think>"),
    "unknown-tags": (template(generation=switch("<plan>", "<plan></plan>")), "<plan></plan>"),
    "diverging": (template("</think>", "<think>\n"), EMPTY),
}
AS_RELEASED = {
    "no-thinking": (template(), ""),
    "mistral": (template(finished=" "), " "),
    "a-lead-in-without-thinking": (template(generation="Answer:"), ""),
    "no-generation-prompt": (template(generation="{{ raise_exception('no tools') }}"), ""),
    "gemma-4-small": (switch("<|think|>", "") + template(), ""),
    "qwen3": (template(EMPTY, switch("", EMPTY)), EMPTY),
    "qwen3-thinking": (template(EMPTY, "<think>\n"), EMPTY),
    "glm-4.5": (template("<think></think>\n", switch("", "<think></think>")), "<think></think>\n"),
    "gpt-oss": (template(finished=FINAL), FINAL),
}


@pytest.mark.parametrize("prefill", ["", "So,"])
@pytest.mark.parametrize("name", CHANGED | AS_RELEASED)
def test_the_reply_starts_after_thinking_and_only_a_changed_prompt_is_renamed(name, prefill):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template, start = (CHANGED | AS_RELEASED)[name]
    renderer = Renderer(tokenizer, "auto")
    assert renderer.text(Prompt("A ", "B", prefill)) == f"<|user|>A B<|assistant|>{start}{prefill}"
    assert renderer.name == ("chat+empty-think" if name in CHANGED else "chat")
    assert Renderer(tokenizer, "plain").name == "plain"


def test_a_run_without_the_think_block_is_not_resumed_with_it(tmp_path, monkeypatch):
    folder = save_tiny_model(tmp_path / "model")
    (folder / "chat_template.jinja").write_text(CHANGED["r1-distill"][0])
    options = {"model": f"hf:{folder}", "n": 1, "conditions": "base", "shots": "none", "progress": False}
    with monkeypatch.context() as released:
        released.setattr(tokens.Renderer, "_history_drops_think_block", lambda _: False)
        astray.run("stepwise", out=tmp_path / "run", **options)
    with pytest.raises(UsageError, match=r"'chat' there and 'chat\+empty-think' here"):
        astray.run("stepwise", out=tmp_path / "run", **options)
    identity = open_hf(str(folder)).identity
    assert open_hf(str(folder), prompt_format=identity["prompt_format"]).identity == identity


@pytest.fixture
def saying(tmp_path, monkeypatch):
    """Opens a model whose every reply is the given text."""

    def opened(text):
        def generate(_, prompts, choosers):
            for choose in choosers:
                for token in [*tiny_tokenizer().encode(text, add_special_tokens=False), 1]:
                    choose(token, None)

        backend = open_hf(str(save_tiny_model(tmp_path)))
        backend.prepare([FREE])
        monkeypatch.setattr(decoding.BatchGenerator, "generate", generate)
        return backend

    return opened


FREE, FORCED = (GenerateRequest(Prompt("", "Who?", prefill), 64) for prefill in ("", "So,"))


@pytest.mark.parametrize("text", ["<think>\nHm", "\n[THINK]Hm[/THINK]Zoe"])
def test_a_model_that_opens_its_own_think_block_cannot_think_at_one_distance_only(saying, text):
    backend = saying(text)
    assert [one[:2] for one in backend.generate([FREE, FREE])] == [(text, "stop")] * 2
    with pytest.raises(UsageError, match=r"think at one distance.*--protocol score"):
        backend.generate([FREE, FORCED])


def test_an_empty_block_of_its_own_is_no_thinking(saying):
    assert saying(f"{EMPTY}Zoe").generate([FREE, FORCED]) == [Completion(f"{EMPTY}Zoe", "stop")] * 2


OSS = "Reasoning: {{ reasoning_effort | default('medium') }}" + template(finished=FINAL)
CHECKED = (
    "{% set level = reasoning_effort | default('none') %}"
    "{% if level not in ['none', 'high'] %}{{ raise_exception('no such level') }}{% endif %}[{{ level }}]"
) + template()
DEEPSEEK = template(generation=switch("<think>", "</think>").replace("enable_", ""), finished="</think>")
TEMPLATES = {name: each[0] for name, each in (CHANGED | AS_RELEASED).items()}
TEMPLATES |= {"gpt-oss": OSS, "checked": CHECKED, "deepseek": DEEPSEEK}


def renderer_for(name, effort, prompt_format="auto"):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = TEMPLATES[name]
    return Renderer(tokenizer, prompt_format, effort)


@pytest.mark.parametrize(
    ("name", "effort", "before", "after", "opened"),
    [
        ("qwen3", "none", "", EMPTY, ""),
        ("qwen3", "on", "", "", ""),
        ("gemma-4", "none", "", CHANNEL, ""),
        ("gemma-4-small", "low", "<|think|>", "", ""),
        ("deepseek", "none", "", "</think>", ""),
        ("deepseek", "high", "", "<think>", "<think>"),
        ("r1-distill", "none", "", EMPTY, ""),
        ("r1-distill", "on", "", "<think>\n", "<think>\n"),
        ("gpt-oss", "none", "Reasoning: medium", FINAL, ""),
        ("gpt-oss", "low", "Reasoning: low", "", ""),
        ("checked", "none", "[none]", "", ""),
        ("checked", "high", "[high]", "", ""),
    ],
)
def test_an_effort_sets_the_switch_that_the_template_has(name, effort, before, after, opened):
    renderer = renderer_for(name, effort)
    assert renderer.text(Prompt("A ", "B")) == f"{before}<|user|>A B<|assistant|>{after}"
    assert (renderer.opened_block, renderer.effort.thinks) == (opened, effort != "none")
    assert bool(renderer.effort.note) == (name in ("gemma-4-small", "deepseek") and effort != "none")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("no-thinking", "high"), "no switch"),
        (("no-thinking", "none"), "no switch"),
        (("r1-distill", "high"), "Choose from: none, on.$"),
        (("gpt-oss", "xhigh"), "Choose from: none, on, low, medium, high.$"),
        (("checked", "on"), "Choose from: none, high.$"),
        (("qwen3", "hihg"), "Did you mean 'high'"),
        (("qwen3", "on", "plain"), "plain prompts use none"),
    ],
)
def test_an_effort_that_would_be_ignored_is_refused(given, message):
    with pytest.raises(UsageError, match=message):
        renderer_for(*given)


def thinker(folder, name, window=4096, **options):
    (save_tiny_model(folder, window=window) / "chat_template.jinja").write_text(TEMPLATES[name])
    return open_hf(str(folder), **options)


def test_a_thinking_model_says_what_it_is_and_serves_only_ask(tmp_path, caplog):
    backend = thinker(tmp_path, "qwen3", reasoning_effort="high")
    assert backend.identity == {**open_hf(str(tmp_path)).identity, "reasoning_effort": "high"}
    assert [each for each in ("score", "continue", "ask") if not backend.refusal(each)] == ["ask"]
    assert open_hf(str(tmp_path), reasoning_effort="none").refusal("score") is None
    backend.prepare([FREE])
    backend.prepare([FREE])
    assert caplog.text.count("do not differ") == 1
    assert "do not differ" in backend.details["reasoning_levels"]
    for request in (FORCED, ScoreRequest(FREE.prompt, (" Zoe",))):
        with pytest.raises(UsageError, match="Use --protocol ask"):
            backend.prepare([request])


def test_room_to_think_ends_at_the_window_and_is_allocated_as_it_is_used(tmp_path, monkeypatch):
    requests = [GenerateRequest(Prompt("Say ", user), 4) for user in ("Who?", "Why not?")]
    fixed = thinker(tmp_path, "r1-distill", 100, reasoning_effort="on", fixed_tokens=True)
    assert [reply.thinking_tokens for reply in fixed.generate(requests)] == [4, 4]
    room = [100 - len(fixed._encoder.encode_prompt(one).stem) for one in requests]
    expected = fixed.generate(
        [one._replace(max_tokens=most) for one, most in zip(requests, room, strict=True)]
    )
    assert [reply.thinking_tokens for reply in expected] == room
    assert all(reply.text.startswith("<think>\n") for reply in expected)

    roomy = open_hf(str(tmp_path), reasoning_effort="on")
    roomy.prepare(requests)
    sizes, cache = [], decoding.BatchCache
    monkeypatch.setattr("astray.models.hf.generation.FIRST_THINKING_TOKENS", 8)
    monkeypatch.setattr(
        "astray.models.hf.generation.BatchCache", lambda *given: sizes.append(given[3]) or cache(*given)
    )
    assert roomy.generate(requests) == expected
    assert sizes == sorted(sizes)
    assert sizes[0] < sizes[-1] / 2


@pytest.mark.parametrize(
    ("opened", "written", "count"),
    [
        ("", "<think> has apples</think> has", 4),
        ("<think>\n", " has apples</think> has", 3),
        ("", " has<think> has\n\n apples", 4),
        ("<think>\n", "\n</think> has", None),
        ("", " has apples", None),
    ],
)
def test_special_marks_stay_in_the_text_and_thinking_is_counted(opened, written, count):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    reply = ReplyBuilder(FREE._replace(stop=("\n\n",)), tokenizer, {1}, opened)
    assert all(reply.add(token) for token in tokenizer.encode(written, add_special_tokens=False))
    reply.add(1)
    assert reply.completion == Completion(opened + written, "stop", count)
