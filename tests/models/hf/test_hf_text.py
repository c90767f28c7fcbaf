"""Rendering and tokenizing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import CHAT_TEMPLATE, CORPUS, tiny_tokenizer
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from astray.errors import UsageError
from astray.models.base import Prompt, ScoreRequest
from astray.models.hf.tokens import Encoder, Renderer

PROMPT = Prompt("Examples.\n\n", "Question?", "So, and")
PIECES = [" Judy", "'s", " has", "dy", " ", "\n", "\n\n", "7", "1" * 70, "a" * 71, ".", "é", " apples", "s"]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["real", "unsplit"])
def tokenizer(request):
    if request.param == "real":
        return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    # Like SentencePiece, it puts a space in front of a text. Its tokens also run across words.
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    bpe.train_from_iterator([CORPUS, *PIECES], trainers.BpeTrainer(vocab_size=140, show_progress=False))
    return PreTrainedTokenizerFast(tokenizer_object=bpe)


@settings(deadline=None, max_examples=200)
@given(user=texts, prefill=texts, candidates=st.lists(texts, min_size=1, max_size=3))
def test_ids_are_those_of_the_whole_text(tokenizer, user, prefill, candidates):
    prompt, candidates = Prompt(CORPUS, user, prefill), tuple(f"{each}." for each in candidates)
    encoder = Encoder(tokenizer, Renderer(tokenizer, "plain"), None)
    encoded = encoder.encode(ScoreRequest(prompt, candidates))
    whole = [tokenizer.encode(prompt.plain + each) for each in candidates]
    assert [list(encoded.stem + ending) for ending in encoded.endings] == whole


@pytest.mark.parametrize(
    ("prompt_format", "template", "added", "count"),
    [
        ("chat", CHAT_TEMPLATE, "<s> $A", 1),
        ("chat", CHAT_TEMPLATE, "$A", 1),
        ("chat", CHAT_TEMPLATE.removeprefix("{{ bos_token }}"), "$A", 0),
        ("plain", None, "<s> $A", 1),
        ("plain", None, "<s> $A </s>", 1),
        ("plain", None, "$A", 0),
    ],
)
def test_bos_is_there_at_most_once(prompt_format, template, added, count):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=added, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    renderer = Renderer(tokenizer, "auto")
    stem = Encoder(tokenizer, renderer, None).encode(ScoreRequest(PROMPT, (" Judy",))).stem
    assert renderer.format == prompt_format
    assert stem.count(0) == stem[:1].count(0) == count
    assert tokenizer.decode(stem).endswith(PROMPT.prefill)


def rendered(template):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template
    return Renderer(tokenizer, "chat").text(PROMPT)


def test_chat_prefill_starts_the_reply():
    assert rendered(CHAT_TEMPLATE) == "<s><|user|>\nExamples.\n\nQuestion?</s>\n<|assistant|>\nSo, and"


def test_date_is_fixed():
    assert rendered("{{ strftime_now('%d %b %Y') }}" + CHAT_TEMPLATE).startswith("26 Jul 2024<s>")


@pytest.mark.parametrize(
    "think", ["<think>\n\n", "<think>\n\n{% if enable_thinking is false %}</think>\n\n{% endif %}"]
)
def test_prefill_is_outside_the_think_block(think):
    text = rendered("{{ messages[0].content }}" + think + "{{ messages[1].content }}")
    assert text.split() == ["Examples.", "Question?<think>", "</think>", "So,", "and"]


def test_a_failing_template_names_the_fix():
    with pytest.raises(UsageError, match=r"needs a system turn.*--prompt-format plain"):
        rendered("{{ raise_exception('needs a system turn') }}")
