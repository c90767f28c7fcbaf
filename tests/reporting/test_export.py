import json
import re
import shutil
import subprocess
from copy import copy
from dataclasses import replace

import pandas as pd
import pytest
from scripted import Scripted, run_scripted
from typer.testing import CliRunner

import astray
from astray.analysis.summary import analyse
from astray.cli import app
from astray.observations import OUTCOMES, SolutionObservation
from astray.reporting import latex
from astray.reporting.content import Section, Table
from astray.reporting.methods import methods_paragraph
from astray.reporting.observation_files import write_csv
from astray.runs.manifest import Shard
from astray.runs.run import load_run

MODEL = "=my_model 50% {é} \\input{x} 中"
SIMULATED = "sim:horizon=2,heuristic=overlap"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    run_scripted(
        root / "scored", experiment="horizon", model=MODEL, n=5, seed=3, max_distance=3, cue_on="wrong"
    )
    astray.run("chain", model=SIMULATED, n=8, remedy="none,question-first", out=root / "free")
    return root / "scored", root / "free"


@pytest.fixture(scope="module")
def report(runs, tmp_path_factory):
    return astray.report(*runs, out=tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def paper(report):
    return report.export()


def inputs_of(path):
    return re.findall(r"\\input\{(.*)\}", path.read_text())


def mean(column):
    return None if column.isna().all() else pytest.approx(column.mean())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_cells_of_the_report_follow_from_the_rows(report, paper, kind):
    rows = getattr(pd, f"read_{kind}")(paper / f"observations.{kind}")
    assert len(rows) == sum(cell["n"] for cell in report.cells) == 5 * 4 * 3 * 2 + 8 * 4 * 2
    for cell in report.cells:
        labels = {"experiment": cell["experiment"], "condition": cell["condition"], "seed": cell["seed"]}
        own = rows[(rows[[*labels, *cell["factors"]]] == pd.Series(labels | cell["factors"])).all(axis=1)]
        own = own[own.distance.isna() if cell["distance"] is None else own.distance == cell["distance"]]
        assert {name: (own.outcome == name).sum() for name in OUTCOMES} == {n: cell[n] for n in OUTCOMES}
        for name in ("preference", "at_fork", "outside"):
            assert cell[name] == mean(own[name])
        for name in ("mentioned", "accuracy", "minimal", "came_back", "invented", "slipped"):
            assert (cell.get(name) or {}).get("value") == mean(own[name])
        for turn in cell.get("wrong_turns", ()):
            left = own.start - own.right_steps
            assert turn["right"] == ((left < turn["distance"]) & (turn["distance"] <= own.start)).sum()
            assert turn["distractor"] == ((left == turn["distance"]) & (own.wrong_turn == "distractor")).sum()
    assert rows.wrong_turn.eq("distractor").any()


def test_each_row_has_the_id_of_its_own_trial(report, runs):
    rows = report.observations.set_index(["id", "condition"]).log_odds.to_dict()
    results = map(json.loads, (runs[0] / "results.jsonl").read_text().splitlines())
    replies = [reply for result in results for reply in result["replies"] if len(reply["verbs"]) == 1]
    assert len(replies) >= 90
    for reply in replies:
        logs = reply["logprobs"]
        odds = logs[reply["distractors"][0]] - logs[reply["right"]]
        assert rows[reply["id"], reply["condition"]] == pytest.approx(odds)


def test_rows_stay_those_of_the_report_when_the_run_goes_on_or_is_gone(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_scripted(tmp_path / "run", Scripted(stop_after=2))
    early = astray.report(tmp_path / "run")
    late = copy(early)
    assert "answers to 2 problems" in early.methods
    assert re.search(r"unfinished\D+48\D+72", early.methods)
    run_scripted(tmp_path / "run")
    assert early.observations.id.value_counts().tolist() == [12, 12]
    shutil.rmtree(tmp_path / "run")
    assert late.observations.equals(early.observations)


def test_what_was_not_measured_is_null(report):
    scored, free = (report.observations.query(f"experiment == '{name}'") for name in ("horizon", "chain"))
    assert scored[["accuracy", "start", "right_steps", "cued_share", "step"]].isna().all(axis=None)
    assert free[["distance", "preference", "log_odds", "branches"]].isna().all(axis=None)
    assert set(scored.model) == {MODEL}


def test_graded_outputs_claim_no_seed_model_or_prompt(tmp_path):
    twin = next(iter(astray.generate("chain", n=1)))
    row = {"problem": twin["problem"], "output": f"The final answer is {twin['answer']}.", "condition": "-a"}
    (tmp_path / "outputs.json").write_text(
        json.dumps([row, row | {"output": "So", "finish_reason": "length"}])
    )
    graded = astray.grade(tmp_path / "outputs.json").report(tmp_path)
    rows, words = pd.read_parquet(graded.export() / "observations.parquet"), graded.methods
    assert rows.accuracy.fillna(-1).tolist() == [1, -1]
    assert rows[["seed", "id", "shots"]].isna().all(axis=None)
    assert "made elsewhere" in words
    assert re.search("1 problem,[^.]* -a", words)
    assert re.search(r"2 trials\D+1 cut off", words)
    assert not re.search("seed|greed|worked example|Holm|protocol|bootstrap", words)


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(paper, tmp_path):
    texts = ["=1", "+1", "-1", "@a", " =1", "\t1", "'=1", "a=1", "a,\n=b"]
    write_csv(pd.DataFrame({"text": pd.Categorical(texts), "number": -1.5}), tmp_path / "a.csv")
    rows = pd.read_csv(tmp_path / "a.csv")
    assert rows.text.tolist() == [f"'{text}" for text in texts[:-2]] + texts[-2:]
    assert set(rows.number) == {-1.5}
    assert pd.read_csv(paper / "observations.csv").model[0] == f"'{MODEL}"
    assert pd.read_parquet(paper / "observations.parquet").model[0] == MODEL


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("a_b 5% & #1 $x$", r"a\_b 5\% \& \#1 \$x\$"),
        ("\\input{x}^^5c", r"\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c"),
        ("± – → ≥ <", r"\ensuremath{\pm} \textendash{} \textrightarrow{} \ensuremath{\geq} \ensuremath{<}"),
        ("-0.10 [-0.20, 0.00] gpt-4.1", r"\ensuremath{-}0.10 [\ensuremath{-}0.20, 0.00] gpt-4.1"),
        ("--seed\n\né 中", r"-{}-seed \'e \textless{}U+4E2D\textgreater{}"),
    ],
)
def test_escaping(text, escaped):
    assert latex.escape(text) == escaped


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_character_compiles_in_a_caption_and_in_a_cell(tmp_path):
    characters = [*map(chr, range(0x500)), *map(chr, range(0x2000, 0x2300)), "𝔸", "😀"]
    texts = ["x".join(characters[start : start + 100]) for start in range(0, len(characters), 100)]
    floats = [latex.table_float(Table(text, ["a"], [[text]]), Section("s", "t", []), "t") for text in texts]
    (tmp_path / "floats.tex").write_text("\\clearpage\n".join(floats), "ascii")
    (tmp_path / "all.tex").write_text(latex.document([["floats.tex"]]))
    command = ["pdflatex", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in (tmp_path / "all.log").read_bytes()


def test_a_long_table_goes_on_and_loses_no_row():
    rows = [[f"[{number}]", "x"] for number in range(90)]
    text = latex.table_float(Table("Long", ["a", "b"], rows), Section("s", "t", []), "long")
    assert re.findall(r"^\{\}\[(\d+)\] & x", text, re.MULTILINE) == list(map(str, range(90)))
    assert (text.count(r"\toprule"), text.count("continued"), text.count(r"\label")) == (3, 2, 1)


def test_every_table_and_figure_of_the_report_is_in_the_document(report, paper):
    *lead, appendix = inputs_of(paper / "astray.tex")
    files = [*lead, *inputs_of(paper / appendix)]
    text = "".join((paper / name).read_text("ascii") for name in files)
    tables = [table for section in report._sections for table in section.tables]
    assert len(set(files)) == len(files)
    assert text.count(r"\label{tab:") == len(tables) + 1 + text.count(r"\label{tab:table-") > 10
    assert "appendix/tables/data-quality-outcomes.tex" in files
    assert all(" & ".join(map(latex.escape, row)) in text for table in tables for row in table.rows)
    figures = {f"appendix/figures/{path.name}" for path in (report.html.parent / "figures").glob("*.pdf")}
    assert set(re.findall(r"appendix/figures/[\w-]+\.pdf", text)) == figures != set()
    assert all((paper / name).is_file() for name in figures)
    assert "simulated" in (paper / "appendix" / "tables" / "chain-solutions.tex").read_text()
    for name in ("comparison-verdicts", "data-quality-outcomes"):
        assert re.search(r"simulated\D+2 of 3", (paper / "appendix" / "tables" / f"{name}.tex").read_text())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_document_compiles(paper, tmp_path):
    without_figures = r"\PassOptionsToPackage{demo}{graphicx}\input{astray}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", f"-output-directory={tmp_path}", without_figures]
    done = subprocess.run(command, cwd=paper, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-1000:]


