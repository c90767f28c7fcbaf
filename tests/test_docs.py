"""The manual's examples, run page by page as a reader would, on a tiny model and at a tiny size."""

import csv
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer.main
from tiny_models import save_tiny_model

import astray
from astray.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app)
# These need a service, a download, a cluster or a file of the reader's, so only their options are checked.
OUT_OF_REACH = re.compile(
    r"--model (?!'?hf:|sim:|agent:|(\w+=)?ref:)(?!.*--dry-run)|--cluster|--workers|shards/|run (paper|gsm8k|large)"
    r"|"
    r"NAME|DATE|--requests|--reasoning-effort"
)
SMALL = {
    "measure": ["--conditions", "base"],
    "run": ["-n", "1"],
    "generate": ["-n", "1"],
    "train": ["--steps", "2", "--save-every", "1"],
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return f"hf:{save_tiny_model(tmp_path_factory.mktemp('tiny'))}"


def write_outputs():
    [problem] = astray.generate("chain", n=1, conditions="base")
    row = {"problem": problem["problem"], "output": f"The final answer is {problem['answer']}."}
    for name in ("outputs.jsonl", "german.jsonl"):
        Path(name).write_text(json.dumps(row))
    with Path("outputs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row.keys(), row.values()])


def run_command(line, tiny):
    line = re.sub(r"hf:(HuggingFaceTB|\.)/\S+", tiny, line)
    name, *words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
    if OUT_OF_REACH.search(line):
        COMMANDS.commands[name].make_context(name, words)
        return
    if "--require-pull" not in words:
        words += SMALL.get(name, [])
    if name == "measure" and "--require-horizon" not in words:
        words += ["--max-distance", "2"]
    if name == "train" and "--model" in words:
        words += ["--contexts", "1"]
    resumes = "--out" in words and Path(words[words.index("--out") + 1]).exists()
    if name in ("run", "measure") and "--model" not in words and not resumes:
        words += ["--model", "sim:horizon=2"]
    if name == "run" and "hf:" in line:
        words += ["--shots", "none"]
        if "horizon" in words:
            words += ["--max-distance", "2"]
    assert not COMMANDS.main([name, *words], standalone_mode=False)


@pytest.mark.usefixtures("own_folder_and_tables", "no_pages")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.name
)
def test_examples(page, tiny):
    write_outputs()
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            program = compile(code, page.name, "exec")
            if "register_" in code:
                Path("rumours.py" if "rumours" in code else "mine.py").write_text(code)
            elif named := re.match(r"# (\w+\.py)\n", code):
                Path(named[1]).write_text(code)
            elif "dask_jobqueue" not in code:
                exec(program, {})
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            if line.startswith("astray "):
                run_command(line, tiny)


ANSWERS = [
    pytest.param(command, printed, id=page.name)
    for page in PAGES
    for command, printed in re.findall(r"```sh\nastray (.*)\n```\s+```\n((?s:.*?))```", page.read_text())
]


@pytest.mark.usefixtures("own_folder_and_tables", "no_pages")
@pytest.mark.parametrize(("command", "printed"), ANSWERS)
def test_a_command_gives_the_answer_that_the_manual_prints(command, printed, capsys):
    COMMANDS.main(shlex.split(command), standalone_mode=False)
    answer = capsys.readouterr().out
    # The manual may fold a long line, and leave out the last ones.
    assert " ".join(answer.split()).startswith(" ".join(printed.split())), answer


def test_every_printed_answer_is_checked():
    """Only the how-to on removing a shortcut prints other lines, of a training that differs between processors."""
    printing = [
        page.name for page in PAGES for _ in re.findall("^Measured: ", page.read_text(), re.MULTILINE)
    ]
    assert printing == [one.id for one in ANSWERS] == ["README.md", "measure.md", "thinking.md"]


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in PAGES if page.name != "commands.md") <= 18_000


def test_the_tables_of_results_are_those_of_their_summaries():
    rebuilt = runpy.run_path(ROOT / "docs" / "results.py")["with_tables"]
    pages = [page for page in PAGES if "<!-- from " in page.read_text()]
    assert len(pages) == 2
    for page in pages:
        assert rebuilt(page.read_text()) == page.read_text(), "Run: make docs"


def test_the_forecast_of_the_hosted_study_is_the_one_given():
    forecast = astray.measure(ROOT / "docs" / "hosted-models.toml", dry_run=True)
    words = f"${forecast.dollars:.0f} (${forecast.dollars_low:.0f} to ${forecast.dollars_high:.0f})"
    assert words in (ROOT / "docs" / "results.md").read_text()
    assert forecast.dollars_high < forecast.max_cost


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_command_reference_is_current(capsys):
    runpy.run_path(ROOT / "docs" / "commands.py", run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / "commands.md").read_text(), "Run: make docs"
