"""A local model's dry run, against the run that it foretells."""

import logging
import re

import pytest
from tiny_models import save_tiny_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import astray
from astray.models import hf
from astray.models.hf import backend, estimates

SMALL = {"n": 2, "conditions": "base,overlap", "max_distance": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"))


def row_of(model, **options):
    return astray.run("horizon", model=model, dry_run=True, **SMALL, **options).rows[0]


@pytest.mark.parametrize("options", [{}, {"protocol": "continue", "max_tokens": 8}])
def test_it_foretells_the_tokens_without_loading(folder, tmp_path, monkeypatch, caplog, options):
    with monkeypatch.context() as patched:
        patched.delattr(backend, "load_model")
        row = row_of(f"hf:{folder}", **options)
    with caplog.at_level(logging.INFO, "astray"):
        astray.run("horizon", model=f"hf:{folder}", out=tmp_path / "run", progress=False, **SMALL, **options)
    [count] = re.findall(r"([\d,]+) tokens went through", caplog.text)
    assert row.tokens_run == pytest.approx(int(count.replace(",", "")), rel=0.1)


def test_the_minutes_are_the_sum_over_the_tokens_that_run(folder, monkeypatch):
    monkeypatch.setattr(estimates.Estimator, "seconds", lambda _, work: 60 * work.tokens)
    row = row_of(f"hf:{folder}")
    assert row.minutes == pytest.approx(row.tokens_run, abs=1)


def test_a_loaded_model_needs_no_memory_for_its_weights(folder):
    model = AutoModelForCausalLM.from_pretrained(folder)
    loaded = row_of(model, tokenizer=AutoTokenizer.from_pretrained(folder))
    named = row_of(f"hf:{folder}", device="cpu")
    assert named.tokens_run == loaded.tokens_run
    assert named.memory_bytes - loaded.memory_bytes == 4 * model.num_parameters()


def test_it_warns_of_too_little_memory(folder, monkeypatch, caplog):
    monkeypatch.setattr(estimates.Estimator, "free_memory", lambda _: 100_000_000)
    row_of(f"hf:{folder}")
    assert "0.1 GB are free" in caplog.text


def test_the_row_says_why_it_cannot_tell(folder, tmp_path, monkeypatch):
    assert "no folder" in row_of(f"hf:{tmp_path}/missing").local_unknown
    assert "slower path" in row_of(f"hf:{save_tiny_model(tmp_path, 'mamba')}").local_unknown
    monkeypatch.setattr(hf, "find_spec", lambda _: None)
    dry = astray.run("horizon", model=f"hf:{folder}", dry_run=True, **SMALL)
    assert dry.requests
    assert dry.rows[0].minutes is None
    assert "local" in dry.rows[0].local_unknown
    assert "are unknown" in str(dry)