def test_methods_state_what_was_done_and_no_more(report, runs):
    for words in (
        "Aoki et al.",
        "(revision 1)",
        f"{SIMULATED} is simulated",
        "5 problems (seed 3;",
        "max distance 3",
        "8 problems",
        "2 settings",
        "remedy none or question-first",
        "4 worked examples",
        "2,000 bootstrap",
        "Holm's correction",
        f"pandas {pd.__version__}",
    ):
        assert words in report.methods
    assert not re.search("unfinished|shard|greed|Under (ask|continue)", report.methods)
    run = load_run(runs[1])
    shard = run.manifest.model_copy(update={"shard": Shard(number=2, count=4, trials=64)})
    words = methods_paragraph(analyse([replace(run, manifest=shard)]))
    assert "only shard 2/4" in words
    assert not re.search("bootstrap|horizon experiment|unfinished", words)


def test_methods_claim_no_decoding_for_a_run_that_a_harness_made(runs):
    run = load_run(runs[1])
    made = {"model": "openai/x", "identity": {"harness": "Inspect", "temperature": "0.7"}}
    manifest = run.manifest.model_copy(update={"settings": run.manifest.settings.model_copy(update=made)})
    words = methods_paragraph(analyse([replace(run, manifest=manifest)]))
    assert re.search(r"openai/x \(temperature 0.7\)[^.]*Inspect", words)
    assert not re.search("greed|tokens a|API", words)


