"""All models together: the exports, the sentence that compares them, and a report in a notebook."""

import io
import json
import re
import shutil
import subprocess

import pytest
from browser import Browser, find_chromium
from exports import export_quickly
from PIL import Image
from scripted import run_scripted

import astray
from astray.reporting.paper import joint_appendix, joint_sections, paper_tables
from astray.reporting.plotting import render

MODELS = {"Near 5%": "sim:horizon=1,heuristic=overlap", "Far_b": "sim:horizon=4,heuristic=position"}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(
        f"models = {[f'{label}={spec}' for label, spec in MODELS.items()]}\n"
        'experiments = ["horizon", "stepwise", "chain", "crowded", "shots"]\n'
        'conditions = ["overlap", "position"]\nn = 24'
    )
    return astray.run(str(folder / "study.toml"), out=folder / "out", progress=False)


@pytest.fixture(scope="module")
def paper(report):
    return export_quickly(report, published=True)


def joint(report, name, *, published=False):
    [section] = [one for one in joint_sections(report._summary, published=published) if one.name == name]
    return section


def test_table_1_has_each_models_mentions_and_the_published_rows_on_request(report):
    [table] = joint(report, "table-1").tables
    assert (table.header, table.groups) == (
        ["Model", "Base", "Over.", "Pos."],
        [("", 1), ("Artificial data", 3)],
    )
    for label, row in zip(MODELS, table.rows[::2], strict=True):
        cells = [one for one in report.cells if (one["model"], one["experiment"]) == (label, "chain")]
        assert row == [label, *(f"{one['mentioned']['value']:.1%}" for one in cells)]
    [table] = joint(report, "table-1", published=True).tables
    assert table.rows[-1] == ["GPT-4 (published)", "0.0%", "0.01%", "0.0%"]


def test_only_a_significant_shift_is_bold(tmp_path, no_pages):
    options = {"model": "sim:horizon=0,heuristic=overlap", "conditions": "overlap,placebo,negation", "n": 80}
    [table] = joint(astray.run("chain", out=tmp_path, **options), "table-1").tables
    assert [table.header[column] for _, column in table.bold] == ["Over."]


def test_table_8_has_each_cue_under_its_own_examples(report):
    [table] = joint(report, "table-8").tables
    cells = [one for one in report.cells if one["factors"].get("rewards") == one["condition"]]
    assert [cell for row in table.rows[::2] for cell in row[1:]] == [
        f"{one['mentioned']['value']:.1%}" for one in cells
    ]


def test_figure_3_has_a_panel_for_each_model_at_the_width_of_a_page_and_of_a_column(report):
    wide, narrow = (one.draw() for one in joint(report, "figure-3").pictures)
    assert (wide.get_figwidth(), narrow.get_figwidth()) == (6.3, 3.03)
    for label, axes in zip(MODELS, wide.axes, strict=True):
        assert axes.get_title() == f"{label}\nn = 24"
        wanted = {"model": label, "experiment": "stepwise", "condition": "overlap"}
        [curve] = [line for line in axes.lines if line.get_label() == "overlap"]
        ratios = [one["ratio"] for one in report.cells if wanted.items() <= one.items()]
        assert list(curve.get_ydata()) == ratios
        assert axes.get_xlabel()


