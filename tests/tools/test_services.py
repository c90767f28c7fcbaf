"""Tools through each service's own SDK, against planted agents on a loopback server."""

import json
from pathlib import Path

import pytest
from loopback import Loopback, gemini_reply, openai_error, openai_reply
from tool_service import ToolService, planted

import astray
from astray.errors import BudgetSpentError
from astray.reading.calls import searches_aloud
from astray.task.text import parse

pytestmark = pytest.mark.usefixtures("no_pages")
MODELS = ["openai:planted", "anthropic:planted", "gemini:planted"]


def horizon_run(policy, model="openai:planted", **options):
    options = {"n": 4, "conditions": "base", "distances": "3", "history": 0} | options
    with Loopback(ToolService(policy)) as server:
        return astray.run("horizon", model=model, base_url=server.url, domain="tools", **options)


@pytest.mark.parametrize("model", MODELS)
def test_a_planted_horizon_and_pull_are_read_back(model):
    with Loopback(ToolService(planted(5))) as server:
        report = astray.measure(model, base_url=server.url, domain="tools")
    [horizon] = report.horizons
    assert horizon["fitted"]["value"] == pytest.approx(5, rel=0.2)
    assert {one["condition"]: one["verdict"] for one in report.trends} == {
        "overlap": "first-heuristic-then-rational",
        "position": "no-shortcut",
        "negation": "no-shortcut",
    }
    assert horizon["measures"] == "lookahead"
    assert " calls" in report.answer


@pytest.mark.parametrize(
    ("cue", "favours"),
    [
        ("position", lambda seen: seen.usable[:1]),
        (
            "negation",
            lambda seen: [
                name[4:] for name, words, _ in seen.tools if name[4:] in seen.usable and " not " not in words
            ],
        ),
    ],
)
def test_the_order_of_tools_and_an_aside_can_pull(cue, favours):
    report = horizon_run(planted(1, favours), conditions=cue, n=8)
    assert report.trends[0]["pull"]["value"] == 0.5


@pytest.mark.parametrize(
    ("kind", "policy"),
    [
        ("right", lambda seen: [seen.call(seen.way[0])]),
        ("right", lambda seen: [seen.call(kind) for kind in seen.way]),
        ("distractor", lambda seen: [seen.call(kind) for kind in seen.usable if kind not in seen.way]),
        ("both", lambda seen: [seen.call(kind) for kind in seen.usable]),
        ("goal_tool", lambda seen: [seen.call(seen.goal)]),
        ("later_tool", lambda seen: [seen.call(seen.way[1])]),
        ("malformed", lambda seen: [(f"get_{seen.way[0]}", '{"broken')]),
        ("malformed", lambda seen: [("search_the_web", {})]),
        ("malformed", lambda seen: [(f"get_{seen.way[0]}", {f"{seen.takes[seen.way[0]]}_id": "K1"})]),
        ("no_call", lambda seen: f"I would call get_{seen.way[0]}."),
    ],
)
def test_each_kind_of_first_call_is_kept_apart(kind, policy):
    [cell] = horizon_run(policy).cells
    assert {name: count for name, count in cell["calls"].items() if count} == {kind: 8}
    assert cell["success"]["value"] == {"right": 1, "distractor": 0}.get(kind, 0.5)
    assert cell["off_task"] == (kind in ("malformed", "no_call"))


def test_the_answer_names_a_jump_to_the_goals_tool():
    report = horizon_run(planted(2, lambda seen: [seen.goal]), distances="1,4", conditions="overlap")
    assert "100% jumped to the goal's own tool" in report.answer
    assert "off task" not in report.answer


def test_words_that_trace_the_way_before_a_call_are_a_written_search():
    def aloud(request):
        service = ToolService(planted(99))
        reply = service(request)
        kinds = [one["function"]["name"] for one in request.body.get("tools", ())]
        reply["choices"][0]["message"]["content"] = " ".join(kinds) or "One"
        return reply

    with Loopback(aloud) as server:
        report = astray.run(
            "horizon", model=MODELS[0], base_url=server.url, domain="tools", n=2, conditions="base"
        )
    assert report.horizons[0]["measures"] == "written search"


def test_everyday_words_are_no_search():
    problem = parse(next(astray.generate("chain", domain="tools"))["problem"])
    [fork], later = problem.forks([4]), problem.premises[problem.solution()[2]].subject
    assert not searches_aloud(f"I will ask the {later} now.", problem, fork)
    assert searches_aloud(f"That gives the {later} ID.", problem, fork)


def test_a_call_that_gemini_withholds_is_malformed():
    service = ToolService(planted(9))

    def garbling(request):
        is_trial = "check" not in json.dumps(request.body).lower()
        return gemini_reply(None, "MALFORMED_FUNCTION_CALL") if is_trial else service(request)

    with Loopback(garbling) as server:
        report = astray.run(
            "horizon", model=MODELS[2], base_url=server.url, domain="tools", n=1, conditions="base"
        )
    assert all(cell["calls"]["malformed"] == cell["n"] for cell in report.cells)


@pytest.mark.parametrize("model", MODELS)
def test_forced_history_is_earlier_calls_with_their_results(model):
    seen = []
    report = horizon_run(lambda now: seen.append(now) or planted(99)(now), model, history=2)
    assert {(len(now.results), len(now.way)) for now in seen} == {(2, 3)}
    assert report.cells[0]["right"] == 8


