"""The cues of `measure` are screened together, and one that pulls is sized alone."""

import json
from collections import Counter
from pathlib import Path

import fooling_reasoners as reasoners
import pytest
from in_memory import report_of, summary_of

import astray
from astray.experiments.stages.groups import groups_of
from astray.models.simulated.reasoner import open_sim
from astray.models.simulated.strategies import taste_for
from astray.runs.manifest import load_manifest
from astray.runs.planning import plan_measurement
from astray.runs.problems import ProblemFile
from astray.task import text
from astray.task.heuristics import cue_of, parts_of

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")

SWITCH = "horizon=6,slope=4,heuristic=overlap"


def verdicts(report):
    return {trend["condition"]: trend["verdict"] for trend in report["trends"]}


@pytest.fixture(scope="module")
def switch():
    return summary_of("measure", open_sim(SWITCH), "score").findings[0]


def test_a_switch_is_found_and_sized_on_fresh_contexts_at_three_distances(switch):
    assert [cue.verdict for cue in switch.cues] == [
        "first-heuristic-then-rational",
        "no-shortcut",
        "no-shortcut",
    ]
    (near, _), (middle, _), (far, pull) = switch.cues[0].trend.pull.by_distance.items()
    assert near < switch.horizon.fitted.value / 1.5 < middle < far / 1.5
    assert pull.low < (1 - 1 / (1 + (far / 6) ** 4)) / 2 < pull.high
    assert pull.value - pull.low <= 0.1
    assert pull.n == sum(
        block.n for block in switch.arm.blocks if block.stage == "pull" and far in block.distances
    )


def test_in_a_screened_context_each_cue_is_on_the_side_that_its_condition_names(switch):
    index = next(own[0] for block, own in switch.arm.placed_blocks() if block.stage == "screen")
    twins = switch.arm.twins(index)
    assert len({twin.condition for twin in twins}) == len({text.render(twin.problem) for twin in twins}) == 8
    for twin in twins:
        [(_, right, [wrong])] = twin.forks
        for part in parts_of(twin.condition):
            [favoured] = taste_for(cue_of(part))(twin.problem, sorted([right, wrong]))
            is_marked = (favoured == right) != (cue_of(part) == "negation")
            assert is_marked == part.endswith(":right")


@pytest.mark.parametrize("protocol", ["score", "ask"])
def test_a_cue_that_another_masks_is_found_too(protocol):
    found = verdicts(report_of("measure", reasoners.Scorer(reasoners.follows_two_cues, 3), protocol))
    assert found["overlap"] == found["position"] == "first-heuristic-then-rational"
    assert found["negation"] == "no-shortcut"


def test_the_cue_that_disrupts_is_told_from_the_others():
    found = verdicts(report_of("measure", open_sim(f"{SWITCH},disrupt=2"), "ask"))
    assert found == {"overlap": "disruption", "position": "no-shortcut", "negation": "no-shortcut"}


def test_a_cue_that_loses_every_reply_does_not_hide_the_others():
    def refuses_asides(fork):
        if any(premise.has_aside for premise in fork.problem.premises):
            return reasoners.REFUSED
        return fork.step(fork.right if fork.sees(6) else fork.cued if fork.cued is not None else fork.guess())

    found = verdicts(report_of("measure", reasoners.Reasoner(refuses_asides, 0), "ask"))
    assert found == {
        "overlap": "first-heuristic-then-rational",
        "position": "no-shortcut",
        "negation": "not-testable",
    }


def test_a_denial_is_tested_alone_against_base():
    found = verdicts(
        report_of("measure", open_sim("horizon=4,heuristic=negative"), "ask", conditions="negative,overlap")
    )
    assert found == {"overlap": "no-shortcut", "negative": "valid-avoidance"}


def shout(problem, forks, draw):
    subjects = [problem.premises[index].subject for fork in forks for index in fork.distractors]
    return problem.renamed({subject: subject.upper() for subject in subjects})


@pytest.mark.parametrize(
    ("cues", "groups"),
    [
        ("overlap,position,negation", [["overlap", "position", "negation"]]),
        ("overlap,position,placebo,recency", [["overlap", "position"], ["placebo", "recency"]]),
        ("overlap,negative,negation", [["overlap", "negation"], ["negative"]]),
        ("overlap,position,shout", [["overlap", "position"], ["shout"]]),
        ("position,shout", [["position", "shout"]]),
    ],
)
def test_only_cues_that_change_different_things_share_a_problem(cues, groups):
    astray.register_heuristic("shout", shout)
    [arm] = plan_measurement({"model": "sim:horizon=1", "conditions": cues}).arms
    assert groups_of(arm) == groups


def test_a_finer_precision_tightens_the_cues_from_the_saved_run():
    options = {"conditions": "overlap,position", "out": "run", "progress": False}
    first = astray.measure(f"sim:{SWITCH}", **options)
    overlap, position = astray.measure(f"sim:{SWITCH}", precision=0.14, **options).trends
    assert position["margin"] == 0.07 < first.trends[1]["margin"]
    assert position["verdict"] == "no-shortcut"
    assert -0.07 <= position["pull_far"]["low"] < position["pull_far"]["high"] <= 0.07
    assert overlap["pull_far"]["value"] - overlap["pull_far"]["low"] <= 0.07


def test_a_context_is_stored_once_and_every_twin_reads_back_whole():
    astray.measure("sim:horizon=30,heuristic=overlap", out="run", progress=False)
    manifest = load_manifest(Path("run"))
    [arm], problems = manifest.settings.arms, ProblemFile(Path("run"), manifest)
    stored = Counter()
    for line in map(json.loads, Path("run/problems.jsonl").read_text().splitlines()):
        stored[line["index"]] += sum(isinstance(item[0], str) for item in line["context"])
    for block, (index, *_) in arm.placed_blocks():
        records, twins = problems.records(0, index), arm.twins(index)
        assert stored[index] <= 2 * block.deepest + 3 + 4 * len(twins)
        for twin in twins:
            assert problems.twins(0, index)[twin.id, twin.condition] == twin.problem
            sentences = [premise["text"] for premise in records[twin.id, twin.condition]["premises"]]
            assert " ".join(sentences) in text.render(twin.problem)
