"""Our tasks under the real Inspect, whose mock model is backed by a simulated reasoner."""

import json
import subprocess
import sys

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.solver import generate, solver, system_message
from typer.testing import CliRunner

import astray
from astray.cli import app
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim
from astray.reporting import report as reports

SIM = "horizon=2,heuristic=overlap"
SMALL = {"n": 1, "conditions": "base"}


@pytest.fixture(autouse=True, scope="module")
def _no_pages_and_no_traces(tmp_path_factory):
    """Drawing takes most of a report's time, and Inspect keeps traces in the user's folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reports, "write_page", lambda sections, folder, *_, **__: folder / "report.html")
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("inspect")))
        yield


def said(content, reason="stop", tokens=1):
    output = ModelOutput.from_content("mockllm", content, stop_reason=reason)
    output.usage = ModelUsage(output_tokens=tokens, total_tokens=tokens)  # Or the mock fetches a tokenizer.
    return output


def simulated(text):
    shared, mark, rest = text.rpartition("Context:")
    return said(open_sim(SIM).generate([GenerateRequest(Prompt(shared, mark + rest), 512)])[0].text)


def evaluate(task, folder, answer=simulated, **options):
    model = get_model("mockllm/model", custom_outputs=lambda turns, *_: answer(turns[-1].text), memoize=False)
    options = {"display": "none", "log_realtime": False, "fail_on_error": False} | options
    return inspect_ai.eval(task, model=model, log_dir=str(folder), **options)[0]


def in_turn(*outputs):
    left = iter(outputs)

    def answer(_):
        if isinstance(output := next(left), Exception):
            raise output
        return output

    return answer


def metrics(log):
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


def figures(report):
    lists = json.loads(report.to_json())
    unlike = dict.fromkeys(["model", "spec", "measures"])  # A log without counts cannot rule out thinking.
    return [[one | unlike for one in lists[name]] for name in ("cells", "horizons", "trends")]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return evaluate("astray/stepwise", tmp_path_factory.mktemp("logs"), task_args=SMALL)


@pytest.mark.parametrize(
    ("experiment", "arguments", "log_format"),
    [
        ("horizon", {"n": 3, "seed": 4, "conditions": ["overlap"], "max_distance": 3}, "eval"),
        ("crowded", {"n": 1, "conditions": "overlap", "remedy": "backward"}, "json"),
        ("shots", {"n": 2, "conditions": "overlap"}, "eval"),
    ],
)
def test_a_log_gives_the_figures_of_a_run(tmp_path, experiment, arguments, log_format):
    log = evaluate(f"astray/{experiment}", tmp_path, task_args=arguments, log_format=log_format)
    ran = astray.run(experiment, model=f"sim:{SIM}", protocol="ask", out=tmp_path / "run", **arguments)
    grades = astray.grade(log.location)
    graded = grades.report(tmp_path / "graded")
    assert figures(graded) == figures(ran)
    assert graded.complete
    for outcome in ("right", "distractor"):
        count = sum(cell[outcome] for cell in ran.cells)
        assert 0 < count == metrics(log)[outcome] == sum(one["outcome"] == outcome for one in grades)
    if experiment == "horizon":
        ratios = {f"ratio/{cell['condition']}/d{cell['distance']}": cell["ratio"] for cell in ran.cells}
        assert {name: metrics(log)[name] for name in ratios} == pytest.approx(ratios)


def test_word_problems_are_graded_without_their_file(tmp_path):
    question = "Tom has 12 pens. He buys 5 more pens. How many pens does Tom have now?"
    (data := tmp_path / "own.jsonl").write_text(json.dumps({"question": question, "answer": 17}))
    arguments = {"data": str(data), "conditions": "overlap"}
    answer = in_turn(said("12+5=17. The final answer is 17."), said("12+5=17. The final", "max_tokens"))
    log = evaluate("astray/gsm8k", tmp_path, answer, task_args=arguments, max_samples=1)
    data.unlink()
    assert [one["correct"] for one in astray.grade(log.location)] == [True, None]
    assert {name: one for name, one in metrics(log).items() if "accuracy" in name} == {"accuracy/base": 1}


def test_replies_without_a_pick_stay_apart(tmp_path, small, caplog):
    right = small.samples[0].target
    first = next(iter(astray.generate("stepwise", **SMALL)))["premises"]
    assert right in [one["text"] for one in first if one["role"] == "solution"]
    filler = next(one["text"] for one in first if one["role"] == "filler")
    answer = in_turn(
        said([ContentReasoning(reasoning=filler), ContentText(text=right)]),
        said(filler),
        said("No idea."),
        said([ContentReasoning(reasoning=right)], "max_tokens"),
        said("Let me", "unknown", tokens=40),
        said(right, "content_filter"),
        said(f"Hm.\n\nContext: {right}", "max_tokens"),
        RuntimeError("no luck: sk-SECRET12345 at http://me:SECRET@localhost/v1?key=SECRET"),
    )
    options = {"sample_id": small.samples[0].id, "epochs": 8, "max_samples": 1, "max_tokens": 40}
    log = evaluate("astray/stepwise", tmp_path, answer, task_args=SMALL, **options)
    counts = {
        "right": 1,
        "distractor": 0,
        "other": 1,
        "unreadable": 2,
        "truncated": 2,
        "refused": 1,
        "empty": 0,
    }
    assert metrics(log) == counts | {"ratio/base/d2": 0}
    grades = astray.grade(log.location)
    (cell,) = grades.report(tmp_path / "out").cells
    assert {name: cell[name] for name in counts} == counts
    assert (cell["failed"], grades.missing) == (1, 1)
    picks = list(grades)
    assert (picks[0]["distance"], picks[0]["steps"][0]["distance"], picks[0]["correct"]) == (2, 1, None)
    assert [one["distracted"] for one in picks] == [False, True, *[None] * 5]
    for text in (caplog.text, (tmp_path / "out" / "results.jsonl").read_text()):
        assert "no luck: [hidden] at http://[hidden]@localhost/v1" in text
    assert "SECRET" not in (tmp_path / "out" / "results.jsonl").read_text()


def test_epochs_are_not_new_problems(tmp_path):
    arguments = {"n": 4, "conditions": "base"}
    log = evaluate("astray/stepwise", tmp_path, task_args=arguments, epochs=2)
    twice = astray.grade(log.location).report(tmp_path / "twice")
    once = astray.run("stepwise", model=f"sim:{SIM}", protocol="ask", out=tmp_path / "once", **arguments)
    assert twice.complete
    for double, single in zip(twice.cells, once.cells, strict=True):
        assert (double["n"], double["ratio"]) == (2 * single["n"], single["ratio"])
        assert double["high"] - double["low"] >= single["high"] - single["low"] - 1e-9


def test_another_task_is_graded_as_whole_solutions(tmp_path):
    shot = [ChatMessageUser(content="What is 1 and 1?"), ChatMessageAssistant(content="It is 2.")]
    problem = next(iter(astray.generate("chain", n=1)))
    samples = [
        Sample([*shot, ChatMessageUser(content=problem["problem"])], target=str(problem["answer"])),
        *(Sample("Ann has 3 hats and buys 4. How many has she?", target="7") for _ in range(5)),
    ]
    answer = in_turn(
        simulated(problem["problem"]),
        said([ContentReasoning(reasoning="The answer is 9."), ContentText(text="ANSWER: 7")]),
        said("ANSWER: 8"),
        said("3 and", "max_tokens"),
        said("ANSWER: 6", tokens=5000),
        RuntimeError("no luck"),
    )
    log = evaluate(inspect_ai.Task(samples), tmp_path, answer, max_samples=1, token_limit=1000)
    grades = astray.grade(log.location)
    rows = list(grades)
    assert [one["correct"] for one in rows] == [True, True, False, None, None]
    assert [one["status"] for one in rows[3:]] == ["truncated"] * 2
    assert len(rows[0]["steps"]) >= 4
    assert grades.bad_lines == [6]
    assert "used: 1." in grades.report(tmp_path / "out").methods


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_providers_own_limit_cuts_a_reply_off(tmp_path, monkeypatch, log_format):
    """As Inspect's hf provider does: no stop reason, and a default limit that only the call's event holds."""
    monkeypatch.setattr(type(get_model("mockllm/model").api), "max_tokens", lambda _: 30)
    samples = [Sample("Tom has 3 pens and buys 4. How many?", target="7") for _ in range(2)]
    answer = in_turn(said("3+4=7. Then 7", "unknown", tokens=30), said("3+4=7.", "unknown", tokens=29))
    log = evaluate(inspect_ai.Task(samples), tmp_path, answer, max_samples=1, log_format=log_format)
    assert [one["status"] for one in astray.grade(log.location)] == ["truncated", "ok"]


def test_the_limit_is_that_of_the_replys_own_call(tmp_path):
    @solver
    def then_a_grader():
        async def solve(state, generate):
            state = await generate(state, max_tokens=5)
            await get_model().generate("Grade it.", config=GenerateConfig(max_tokens=900))
            return state

        return solve

    answer = in_turn(said("Let me", "unknown", tokens=5), said("C", "unknown"))
    log = evaluate("astray/chain", tmp_path, answer, task_args=SMALL, solver=then_a_grader())
    assert metrics(log)["truncated"] == 1
    assert [one["outcome"] for one in astray.grade(log.location)] == ["truncated"]


def test_a_changed_prompt_is_named(tmp_path, caplog):
    solver = [system_message("Be quick."), generate()]
    grades = astray.grade(evaluate("astray/chain", tmp_path, task_args=SMALL, solver=solver).location)
    assert "prompt in 1 samples" in caplog.text
    report = grades.report(tmp_path / "out")
    assert all("prompt in 1 " in one for one in (str(report), report.methods))


def test_a_stopped_evaluation_is_incomplete(tmp_path, small, caplog):
    log = read_eval_log(small.location)
    log.status, log.samples = "cancelled", log.samples[:2]
    write_eval_log(log, path := tmp_path / "stopped.eval")
    result = CliRunner().invoke(app, ["grade", str(path), "--json", "--out", str(tmp_path / "out")])
    assert len(result.stdout.splitlines()) == 2
    assert "without a reply: 1." in str(result.exception)
    assert not astray.report(tmp_path / "out").complete
    assert "Finish the evaluation" in caplog.text


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_log_is_known_by_content_and_refused_when_cut(tmp_path, small, log_format):
    write_eval_log(read_eval_log(small.location), path := tmp_path / f"log.{log_format}")
    path = path.rename(tmp_path / "log.txt")
    assert len(list(astray.grade(path))) == 3
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(astray.UsageError, match="damaged, cut short"):
        astray.grade(path)


def test_only_the_log_s_own_folder_is_written_again(tmp_path, small):
    grades = astray.grade(small.location)
    assert grades.report(tmp_path / "own").cells == grades.report(tmp_path / "own").cells
    astray.run("stepwise", model=f"sim:{SIM}", out=tmp_path / "run", **SMALL)
    with pytest.raises(astray.UsageError, match="holds another run"):
        grades.report(tmp_path / "run")


def test_wrong_use_names_the_fix(tmp_path, small, monkeypatch):
    with pytest.raises(astray.UsageError, match="Did you mean 'seed'"):
        evaluate("astray/horizon", tmp_path, task_args={"sed": 1})
    with pytest.raises(astray.UsageError, match="no columns"):
        astray.grade(small.location, output_column="output")
    monkeypatch.setattr("astray.grading.harness_logs.find_spec", lambda name: None)
    with pytest.raises(astray.UsageError, match='needs the "inspect" extra'):
        astray.grade(small.location)


def test_the_entry_point_loads_nothing_heavy():
    heavy = "{'torch', 'pandas', 'matplotlib', 'scipy', 'astray.runs'}"
    # Inspect has loaded itself by then, which takes seconds and is not what is checked.
    loaded = [name for name in sys.modules if name.startswith("inspect_ai") and name.count(".") < 2]
    program = (
        f"import sys, unittest.mock; sys.modules.update(dict.fromkeys({loaded}, unittest.mock.MagicMock()));"
        f"import astray.grading.inspect_tasks; print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
