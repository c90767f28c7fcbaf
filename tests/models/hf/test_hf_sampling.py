"""Sampled replies follow the softmax, and depend only on their own request."""

import pytest
import torch
from scipy.stats import chisquare
from tiny_models import CORPUS, save_tiny_model
from transformers import GenerationConfig

from astray.models.base import GenerateRequest, Prompt, Sampling
from astray.models.hf import generation, open_hf

PROMPT = Prompt(CORPUS, "Who?")


@pytest.mark.parametrize("temperature", [0.5, 2.0])
def test_draws_follow_the_softmax_over_seeds_and_over_positions(temperature):
    logits = torch.tensor([1.0, 0.0, 2.0, 0.5, 1.5])
    expected = (logits.double() / temperature).softmax(0) * 2000
    for keys in ([(seed, 0) for seed in range(2000)], [(7, position) for position in range(2000)]):
        drawn = [generation.sample(logits, Sampling(temperature, seed), position) for seed, position in keys]
        assert chisquare(torch.tensor(drawn).bincount(minlength=5), expected).pvalue > 0.001


def test_the_generation_config_cuts_no_tail(tmp_path):
    folder = save_tiny_model(tmp_path)
    GenerationConfig(do_sample=True, top_k=1, top_p=0.1, eos_token_id=1).save_pretrained(folder)
    backend = open_hf(str(folder))
    requests = [GenerateRequest(PROMPT, 1, sampling=Sampling(1.0, seed)) for seed in range(200)]
    texts = [reply.text for reply in backend.generate(requests)]
    stem = backend._encoder.encode_prompt(requests[0]).stem
    chances = backend._model(torch.tensor([stem])).logits[0, -1].softmax(0).detach()
    likely = chances.topk(20).indices
    # A lone byte of a longer character is dropped, so only whole tokens can be recognized.
    words = {
        word: token for token in likely.tolist() if (word := backend._tokenizer.decode(token)) != "\ufffd"
    }
    share = sum(text in words for text in texts) / len(texts)
    assert share == pytest.approx(float(chances[list(words.values())].sum()), abs=0.1)
    assert len(set(texts)) > 30


def test_a_reply_is_the_same_alone_in_any_batch_with_drafts_and_on_the_plain_path(tmp_path, monkeypatch):
    backend = open_hf(str(save_tiny_model(tmp_path)))
    requests = [GenerateRequest(PROMPT, 20, sampling=Sampling(0.7, seed)) for seed in range(3)]
    requests.append(GenerateRequest(PROMPT, 20))
    backend.prepare(requests)
    state = torch.get_rng_state()
    replies = backend.generate(requests)
    assert len(set(replies)) == len(requests)
    assert [backend.generate([one])[0] for one in requests] == replies
    # Copies draft for each other, and the forced drafts are mostly wrong.
    assert backend.generate(requests[::-1] * 12) == replies[::-1] * 12
    monkeypatch.setattr(generation.NgramDrafter, "_chance", lambda *_: 1.0)
    assert backend.generate(requests) == replies
    backend._generator = generation.PlainGenerator(backend._model)
    assert backend.generate(requests) == replies
    assert torch.equal(torch.get_rng_state(), state)
