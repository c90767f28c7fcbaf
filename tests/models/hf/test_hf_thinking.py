"""Thinking is off, and the same at every distance. The templates are small copies of the real ones' logic."""

import pytest
from tiny_models import save_tiny_model, tiny_tokenizer

import astray
from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt
from astray.models.hf import decoding, open_hf, rendering
from astray.models.hf.rendering import Renderer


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
        released.setattr(rendering.Renderer, "_history_drops_think_block", lambda _: False)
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
    assert saying(f"{EMPTY}Zoe").generate([FREE, FORCED]) == [(f"{EMPTY}Zoe", "stop", None)] * 2
