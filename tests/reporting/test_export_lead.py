"""What leads the export: the table of models, and the figures of the horizons and of the cues."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from browser import Browser, find_chromium
from exports import export_quickly
from matplotlib.colors import to_hex

import astray
from astray.reporting import colours, latex
from astray.reporting.content import Section, Table
from astray.reporting.far_pulls import PAIRED_LEVEL, Footnotes, far_pulls, pull_interval_in_words
from astray.reporting.horizons_figure import horizon_rows, horizons_caption
from astray.reporting.horizons_tables import models_table
from astray.reporting.paper import joint_sections
from astray.reporting.stacked import stacked_rows
from astray.stats import screen

LONG = "<b>$Llama_3.1-70B-Instruct-AWQ-INT4, tuned on 50% more plans"
MODELS = {
    "Small": "sim:horizon=3,heuristic=overlap",
    LONG: "sim:horizon=4,heuristic=position",
    "Large": "sim:horizon=99",
    "Thinker": "sim:horizon=99,heuristic=overlap,tempted=1",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    models = [f"{label}={spec}" for label, spec in MODELS.items()]
    folder = tmp_path_factory.mktemp("runs")
    astray.measure(models[:-1], max_distance=8, out=folder / "scored", progress=False)
    astray.measure(models[-1], protocol="ask", max_distance=8, out=folder / "asked", progress=False)
    return astray.report(folder / "scored", folder / "asked", out=folder / "report")


@pytest.fixture(scope="module")
def lead(report):
    return {one.name: one for one in joint_sections(report._summary, published=False)}


@pytest.fixture(scope="module")
def paper(report):
    return export_quickly(report)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    options = {"conditions": "overlap", "cue_on": "wrong", "n": 20, "max_distance": 4, "progress": False}
    model = "Swept=sim:horizon=2,heuristic=overlap"
    return astray.run("horizon", model=model, out=tmp_path_factory.mktemp("swept"), **options)


def test_only_one_table_and_two_figures_lead(paper):
    assert [one.name for one in (paper / "tables").iterdir()] == ["table-horizons.tex"]
    assert {one.stem.removesuffix("-column") for one in (paper / "figures").iterdir()} == {
        "figure-horizons",
        "figure-cues",
    }
    assert (paper / "appendix" / "tables" / "table-verdicts.tex").is_file()


def test_each_model_has_a_row_with_its_horizon_and_far_pulls(report, lead):
    [table] = lead["table-horizons"].tables
    *rows, _ = stacked_rows(table)
    assert table.header == ["Model", "Measures", "Horizon", "overlap", "position", "negation"]
    assert [row[1].text for row in rows] == [one["measures"] for one in report.horizons]
    assert rows[2][2].text == "at least 8"
    for label, row, finding in zip(MODELS, rows, report._summary.findings, strict=True):
        assert row[0].text.startswith(label)
        assert f"{row[2].text} {row[2].under}".strip() == finding.reach.horizon.in_brief()
        for cell, cue in zip(row[3:], finding.cues, strict=True):
            distance = cue.trend.pull.judged[-1]
            pull = cue.trend.pull.by_distance[distance]
            shown = map(float, re.findall(r"-?[\d.]+", f"{cell.text} {cell.under}"))
            assert list(shown) == pytest.approx([pull.value, *pull.ends, distance], abs=0.0051)
    marked = [
        (at, place) for at, row in enumerate(rows) for place, cell in enumerate(row) if "*" in cell.text
    ]
    assert marked == [(0, 3), (1, 4)]


def test_a_pull_in_the_thinking_is_in_the_table_and_the_figure(lead):
    *_, answers, thoughts = stacked_rows(lead["table-horizons"].tables[0])
    assert (answers[3].is_bold, thoughts[0].under, thoughts[3].text) == (False, "in its thinking", "+0.50*")
    for picture in lead["figure-cues"].pictures:
        [axes] = [one for one in picture.draw().axes if re.match(r"overlap, in\sthinking", one.get_title())]
        assert (axes.lines[-1].get_xdata()[0], axes.texts[0].get_text()) == (0.5, "at 8*")


def test_a_verdicts_limits_go_with_it(lead):
    [table], picture = lead["table-horizons"].tables, lead["figure-cues"].pictures[0]
    assert stacked_rows(table)[2][3].text.endswith("†")
    assert picture.draw().axes[0].texts[2].get_text() == "at 8†"
    for caption in (table.note, picture.caption):
        assert re.search("† [^.]*judged only within the horizon", caption)


def test_an_effect_is_not_passed_off_as_a_pull(swept):
    table = models_table(horizon_rows(swept._summary.findings))
    assert table.rows[0][3].endswith("†")
    assert re.search("†.* effect against no cue.*disruption", table.note)


def test_no_two_notes_share_a_sign():
    footnotes = Footnotes()
    signs = [footnotes.sign(str(note)) for note in [*range(11), 0]]
    assert (len(set(signs)), signs[-1]) == (11, signs[0])


def test_captions_give_the_true_level_of_each_interval(report, lead, swept):
    assert re.search("right, with its 97% interval.*Each has its 95%", lead["table-horizons"].tables[0].note)
    assert "horizon with its 97% interval." in lead["figure-horizons"].pictures[0].caption
    sweep, searches = (horizon_rows(one._summary.findings) for one in (swept, report))
    assert "horizon with its 95% interval." in horizons_caption(sweep)
    assert "97% interval (95% for Swept)" in horizons_caption(searches | sweep)


def test_a_pull_from_an_older_search_has_its_own_level(report):
    name, (finding, reach) = next(iter(horizon_rows(report._summary.findings).items()))
    cues = [replace(cue, trend=replace(cue.trend, screen=None)) for cue in finding.cues]
    assert pull_interval_in_words(far_pulls({name: (replace(finding, cues=cues), reach)})) == "98.7% interval"
    assert round(1 - screen._PAIRED_ALPHA, 3) == PAIRED_LEVEL


def test_a_model_has_one_colour_and_marker_in_both_figures(lead):
    def styles(axes):
        marks = [line for line in axes.lines if line.get_marker() != "None"]
        return list(dict.fromkeys((to_hex(line.get_color()), line.get_marker()) for line in marks))

    pictures = [*lead["figure-horizons"].pictures, *lead["figure-cues"].pictures]
    first, *others = (styles(picture.draw().axes[0]) for picture in pictures)
    assert len({colour for colour, _ in first}) == len(MODELS)
    assert others == [first] * 3


def test_no_two_models_share_a_colour():
    many = colours.series(500)
    assert len(set(map(to_hex, many))) == 500
    assert many[:7] == colours.series(7)


def test_a_long_table_of_models_goes_on_and_keeps_each_interval_with_its_figure():
    rows = [row for number in range(50) for row in ([f"m{number}", f"v{number}"], ["", f"[{number}]"])]
    table = Table("Long", ["a", "b"], rows, minor=range(1, 100, 2))
    text = latex.stacked_table_float(table, Section("s", "t", []), "long", wide=True)
    assert re.findall(r"^m(\d+) & .*v\1 .*\[\1\]", text, re.MULTILINE) == list(map(str, range(50)))
    assert (text.count(r"\toprule"), text.count(r"\label")) == (3, 1)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_lead_fits_two_columns(paper, tmp_path):
    document = (paper / "astray.tex").read_text()
    assert "twocolumn" in document
    (tmp_path / "lead.tex").write_text(document.replace(r"\input{appendix/all.tex}", ""))
    command = ["pdflatex", "-halt-on-error", f"-output-directory={tmp_path}", tmp_path / "lead.tex"]
    done = subprocess.run(command, cwd=paper, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.search(b"Overfull|too large", done.stdout)


def test_the_whole_table_shows_on_a_phone_and_a_name_stays_text(paper, tmp_path):
    with Browser(find_chromium(), tmp_path) as browser:
        browser.open(paper / "index.html", 390)
        edges = browser.value(
            "[...document.querySelectorAll('td')].map((one) => one.getBoundingClientRect().right)"
        )
        assert len(edges) == 25
        assert max(edges) <= 390
        assert browser.value("document.documentElement.scrollWidth") <= 390
        assert browser.texts("tbody th")[1].startswith(LONG)
