"""The commands."""

import shlex
import sys
from collections.abc import Iterable
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

import astray
from astray.cli import options

app = typer.Typer(
    help="Measure when a language model stops planning and follows a shortcut.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"astray {version('astray')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


@app.command()
def run(
    experiment: Annotated[
        str | None,
        typer.Argument(help=f"{options.EXPERIMENTS}, or a study.toml. Leave it out for a quick study."),
    ] = None,
    model: options.Model = None,
    n: options.Size = None,
    seed: options.Seed = None,
    conditions: options.Conditions = None,
    shots: options.Shots = None,
    data: options.Data = None,
    plugins: options.Plugins = None,
    domain: options.Domain = None,
    remedy: options.Remedy = None,
    history: options.History = None,
    branches: options.Branches = None,
    max_distance: options.MaxDistance = None,
    protocol: options.Protocol = None,
    max_tokens: options.MaxTokens = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    prompt_format: options.PromptFormat = None,
    base_url: options.BaseUrl = None,
    reasoning_effort: options.ReasoningEffort = None,
    concurrency: options.Concurrency = None,
    per_minute: options.PerMinute = None,
    retries: options.Retries = None,
    timeout: options.Timeout = None,
    price: options.Price = None,
    max_cost: options.MaxCost = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    shard: options.Shard = None,
    dry_run: options.DryRun = False,
    out: options.RunFolder = None,
    json: options.Json = False,
) -> None:
    """Run an experiment on a model and write its report. The same command resumes it."""
    arguments = {name: value for name, value in locals().items() if name != "json"}
    result = astray.run(**arguments)
    if isinstance(result, astray.DryRun):
        print(dumps(asdict(result)) if json else result)
        return
    _show(result, json=json)
    if result.missing:
        raise astray.AstrayError("Some trials failed. Run the same command again to ask only those.")


@app.command()
def generate(
    experiment: Annotated[str, typer.Argument(help=f"{options.EXPERIMENTS}.")],
    n: options.Size = None,
    seed: options.Seed = None,
    conditions: options.Conditions = None,
    data: options.Data = None,
    plugins: options.Plugins = None,
    domain: options.Domain = None,
    history: options.History = None,
    branches: options.Branches = None,
    max_distance: options.MaxDistance = None,
) -> None:
    """Print an experiment's problems as JSON Lines."""
    arguments = dict(locals())
    from astray.api.generating import generate_lines

    _write(generate_lines(arguments))


@app.command()
def grade(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON Lines, JSON or CSV with a problem and an output in each row, or an Inspect or lm-eval log."
        ),
    ],
    problem_column: options.Column = None,
    output_column: options.Column = None,
    answer_column: options.Column = None,
    finish_reason_column: options.Column = None,
    out: options.GradeFolder = None,
    json: Annotated[bool, typer.Option("--json", help="Print each row's grade as a JSON line.")] = False,
) -> None:
    """Read and report on outputs that were made elsewhere. Needs no model."""
    grades = astray.grade(**{name: value for name, value in locals().items() if name not in ("out", "json")})
    if json:
        _write(f"{dumps(one)}\n".encode() for one in grades)
    if not json:
        _show(grades.report(out), json=False)
    elif out:
        print(f"Report: {grades.report(out).html}", file=sys.stderr)
    if grades.missing:
        raise astray.AstrayError(
            f"Samples without a reply: {grades.missing:,}. Run `inspect eval-retry`, and grade its new log."
        )
    if grades.bad_lines:
        raise astray.AstrayError(
            f"Rows left out: {len(grades.bad_lines):,}. Mend the lines named above and grade again."
        )


@app.command()
def report(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run or study folders. Several are compared.")
    ],
    out: options.ReportFolder = None,
    json: options.Json = False,
) -> None:
    """Report on saved runs. Needs no model."""
    _show(astray.report(*runs, out=out), json=json)


@app.command()
def export(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run or study folders. Several are compared.")
    ],
    out: options.ExportFolder = None,
) -> None:
    """Write observations as CSV and Parquet, LaTeX tables, figures and a methods paragraph. Needs no model."""
    print(astray.export(*runs, out=out))


@app.command()
def merge(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The shards of one run or study.")],
    out: options.MergedFolder,
    json: options.Json = False,
) -> None:
    """Join shards into one folder and report on it. Needs no model."""
    _show(result := astray.merge(*runs, out=out), json=json)
    if not result.complete:
        raise astray.AstrayError(
            "What is named above is missing. Merge again when it is done, "
            f"or run the command without --shard and with --out {out}."
        )


@app.command()
def explain(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A local model's run of horizon or stepwise.")],
    n: options.Sample = None,
    cells: options.Cells = None,
    plugins: options.Plugins = None,
    model: options.MovedModel = None,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Look inside a run's model: lens, attention, patching and knock-outs. The same command resumes it."""
    _show(astray.explain(run, n=n, cells=cells, plugins=plugins, model=model, device=device), json=json)


@app.command()
def train(
    model: options.Pupil,
    out: options.TrainingFolder,
    distances: options.Distances = None,
    open_weight: options.OpenWeight = None,
    cue: options.Cue = None,
    cue_right: options.CueRight = None,
    cued: options.Cued = None,
    domain: options.TaughtDomain = None,
    plugins: options.Plugins = None,
    seed: options.TrainingSeed = None,
    steps: options.Steps = None,
    link_steps: options.LinkSteps = None,
    short_steps: options.ShortSteps = None,
    near_steps: options.NearSteps = None,
    contexts: options.Contexts = None,
    learning_rate: options.LearningRate = None,
    save_every: options.SaveEvery = None,
    device: options.Device = None,
    prompt_format: options.PromptFormat = None,
) -> None:
    """Fine-tune a local model on generated problems. The same command resumes it."""
    print(*astray.train(**locals()), sep="\n")
    words = ["astray", "run", "horizon", "--model", f"hf:{out}", "--shots", "none"]
    words += ["--prompt-format", prompt_format] if prompt_format else []
    print(f"\nTo measure the last checkpoint: {shlex.join(words)}", file=sys.stderr)


def _write(blocks: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(blocks)
    sys.stdout.flush()


def _show(result: "astray.Report", *, json: bool) -> None:
    from rich.console import Console

    if json:
        print(result.to_json())
    else:
        Console(width=None if sys.stdout.isatty() else 120).print(result, crop=False)
    sys.stdout.flush()
    print(f"\nReport: {result.html}", file=sys.stderr)
