"""This is the command line. Each command parses its flags, calls one public function, and prints."""

import functools
import gc
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import astray
from astray.errors import AstrayError, UsageError, printable
from astray.experiments.arms import distinct_problems, problem_factors, runnable, takers_of
from astray.experiments.base import FACTORS
from astray.experiments.measure import MeasureExperiment
from astray.options.declaring import Function, Option, Options, takes
from astray.options.run import (
    DataOptions,
    MeasureOptions,
    PluginOptions,
    RequirementOptions,
    RunOptions,
    command_line,
)
from astray.options.side_commands import NEW, ExplainOptions, GradeOptions, TrainOptions


def flags(group: type[Options], factors: Mapping[str, Option[Any]] = {}) -> Callable[[Function], Function]:
    """Give a command a flag for each option and factor. Values pass as text, so each is checked in one place."""

    def annotate(name: str, option: Option[Any]) -> object:
        words = _help_of(option)
        names_an_experiment = "n" in group.declared()
        if name in factors and names_an_experiment and len(takers := takers_of(name)) == 1:
            words = f"{takers[0]} only. {words}"
        owner = next((base for base in group.mro() if name in vars(base)), None)
        panel = getattr(owner, "panel", "Factors (several values, as A,B, are crossed)")
        flag = typer.Option(option.flag_of(name), metavar=option.metavar, help=words, rich_help_panel=panel)
        if option.several == "repeats":
            return Annotated[list[str] | None, flag]
        return Annotated[str | None, flag]

    return takes({**group.declared(), **factors}, annotate)


def _help_of(option: Option[Any]) -> str:
    words = option.help
    if option.several == "repeats":
        words += " May repeat."
    if option.default not in (None, (), ""):
        values = option.default if isinstance(option.default, tuple) else [option.default]
        words += f" Default: {','.join(map(str, values))}."
    return words


_EXPERIMENTS = ", ".join(runnable())
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON instead of tables.")]
DryRunFlag = Annotated[
    bool,
    typer.Option(
        "--dry-run", help="Show each model's requests, tokens and cost, and a prompt, with no call."
    ),
]
Runs = Annotated[
    list[Path], typer.Argument(metavar="RUN...", help="Run or study folders. Several are compared.")
]

app = typer.Typer(
    help="Measure when a language model stops planning and follows a shortcut.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _out(words: str) -> Any:
    return typer.Option("--out", metavar="DIR", help=words)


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
@flags(MeasureOptions, MeasureExperiment.Factors.offered())
def measure(
    study: Annotated[
        str | None, typer.Argument(help="A study.toml, to measure its models. Or give --model.")
    ] = None,
    dry_run: DryRunFlag = False,
    tables: Annotated[
        bool, typer.Option("--tables", help="Print the whole report after the answer.")
    ] = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Find how far a model plans, and which cues pull it astray. The same command resumes it."""
    options["study"] = study
    with _showing_a_miss(json, tables):
        result = astray.measure(dry_run=True, **options) if dry_run else astray.measure(**options)
    _finish(result, json, tables)


@app.command()
@flags(RunOptions, FACTORS)
def run(
    experiment: Annotated[
        str | None,
        typer.Argument(help=f"{_EXPERIMENTS}, or a study.toml. Leave it out for a quick study."),
    ] = None,
    dry_run: DryRunFlag = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Run an experiment on a model and write its report. The same command resumes it, and a larger one adds to it."""
    with _showing_a_miss(json):
        result = (
            astray.run(experiment, dry_run=True, **options) if dry_run else astray.run(experiment, **options)
        )
    _finish(result, json, tables=True)


@app.command()
@flags(DataOptions, problem_factors())
def generate(
    experiment: Annotated[str, typer.Argument(help=f"{_EXPERIMENTS}.")],
    **options: Any,
) -> None:
    """Print an experiment's problems as JSON Lines, or with --format, training data."""
    from astray.experiments.records import json_lines

    if options["format"]:
        _write(
            f"{dumps(row, ensure_ascii=False)}\n".encode() for row in astray.generate(experiment, **options)
        )
    else:
        _write(json_lines(distinct_problems(experiment, DataOptions.parse(options, problem_factors()))))


@app.command()
@flags(PluginOptions)
def check(
    domain: Annotated[str, typer.Argument(help="A domain of astray's or of a plugin.")], **options: Any
) -> None:
    """Say whether a domain is sound. Exits with 1 if it is not."""
    print(found := astray.check(domain, **options))
    raise typer.Exit(not found.sound)


@app.command()
@flags(GradeOptions)
def grade(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON Lines, JSON, CSV, xlsx or Parquet with a problem and an output in each row; "
            "a provider's batch output; or an Inspect or lm-eval log."
        ),
    ],
    out: Annotated[Path | None, _out("Where the page and figures go. Default: a folder under runs/.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print each row's grade as a JSON line.")] = False,
    **options: Any,
) -> None:
    """Read and report on outputs that were made elsewhere. Needs no model."""
    grades = astray.grade(file, **options)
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
            f"Rows left out: {len(grades.bad_lines):,}. Mend the lines named above, or repeat their requests, "
            "and grade again."
        )


