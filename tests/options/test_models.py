"""Labels, and a table for each model."""

import json
import re
import shlex
from pathlib import Path

import pytest
from loopback import Loopback, clear_services
from matplotlib.text import Text
from simulated_service import Service, trials
from typer.testing import CliRunner

import astray
from astray.cli import app
from astray.options.models import entries_of, labelled
from astray.runs.planning import plan_measurement, plan_run

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")
SMALL = {"n": 2, "conditions": "base", "progress": False}
LABEL = "ours/v2 <b>é</b> & $x_1$ 5%"


def study(text):
    Path("study.toml").write_text(text)
    return "study.toml"


@pytest.mark.parametrize("label", ["", "a b", LABEL, "lr=3e-4", "Qwen: 7B", '"so" called', '"a"'])
def test_a_label_is_read_back_from_a_command(label):
    [entry] = entries_of(labelled("sim:horizon=2,heuristic=overlap", label))
    assert (entry.label, entry.spec) == (label, "sim:horizon=2,heuristic=overlap")


def test_a_label_names_the_model_everywhere():
    report = astray.run("stepwise", model=[f"{LABEL}=sim:horizon=2", "sim:horizon=4"], out="run", **SMALL)
    assert {(one["model"], one["spec"]) for one in json.loads(report.to_json())["cells"]} == {
        (LABEL, "sim:horizon=2"),
        ("sim:horizon=4", "sim:horizon=4"),
    }
    assert set(report.observations["model"]) == {LABEL, "sim:horizon=4"}
    assert LABEL in str(report.answer)
    assert re.search(f"{re.escape(LABEL)}.*simulated.*sim:horizon=2", report.methods)
    page = report.html.read_text()
    assert "ours/v2 &lt;b&gt;é" in page
    assert "<b>é" not in page
    assert shlex.quote(f"{LABEL}=sim:horizon=2") in str(report)


@pytest.mark.usefixtures("no_pages")
@pytest.mark.parametrize("others", [[], ["sim:horizon=4"]])
def test_a_new_label_asks_nothing_again(others):
    def run(label):
        astray.run("stepwise", model=[f"{label}=sim:horizon=2", *others], **SMALL)
        return {path: path.stat().st_mtime_ns for path in Path("runs").rglob("results.jsonl")}

    assert run("old") == run("new")
    [folder] = Path("runs").iterdir()
    assert astray.report(folder).cells[0]["model"] == "new"


@pytest.mark.usefixtures("no_pages")
def test_each_service_gets_its_own_key_effort_and_price(monkeypatch):
    clear_services(monkeypatch)
    keys = {"FIRST": "first-0123456789", "SECOND": "second-0123456789", "OPENAI_API_KEY": "usual-0123456789"}
    for name, key in keys.items():
        monkeypatch.setenv(name, key)
    with Loopback(Service()) as first, Loopback(Service()) as second:
        file = study(f"""
            experiments = ["stepwise"]
            price = [0, 0]
            [[models]]
            model = "openai:mock"
            label = "One"
            base_url = "{first.url}"
            key_variable = "FIRST"
            [[models]]
            model = "openai:mock"
            base_url = "{second.url}"
            key_variable = "SECOND"
            price = "1,2"
        """)
        report = astray.run(file, out="run", protocol="ask", **SMALL)
    for server, name in ((first, "FIRST"), (second, "SECOND")):
        assert {one.headers["authorization"] for one in server.requests} == {f"Bearer {keys[name]}"}
    assert sorted(trials(first)) == sorted(trials(second)) != []
    runs = json.loads(Path("run/study.json").read_text())["runs"]
    assert [astray.report(f"run/{one}").usage["dollars"] > 0 for one in runs] == [False, True]
    assert "--key-variable FIRST" in str(report)
    assert not any(b"0123456789" in path.read_bytes() for path in Path("run").rglob("*.json*"))


