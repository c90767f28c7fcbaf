import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import astray
from astray.experiments.base import Arm, Twin
from astray.experiments.trials import ForkTrial, fork_trials
from astray.models.base import ScoreRequest
from astray.models.hf import open_hf
from astray.task import text
from astray.task.domains.counting import INSTRUCTION
from astray.task.heuristics import HEURISTICS
from astray.task.problem import Premise, Problem
from astray.task.text import NO_REMEDY, REMEDIES
from astray.training.folder import NetworkRecipe
from astray.training.scratch import TOKENS, Network, NetworkLearner, batch_at, batch_of, new_tokenizer

SMALL = {"steps": 6, "save_every": 2, "layers": 3, "progress": False}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    astray.train("new", out := tmp_path_factory.mktemp("scratch") / "network", **SMALL)
    return out


def questions_of(batch, row):
    """Each question as a real problem, with the tokens that the batch lets it see."""
    words = [TOKENS[token] for token in batch.tokens[row]]
    triples = zip(*[iter(words[1 : batch.asked[0] - 2])] * 3, strict=True)
    premises = tuple(
        Premise(subject, "value", 5) if reference == "#" else Premise(subject, "more", 2, reference)
        for subject, reference, _ in triples
    )
    for place in batch.asked:
        yield Problem(premises, words[place - 2], "apples"), batch.tokens[row][batch.visible[place]].tolist()


def request_for(problem, distance):
    [fork] = forks = problem.forks([distance])
    remedy = REMEDIES[NO_REMEDY]
    preamble = text.preamble(INSTRUCTION, text.worked([problem], remedy), remedy)
    twin = Twin("", "base", problem, forks)
    return ForkTrial(twin, fork, preamble, remedy, 1).score_request()


@pytest.mark.parametrize("history", [0, 1, 2])
def test_a_batch_holds_the_tokens_and_answers_of_real_prompts(history):
    batch, tokenizer = batch_of(np.random.default_rng(history), 3, history, 4, 0.7), new_tokenizer()
    for row in range(3):
        for at, (problem, seen) in enumerate(questions_of(batch, row)):
            distance = len(problem.solution()) - 1 - history
            assert tokenizer.encode(request_for(problem, distance).prompt.plain) == seen
            assert batch.positions[batch.visible[batch.asked[at]]].tolist() == list(range(len(seen)))
            upward = [problem.premises[step].subject for step in problem.solution()[::-1][:distance]]
            [rival] = (problem.premises[one].subject for one in problem.forks([distance])[0].distractors)
            assert batch.distance[row, at] == distance
            assert [TOKENS[one] for one in batch.ancestors[row, at, :distance]] == upward
            assert (TOKENS[batch.ancestors[row, at, -1]], TOKENS[batch.rival[row, at]]) == (upward[-1], rival)
            cued = [name.startswith(f"{problem.goal}'s") for name in (upward[-1], rival)]
            assert batch.cue[row, at] == cued[0] - cued[1]


@pytest.mark.parametrize("reliability", [0.5, 0.9])
def test_the_cue_is_as_reliable_as_asked_at_every_distance(reliability):
    batch = batch_of(np.random.default_rng(0), 8000, 0, 4, reliability)
    for distance in (2, 3, 4):
        cues = batch.cue[(batch.distance == distance) & (batch.cue != 0)]
        # Where both heads are the goal's relatives the cue says nothing, and those questions are left out here.
        assert np.mean(cues > 0) == pytest.approx(reliability, abs=0.03)


def test_reliability_changes_only_the_names_of_relatives():
    planner, control = (batch_at(NetworkRecipe(reliability=each), 2000).tokens for each in (0.9, 0.5))
    changed = np.concatenate([planner[planner != control], control[planner != control]])
    assert len(changed)
    assert all("'s" in TOKENS[token] for token in changed)


def test_the_tokenizer_keeps_the_names_of_generated_problems_under_every_cue():
    tokenizer = new_tokenizer()
    arm = Arm(experiment="horizon", n=1, conditions=("base", *HEURISTICS), max_distance=2)
    for trial in fork_trials(arm, 0):
        problem, request = trial.twin.problem, trial.score_request()
        context = [word for one in problem.premises for word in (one.subject, one.reference or "#", ".")]
        at = problem.premises[trial.fork.right].reference
        wanted = ["Context:", *context, problem.goal, at, "and"]
        assert tokenizer.tokenize(request.prompt.plain) == wanted
        for candidate in request.candidates:
            assert tokenizer.tokenize(request.prompt.plain + candidate) == wanted + candidate[1:].rsplit(
                " ", 1
            )


def test_the_saved_network_scores_as_it_did_in_training(tmp_path):
    network, batch = Network(NetworkRecipe(layers=2)), batch_of(np.random.default_rng(0), 1, 1, 3, 0.9)
    network.exported().save_pretrained(tmp_path)
    new_tokenizer().save_pretrained(tmp_path)
    backend = open_hf(str(tmp_path))
    for at, (problem, _) in enumerate(questions_of(batch, 0)):
        name = TOKENS[batch.ancestors[0, at, -1]]
        asked = ScoreRequest(request_for(problem, batch.distance[0, at]).prompt, (f" {name}",))
        assert backend.score([asked])[0][0] == pytest.approx(float(network(batch)[1][0, at, 0]), abs=1e-4)


def test_a_resumed_training_equals_an_unbroken_one(trained, tmp_path, monkeypatch):
    learn = NetworkLearner.learn

    def interrupted(self, step):
        if step == 3:
            raise KeyboardInterrupt
        return learn(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(NetworkLearner, "learn", interrupted)
        astray.train("new", tmp_path, **SMALL)
    assert [one.name for one in astray.train("new", tmp_path, **SMALL)][-1] == "step-00006"
    resumed, unbroken = (load_file(one / "model.safetensors") for one in (tmp_path, trained))
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
    assert (tmp_path / "log.jsonl").read_text() == (trained / "log.jsonl").read_text()
    with pytest.raises(astray.UsageError, match=r"reliability is 0\.9 there and 0\.5 here"):
        astray.train("new", tmp_path, reliability=0.5, **SMALL)


def test_a_users_network_is_called_a_demonstration_everywhere(trained, tmp_path):
    report = astray.run("horizon", model=f"hf:{trained}", n=2, max_distance=2, out=tmp_path, progress=False)
    paper = report.export(tmp_path / "paper")
    files = [report.html, *paper.glob("methods*"), *paper.rglob("table-*.tex")]
    assert len(files) > 2
    for words in (report.answer, *map(Path.read_text, files)):
        assert "small trained demonstration" in " ".join(words.split())
        assert "no arithmetic" in " ".join(words.split())


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("new", {"cue": "overlap"}, "--cue is for fine-tuning"),
        ("new", {"reliability": 90}, "from 0 to 1"),
        ("ref:planner", {"layers": 3}, "--layers is for a new network"),
        ("ref:planer", {}, "Did you mean 'planner'"),
    ],
)
def test_misplaced_options_are_refused(model, options, words, tmp_path):
    with pytest.raises(astray.UsageError, match=words):
        astray.train(model, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_shipped_network_can_be_fine_tuned(tmp_path):
    [checkpoint] = astray.train("ref:control", tmp_path, steps=1, contexts=1, progress=False)
    assert checkpoint.name == f"step-{NetworkRecipe().steps + 1:05d}"
    assert json.loads((checkpoint / "log.jsonl").read_text())["wrong"]["base 2"][0] < 0.5