def test_a_problem_whose_requests_all_failed_is_not_counted_as_answered(runs):
    run = load_run(runs[1])
    failed = [
        SolutionObservation(*one[:3], "failed") if one.problem == 0 else one for one in run.observations[0]
    ]
    words = methods_paragraph(analyse([replace(run, observations=[failed, run.observations[1]])]))
    assert "7 to 8 problems" in words
    assert re.search(r"64 trials\D+4 failed", words)


def test_the_command_replaces_an_earlier_export_and_no_other_files(runs, paper, tmp_path):
    out = shutil.copytree(paper, tmp_path / "out")
    mine = ["tables/mine.tex", "appendix/tables/mine.tex", "appendix/figures/mine.pdf"]
    for name in mine:
        (out / name).write_text("mine")
    with (out / "astray.tex").open("a") as document:
        document.write(r"\input{tables/mine.tex}")
    assert list(out.rglob("chain*"))
    assert (out / "tables" / "table-1.tex").exists()
    result = CliRunner().invoke(app, ["export", str(runs[0]), "--out", str(out)])
    assert (result.exit_code, result.stdout) == (0, f"{out}\n")
    assert not [*out.rglob("chain*"), *out.rglob("table-1.*")]
    assert [(out / name).read_text() for name in mine] == ["mine"] * 3
    assert len(pd.read_csv(out / "observations.csv")) == 120
    with pytest.raises(astray.UsageError, match="holds other files"):
        astray.export(runs[0], out=out / "tables")


def test_an_export_with_no_appendix_is_replaced_too(runs, tmp_path):
    def own_float(kind, name):
        return f"\\begin{{{kind}}}[htbp]\n\\centering\n\\caption{{x}}\n\\label{{{kind[:3]}:{name}}}\n"

    earlier = {
        "tables/chain-solutions.tex": own_float("table", "chain-solutions"),
        "figures/figure-3.tex": own_float("figure*", "figure-3"),
        "figures/figure-3.pdf": "",
        "figures/figure-3.png": "",
    }
    mine = {"tables/mine.tex": "mine", "figures/mine.tex": "mine", "figures/mine.pdf": "mine"}
    for name, text in (earlier | mine).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "astray.tex").write_text(latex.document([[one for one in earlier | mine if ".tex" in one]]))
    astray.export(runs[0], out=tmp_path)
    assert [name for name in earlier | mine if (tmp_path / name).exists()] == list(mine)


def test_the_list_of_written_files_reaches_only_tables_and_figures(runs, paper, tmp_path):
    out = shutil.copytree(paper, tmp_path / "out")
    (notes := tmp_path / "notes.tex").write_text("mine")
    (out / ".astray-files").write_text(f"../notes.tex\ntables/../../notes.tex\n{notes}\n")
    astray.export(runs[0], out=out)
    assert notes.read_text() == "mine"


def test_an_export_writes_no_page(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("astray.reporting.report.write_page", lambda *_: pytest.fail("A page was written."))
    astray.export(*runs, out="paper")
    assert [path.name for path in tmp_path.iterdir()] == ["paper"]