def test_a_table_overrides_a_flag_which_overrides_the_file(caplog):
    file = study("""
        models = ["openai:a", {model = "openai:b", concurrency = 1, reasoning_effort = []}, "hf:c", "sim:horizon=2"]
        concurrency = 2
        retries = 3
        reasoning_effort = ["none", "low"]
    """)
    variants = plan_run(file, {"concurrency": 5}).variants
    assert [(one.label, one.effort, one.concurrency, one.retries) for one in variants] == [
        ("openai:a", "none", 5, 3),
        ("openai:a", "low", 5, 3),
        ("openai:b", None, 1, 3),
        ("hf:c", "none", None, None),
        ("hf:c", "low", None, None),
        ("sim:horizon=2", None, None, None),
    ]
    assert re.search("--concurrency.*model 2.*openai:b.*study.toml", caplog.text)


def test_one_label_may_have_several_efforts():
    tables = [{"model": "openai:a", "label": "A", "reasoning_effort": one} for one in ("low", "high")]
    assert [one.effort for one in plan_measurement({"model": tables}).variants] == ["low", "high"]


@pytest.mark.usefixtures("no_pages")
def test_measure_takes_a_study(caplog):
    file = study(
        'models = ["near=sim:horizon=1", {model = "sim:horizon=2"}]\nn = 5\n[factors]\nmax_distance = 4'
    )
    done = CliRunner().invoke(app, ["measure", file, "--conditions", "base", "--json"])
    assert done.exit_code == 0, done.exception
    found = json.loads(done.stdout)["horizons"]
    assert [(one["model"], one["horizon"]) for one in found] == [("near", 1), ("sim:horizon=2", 2)]
    assert re.search(r"\bn\b.*study.toml", caplog.text)
    assert [one.label for one in plan_measurement({"model": file}).variants] == ["near", "sim:horizon=2"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('key_variable = "sk-SECRET-123"', "not the key itself"),
        ('key_variable = "gsk_aSECRET123"', "not the key itself"),
        ('api_key = "SECRET"', "as key_variable"),
        ('key = "SECRET"', "as key_variable"),
        ('base_url = "me:SECRET@host"', "must look like"),
        ("max_cost = 3", "belongs above the first"),
        ("concurency = 3", "Did you mean 'concurrency'"),
        ('concurrency = "many"', "a whole number"),
        ("price = [1]", "in and out"),
        ('dtype = "float32"', "is for hf: models"),
        ('label = "a"', "Two models have the label a"),
    ],
)
def test_an_error_names_its_table_and_no_key(lines, message):
    file = study(f'[[models]]\nmodel = "a=sim:horizon=2"\n[[models]]\nmodel = "openai:b"\n{lines}')
    with pytest.raises(astray.UsageError, match=message) as raised:
        astray.run(file, dry_run=True)
    assert "In model 2 (" in str(raised.value)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "=sim:horizon=2"}, "A label has 1 to"),
        ({"model": ["a=sim:horizon=2", "b=sim:horizon=2"]}, "the same model"),
        ({"model": "a=hf:out/step-*"}, "every checkpoint"),
        ({"model": {"label": "a"}}, "model is missing"),
        ({"model": ["openai:a", {"model": "openai:a", "price": "1,2"}]}, "given twice"),
        ({"model": "sim:horizon=2", "reasoning_effort": "low"}, "--reasoning-effort is for"),
        ({"model": "function:mine"}, "the object itself"),
    ],
)
def test_refused_models(options, message):
    with pytest.raises(astray.UsageError, match=message):
        astray.run("horizon", dry_run=True, **options)


def test_a_label_is_never_drawn_as_mathematics(monkeypatch):
    labelled_texts = []

    def render(figure, _caution, suffixes):
        # As mathematics, the label is malformed, and drawing it would raise.
        figure.draw_without_rendering()
        labelled_texts.extend(text for text in figure.findobj(Text) if "frac" in text.get_text())
        return {"png": b"", "pdf": b""}

    monkeypatch.setattr("astray.reporting.plotting.render", render)
    astray.run("horizon", model=r"$\frac$=sim:horizon=2", max_distance=2, **SMALL)
    assert labelled_texts
    for text in labelled_texts:
        assert (r"\$\frac\$" if text.get_parse_math() else r"$\frac$") in text.get_text()
