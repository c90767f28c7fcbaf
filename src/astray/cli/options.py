"""The options of the commands, with their help. Each default lives in the function that a command calls."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

EXPERIMENTS = "stepwise, horizon, chain, gsm8k, shots, crowded, paper"


def _problems(metavar: str, words: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=words, rich_help_panel="Problems")


def _factor(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words, rich_help_panel="Factors (run crosses several values: A,B)")


def _model(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words, rich_help_panel="Model")


def _remote(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words, rich_help_panel="Hosted models and servers")


def _scale(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words, rich_help_panel="Several GPUs or machines")


def _optimizer(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=words, rich_help_panel="Steps")


Size = Annotated[
    int | None, _problems("N", "Problems, each with all its twins. Default: the full size.", "-n")
]
Seed = Annotated[int | None, _problems("S", "Decides the problems and the worked examples. Default: 0.")]
Conditions = Annotated[
    str | None,
    _problems(
        "A,B", "Cues: overlap, position, negative (the default three), placebo, recency. base always runs."
    ),
]
Shots = Annotated[str | None, _problems("FILE|none", "Your own worked examples as plain text, or none.")]
Data = Annotated[
    Path | None, _problems("FILE", "Word problems for gsm8k, or problems that have their distractors.")
]
Plugins = Annotated[
    list[Path] | None,
    _problems("FILE", "A Python file that adds heuristics or domains. May repeat.", "--plugin"),
]

Domain = Annotated[str | None, _factor("NAME", "apples (the default) or natural.")]
Remedy = Annotated[
    str | None, _factor("NAME", "question-first, ignore-irrelevant or backward. Paired with none.")
]
History = Annotated[str | None, _factor("0-10", "horizon: steps forced before the fork. Default: 1.")]
Branches = Annotated[str | None, _factor("2-8", "horizon: branches at the fork. Default: 2.")]
MaxDistance = Annotated[str | None, _factor("2-20", "horizon: the farthest goal. Default: 5.")]

Model = Annotated[
    list[str] | None,
    _model(
        "SPEC",
        "hf:ID[@REVISION], hf:FOLDER, 'hf:OUT/step-*' for every match; "
        "openai:, anthropic:, gemini:, llamacpp:, vllm: or ollama: and a name; "
        "or sim:horizon=2,heuristic=overlap. "
        "Repeat it to compare models. Default: SmolLM2-135M-Instruct.",
    ),
]
Protocol = Annotated[str | None, _model("NAME", "How a pick is got: auto, score, continue or ask.")]
MaxTokens = Annotated[
    int | None, _model("N", "The longest reply. Default: 256 for a step, 512 for a solution.")
]
Device = Annotated[str | None, _model("NAME", "auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[
    str | None,
    _model("NAME", "float32, bfloat16 or float16. auto is bfloat16 on a CUDA GPU that has it, else float32."),
]
PromptFormat = Annotated[
    str | None, _model("NAME", "chat or plain. auto uses a chat template if there is one.")
]

BaseUrl = Annotated[str | None, _remote("URL", "The server's address, such as http://127.0.0.1:8000/v1.")]
ReasoningEffort = Annotated[
    str | None, _remote("LEVEL", "Such as low or high. Several, as A,B, are compared.")
]
Concurrency = Annotated[int | None, _remote("N", "Requests in flight. Default: 8 hosted, 4 on a server.")]
PerMinute = Annotated[float | None, _remote("N", "The most requests a minute. Default: no cap.")]
Retries = Annotated[int | None, _remote("N", "Further attempts after a passing failure. Default: 7.")]
Timeout = Annotated[
    float | None,
    _remote("SECONDS", "For one attempt (default: 300). With --cluster, the wait for a worker (60)."),
]
Price = Annotated[str | None, _remote("IN,OUT", "Dollars for a million tokens. Default: the listed price.")]
MaxCost = Annotated[float | None, _remote("DOLLARS", "Stop, resumably, before the run has cost this much.")]

Workers = Annotated[int | None, _scale("N", "Start this many workers on this machine, one for each GPU.")]
Cluster = Annotated[
    str | None, _scale("ADDRESS", "Use a Dask scheduler's workers, such as tcp://node1:8786.")
]
Shard = Annotated[str | None, _scale("I/N", "Ask only part I of N, from 1. astray merge joins the parts.")]

Pupil = Annotated[str, _model("SPEC", "The model to start from: hf:ID[@REVISION] or hf:FOLDER.")]
TrainingFolder = Annotated[
    Path, Option(metavar="DIR", help="Gets the checkpoints, and loads as the last one.")
]
Distances = Annotated[str | None, _problems("D,D", "The distances taught, without a cue. Default: 1,2.")]
OpenWeight = Annotated[
    float | None,
    _problems("W", "The weight of farther questions, which teach only to stay at the fork. Default: 0.4."),
]
Cue = Annotated[
    str | None, _problems("NAME", "Add questions with a cue: overlap, position, placebo or recency.")
]
CueRight = Annotated[
    str | None,
    _problems(
        "P[,P]", "How often the cue is on the right premise: at all cued distances, or each. Default: 0.85."
    ),
]
Cued = Annotated[
    str | None,
    _problems("D,D", "The distance of each cued question of a context. Default: those taught, from 2."),
]
TaughtDomain = Annotated[str | None, _problems("NAME", "apples (the default) or natural.")]
TrainingSeed = Annotated[int | None, _problems("S", "Decides the problems. Default: 0.")]
Steps = Annotated[int | None, _optimizer("N", "Optimizer steps. Default: 220.")]
LinkSteps = Annotated[
    int | None, _optimizer("N", "First steps, on links only. Default: 50 in 220, or none from a checkpoint.")
]
ShortSteps = Annotated[
    int | None,
    _optimizer("N", "Next steps, on short branches. Default: 60 in 220, or none from a checkpoint."),
]
NearSteps = Annotated[
    int | None,
    _optimizer("N", "Next steps, with no far questions. Default: 30 in 220, or none from a checkpoint."),
]
Contexts = Annotated[int | None, _optimizer("N", "Contexts a step, each with all its questions. Default: 2.")]
LearningRate = Annotated[float | None, _optimizer("RATE", "AdamW's highest rate. Default: 0.00015.")]
SaveEvery = Annotated[int | None, _optimizer("N", "Steps between checkpoints. Default: a fifth of all.")]

Sample = Annotated[int | None, _problems("N", "The run's first N problems. Default: 50.", "-n")]
Cells = Annotated[
    int | None, _problems("K", "Pairs of a distance and a cue to intervene on, in each problem. Default: 1.")
]
MovedModel = Annotated[str | None, _model("SPEC", "Where the run's model is now, if it has moved.")]

DryRun = Annotated[bool, Option("--dry-run", help="Show requests, tokens, cost and a prompt, with no call.")]
RunFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="The run folder. Default: one under runs/, named after the settings."),
]
MergedFolder = Annotated[Path, Option(metavar="DIR", help="The folder of the whole run or study.")]
ReportFolder = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Where the page and figures go. Default: the run's folder; for several, one under runs/.",
    ),
]
ExportFolder = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Where the files go. Default: paper in the run's folder; for several, one under runs/.",
    ),
]
GradeFolder = Annotated[
    Path | None, Option(metavar="DIR", help="Where the page and figures go. Default: a folder under runs/.")
]
Column = Annotated[
    str | None, Option(metavar="NAME", help="Its name in the file. a.b is a field inside a field.")
]
Json = Annotated[bool, Option("--json", help="Print the figures as JSON instead of tables.")]
