import json
from pathlib import Path

import pytest

import astray
from astray.analysis.summary import analyse
from astray.backends.registry import models_in
from astray.models.hf.checkpoints import checkpoint_of, stated_step
from astray.models.simulated.reasoner import open_sim
from astray.reporting.content import short
from astray.reporting.entries import entries
from astray.reporting.sections import sections_of
from astray.runs.run import load_run

SMALL = {"n": 6, "conditions": "overlap", "max_distance": 3, "shots": "none", "progress": False}


@pytest.mark.parametrize(
    ("model", "stated", "expected"),
    [
        ("hf:./out/checkpoint-500/", None, ("hf:out", 500)),
        ("hf:out/step-00040", 40, ("hf:out", 40)),
        ("hf:out", 40, ("hf:out", 40)),
        ("hf:from-step1000", 40, ("hf:from-step1000", 40)),
        ("hf:from-step1000/step-00020", 20, ("hf:from-step1000", 20)),
        ("hf:E/pythia-70m@step0", None, ("hf:E/pythia-70m", 0)),
        ("hf:a/OLMo@stage1-step1000-tokens5B", None, ("hf:a/OLMo@stage1", 1000)),
        ("hf:a/OLMo@stage2-ingredient3-step1000-tokens5B", None, ("hf:a/OLMo@stage2-ingredient3", 1000)),
        ("vllm:rl/global_step200/actor", None, ("vllm:rl/actor", 200)),
        ("hf:a/bert-step_20k-seed1", None, ("hf:a/bert-seed1", 20_000)),
        ("hf:stepfun-ai/step3@step100", None, ("hf:stepfun-ai/step3", 100)),
        ("hf:HuggingFaceTB/SmolLM2-135M", None, None),
        ("hf:stepfun-ai/step3", None, None),
        ("hf:models/Step-3.5-Flash", None, None),
        ("openai:step-2-16k", None, None),
        ("hf:a/multistep-7", None, None),
    ],
)
def test_steps_in_names(model, stated, expected):
    assert checkpoint_of(model, stated) == expected


@pytest.mark.parametrize(
    ("folder", "file", "content", "step"),
    [
        ("out", "step.json", {"step": 40}, 40),
        ("out", "step.json", [40], None),
        ("out", "trainer_state.json", {"global_step": 9}, 9),
        ("out", "trainer_state.json", {"global_step": 9, "best_model_checkpoint": "out/checkpoint-3"}, None),
        (
            "checkpoint-9",
            "trainer_state.json",
            {"global_step": 9, "best_model_checkpoint": "checkpoint-3"},
            9,
        ),
    ],
)
def test_steps_that_folders_state(tmp_path, folder, file, content, step):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / file).write_text(json.dumps(content))
    assert stated_step(tmp_path / folder) == step


def test_labels_tell_trainings_apart():
    assert short("hf:HuggingFaceTB/SmolLM2-135M, seed 1") == "SmolLM2-135M, seed 1"
    assert short("hf:/data/cued/step-00040") == "cued/step-00040"
    names = ["hf:/x/a/out/step-00040", "hf:/x/b/out/step-00040"]
    assert [short(name, among=names) for name in names] == ["a/out/step-00040", "b/out/step-00040"]
    assert "step1000-" in short("hf:allenai/OLMo-2-1124-13B-long@stage2-ingredient1-step1000-tokens5B")


def test_a_pattern_runs_as_a_study_in_step_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "astray.backends.registry.open_hf", lambda name, **_: open_sim(f"horizon={len(name) - 8}")
    )
    monkeypatch.setattr("astray.reporting.report.write_page", lambda sections, folder: folder)
    with pytest.raises(astray.UsageError, match="matches no folder"):
        astray.run("horizon", model="hf:out/step*", **SMALL)
    Path("out/step2").mkdir(parents=True)
    Path("out/step.json").touch()
    astray.run("horizon", model="hf:out/step*", out="study", **SMALL)
    Path("out/step10").mkdir()
    Path("s.toml").write_text('models = ["hf:out/step*"]')
    report = astray.run("s.toml", out="study", **SMALL)
    assert [(one["training"], one["step"], one["horizon"] >= 2) for one in report.horizons] == [
        ("hf:out", 2, False),
        ("hf:out", 10, True),
    ]
    assert str(report).startswith("Across checkpoints")
    assert models_in(f"hf:{tmp_path}/*/step?") == [f"hf:{tmp_path}/out/step2"]
    Path("out[1]").mkdir()
    assert models_in("hf:out[1]") == ["hf:out[1]"]


@pytest.fixture(scope="module")
def posing(tmp_path_factory):
    """Makes a simulated run that passes for a checkpoint's."""
    root = tmp_path_factory.mktemp("checkpoints")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("astray.api.report", lambda *_, **__: None)

        def pose(model, horizon=2, step=None, revision=None, protocol="score"):
            folder = root / str(len(list(root.iterdir())))
            spec = f"sim:horizon={horizon},heuristic=overlap,seed={folder.name}"
            astray.run("horizon", model=spec, protocol=protocol, out=folder, **SMALL)
            manifest = json.loads((folder / "run.json").read_text())
            manifest["settings"] |= {"model": model, "identity": {"revision": revision or model}}
            manifest["details"] = {"step": str(step)} if step else {}
            (folder / "run.json").write_text(json.dumps(manifest))
            return load_run(folder)

        yield pose


def test_only_like_runs_of_one_training_share_a_line(posing):
    runs = [
        posing("hf:base/step-00040", 3, revision="last"),
        posing("hf:base/step-00020", 2),
        posing("hf:base", 3, step=40, revision="last"),
        posing("hf:base/step-00020", revision="retrained"),
        posing("hf:base/step-00030", protocol="continue"),
        posing("hf:cued", step=60),
        posing("hf:models/step3"),
    ]
    analysis = analyse(runs)
    assert [list(one.points) for one in analysis.series] == [[20, 40], [20], [30], [60]]
    assert [one.get("step") for one in entries(analysis)["horizons"]] == [40, 20, 40, 20, 30, 60, None]

    opening, *others, _ = sections_of(analysis)
    assert "hf:models/step3" in str(opening.statements[-2])
    assert len(others) == 5
    assert [row[:2] for row in opening.tables[0].rows[:2]] == [
        ["base, protocol score", "20"],
        ["base, protocol score", "40"],
    ]
    assert opening.tables[0].rows[1][3].startswith("at least 3")
    horizons = opening.pictures[0].draw().axes[0].lines
    assert horizons[0].get_xydata().tolist() == [[20, 2], [40, 3]]
    assert [line.get_xydata().tolist() for line in horizons if line.get_marker() == "^"] == [[[40, 3]]]
    assert sections_of(analyse(runs[4:]))[-1].title == "Comparison"


def test_a_run_records_the_step_of_its_folder(tmp_path):
    from tiny_models import save_tiny_model

    from astray.models.hf import open_hf

    backend = open_hf(str(save_tiny_model(tmp_path)))
    assert "step" not in backend.details
    (tmp_path / "step.json").write_text('{"step": 40}')
    assert backend.details["step"] == "40"
