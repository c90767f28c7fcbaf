"""The controls of `measure` and the direct question, as a user meets them. `test_fooling.py` has their verdicts."""

import json
from dataclasses import replace
from pathlib import Path

import fooling_reasoners as reasoners
import pytest
from in_memory import summary_of
from loopback import Loopback, clear_services, openai_error
from simulated_service import Service

import astray
from astray.errors import AstrayError, PromptTooLongError
from astray.models.base import GenerateRequest, Prompt
from astray.reporting.entries import entries
from astray.reporting.terminal import answer_of
from astray.task.domains import DOMAINS
from astray.task.domains.routes import ROUTES

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")


def as_function(log_odds):
    model = reasoners.Scorer(log_odds, seed=1)
    return lambda prompt: model.generate([GenerateRequest(Prompt("", prompt.rstrip()), 99)])[0].text


def measure(model, **options):
    return astray.measure(model, **{"conditions": "base", "progress": False} | options)


def statuses(report):
    return {name: one["why_not_run"] or one["status"] for name, one in report.horizons[0]["controls"].items()}


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize(
    ("model", "options", "not_run"),
    [
        ("sim:horizon=6,slope=6", {}, {}),
        ("sim:horizon=6,slope=6", {"protocol": "ask"}, {"taste": "protocol"}),
        ("sim:horizon=6,slope=6", {"question": "direct"}, {"direct-question": "asked-directly"}),
        (
            "sim:horizon=6",
            {"max_distance": 8},
            dict.fromkeys(["context-size", "poor-fit", "taste", "direct-question"], "max-distance"),
        ),
        (
            "sim:horizon=99",
            {"max_distance": 12},
            dict.fromkeys(["context-size", "taste", "direct-question"], "never-fails"),
        ),
        ("ref:planner", {}, {"direct-question": "model"}),
        ("sim:horizon=6,slope=6", {"branches": 3}, {"taste": "branches"}),
    ],
)
def test_a_control_that_holds_or_cannot_run_adds_no_line_and_leaves_the_horizon_clear(
    model, options, not_run
):
    report = measure(model, **options)
    assert {name: why for name, why in statuses(report).items() if why != "held"} == not_run
    assert (report.horizons[0]["clear"], report.horizons[0]["limited_by"]) == (True, None)
    assert "Controls" not in report.answer


@pytest.mark.parametrize(
    ("log_odds", "words"),
    [
        (
            reasoners.is_lost_in_large_contexts,
            "The size of the context limits the model",
        ),
        (reasoners.is_careless_in_the_middle, "The curve does not fit: success rises from"),
    ],
)
def test_a_failed_control_is_told_in_the_answer_and_the_page_and_fails_a_requirement(log_odds, words):
    with pytest.raises(AstrayError, match="no clear horizon") as raised:
        measure(as_function(log_odds), max_distance=40, require_horizon=2)
    assert words in raised.value.report.answer
    assert words in raised.value.report.html.read_text()


def test_a_taste_is_told_with_its_size():
    model = reasoners.Scorer(reasoners.has_a_constant_taste, seed=1)
    summary = summary_of("measure", model, "score", conditions="base")
    [control] = [one for one in summary.findings[0].controls if one.status == "failed"]
    assert control.taste == pytest.approx(3, abs=0.6)
    assert "hides farther lookahead" in str(answer_of(summary, [])[1])


def test_a_model_that_can_look_ahead_but_does_not_gets_both_horizons():
    model = as_function(reasoners.looks_ahead_only_when_asked)
    report = measure(model, conditions="overlap", out="run")
    step, direct = report.horizons
    assert (step["factors"]["question"], direct["factors"]["question"]) == ("step", "direct")
    assert step["fitted"]["value"] is None
    assert direct["fitted"]["low"] > 10
    assert "Asked directly" in report.answer
    assert len(report.answer.splitlines()) <= 10
    assert astray.report("run").to_json() == report.to_json()
    rows = report.observations
    assert len(rows) == sum(cell["n"] for cell in report.cells)
    assert set(rows[rows["question"] == "direct"]["condition"]) == {"base"}
    assert "Which of these is needed" in report.html.read_text()


