"""TRL's own trainers take a few steps on astray's files and reward, unchanged."""

from pathlib import Path

import pytest
import trl
from datasets import load_dataset
from tiny_models import save_tiny_model

import astray
from astray.cli import app


@pytest.mark.parametrize(
    ("form", "trainer", "config", "options"),
    [
        ("sft", "SFTTrainer", "SFTConfig", {}),
        ("preference", "DPOTrainer", "DPOConfig", {}),
        ("prompt", "GRPOTrainer", "GRPOConfig", {"num_generations": 2, "max_completion_length": 8}),
    ],
)
def test_a_trainer_takes_a_few_steps(form, trainer, config, options, tmp_path, capsysbinary):
    app(["generate", "chain", "--format", form, "-n", "1"], standalone_mode=False)
    Path("data.jsonl").write_bytes(capsysbinary.readouterr().out)
    data = load_dataset("json", data_files="data.jsonl", split="train", cache_dir=str(tmp_path / "cache"))
    settings = {
        "max_steps": 2,
        "per_device_train_batch_size": 2,
        "use_cpu": True,
        "bf16": False,
        "logging_steps": 1,
    }
    arguments = getattr(trl, config)("out", report_to=[], save_strategy="no", **settings, **options)
    rewards = {"reward_funcs": astray.reward} if form == "prompt" else {}
    training = getattr(trl, trainer)(
        str(save_tiny_model(tmp_path / "tiny")), args=arguments, train_dataset=data, **rewards
    )
    assert training.train().global_step == 2
    logged = training.state.log_history[0]
    assert logged["rewards/reward/mean"] == 0 if rewards else logged["loss"] > 0
