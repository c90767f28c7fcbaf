"""`astray explain` on tiny random models: exact checks, a comparison with plain passes, and refusals."""

import json
import shutil
from collections import Counter

import pytest
import torch
import transformers
from tiny_models import ARCHITECTURES, ATTENTION, save_tiny_model
from typer.testing import CliRunner

import astray
from astray.cli import app
from astray.experiments.base import Arm, Data
from astray.experiments.trials import trials_of
from astray.explaining.explain import sample
from astray.explaining.measuring import (
    Measurer,
    TokenLayout,
    aligned,
    at_fork,
    cued_premises,
    groups_of,
    knockout,
    neutral,
    new_words,
    patch,
    positions_of,
    twins_in,
)
from astray.models.hf import open_hf
from astray.reporting.page import write_page
from astray.runs.folder import locked
from astray.runs.manifest import load_manifest
from astray.task.heuristics import HEURISTICS

SMALL = {"max_distance": 2, "shots": "none", "progress": False}
EXACT = {"atol": 5e-4, "rtol": 0}


def sample_of(run, n, cells):
    manifest = load_manifest(run)
    return sample(run, manifest, 0, manifest.settings.arms[0], n, cells)


@pytest.fixture(autouse=True, scope="module")
def _without_pages():
    """Figures take longer than all else here. One test builds them, and none renders them."""
    with pytest.MonkeyPatch.context() as patcher:
        patcher.setattr("astray.reporting.report.write_page", lambda sections, folder: folder)
        patcher.setitem(ARCHITECTURES, "qwen2", ("qwen2", ATTENTION))
        yield


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def finished(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    astray.run("horizon", model=f"hf:{llama}", n=3, conditions="overlap", out=folder, **SMALL)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture(scope="module", params=["llama", "qwen", "qwen2", "gpt2"])
def bench(request, tmp_path_factory):
    """A measurer, one problem's cell under each cue, and the model with its ordinary attention."""
    folder = tmp_path_factory.mktemp(request.param)
    model = save_tiny_model(folder / "model", request.param)
    astray.run("horizon", model=f"hf:{model}", n=1, out=folder / "run", **SMALL)
    (sampled,) = sample_of(folder / "run", n=1, cells=3)
    cells = {cell.cued.reply.condition: cell for cell in sampled.changed}
    with open_hf(str(model)).opened([cells["overlap"].cued.request]) as opened:
        plain = transformers.AutoModelForCausalLM.from_pretrained(model, attn_implementation="eager")
    return Measurer(opened), cells, plain, opened.tokenizer


def plain_scores(model, tokens, endings, hide=lambda mask: None):
    scores = []
    for ending in endings:
        ids = torch.tensor([*tokens, *ending])
        mask = torch.full((len(ids), len(ids)), -torch.inf).triu(1)
        hide(mask)
        logs = model(ids[None], attention_mask=mask[None, None]).logits[0].log_softmax(-1)
        scores.append(logs[range(len(tokens) - 1, len(ids) - 1), ending].sum())
    return torch.stack(scores)


@torch.inference_mode()
def test_the_last_lens_is_the_score_and_everything_patched_is_the_twin(bench):
    measurer, cells, plain, _ = bench
    assert cells.keys() == {"overlap", "position", "negation"}
    # The cells share their base.
    trials = {one.reply.key: (one, cell) for cell in cells.values() for one in cell}
    for asked, cell in trials.values():
        choice, (own, twin) = at_fork(asked), twins_in(cell)[asked.reply.key]
        texts = measurer.traced([choice, own, twin])
        stored = dict(zip(asked.request.candidates, asked.reply.logprobs, strict=True))
        expected = torch.tensor([stored[one] for one in choice.right + choice.wrong])
        lens = measurer.inspector.lens(texts[choice].trace)
        torch.testing.assert_close(lens[-1], expected, **EXACT)
        assert not torch.allclose(lens[0], expected, atol=0.01)

        mine, theirs = texts[own], texts[twin]
        blocks = aligned(mine.layout, theirs.layout)
        edits = [patch(blocks, taken, mine.trace, theirs.trace) for taken in (range(len(blocks)), ())]
        of_twin = plain_scores(plain, theirs.layout.tokens, theirs.trace.endings)
        for layer in (0, 1):
            everything, nothing = measurer.inspector.rerun(edits, layer)
            torch.testing.assert_close(everything, of_twin, **EXACT)
            torch.testing.assert_close(nothing, measurer.inspector.scores(mine.trace), **EXACT)
            assert not torch.allclose(everything, nothing, atol=0.002)


@torch.inference_mode()
def test_attention_and_knockouts_equal_plain_passes_and_an_empty_one_changes_nothing(bench):
    measurer, cells, plain, _ = bench
    (text,) = measurer.traced([at_fork(cells["overlap"].cued)]).values()
    layout, trace = text
    weights = torch.cat(plain(torch.tensor([layout.tokens]), output_attentions=True).attentions)[:, :, -1]
    torch.testing.assert_close(measurer.inspector.attention(trace), weights, **EXACT)

    premise, goal = layout.premises[2], layout.goal
    empty, *cut = measurer.inspector.rerun([knockout(text, one) for one in ((), premise, goal)], 0)
    torch.testing.assert_close(empty, measurer.inspector.scores(trace), **EXACT)
    for scores, place, first in zip(cut, (premise, goal), (layout.after_context, goal.stop), strict=True):

        def hide(mask, place=place, first=first):
            mask[first:, place.start : place.stop] = -torch.inf

        torch.testing.assert_close(scores, plain_scores(plain, layout.tokens, trace.endings, hide), **EXACT)
        assert not torch.allclose(scores, empty, atol=0.002)


@torch.inference_mode()
def test_one_patched_position_equals_a_hook_on_a_plain_pass(bench):
    measurer, cells, plain, _ = bench
    cell = cells["overlap"]
    mine, theirs = measurer.traced(twins_in(cell)[cell.base.reply.key]).values()
    blocks = aligned(mine.layout, theirs.layout)
    (scores,) = measurer.inspector.rerun([patch(blocks, {len(blocks) - 2}, mine.trace, theirs.trace)], 1)
    given = plain(torch.tensor([theirs.layout.tokens]), output_hidden_states=True).hidden_states[1][0, -2]

    def put(_, inputs):
        inputs[0][0, len(mine.layout.tokens) - 2] = given

    layers = getattr(plain.base_model, "layers", None) or plain.base_model.h
    with layers[1].register_forward_pre_hook(put):
        torch.testing.assert_close(
            scores, plain_scores(plain, mine.layout.tokens, mine.trace.endings), **EXACT
        )


@pytest.mark.parametrize("bench", ["llama"], indirect=True)
@torch.inference_mode()
def test_places_and_groups_are_the_words_that_they_name(bench):
    measurer, cells, _, tokenizer = bench

    def words(text, positions):
        return tokenizer.decode([text.layout.tokens[at] for at in positions]).strip()

    for condition, cell in cells.items():
        trial = cell.cued.trial
        problem = trial.twin.problem
        mine, theirs = measurer.traced(twins_in(cell)[cell.cued.reply.key]).values()
        places = {k: words(mine, v) for k, v in positions_of(trial, mine.layout, neutral(trial)[0]).items()}
        assert places["goal"] == problem.goal
        assert places["link 1"].startswith(f"{problem.goal} has")
        assert places["link 1"].endswith(f"than {problem.premises[trial.fork.right].subject}.")
        assert places["right"].startswith(problem.premises[trial.fork.right].subject)
        blocks = aligned(mine.layout, theirs.layout, trial.fork.distractors)
        groups = groups_of(blocks, mine.layout, "cue", astray.Draw(0, 0, ""))
        said = {k: words(mine, [at for b in sorted(v) for at in blocks[b].own]) for k, v in groups.items()}
        assert said["later"].startswith("Question:")
        assert "and".endswith(said["deciding"])
        assert {"overlap": "'s ", "negation": "doesn't", "position": " than "}[condition] in said["cue"]
        assert said["cue"].count(".") == (condition == "position")
        assert not groups["random"] & groups["cue"]


def laid_out(context, rest="Question : and"):
    """A word is a token, and the last full stop shares one with the line break, as for Qwen and Llama 3."""
    sentences, tokens, premises = tuple(context.split(", ")), ["Context"], []
    for sentence in sentences:
        premises.append(range(len(tokens), len(tokens) + len(sentence.split()) + 1))
        tokens += [*sentence.split(), "."]
    return TokenLayout((*tokens[:-1], ".\n", *rest.split()), sentences, premises, range(0))


@pytest.mark.parametrize(
    ("cued", "plain", "takers", "differing", "new"),
    [
        ("D has, A has, B has", "A has, B has, D has", [0], "D has . .\n", ""),
        ("D has, A has, B has", "A has, D has, B has", [0], "D has .", ""),
        (
            "A has, E has, B has, D has, C has",
            "E has, A has, D has, B has, C has",
            [1, 3],
            "E has . D has .",
            "",
        ),
        ("A has, D not has, B has", "A has, D has, B has", [1], "not", "not"),
    ],
)
def test_only_what_the_cue_touched_differs(cued, plain, takers, differing, new):
    own, twin = laid_out(cued), laid_out(plain)
    blocks = aligned(own, twin, takers)
    assert [at for block in blocks for at in block.own] == list(range(len(own.tokens)))
    assert [at for block in blocks for at in block.twin] == list(range(len(twin.tokens)))
    assert " ".join(own.tokens[at] for block in blocks if block.differs for at in block.own) == differing
    assert " ".join(own.tokens[at] for at in new_words(own, twin)) == new


def test_the_deciding_position_stands_alone_after_another_search():
    own, twin = laid_out("D has, A has", "x and y and"), laid_out("A has, D has", "y and x and z and")
    assert [len(side) for side in aligned(own, twin, [0])[-1][:2]] == [1, 1]


@pytest.mark.parametrize("experiment", ["horizon", "stepwise", "crowded"])
def test_the_control_premise_holds_neither_goal_nor_cue(experiment):
    arm = Arm(experiment=experiment, n=1, conditions=("base", "overlap"), max_distance=2, shots="none")
    for trial in trials_of(arm, 0):
        problem = trial.twin.problem
        controls = [problem.premises[at] for at in neutral(trial)]
        names = {name for one in controls for name in (one.subject, one.reference)}
        assert names
        assert not any(name == problem.goal or "'s " in name for name in names)
        assert len(cued_premises(problem, [trial.fork])) == 1


def test_cells_and_branches_rotate_evenly(tmp_path):
    astray.run("horizon", model="sim:horizon=2", n=12, out=tmp_path, **SMALL | {"max_distance": 3})
    sampled = sample_of(tmp_path, n=50, cells=1)
    changed = Counter(
        (one.changed[0].cued.reply.id[-5:], one.changed[0].cued.reply.condition) for one in sampled
    )
    assert len(changed) == 2 * 2 * 3
    watched = Counter(cell.cued.reply.key[1:] for one in sampled for cell in one.watched)
    assert set(watched.values()) == {4}
    with pytest.raises(astray.UsageError, match="layers cannot be seen"):
        astray.explain(tmp_path)


def test_it_resumes_leaves_the_run_alone_and_reports_without_the_model(run, llama, tmp_path, monkeypatch):
    before = {name: (run / name).read_bytes() for name in ("run.json", "results.jsonl", "problems.jsonl")}
    unbroken = astray.explain(shutil.copytree(run, tmp_path / "unbroken")).mechanisms
    astray.explain(run, n=2)
    kept = (run / "explain" / "0-0.json").stat().st_mtime_ns
    (run / "explain" / "0-1.json").write_text("{")
    done = CliRunner().invoke(app, ["explain", str(run), "--json"])
    assert json.loads(done.stdout)["mechanisms"] == unbroken
    assert (run / "explain" / "0-0.json").stat().st_mtime_ns == kept
    assert before == {name: (run / name).read_bytes() for name in before}

    monkeypatch.setattr("astray.reporting.report.write_page", write_page)
    monkeypatch.setattr("astray.explaining.explain.open_hf", None)
    report = astray.report(run)
    page = report.html.read_text()
    assert all(f"explain-{name}" in page for name in ("lens", "attention", "heads", "patching", "knockout"))
    controls = {(one["measure"], one["condition"]) for one in report.mechanisms if one["place"] == "random"}
    assert len(controls) == 5 * 2
    varying = [one for one in report.mechanisms if one["measure"] != "ancestors"]
    assert all(one["n"] == 3 and one["low"] <= one["value"] <= one["high"] for one in varying)


def test_a_grown_run_keeps_what_was_measured_and_measures_a_new_cue(llama, tmp_path):
    def explained(folder, **options):
        astray.run("horizon", model=f"hf:{llama}", n=2, out=tmp_path / folder, **SMALL | options)
        return astray.report(tmp_path / folder).mechanisms, astray.explain(tmp_path / folder).mechanisms

    _, first = explained("grown", conditions="overlap", history=1)
    kept, grown = explained("grown", conditions="overlap,position", history="0,1")
    assert kept == first
    _, fresh = explained("fresh", conditions="overlap,position", history="0,1")
    assert [one["value"] for one in grown] == pytest.approx([one["value"] for one in fresh], abs=1e-4)


@pytest.mark.parametrize(
    ("experiment", "options"),
    [
        ("stepwise", {"conditions": "negative", "shots": "none"}),
        ("horizon", {"conditions": "base", "remedy": "question-first", "branches": 3, "history": 0}),
        ("horizon", {"conditions": "position", "protocol": "ask", "max_tokens": 1, "prompt_format": "plain"}),
    ],
)
def test_other_experiments_and_factors(llama, tmp_path, experiment, options):
    sizes = SMALL if experiment == "horizon" else {}
    astray.run(experiment, model=f"hf:{llama}", n=1, out=tmp_path, **sizes | options)
    report = astray.explain(tmp_path, cells=2)
    assert len({one["measure"] for one in report.mechanisms}) == 6
    assert ("no scores to check" in str(report)) == ("protocol" in options)


def test_it_runs_a_plugin_only_when_given_and_refuses_one_that_changed(llama, tmp_path):
    plugin, out = tmp_path / "cue.py", tmp_path / "run"
    source = "import astray.task.heuristics as h, astray\nastray.register_heuristic('mine', h.{})"
    plugin.write_text(source.format("overlap"))
    astray.run("horizon", model=f"hf:{llama}", n=1, conditions="mine", plugins=[plugin], out=out, **SMALL)
    try:
        del HEURISTICS["mine"]
        with pytest.raises(astray.UsageError, match="--plugin"):
            astray.explain(out)
        assert "mine" not in HEURISTICS
        assert "mine" in {one["condition"] for one in astray.explain(out, plugins=[plugin]).mechanisms}
        plugin.write_text(source.format("placebo"))
        with pytest.raises(astray.UsageError, match="other problems or prompts"):
            astray.explain(out, plugins=[plugin])
    finally:
        HEURISTICS.pop("mine", None)


def test_it_stops_if_the_lens_is_not_the_stored_score(run):
    results = [json.loads(line) for line in (run / "results.jsonl").read_text().splitlines()]
    for reply in results[0]["replies"]:
        reply["logprobs"][reply["right"]] -= 0.01
    (run / "results.jsonl").write_text("".join(json.dumps(one) + "\n" for one in results))
    with pytest.raises(astray.AstrayError, match="from the run's score"):
        astray.explain(run)
    assert not (run / "explain").exists()


def test_refusals(run, llama, tmp_path):
    def refused(words, folder=run, **options):
        with pytest.raises(astray.UsageError, match=words):
            astray.explain(folder, **options)

    refused("not a run folder", tmp_path / "nothing")
    refused("-n must be", n=0)
    with locked(run):
        refused("Another astray process")
    gemma = save_tiny_model(tmp_path / "gemma", "gemma")
    refused("no longer the run's model: its revision", model=f"hf:{gemma}")
    astray.run("horizon", model=f"hf:{gemma}", n=1, conditions="base", out=tmp_path / "other", **SMALL)
    refused("architecture gemma3_text", tmp_path / "other")
    astray.run("chain", model=f"hf:{llama}", n=1, shots="none", max_tokens=1, out=tmp_path / "free")
    refused("no fork", tmp_path / "free")
    manifest = load_manifest(run)
    data = Data(name="mine.jsonl", sha256="0", size=3, left_out={})
    manifest.settings.arms = [manifest.settings.arms[0].model_copy(update={"data": data})]
    manifest.save(run)
    refused("came from --data")
    manifest.settings.model = "openai:some-model"
    manifest.save(run)
    refused("layers cannot be seen")
