"""The commands."""

import sys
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
        str | None, typer.Argument(help="stepwise, horizon or a study.toml. Leave it out for a quick study.")
    ] = None,
    model: options.Model = None,
    n: options.Size = None,
    seed: options.Seed = None,
    conditions: options.Conditions = None,
    shots: options.Shots = None,
    plugins: options.Plugins = None,
    domain: options.Domain = None,
    remedy: options.Remedy = None,
    history: options.History = None,
    branches: options.Branches = None,
    max_distance: options.MaxDistance = None,
    protocol: options.Protocol = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    prompt_format: options.PromptFormat = None,
    out: options.RunFolder = None,
    json: options.Json = False,
) -> None:
    """Run an experiment on a model and write its report. The same command resumes it."""
    arguments = {name: value for name, value in locals().items() if name != "json"}
    _show(astray.run(**arguments), json=json)


@app.command()
def generate(
    experiment: Annotated[str, typer.Argument(help="stepwise or horizon.")],
    n: options.Size = None,
    seed: options.Seed = None,
    conditions: options.Conditions = None,
    plugins: options.Plugins = None,
    domain: options.Domain = None,
    history: options.History = None,
    branches: options.Branches = None,
    max_distance: options.MaxDistance = None,
) -> None:
    """Print an experiment's problems as JSON Lines."""
    records = astray.generate(**locals())
    from pydantic_core import to_json

    for record in records:
        sys.stdout.buffer.write(to_json(record) + b"\n")
    sys.stdout.flush()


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


def _show(result: "astray.Report", *, json: bool) -> None:
    from rich.console import Console

    if json:
        print(result.to_json())
    else:
        Console(width=None if sys.stdout.isatty() else 120).print(result, crop=False)
    sys.stdout.flush()
    print(f"\nReport: {result.html}", file=sys.stderr)
