import json
import math

import pytest
import torch
from safetensors.torch import load_file
from tiny_models import save_tiny_model

import astray
from astray.models.hf import open_hf
from astray.models.hf.internals import differentiable_scores
from astray.training.curriculum import OPEN, Lesson, lessons_of
from astray.training.folder import Recipe
from astray.training.trainer import Trainer

SMALL = {
    "steps": 6,
    "save_every": 2,
    "distances": "1,2",
    "cue": "overlap",
    "learning_rate": 0.02,
    "progress": False,
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return f"hf:{save_tiny_model(tmp_path_factory.mktemp('base'))}"


@pytest.fixture(scope="module")
def trained(base, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert [path.name for path in astray.train(base, out, **SMALL)] == [
        "step-00002",
        "step-00004",
        "step-00006",
    ]
    return out


def requests():
    return [lesson.request() for lesson in lessons_of(Recipe(distances=(2,), seed=1), 99)[1]]


@pytest.mark.parametrize("architecture", ["llama", "gemma", "gpt2"])
def test_the_tree_gives_the_scores_and_gradients_of_plain_passes(tmp_path, architecture):
    with open_hf(str(save_tiny_model(tmp_path, architecture))).opened(requests()) as opened:
        model, encoded = opened.model, list(map(opened.encoder.encode, requests()))
        plain = []
        for request in encoded:
            for ending in request.endings:
                logs = (
                    model(torch.tensor([request.stem + ending[:-1]]))
                    .logits[0, -len(ending) :]
                    .log_softmax(-1)
                )
                plain.append(logs[range(len(ending)), ending].sum())
        both = torch.cat(differentiable_scores(model, encoded)), torch.stack(plain)
        torch.testing.assert_close(*both, atol=1e-3, rtol=0)
        gradients = [torch.autograd.grad(each.sum(), list(model.parameters())) for each in both]
        torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_training_raises_the_right_premise_and_leaves_the_embeddings(base, trained):
    before, after = (
        sum(row[0] for row in open_hf(name).score(requests())) for name in (base[3:], str(trained))
    )
    assert after > before + 1
    old, new = (load_file(f"{folder}/model.safetensors") for folder in (base[3:], trained))
    assert {name for name in old if torch.equal(old[name], new[name])} == {
        "model.embed_tokens.weight",
        "lm_head.weight",
    }
    assert open_hf(str(trained)).identity == open_hf(str(trained / "step-00006")).identity


def test_an_open_question_favours_no_branch(base):
    asked = next(each for each in lessons_of(Recipe(), 200)[0] if each.label == "base 2")
    with open_hf(base[3:]).opened([asked.request()]) as opened:
        [scores] = differentiable_scores(opened.model, [opened.encoder.encode(asked.request())])
        right, wrong = scores.tolist()
        taught, left_open = Trainer(opened).step([[asked, Lesson(asked.problem, 2, OPEN, 0.5)]], rate=0)
    assert (taught.loss, left_open.loss) == pytest.approx((-right, -(right + wrong) / 4), abs=1e-4)
    assert taught.wrong == pytest.approx(1 / (1 + math.exp(right - wrong)), abs=1e-4)
    assert left_open.wrong == pytest.approx(1 - math.exp(right) - math.exp(wrong), abs=1e-4)


def test_a_resumed_training_equals_an_unbroken_one(base, trained, tmp_path, monkeypatch):
    step, taken = Trainer.step, []

    def interrupted(*given):
        taken.append(given)
        if len(taken) == 4:
            raise KeyboardInterrupt
        return step(*given)

    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        astray.train(base, tmp_path, **SMALL)
    for _ in range(2):
        astray.train(base, tmp_path, **SMALL)
    assert len(taken) == 4 + 4
    for name in ("model.safetensors", "log.jsonl"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()
    assert not list(tmp_path.rglob("optimizer.*"))


def test_a_checkpoint_is_trained_on_under_later_numbers(trained, tmp_path):
    assert astray.train(f"hf:{trained}", tmp_path, steps=1, distances=2, progress=False) == [
        tmp_path / "step-00007"
    ]
    assert json.loads((tmp_path / "training.json").read_text())["recipe"]["short_steps"] == 0


def test_folders_of_others_are_refused(base, trained, tmp_path):
    with pytest.raises(astray.UsageError, match="steps is 6 there and 7 here"):
        astray.train(base, trained, **SMALL | {"steps": 7})
    with pytest.raises(astray.UsageError, match="the model's own folder"):
        astray.train(f"hf:{trained}", trained)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(astray.UsageError, match="holds other files"):
        astray.train(base, tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "openai:gpt-4o"}, "Only a local model"),
        ({"cue": "negative"}, "cannot be put on a right premise"),
        ({"cue": "overlp"}, "Did you mean 'overlap'"),
        ({"cue_right": 0.5}, "needs a cue"),
        ({"cue": "overlap", "cue_right": 85}, "from 0 to 1"),
        ({"cue": "overlap", "cue_right": "0.5,0.9"}, "each cued distance"),
        ({"cue": "overlap", "cued": 1}, "--cued must be"),
        ({"cue": "overlap", "steps": 4, "short_steps": 4}, "Lower --short-steps"),
        ({"distances": "3,4", "short_steps": 1}, "use --short-steps 0"),
        ({"distances": "3,4", "near_steps": 1}, "use --near-steps 0"),
        ({"steps": 0}, "--steps must be"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(base, tmp_path, options, message):
    with pytest.raises(astray.UsageError, match=message):
        astray.train(**{"model": base, "out": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()


def test_a_recurrent_model_is_refused(tmp_path):
    with pytest.raises(astray.UsageError, match="ordinary attention layers"):
        astray.train(
            f"hf:{save_tiny_model(tmp_path / 'model', 'lfm2')}", tmp_path / "out", steps=1, progress=False
        )
    assert not (tmp_path / "out").exists()
