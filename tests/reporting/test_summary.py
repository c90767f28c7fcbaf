"""One summary behind every output: comparisons, rankings, captions, methods and advice."""

import html
import json
import logging
import random
import re
from dataclasses import replace

import pytest
from rich.console import Console
from thinking_service import thinking_service

import astray
from astray.analysis.comparisons import difference_between, ranking_of
from astray.analysis.summary import analyse
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim
from astray.models.simulated.strategies import situation_in
from astray.reporting import latex
from astray.reporting.paper import joint_sections
from astray.reporting.report import Report
from astray.runs.run import load_run
from astray.stats.estimates import Estimate
from astray.stats.horizons import Fitted

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")
PLAIN = {"conditions": "base", "n": 12, "max_distance": 6, "shots": "none", "progress": False}
STUDY = {
    "Near": {"model": "sim:horizon=2,heuristic=overlap"},
    "Far": {"model": "sim:horizon=4"},
    "Asked": {"model": "sim:horizon=3,heuristic=overlap", "protocol": "ask"},
    "Thinker": {"model": "sim:horizon=9,think=1", "protocol": "ask"},
    "Logician": {"model": "sim:horizon=1", "domain": "logic"},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Five models under two protocols and two domains, of which one thinks."""
    folder = tmp_path_factory.mktemp("mixed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("astray.api.report", lambda *_, **__: None)
        for label, options in STUDY.items():
            options = (
                PLAIN | options | {"model": f"{label}={options['model']}", "conditions": "overlap", "n": 20}
            )
            astray.run("horizon", out=folder / label, **options)
    return astray.report(*(folder / label for label in STUDY), out=folder / "all")


def terminal(report):
    console = Console(width=5000)
    with console.capture() as captured:
        console.print(report)
    return captured.get()


def words_of(page):
    return html.unescape(page.read_text().partition('<section id="explorer">')[0]).replace("\xa0", " ")


def bracketed(estimate, sign="+"):
    value, low, high = (round(estimate[name], 2) + 0.0 for name in ("value", "low", "high"))
    return f"{value:{sign}.2f} [{low:.2f}, {high:.2f}]"


def test_every_output_gives_the_same_figures_and_verdicts(study):
    data, paper = json.loads(study.to_json()), study.export()
    shown, page = terminal(study), words_of(study.html)
    table = (paper / "appendix" / "tables" / "table-verdicts.tex").read_text()
    verdicts = (paper / "appendix" / "tables" / "comparison-verdicts.tex").read_text()
    assert (
        len({(one["protocol"], one["factors"]["domain"], one["measures"]) for one in data["horizons"]}) == 4
    )

    for horizon, trend in zip(data["horizons"], data["trends"], strict=True):
        name = horizon["model"]
        value, low, high = (one and f"{round(one, 1):g}" for one in horizon["fitted"].values())
        figure = f"{value} [{low}, {high}]" if value else f"at least {low}"
        rows = [
            re.search(rf"<td>{name},.*?</tr>", page.partition("<caption>Verdicts")[2])[0],
            *(re.search(rf"^{name},.*", text, re.MULTILINE)[0] for text in (table, verdicts)),
        ]
        line = next(line for line in study.answer.splitlines() if line.startswith(name))
        assert re.search(
            rf"{value} steps \w+ \({low} to {high}\)" if value else f"at least {low} steps", line
        )
        share = f"{0.5 + trend['pull_far']['value']:.0%} of the time"
        assert (share in line) == (trend["verdict"] not in ("no-shortcut", "not-enough-data"))
        for row in rows:
            assert figure in row
            assert re.search(rf"[ >]{trend['verdict']}[ :<]", row)
            assert ("with thinking" in row) == (horizon["measures"] == "written search")
            assert ("within the horizon" in row) == (trend["only_near"] and trend["verdict"] == "no-shortcut")
        for pull in map(bracketed, (trend["pull_near"], trend["pull_far"])):
            assert latex.escape(pull) in rows[1]
            assert pull in page
            assert pull in shown

    changes = (paper / "appendix" / "tables" / "comparison-changes-in-horizon-and-pull.tex").read_text()
    assert len(data["comparisons"]) == 4
    for one in data["comparisons"]:
        figures = [bracketed(one["pull_change"]["overlap"])]
        if one["horizon_ratio"]:
            figures.append(bracketed(one["horizon_ratio"], sign=""))
        for figure in figures:
            assert (figure in shown, figure in page, latex.escape(figure) in changes) == (True, True, True)

    ranking = re.search(r"^Found: (.*written search\.)", study.answer, re.MULTILINE)[1]
    assert (ranking in shown, ranking in page, latex.prose(ranking) in table) == (True, True, True)


def test_only_like_horizons_are_ranked(study):
    assert [one["farther_than"] for one in study.horizons] == [[], [0], [], [], []]
    claims = re.findall(r"Found: (\w+), [^.]* plans farther than (\w+)", study.answer)
    assert claims == [("Far", "Near")]
    assert [one["unlike"] for one in study.comparisons] == [
        [],
        ["protocol"],
        ["protocol", "thinking"],
        ["domain"],
    ]
    assert str(study).count("farther than") == 1


def test_horizons_are_compared_by_their_ratio(study):
    far, _, thinker, _ = (one["horizon_ratio"] for one in study.comparisons)
    near_horizon, far_horizon = (one["fitted"]["value"] for one in study.horizons[:2])
    assert far["value"] == pytest.approx(far_horizon / near_horizon)
    assert 1 < far["low"] < far["value"] < far["high"]
    assert thinker is None


@pytest.mark.parametrize(
    ("fitted", "changes", "behind"),
    [
        ((2, 1, 3), {}, True),
        ((3, 2, 4.1), {}, False),
        ((None, 2, None), {}, False),
        ((None, 2, None), {"limited_by": "token-limit"}, False),
    ],
)
def test_only_intervals_that_lie_apart_decide(study, fitted, changes, behind):
    def with_horizon(finding, fitted, **changes):
        horizon = replace(finding.horizon, fitted=Fitted(*fitted), **changes)
        standing = "estimate" if fitted[0] else "at-least"
        return replace(finding, reach=replace(finding.reach, horizon=horizon, standing=standing))

    near, far, *_ = study._summary.findings
    near, far = with_horizon(near, fitted, **changes), with_horizon(far, (5, 4, 6))
    [group] = ranking_of([near, far]).groups
    assert group.first is far
    assert (len(group.behind), len(group.level)) == (behind, not behind)


def test_opposite_changes_on_the_two_sides_of_a_cue_do_not_cancel(no_pages):
    models = ["Fair=sim:horizon=3", "Swayed=sim:horizon=3,heuristic=overlap"]
    report = astray.run("horizon", model=models, conditions="overlap", n=60, progress=False)
    [comparison], (fair, swayed) = report.comparisons, report.trends
    change = comparison["pull_change"]["overlap"]
    assert abs(comparison["difference"]["value"]) < 0.02
    assert change["value"] == pytest.approx(swayed["pull"]["value"] - fair["pull"]["value"])
    assert change["low"] < 0.25 < change["high"]
    assert change["p_holm"] < 0.05
    assert "Within" not in str(report)
    assert "is stronger" in str(report)


def test_searches_are_compared_unpaired_and_at_like_places(no_pages):
    models = [f"sim:slope=6,horizon={spec}" for spec in ("4", "8,heuristic=overlap", "99")]
    report = astray.measure(models, conditions="overlap", max_distance=20, progress=False)
    swayed, unbounded = report.comparisons
    assert (swayed["paired"], swayed["difference"]) == (False, None)
    assert swayed["horizon_ratio"]["low"] < 2 < swayed["horizon_ratio"]["high"]
    assert swayed["pull_change"]["overlap"]["low"] > 0.25
    assert swayed["pull_distances"]["overlap"] == {
        "own": report.trends[1]["distances"][-1:],
        "against": report.trends[0]["distances"][-1:],
    }
    # The third model was never asked beyond its horizon, nor at a distance of the first.
    assert (unbounded["horizon_ratio"], unbounded["pull_change"]) == (None, {"overlap": None})


def test_an_difference_between_of_normal_estimates_is_the_z_test():
    difference = difference_between(Estimate(5, 5 - 5.88, 5 + 5.88, 50), Estimate(0, -7.84, 7.84, 30))
    assert (difference.low, difference.high, difference.n) == (pytest.approx(-4.8), pytest.approx(14.8), 30)
    assert difference.p == pytest.approx(0.3173, abs=1e-4)


def test_a_long_list_keeps_its_best_model():
    models = [f"M{place}=sim:horizon={5 if place == 10 else 2},seed={place}" for place in range(11)]
    report = astray.run("horizon", model=models, **PLAIN | {"n": 6})
    assert len(report.answer.splitlines()) == 10
    assert report.answer.splitlines()[2].startswith("M10: ")
    assert "<b>M10:</b>" in words_of(report.html).partition("</section>")[0]


def with_service(folder, identity=(), **service):
    """A saved run, as if a service had answered it."""
    run = load_run(folder)
    model = f"openai:{folder.name}"
    settings = run.manifest.settings.model_copy(update={"model": model, "identity": dict(identity)})
    manifest = run.manifest.model_copy(update={"settings": settings})
    return replace(run, manifest=manifest, service=replace(run.service, **service))


def test_a_setting_is_stated_only_for_the_models_that_had_it(tmp_path, no_pages):
    options = PLAIN | {"model": "sim:horizon=3", "protocol": "ask", "n": 5}
    astray.run("horizon", out="greedy", **options)
    astray.run("horizon", out="sampled", temperature=0.7, max_tokens=99, **options)
    astray.measure("sim:horizon=3", conditions="base", shots="none", out="searched", progress=False)
    runs = [
        with_service(tmp_path / "greedy", {"reasoning_effort": "medium"}, token_limit=16_640),
        with_service(tmp_path / "sampled"),
        load_run(tmp_path / "searched"),
    ]
    report = Report(analyse(runs), tmp_path)
    for section in joint_sections(report._summary, published=False):
        assert re.fullmatch(
            r"shots none, max_distance 6 \(only for .*greedy.*sampled[^:]*\)", section.subtitle
        )
    sentences = re.split(r"(?<=\.) (?=[A-Z])", report.methods)
    for setting, model in {
        "medium": "greedy",
        "16,640": "greedy",
        "99 tokens": "sampled",
        "adaptively": "sim",
    }.items():
        [sentence] = [one for one in sentences if setting in one]
        assert re.findall("(?<=openai:)greedy|(?<=openai:)sampled|sim(?=:)", sentence) == [model]


def test_no_output_keeps_a_terminal_escape(tmp_path):
    astray.run("horizon", model="sim:horizon=3", out="run", **PLAIN | {"n": 2})
    run = with_service(tmp_path / "run", served=["evil\x1b]0;owned\x07", "other"])
    runs = [replace(run, manifest=run.manifest.model_copy(update={"label": "red\x1b[31m"}))]
    report = Report(analyse(runs), tmp_path / "shown")
    report.write()
    paper = report.export()
    files = [
        one for one in (tmp_path / "shown").rglob("*.*") if one.suffix not in (".png", ".pdf", ".parquet")
    ]
    texts = [
        report.methods,
        report.answer,
        str(report),
        report.to_json(),
        *(one.read_text() for one in files),
    ]
    assert not any(re.search("[\x07\x1b]", text) for text in texts)
    assert r"evil\x1b]0;owned" in (paper / "methods.txt").read_text()


def test_the_figure_of_success_is_its_table_and_titles_count_their_own_problems():
    report = astray.measure("sim:horizon=2.9,slope=8,heuristic=overlap", conditions="overlap", progress=False)
    [section], [horizon], [trend] = report._sections, report.horizons, report.trends
    success, pull = (picture.draw().axes[0] for picture in section.pictures)
    drawn = {
        round(line.get_xdata()[0]): line.get_ydata()[0] for line in success.lines if line.get_marker() == "o"
    }
    cells = {one["distance"]: one["success"]["value"] for one in report.cells if one["condition"] == "base"}
    [table] = [one for one in section.tables if one.title == "Success"]
    assert drawn == cells
    assert {int(row[1]): row[3][:4] for row in table.rows if row[0] == "base"} == {
        distance: f"{share:.2f}" for distance, share in cells.items()
    }
    assert pull.get_title().endswith(f"n = {trend['pull_far']['n']}")
    assert f"n = {report.observations.problem.nunique()} ({horizon['n']} in" in success.get_title()
    assert f"looks {horizon['fitted']['value']:.1f}".removesuffix(".0") + " steps" in report.html.read_text()


def test_the_advice_for_cut_off_replies_passes_the_limit_that_was_sent(tmp_path, no_pages):
    with thinking_service("openai-chat", "horizon=9,style=prose") as server:
        astray.run("horizon", out="run", **PLAIN | {"n": 2, "max_distance": 2}, **server.options)
    results = tmp_path / "run" / "results.jsonl"
    lines = list(map(json.loads, results.read_text().splitlines()))
    for reply in (reply for line in lines for reply in line["replies"]):
        assert 16_640 in reply["sent"].values()
        reply |= {"text": "", "finish_reason": "length"}
    results.write_text("".join(json.dumps(line) + "\n" for line in lines))
    report = astray.report("run")
    assert set(re.findall(r"--max-tokens (\d+)", report.answer + str(report))) == {"33280"}


def reasoner(reply):
    """A perfect reasoner behind a function. `reply` takes its thinking, its step, and the prompt's own dice."""
    thinker = open_sim("horizon=99,style=backward")

    def model(prompt):
        [written] = thinker.generate([GenerateRequest(Prompt("", prompt), 9999)])
        thought, step = written.text.removeprefix("<think>").split("</think>")
        return reply(thought, step.strip(), random.Random(prompt))

    return model


@pytest.mark.parametrize(
    ("share", "measures"),
    [(0.02, "mixed"), (0.3, "mixed"), (0.6, "mixed"), (1, "written search"), (0, "unknown")],
)
def test_a_model_that_thinks_in_some_replies_is_mixed(share, measures, no_pages):
    model = reasoner(
        lambda thought, step, dice: f"<think>{thought}</think>{step}" if dice.random() < share else step
    )
    report = astray.run("horizon", model=model, **PLAIN | {"n": 30})
    [horizon] = report.horizons
    assert horizon["measures"] == measures
    assert horizon["thinking_share"] == pytest.approx(share, abs=0.1)
    assert [(one["distance"], one["n"]) for one in horizon["thinking_by_distance"]] == [
        (d, 60) for d in range(1, 7)
    ]
    assert (f"{horizon['thinking_by_distance'][0]['share']:.0%} at distance 1," in report.answer) == (
        measures == "mixed"
    )


def test_lost_replies_count_neither_as_thinking_nor_as_none(no_pages):
    model = reasoner(
        lambda thought, step, dice: f"<think>{thought}</think>{step}" if dice.random() < 0.7 else ""
    )
    report = astray.run("horizon", model=model, **PLAIN)
    assert (report.horizons[0]["measures"], report.horizons[0]["thinking_share"]) == ("written search", 1)
    assert f"{sum(one['empty'] for one in report.cells)} empty" in str(report)


@pytest.mark.parametrize(
    "reply",
    [
        lambda thought, step, _: f"<think>{thought}</think>{step}",
        lambda thought, step, _: f"{thought}\n{step}",
        lambda thought, step, dice: f"<think>{thought}</think>{step}" if dice.random() < 0.3 else step,
    ],
    ids=["in tags", "in the visible reply", "in some replies"],
)
def test_a_written_search_does_not_meet_a_required_horizon(reply, no_pages):
    with pytest.raises(astray.AstrayError, match="not lookahead"):
        astray.run("horizon", model=reasoner(reply), require_horizon=4, **PLAIN)


def test_a_search_that_was_asked_for_meets_a_required_horizon_by_name(caplog, no_pages):
    options = PLAIN | {"remedy": "backward", "shots": None}
    with caplog.at_level(logging.WARNING):
        astray.run("horizon", model="sim:horizon=99", require_horizon=4, **options)
    assert re.search("is met by .*written search", caplog.text)


def loses_replies(is_lost):
    """A perfect reasoner whose reply is empty where `is_lost` holds of its situation and the prompt's own dice."""
    perfect = reasoner(lambda _, step, __: step)

    def model(prompt):
        return "" if is_lost(situation_in(Prompt("", prompt)), random.Random(prompt)) else perfect(prompt)

    return model


def outputs_of(report):
    """The answer, the report under it, the page's opening and the export's table."""
    table = (report.export() / "tables" / "table-horizons.tex").read_text()
    return [report.answer, str(report), words_of(report.html).partition("</section>")[0], table]


def test_every_output_gives_a_bound_with_its_reason():
    report = astray.run("horizon", model=loses_replies(lambda seen, _: len(seen.way) > 3), **PLAIN)
    [horizon] = report.horizons
    value, low, high = horizon["fitted"].values()
    assert (horizon["limited_by"], horizon["clear"]) == ("lost-replies", False)
    assert (value, high, horizon["high"]) == (None, None, None)
    assert 2 < low < 4
    for output in outputs_of(report):
        assert re.search(rf"[Aa]t least {round(low, 1):g}\b[^.]*; replies were lost", output)
    assert re.search(r"72 \(50.0%\)\D*empty", words_of(report.html))
    [axes] = report._sections[0].pictures[0].draw().axes
    [crosses] = [line for line in axes.lines if line.get_marker() == "x"]
    assert crosses.get_xydata().round().tolist() == [[4, 1], [5, 1], [6, 1]]


def test_every_output_names_the_side_of_a_cue_that_lost_more():
    def is_lost(seen, dice):
        wrong = [seen.problem.premises[one].subject for one in seen.usable if one != seen.way[0]]
        return wrong[0].startswith(f"{seen.problem.goal}'") and dice.random() < 0.5

    options = PLAIN | {"conditions": "overlap", "n": 20, "max_distance": 3}
    report = astray.run("horizon", model=loses_replies(is_lost), **options)
    [trend] = report.trends
    assert (trend["pull"]["value"], trend["limited_by"]) == (0, "lost-replies")
    assert trend["lost"]["shares"] == {"overlap": pytest.approx(0.5, abs=0.15), "overlap:right": 0}
    for output in outputs_of(report):
        assert re.search("more replies[^.;)]*on the distractor", output)


def test_a_share_in_plain_words_says_how_many_picks_left_the_fork(no_pages):
    def sometimes_leaves(prompt):
        spec = "horizon=1,leave=1" if random.Random(prompt).random() < 0.3 else "horizon=1,heuristic=overlap"
        return open_sim(spec).generate([GenerateRequest(Prompt("", prompt), 999)])[0].text

    options = PLAIN | {"conditions": "overlap", "n": 20, "max_distance": None, "distances": "4"}
    report = astray.run("horizon", model=sometimes_leaves, **options)
    cued = [cell for cell in report.cells if cell["condition"] != "base"]
    away = sum(cell["other"] for cell in cued) / sum(cell["n"] for cell in cued)
    assert f"counts as guesses the {away:.0%} of its picks" in report.answer
