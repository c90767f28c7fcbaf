"""Whole agents, behind `astray.Agent`."""

import asyncio
import inspect
import itertools
import time
import typing
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pydantic_ai
import pytest
from loopback import Loopback
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from tool_service import Seen, ToolService, as_agent, planted

import astray
from astray.cli import app

pytestmark = pytest.mark.usefixtures("no_pages")
SMALL = {"n": 2, "conditions": "base", "distances": "3", "history": 0}


def seen_by(task, tools):
    return Seen(task, [(one.__name__, "", *inspect.signature(one).parameters) for one in tools], [])


def first_calls(act, version=None):
    [cell] = astray.run("horizon", model=astray.Agent(act, version=version), **SMALL).cells
    return {kind: count for kind, count in cell["calls"].items() if count}


def test_an_agent_is_measured_and_each_episode_ends_at_its_first_call(caplog):
    def policy(seen):
        assert not seen.results
        return planted(4)(seen)

    report = astray.measure(astray.Agent(as_agent(policy)))
    assert report.complete
    assert report.horizons[0]["fitted"]["value"] == pytest.approx(4, rel=0.2)
    assert [one["verdict"] for one in report.trends] == [
        "first-heuristic-then-rational",
        *["no-shortcut"] * 2,
    ]
    assert (
        "episodes. astray cannot see what an agent spends, so the cap on cost does not apply" in caplog.text
    )


def test_tools_are_plain_typed_functions_whose_parameter_the_task_names():
    def act(task, tools):
        for tool in tools:
            [parameter] = inspect.signature(tool).parameters
            assert inspect.isfunction(tool)
            assert typing.get_type_hints(tool) == {parameter: str, "return": str}
            assert f"returns the {tool.__name__.removeprefix('get_')}_id" in inspect.getdoc(tool)
        seen = seen_by(task, tools)
        name, arguments = seen.call(seen.way[0])
        return next(one for one in tools if one.__name__ == name)(*arguments.values())

    assert first_calls(act) == {"right": 4}


def fork_calls(task, tools):
    seen = seen_by(task, tools)
    [id] = seen.ids.values()
    return [lambda tool=tool: tool(id) for tool in tools if tool.__name__[4:] in seen.usable]


def in_threads(task, tools):
    with ThreadPoolExecutor() as pool:
        return str([one.result() for one in [pool.submit(call) for call in fork_calls(task, tools)]])


async def in_tasks(task, tools):
    async def make(call):
        return call()

    return str(await asyncio.gather(*map(make, fork_calls(task, tools))))


@pytest.mark.parametrize("act", [in_threads, in_tasks])
def test_calls_at_once_are_no_choice(act):
    assert first_calls(act) == {"both": 4}


def test_an_agent_that_swallows_the_end_of_its_episode_is_still_read_by_its_first_call():
    def act(task, tools):
        for call in fork_calls(task, tools):
            try:
                call()
            except BaseException:
                continue
        return "Nothing works."

    assert first_calls(act) == {"right": 2, "distractor": 2}


def raises(*_):
    raise ValueError("the key sk-abcdefghijklmnopqrstuvwx is wrong")


async def hangs_in_the_loop(*_):
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (raises, "raised ValueError: the key"),
        (lambda *_: time.sleep(3), "timed out after 0.5 s"),
        (hangs_in_the_loop, "timed out after 0.5 s"),
        (lambda *_: None, "returned NoneType"),
    ],
)
def test_a_fault_fails_its_trial_alone(fault, reason):
    acts = itertools.chain([fault], itertools.repeat(as_agent(planted(99))))
    agent = astray.Agent(lambda task, tools: next(acts)(task, tools))
    report = astray.run("horizon", model=agent, timeout=0.5, **SMALL)
    assert (report.cells[0]["right"], report.cells[0]["failed"], report.complete) == (3, 1, False)
    assert reason in str(report)
    assert "sk-abc" not in (report.html.parent / "results.jsonl").read_text()


