"""The options of the commands, with their help."""

from pathlib import Path
from typing import Annotated

from typer import Option

_PROBLEMS, _MODEL = "Problems", "Model"

Size = Annotated[
    int | None,
    Option(
        "-n", help="Problems, each with all its twins. Default: the full size.", rich_help_panel=_PROBLEMS
    ),
]
Seed = Annotated[int, Option(help="Decides the problems and the worked examples.", rich_help_panel=_PROBLEMS)]
Conditions = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="Cues to test: overlap, position, negative. base always runs.",
        rich_help_panel=_PROBLEMS,
    ),
]
Shots = Annotated[
    str | None,
    Option(
        metavar="FILE|none",
        help="Your own worked examples as plain text, or none.",
        rich_help_panel=_PROBLEMS,
    ),
]
Model = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="hf:ID, hf:ID@REVISION or hf:FOLDER. Default: SmolLM2-135M-Instruct.",
        rich_help_panel=_MODEL,
    ),
]
Protocol = Annotated[str, Option(help="How a pick is got: auto or score.", rich_help_panel=_MODEL)]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=_MODEL)]
Dtype = Annotated[str, Option(help="auto, float32, bfloat16 or float16.", rich_help_panel=_MODEL)]
PromptFormat = Annotated[
    str, Option(help="chat or plain; auto uses a chat template if there is one.", rich_help_panel=_MODEL)
]
RunFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="The run folder. Default: one under runs/, named after the settings."),
]
ReportFolder = Annotated[
    Path | None, Option(metavar="DIR", help="Where the page and figures go. Default: the run's own folder.")
]
Json = Annotated[bool, Option("--json", help="Print the figures as JSON instead of tables.")]