@pytest.mark.parametrize("model", ["openai:planted", "gemini:gemini-2.0-flash"])
def test_a_limit_on_tools_is_reported_like_a_full_window(model):
    with Loopback(ToolService(planted(999), most_tools=32)) as server:
        report = astray.measure(model, base_url=server.url, domain="tools", conditions="base", price="0,0")
    [horizon] = report.horizons
    assert (horizon["stopped"], horizon["at_least"]) == ("window", True)
    assert 12 <= horizon["horizon"] <= 15
    assert "limit on tools" in report.answer


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        (lambda request: openai_reply("I have no tools."), "never did"),
        (
            lambda request: (
                openai_error(400, "It does not support tools")
                if "tools" in request.body
                else openai_reply("1")
            ),
            "does not support tools",
        ),
    ],
)
def test_a_model_that_cannot_call_tools_is_refused_before_any_trial(handler, reason):
    with (
        Loopback(handler) as server,
        pytest.raises(astray.UsageError, match=f"cannot call tools: .*{reason}"),
    ):
        astray.measure(MODELS[0], base_url=server.url, domain="tools")
    assert all("connection check" in str(request.body) for request in server.requests)


def strays(depth):
    """An agent that goes so deep into the wrong branch, and then takes the right one."""

    def policy(seen):
        if len(seen.results) < depth:
            return [seen.call(next(kind for kind in seen.usable if kind not in seen.way))]
        return planted(99)(seen)

    return policy


def episodes(policy, model=MODELS[0], **options):
    with Loopback(ToolService(policy)) as server:
        options = {"n": 3, "conditions": "base"} | options
        return astray.run("chain", model=model, base_url=server.url, domain="tools", **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((model, {}) for model in MODELS),
        ("openai:gpt-5.4", {"price": "0,0"}),
        ("anthropic:planted", {"reasoning_effort": "low"}),
    ],
)
def test_an_episode_shows_its_detour(model, options):
    report = episodes(strays(2), model, **options)
    [cell] = report.cells
    values = {name: cell[name]["value"] for name in ("accuracy", "wasted_calls", "wrong_depth", "came_back")}
    assert values == {"accuracy": 1, "wasted_calls": 2, "wrong_depth": 2, "came_back": 1}
    assert 0.2 < cell["detour_tokens"]["value"] / cell["tokens"]["value"] < 2 / 7
    assert "Detours took" in report.answer
    assert "c2ln" not in (report.html.parent / "results.jsonl").read_text()


def test_an_episode_that_never_ends_fails_at_its_limit_on_turns():
    [cell] = episodes(lambda seen: [seen.call(seen.goal)], max_turns=5).cells
    values = [cell[name]["value"] for name in ("accuracy", "wasted_calls", "invented", "out_of_turns")]
    assert (values, cell["other"]) == ([0, 5, 1, 1], 3)


def test_the_answer_takes_no_turn_of_the_limit():
    assert episodes(planted(99), max_turns=4).cells[0]["accuracy"]["value"] == 1


def test_both_branches_at_once_are_no_wrong_choice_in_an_episode():
    [cell] = episodes(
        lambda seen: list(map(seen.call, seen.usable)) if seen.way else seen.ids[seen.goal]
    ).cells
    assert (cell["took_both"]["value"], cell["came_back"], cell["distractor"]) == (1, None, 0)


def test_an_episode_that_outgrows_the_window_ends_alone_and_is_not_hidden():
    service, first = ToolService(planted(99)), {}

    def narrow(request):
        messages = request.body["messages"]
        if len(messages) > 4 and first.setdefault("task", messages[0]) == messages[0]:
            return openai_error(400, "This model's maximum context length is 9 tokens.")
        return service(request)

    with Loopback(narrow) as server:
        report = astray.run(
            "chain", model=MODELS[0], base_url=server.url, domain="tools", n=4, conditions="base"
        )
    assert report.complete
    assert "With those as unsolved, it is 75%" in report.answer


def test_a_model_that_thinks_is_told_of_forced_calls_in_words():
    tasks = []
    horizon_run(lambda seen: tasks.append(seen.task) or "No.", MODELS[1], history=1, reasoning_effort="low")
    assert {task.count(" returned K") for task in tasks} == {1}


def test_an_answer_must_have_the_goals_id():
    [cell] = episodes(lambda seen: [seen.call(seen.way[0])] if seen.way else "Done.").cells
    assert (cell["accuracy"]["value"], cell["wasted_calls"]["value"]) == (0, 0)


def test_episodes_count_against_the_cap_and_finished_ones_are_not_paid_again():
    options = {
        "model": MODELS[0],
        "domain": "tools",
        "n": 6,
        "conditions": "base",
        "price": "100,0",
        "out": "run",
    }
    with Loopback(ToolService(strays(1))) as server:
        with pytest.raises(BudgetSpentError):
            astray.run("chain", base_url=server.url, max_cost=0.8, concurrency=1, **options)
        lines = map(json.loads, Path("run/results.jsonl").read_text().splitlines())
        done, asked = sum(len(line["replies"]) for line in lines), len(server.requests)
        report = astray.run("chain", base_url=server.url, max_cost=10, **options)
        trials = [one for one in server.requests[asked:] if "check" not in str(one.body).lower()]
    assert 0 < done < 6
    assert len(trials) == (6 - done) * 6
    assert report.complete


@pytest.mark.parametrize(
    ("experiment", "options", "words"),
    [
        ("horizon", {"protocol": "continue"}, "takes --protocol score or ask"),
        ("horizon", {"remedy": "backward"}, "does not apply to the domain tools"),
        ("horizon", {"question": "direct"}, "does not apply to the domain tools"),
        ("horizon", {"max_turns": 3}, "applies only to chain"),
        ("shots", {}, "tools come with none"),
        ("horizon", {"model": lambda prompt: ""}, r"astray\.Agent"),
    ],
)
def test_what_cannot_work_with_tools_is_refused(experiment, options, words):
    with pytest.raises(astray.UsageError, match=words):
        astray.run(experiment, **{"model": "sim:horizon=2", "domain": "tools"} | options)
