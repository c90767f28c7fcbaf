"""Every public name of release c4045e9 is still there. Later versions may add to them."""

import inspect
import json
from pathlib import Path

import command
import pytest
from inspect_ai.util import registry_create
from loopback import Loopback
from released.reading import expected, fields_in, files_in, flags_of

import astray

FOLDERS, SURFACE, TRAINING = (expected()[key] for key in ("folders", "surface", "training"))
RELEASED_SIDE = "wrong"
"""That release put the cues of `horizon` only on the distractor."""


def lost(released, today):
    assert released
    return sorted(set(released) - set(today))


def call(name, *arguments, **given):
    """With every keyword that the release took. None stands for the default."""
    return getattr(astray, name)(*arguments, **dict.fromkeys(SURFACE["parameters"][name]["keywords"]) | given)


@pytest.mark.parametrize("name", SURFACE["flags"], ids=lambda name: name or "astray")
def test_a_command_keeps_its_flags(name):
    assert lost(SURFACE["flags"][name], flags_of(*name.split())) == []


def test_the_package_keeps_its_names():
    assert lost(SURFACE["all"], [name for name in astray.__all__ if hasattr(astray, name)]) == []


@pytest.mark.parametrize("name", SURFACE["parameters"])
def test_parameters_keep_their_names_and_places(name):
    released = SURFACE["parameters"][name]
    today = inspect.signature(getattr(astray, name))
    places = [one.name for one in today.parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD]
    assert places[: len(released["positional"])] == released["positional"]
    today.bind_partial(**dict.fromkeys(released["keywords"]))


@pytest.mark.usefixtures("unpacked")
def test_functions_take_every_keyword():
    """A signature with `**options` does not tell."""
    assert call("run", "chain", model="sim:horizon=2", n=1, dry_run=True).requests == 4
    assert len(list(call("generate", "chain", n=1))) == 4
    assert len(list(call("grade", "outputs.jsonl"))) == 8
    assert call("explain", FOLDERS["explain"], progress=False).mechanisms
    assert len(call("train", out="trained", progress=False, **TRAINING)) == 2
    assert call("export", FOLDERS["gsm8k"], out="paper") == Path("paper")
    assert call("report", FOLDERS["gsm8k"], out="page").html == Path("page/report.html")


@pytest.mark.usefixtures("unpacked")
def test_classes_keep_their_attributes():
    premise = astray.Premise("Ann", "value", 2)
    things = {
        "Report": astray.report(FOLDERS["gsm8k"]),
        "Grades": astray.grade("outputs.jsonl"),
        "DryRun": astray.run("chain", model="sim:horizon=2", n=1, dry_run=True),
        "Topic": astray.Topic("kite", "How high?", [], [], []),
        "Draw": astray.Draw,
        "Fork": astray.Fork(1, 0, (1,)),
        "Premise": premise,
        "Problem": astray.Problem((premise,), "Ann", "apples"),
    }
    released = [(kind, name) for kind, names in SURFACE["attributes"].items() for name in names]
    assert [f"{kind}.{name}" for kind, name in released if not hasattr(things[kind], name)] == []


@pytest.mark.usefixtures("unpacked")
def test_a_study_takes_every_key():
    with Loopback() as server:
        estimate = astray.run("every-key.toml", dry_run=True, base_url=server.url, cue_on=RELEASED_SIDE)
    assert estimate.requests == SURFACE["study_requests"]


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("name", SURFACE["tasks"])
def test_an_inspect_task_takes_its_arguments(name):
    released = SURFACE["tasks"][name]
    sides = {"cue_on": RELEASED_SIDE} if name == "horizon" else {}
    task = registry_create("task", f"astray/{name}", **released["arguments"], **sides)
    assert len(task.dataset) == released["samples"]


def test_a_report_keeps_its_fields(opened):
    today = fields_in([json.loads(opened(name).to_json()) for name in FOLDERS])
    assert lost(SURFACE["report_fields"], today) == []


@pytest.mark.usefixtures("opened")
@pytest.mark.parametrize("experiment", SURFACE["generate"])
def test_generated_records_keep_their_fields(experiment):
    released = SURFACE["generate"][experiment]
    assert lost(released["fields"], fields_in(list(astray.generate(experiment, **released["options"])))) == []


def test_printed_records_keep_their_fields():
    lines = command.astray("generate", "horizon", "-n", 1).stdout.splitlines()
    assert lost(SURFACE["printed_fields"], fields_in(list(map(json.loads, lines)))) == []


@pytest.mark.usefixtures("opened")
@pytest.mark.parametrize("file", SURFACE["grade_fields"])
def test_grades_keep_their_fields(file):
    assert lost(SURFACE["grade_fields"][file], fields_in(list(astray.grade(file)))) == []


@pytest.mark.parametrize("name", ["horizon", "chain"])
def test_observations_keep_their_columns_and_types(name, opened):
    assert lost(SURFACE["columns"].items(), opened(name).observations.dtypes.astype(str).items()) == []


@pytest.mark.parametrize("name", SURFACE["exports"])
def test_an_export_keeps_its_files_at_the_top_or_in_the_appendix(name, opened, tmp_path):
    files = [one.removeprefix("appendix/") for one in files_in(opened(name).export(tmp_path))]
    assert lost(SURFACE["exports"][name], files) == []