@app.command()
@flags(RequirementOptions)
def report(
    runs: Runs,
    out: Annotated[
        Path | None,
        _out("Where the page and figures go. Default: the run's folder; for several, one under runs/."),
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Report on saved runs. Needs no model."""
    with _showing_a_miss(json):
        _show(astray.report(*runs, out=out, **options), json=json)


@app.command()
def export(
    runs: Runs,
    out: Annotated[
        Path | None,
        _out("Where the files go. Default: paper in the run's folder; for several, one under runs/."),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Add the paper's own models to the joint tables and figures.")
    ] = False,
) -> None:
    """Write LaTeX tables and figures with all models together, methods and observations. Start at index.html."""
    print(astray.export(*runs, out=out, published=published))


@app.command()
def merge(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The shards of one run or study.")],
    out: Annotated[Path, _out("The folder of the whole run or study.")],
    json: Json = False,
) -> None:
    """Join shards into one folder and report on it. Needs no model."""
    _show(result := astray.merge(*runs, out=out), json=json)
    if not result.complete:
        raise astray.AstrayError(
            "What is named above is missing. Merge again when it is done, "
            f"or run the command without --shard and with --out {out}."
        )


@app.command()
@flags(ExplainOptions)
def explain(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A local model's run of horizon, stepwise or crowded.")
    ],
    json: Json = False,
    **options: Any,
) -> None:
    """Look inside a run's model: lens, attention, patching and knock-outs. The same command resumes it."""
    _show(astray.explain(run, **options), json=json)


@app.command()
@flags(TrainOptions)
def train(
    out: Annotated[Path, _out("Gets the checkpoints, and loads as the last one.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="SPEC",
            help=f"{NEW} for a small network, or one to fine-tune: hf:ID[@REVISION], hf:FOLDER or ref:NAME. "
            f"Default: that of the training in --out, or else {NEW}.",
        ),
    ] = None,
    **options: Any,
) -> None:
    """Train a small network from scratch, or fine-tune a local model. The same command resumes it."""
    print(*astray.train(model, out, **options), sep="\n")
    from astray.training.folder import load_training

    trained = load_training(out)
    words = ["astray", "run", "horizon", "--model", f"hf:{out}", "--shots", "none"]
    if trained and trained.model == NEW:
        words = ["astray", "measure", "--model", f"hf:{out}"]
    elif trained and trained.identity.get("prompt_format") == "plain":
        words += ["--prompt-format", "plain"]
    print(f"\nTo measure the last checkpoint: {shlex.join(words)}", file=sys.stderr)


def _write(blocks: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(blocks)
    sys.stdout.flush()


@contextmanager
def _showing_a_miss(json: bool, tables: bool = True) -> Iterator[None]:
    """Print the report that comes with an error, as when `--require-horizon` is missed, before the error is raised."""
    try:
        yield
    except AstrayError as error:
        if error.report:
            _show(error.report, json=json, tables=tables)
        raise


def _finish(result: "astray.Report | astray.DryRun", json: bool, tables: bool) -> None:
    _show(result, json=json, tables=tables)
    if isinstance(result, astray.DryRun) or result.complete:
        return
    if any(one["stopped"] in ("budget", "window") and not one["complete"] for one in result.horizons):
        raise astray.AstrayError("The run ended early, for the reason given above.")
    if result.missing:
        raise astray.AstrayError("Some trials failed. Run the same command again to ask only those.")


def _show(result: "astray.Report | astray.DryRun", *, json: bool, tables: bool = True) -> None:
    from rich.console import Console

    if isinstance(result, astray.DryRun):
        print(dumps(asdict(result)) if json else result)
        return
    if json or not tables:
        print(result.to_json() if json else result.answer)
    else:
        Console(width=None if sys.stdout.isatty() else 120).print(result, crop=False)
    sys.stdout.flush()
    print(f"\nReport: {result.html}", file=sys.stderr)


class _Notices(logging.Handler):
    """Looks `sys.stderr` up at each notice, because a live progress bar swaps it."""

    def __init__(self) -> None:
        super().__init__()
        self.warned: set[str] = set()
        """A run reads its results several times, and a damaged line is named once."""

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if message not in self.warned:
            print(message, file=sys.stderr)
        if record.levelno >= logging.WARNING and record.name == "astray.runs.results":
            self.warned.add(message)


def _stop(message: str, code: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(code)


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that Ctrl-C ends it with a message. Typer would exit silently with code 130."""

    @functools.wraps(command)
    def wrapped(**arguments: object) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            _stop("Stopped. Run the same command again to go on.", 1)

    return wrapped


def main() -> None:
    """Run the command line. Notices go to stderr, and each way of ending gets its message and exit code."""
    # At the default of 700, the collector takes time that a run of many small requests has no room for.
    gc.set_threshold(50_000)
    # An unbuffered stream drops what a full disk does not take, and raises nothing.
    sys.stdout = os.fdopen(
        sys.stdout.fileno(), "w", -1, sys.stdout.encoding, "backslashreplace", closefd=False
    )
    logging.captureWarnings(True)  # A library's warning may quote a file's text.
    for logger in map(logging.getLogger, ("astray", "py.warnings")):
        logger.setLevel(logging.INFO)
        logger.addHandler(_Notices())
        logger.propagate = False
    for command in app.registered_commands:
        assert command.callback is not None
        command.callback = _interruptible(command.callback)
    command_line.set(sys.argv[1:])
    try:
        app(prog_name="astray")
    except AstrayError as error:
        _stop(f"Error: {error}", 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        # Python would otherwise try to write its buffer again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _stop(f"Error: {error}. Any output is incomplete.", 1)
