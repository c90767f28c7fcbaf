"""Image-text models, given text alone, against transformers' own passes."""

import pytest
import torch
from tiny_models import CORPUS, IMAGE_TEXT, save_tiny_image_text_model, tiny_tokenizer
from transformers import AutoModelForImageTextToText
from transformers.models.mistral import modeling_mistral

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import open_hf

PROMPT = Prompt(CORPUS, "Who?", "So,")


@pytest.mark.parametrize("architecture", IMAGE_TEXT)
def test_scores_and_replies_equal_transformers(tmp_path, architecture):
    name, tokenizer = str(save_tiny_image_text_model(tmp_path, architecture)), tiny_tokenizer()
    backend, model = open_hf(name, prompt_format="plain"), AutoModelForImageTextToText.from_pretrained(name)
    start, candidates = tokenizer.encode(PROMPT.plain), (" Judy has", " Zoe has")

    def score(candidate):
        ids = tokenizer.encode(PROMPT.plain + candidate)
        logs = model(input_ids=torch.tensor([ids])).logits[0].detach().log_softmax(-1)
        return sum(float(logs[at - 1, ids[at]]) for at in range(len(start), len(ids)))

    [scores] = backend.score([ScoreRequest(PROMPT, candidates)])
    assert scores == pytest.approx(list(map(score, candidates)), abs=1e-3)
    reply = model.generate(input_ids=torch.tensor([start]), max_new_tokens=8, do_sample=False)[
        0, len(start) :
    ]
    assert backend.generate([GenerateRequest(PROMPT, 8)])[0].text == tokenizer.decode(reply).rstrip("\ufffd")
    assert (backend.details["scoring_path"], backend.details["generation_path"]) == ("tree", "batch")


def test_one_that_reads_its_prompt_both_ways_is_refused(tmp_path, monkeypatch):
    name = str(save_tiny_image_text_model(tmp_path, "mistral3"))
    for mask in ("create_causal_mask", "create_sliding_window_causal_mask"):
        monkeypatch.setattr(modeling_mistral, mask, lambda **_: torch.zeros(1, 1, 4, 4))
    with pytest.raises(UsageError, match="not a causal"):
        open_hf(name).score([ScoreRequest(PROMPT, (" Zoe",))])