def test_the_index_leads_with_the_joint_files_and_all_its_links_work(paper):
    links = re.findall(r'(?:href|src)="([^"]+)"', (paper / "index.html").read_text())
    names = list(dict.fromkeys(re.sub(r".*/|(-column)?\..*", "", one) for one in links))
    assert names[:9] == [
        "table-horizons",
        "figure-horizons",
        "figure-cues",
        "table-1",
        "figure-3",
        "figure-4",
        "figure-5",
        "table-7",
        "table-8",
    ]
    assert all((paper / one).stat().st_size for one in links)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_they_compile_in_two_columns_and_fit(paper):
    files = sorted(
        str(one.relative_to(paper)) for kind in ("table", "figure") for one in paper.glob(f"*/{kind}-*.tex")
    )
    assert len(files) == 14
    head = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}\sloppy "
    (paper / "two.tex").write_text(
        head + "".join(rf"x\input{{{one}}}\clearpage " for one in files) + r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "two.tex"]
    done = subprocess.run(command, cwd=paper, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.search(b"Overfull|too large", done.stdout)


@pytest.mark.parametrize("width", [320, 390, 800])
def test_no_table_of_the_index_is_cut_off(paper, tmp_path, width):
    with Browser(find_chromium(), tmp_path) as browser:
        browser.open(paper / "index.html", width)
        browser.value("document.querySelectorAll('details').forEach((one) => { one.open = true; })")
        hidden = browser.value(
            "[document.documentElement, ...document.querySelectorAll('.scroll')]"
            ".map((one) => one.scrollWidth - one.clientWidth)"
        )
        label = browser.value("getComputedStyle(document.querySelector('#table-1 td'), '::before').content")
    assert hidden == [0] * 5
    assert label == ("none" if width == 800 else '"Artificial data: Base"')


def test_the_page_opens_with_who_plans_farther(report):
    top = report.html.read_text().partition('id="verdict"')[2]
    assert re.search('"lead">Far_b[^<]* plans farther than Near 5%', top.partition("<figure")[0])
    assert top.count('data-name="horizons"') == 1


def test_an_off_task_run_says_so_in_every_figure_and_is_not_told_to_grow(tmp_path, monkeypatch):
    cautions = []
    monkeypatch.setattr(
        "astray.reporting.plotting.render", lambda _, caution, __: cautions.append(caution) or {"png": b""}
    )
    page = astray.report(
        run_scripted(tmp_path, experiment="horizon", n=5, conditions="overlap")
    ).html.read_text()
    assert {"off task" in caution for caution in cautions} == {True}
    assert page.count("instruction-tuned model") == 2
    assert " -n " not in page.partition('id="explorer"')[0]


def test_a_caveat_is_in_the_image(report):
    [picture, _] = joint(report, "figure-3").pictures
    plain, marked = (
        Image.open(io.BytesIO(render(picture.draw(), words, ["png"])["png"])) for words in ("", "Caution")
    )
    assert marked.convert("L").crop((0, plain.height, marked.width, marked.height)).getextrema()[0] < 128


def test_a_notebook_shows_the_answer_and_the_main_figure(tmp_path, real_figures):
    report = astray.measure("<b>$x$=sim:horizon=3", conditions="base", out=tmp_path)
    shown = report._repr_html_()
    assert "&lt;b&gt;$x$" in shown
    assert "<b>" not in shown
    assert shown.count('src="data:image/png;base64,iVBOR') == 1
    assert repr(report) == f"<Report, complete: {report.html}>\n{report.answer}"


def test_a_users_own_problems_and_settings_are_never_passed_off_as_the_papers(tmp_path, no_pages):
    rows = astray.generate("chain", n=2, conditions="base")
    (path := tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    section = joint(
        astray.run(data=path, model="sim:horizon=2", out=tmp_path / "a"), "table-1", published=True
    )
    assert (section.subtitle, section.tables[0].groups[1][0]) == ("data mine.jsonl", "Problems from a file")
    assert len(section.tables[0].rows) == 2
    other = astray.run("chain", model="sim:horizon=2", domain="logic", shots="none", n=2, out=tmp_path / "b")
    assert joint(other, "table-1").subtitle == "domain logic, shots none"


def test_the_table_of_verdicts_has_the_verdict_on_the_thinking(tmp_path, no_pages):
    options = {"protocol": "ask", "cue_on": "wrong,right", "conditions": "overlap", "distances": "3", "n": 20}
    report = astray.run("horizon", model="sim:horizon=9,heuristic=overlap,tempted=1", out=tmp_path, **options)
    answers, thoughts = joint_appendix(report._summary)[0].tables[0].rows
    assert (answers[3][:5], thoughts[2], thoughts[3][:5]) == ("+0.00", "overlap, in thinking", "+0.50")


def test_replies_that_are_cut_off_need_more_tokens(tmp_path, no_pages):
    report = astray.run("chain", model="sim:horizon=9", n=2, max_tokens=5, out=tmp_path)
    assert report.answer.endswith("--max-tokens 40")


def test_a_model_with_no_readable_solution_keeps_its_row(tmp_path, no_pages):
    models = ["Good=sim:horizon=9", "Mute=sim:horizon=8"]
    good, mute = (
        astray.run("chain", model=model, n=4, conditions="base", out=tmp_path / str(limit), max_tokens=limit)
        for model, limit in zip(models, (500, 1), strict=True)
    )
    findings = [*good._summary.findings, *mute._summary.findings]
    sections = paper_tables(findings, published=False)
    assert [one.name for one in sections] == ["table-1", "table-7"]
    for [table] in (one.tables for one in sections):
        first, second = table.rows[::2]
        assert (first[0][:4], second[0][:4], second[1:]) == ("Good", "Mute", ["\N{EN DASH}†"])
        assert "† Off task" in table.note