@pytest.mark.usefixtures("no_pages")
def test_with_both_questions_given_there_is_no_third_search():
    report = measure(as_function(reasoners.looks_ahead_only_when_asked), question="step,direct")
    assert [one["factors"]["question"] for one in report.horizons] == ["step", "direct"]


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("protocol", ["score", "continue", "ask"])
@pytest.mark.parametrize("domain", ["apples", "code", "logic", "apples-de", "apples-ja"])
def test_the_direct_question_reads_back_a_planted_horizon(domain, protocol):
    options = {"question": "direct", "domain": domain, "protocol": protocol, "conditions": "overlap", "n": 6}
    report = astray.run(
        "horizon", model="sim:horizon=2,heuristic=overlap", distances="2,4", progress=False, **options
    )
    ratios = {(cell["condition"], cell["distance"]): cell["ratio"] for cell in report.cells}
    assert (ratios["base", 2], ratios["overlap", 2], ratios["overlap", 4], ratios["overlap:right", 4]) == (
        0,
        0,
        1,
        0,
    )
    assert all(cell["right"] + cell["distractor"] == cell["n"] for cell in report.cells)


def test_the_direct_prompt_keeps_the_problem_and_ends_with_both_subjects():
    prompts = []
    astray.run(
        "horizon", model=lambda prompt: prompts.append(prompt) or "", question="direct", n=1, out="run"
    )
    first = json.loads(Path("run/problems.jsonl").read_text().splitlines()[0])
    [fork] = first["forks"]
    subjects = [
        first["structure"]["premises"][place][0] for place in sorted([fork["right"], *fork["distractors"]])
    ]
    assert first["problem"] in prompts[0]
    assert prompts[0].rstrip().endswith(f"{subjects[0]} or {subjects[1]}?")


@pytest.mark.usefixtures("no_pages")
def test_a_domain_in_another_language_is_not_asked_directly_in_english():
    french = replace(ROUTES, question="Comment aller à {goal}?", phrases={"answer": "Réponse:"})
    astray.register_domain("french", french)
    assert "french" in DOMAINS
    assert statuses(measure("sim:horizon=3", domain="french"))["direct-question"] == "domain"
    with pytest.raises(astray.UsageError, match="no words for the direct question"):
        measure("sim:horizon=3", domain="french", question="direct")


@pytest.mark.usefixtures("no_pages")
def test_a_higher_max_distance_runs_the_controls_that_lacked_room():
    options = {"model": "sim:horizon=6,slope=6", "conditions": "position", "out": "run"}
    assert statuses(measure(max_distance=8, **options))["context-size"] == "max-distance"
    assert set(statuses(measure(max_distance=500, **options)).values()) == {"held"}


@pytest.mark.usefixtures("no_pages")
def test_a_window_that_holds_the_controls_but_not_the_screen_moves_the_screen(monkeypatch):
    def prepare(self, requests):
        if max(len(request.prompt.plain) for request in requests) > 2835:
            raise PromptTooLongError("It is too long.")

    monkeypatch.setattr("astray.models.simulated.reasoner.Reasoner.prepare", prepare)
    report = astray.measure("sim:horizon=9,heuristic=overlap", question="direct", progress=False)
    assert report.trends[0]["verdict"] == "first-heuristic-then-rational"


@pytest.mark.usefixtures("no_pages")
def test_a_far_probe_whose_reply_would_not_fit_is_left_out(monkeypatch):
    def handler(request):
        size = (
            sum(len(turn["content"]) for turn in request.body["messages"]) // 4 + request.body["max_tokens"]
        )
        return openai_error(400, "The maximum context length is 4096") if size > 4096 else service(request)

    clear_services(monkeypatch)
    service = Service("restarts", horizons={None: 13})
    with Loopback(handler) as server:
        assert measure("openai:m", base_url=server.url, protocol="ask").complete


def control_of(reply, name, seed=0):
    summary = summary_of("measure", reasoners.Reasoner(reply, seed), "ask", conditions="base", seed=seed)
    [horizon] = entries(summary)["horizons"]
    return horizon["controls"][name], horizon["clear"]


def test_the_fit_is_not_checked_where_every_reply_is_lost():
    control, _ = control_of(
        lambda fork: reasoners.CUT_OFF if fork.distance > 12 else fork.step(fork.pick(5)), "poor-fit"
    )
    assert (control["distance"] or 0) <= 12


def test_a_control_that_stays_outside_its_tolerance_does_not_hold():
    def slips(fork):
        is_lost = fork.chance(min(0.6, len(fork.problem.premises) ** 2 / 1600))
        return fork.step(fork.guess() if is_lost else fork.pick(8))

    found = [control_of(slips, "context-size", seed) for seed in range(3)]
    assert ("undecided", False) in [(control["status"], clear) for control, clear in found]