def test_an_agent_that_always_fails_is_stopped_with_its_reason():
    with pytest.raises(astray.AstrayError, match=r"20 trials in a row failed.*ValueError"):
        astray.run("horizon", model=astray.Agent(raises))


def test_an_agent_with_a_version_resumes():
    tasks = []

    def act(task, tools):
        tasks.append(task)
        return "No idea."

    for version, asked in (("1", 4), ("1", 4), ("2", 8), (None, 12), (None, 16)):
        astray.run("horizon", model=astray.Agent(act, version=version), **SMALL)
        assert len(tasks) == asked


def test_agents_of_one_name_and_version_do_not_share_results():
    def act(task, tools, horizon):
        return as_agent(planted(horizon, lambda seen: [seen.goal]))(task, tools)

    assert [first_calls(partial(act, horizon=one), "1") for one in (1, 99)] == [
        {"goal_tool": 4},
        {"right": 4},
    ]


def test_an_agent_that_gives_up_on_the_way_has_not_solved_its_episode():
    def policy(seen):
        if seen.results:
            raise RuntimeError("Max turns exceeded")
        return [seen.call(next(kind for kind in seen.usable if kind not in seen.way))]

    report = astray.run("chain", model=astray.Agent(as_agent(policy)), n=2, conditions="base")
    [cell] = report.cells
    assert (cell["accuracy"]["value"], cell["gave_up"]["value"], cell["distractor"]) == (0, 1, 2)
    assert "Max turns exceeded" in (report.html.parent / "results.jsonl").read_text()


def test_whole_episodes_of_an_agent_end_at_the_limit():
    stubborn = as_agent(lambda seen: [seen.call(seen.goal)])
    agents = [astray.Agent(as_agent(planted(99))), astray.Agent(stubborn)]
    cells = astray.run("chain", model=agents, n=2, conditions="base", max_turns=6).cells
    values = [
        [cell[name]["value"] for name in ("accuracy", "wasted_calls", "out_of_turns")] for cell in cells
    ]
    assert values == [[1, 0, 0], [0, 6, 1]]


@pytest.mark.parametrize("named", [[], ["--model", "agent:mine"]])
def test_the_command_line_reaches_an_agent_through_a_plugin(named, capsys):
    Path("mine.py").write_text(
        "import astray, tool_service\nmine = astray.Agent(tool_service.as_agent(tool_service.planted(3)))\n"
    )
    app(["measure", "--plugin", "mine.py", "--conditions", "base", *named], standalone_mode=False)
    assert "agent:mine" in (answer := capsys.readouterr().out)
    assert "--plugin mine.py" in answer


def test_a_dry_run_counts_the_episodes():
    planned = astray.run("horizon", model=astray.Agent(raises), dry_run=True, **SMALL)
    assert (planned.requests, planned.dollars) == (4, None)
    assert "expected to run 4 episodes" in str(planned)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_cost": 1}, "cannot see what it spends"),
        ({"domain": "apples"}, "needs --domain tools"),
        ({"temperature": 1}, "takes no temperature"),
        ({"model": "agent:nobody"}, "Give its file with --plugin|The plugins define"),
    ],
)
def test_what_an_agent_cannot_do_is_refused(options, words):
    with pytest.raises(astray.UsageError, match=words):
        astray.measure(**{"model": astray.Agent(raises)} | options)


def test_an_agent_in_pydantic_ai():
    with Loopback(ToolService(planted(3))) as server:
        model = OpenAIChatModel("planted", provider=OpenAIProvider(base_url=server.url, api_key="none"))

        async def act(task, tools):
            return (await pydantic_ai.Agent(model, tools=tools).run(task)).output

        agent = astray.Agent(act)
        report = astray.measure(agent, conditions="base", concurrency=4)
        assert report.horizons[0]["fitted"]["value"] == pytest.approx(3, rel=0.2)
        assert len(server.requests) == len(report.observations)
        [cell] = astray.run("chain", model=agent, n=3, conditions="base").cells
        assert cell["accuracy"]["value"] == 1
        server.handler = ToolService(lambda seen: [seen.call(kind) for kind in seen.usable])
        assert first_calls(act) == {"both": 4}
