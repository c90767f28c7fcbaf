"""A key or price that is given for all models. Only loopback is called: other hosts are just planned for."""

from pathlib import Path

import pytest
from loopback import Loopback, clear_services
from released.reading import cut
from simulated_service import Service

import astray
from astray.errors import BudgetSpentError
from astray.runs.planning import plan_run

pytestmark = pytest.mark.usefixtures("no_pages")

SMALL = {"n": 1, "conditions": "base", "protocol": "ask", "progress": False, "out": "study"}
LAB = {"model": "vllm:m", "base_url": "http://127.0.0.1:8000"}


@pytest.fixture(autouse=True)
def _keys(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FIRST", "first-key")
    monkeypatch.setenv("SECOND", "second-key")


def keys_sent_to(server):
    return {request.headers["authorization"] for request in server.requests}


@pytest.mark.parametrize(
    "other", ["anthropic:m", {"model": "openai:m", "base_url": "https://host.example/v1"}]
)
def test_one_key_variable_does_not_serve_two_hosts(other):
    with pytest.raises(astray.UsageError, match="key_variable in the table"):
        plan_run("stepwise", {"model": [LAB, other], "key_variable": "FIRST"})


def test_one_key_variable_serves_the_servers_of_one_machine_beside_a_table_with_its_own():
    models = [
        LAB,
        LAB | {"base_url": "http://localhost:8001"},
        {"model": "anthropic:m", "key_variable": "SECOND"},
    ]
    plan = plan_run("stepwise", {"model": models, "key_variable": "FIRST"})
    assert [one.key_variable for one in plan.variants] == ["FIRST", "FIRST", "SECOND"]


@pytest.mark.parametrize("second_key", [None, "SECOND"])
def test_a_study_that_goes_on_from_its_folder_sends_a_key_only_where_it_went_before(second_key):
    with Loopback(Service()) as first, Loopback(Service()) as second:
        models = [
            {"model": "openai:a", "base_url": first.url, "key_variable": "FIRST"},
            {"model": "openai:b", "base_url": second.url, "key_variable": second_key},
        ]
        astray.run("stepwise", model=models, **SMALL)
        for results in Path("study").glob("*/results.jsonl"):
            cut(results)
        if second_key:
            with pytest.raises(astray.UsageError, match="FIRST and SECOND"):
                astray.run(out="study", key_variable="FIRST")
        else:
            with pytest.raises(astray.UsageError, match=first.url):
                astray.run(out="study")
            assert astray.run(out="study", key_variable="FIRST", progress=False).complete
    assert keys_sent_to(first) == {"Bearer first-key"}
    assert "Bearer first-key" not in keys_sent_to(second)


def test_the_price_of_a_free_server_does_not_lift_the_cap_from_a_paid_model_beside_it():
    models = ["openai:gpt-4.1", "openai:free"]
    with Loopback(Service()) as proxy, pytest.raises(BudgetSpentError):
        astray.run("stepwise", model=models, base_url=proxy.url, price="0,0", max_cost=1e-6, **SMALL)
    assert {request.body["model"] for request in proxy.requests} == {"free"}


@pytest.mark.parametrize(
    ("models", "price"),
    [(["openai:gpt-4.1", "openai:gpt-4.1-mini"], (0, 0)), (["openai:gpt-4.1", LAB], (50, 50))],
)
def test_a_price_for_listed_models_alone_and_a_higher_price_still_apply_to_all(models, price):
    plan = plan_run("stepwise", {"model": models, "price": price})
    assert [one.price for one in plan.variants] == [price, price]


def test_a_folders_price_does_not_follow_its_model_to_another_public_host():
    with Loopback(Service()) as server:
        astray.run("stepwise", model="openai:m", base_url=server.url, price="0,0", **SMALL)
    for url, price in (("http://127.0.0.1:8001", (0, 0)), ("https://host.example/v1", ())):
        [variant] = plan_run(None, {"out": "study", "base_url": url}).variants
        assert variant.price == price
