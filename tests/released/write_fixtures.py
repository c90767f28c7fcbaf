"""Writes c4045e9.tar.xz and c4045e9.json. Only a clean checkout of that release may do so:

    cd tests && OMP_NUM_THREADS=1 PYTHONPATH=/path/to/checkout/src python -m released.write_fixtures

The archive holds the inputs, the folders that the release wrote, and in `expected/` what it reported of each.
The JSON file holds the commands, their folders and keys, and the public names.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import logging
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import command
import inspect_ai
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from loopback import Request, clear_services
from released import reading
from simulated_service import Service
from tiny_models import save_tiny_model

import astray

SIM = "sim:horizon=2,heuristic=overlap"
MIXED = "sim:rational=0.6,heuristic=overlap"
SOFT = "sim:bias=1.5,heuristic=overlap"
URL = f"http://127.0.0.1:{reading.PORT}"
SMALL = {"n": 2, "conditions": "overlap"}
NEAR = SMALL | {"experiment": "horizon", "max_distance": 2}
LOCAL = NEAR | {"shots": "none", "device": "cpu"}
REMOTE = SMALL | {"experiment": "stepwise", "model": "openai:mock", "base_url": URL, "price": "1,2"}
SHARDED = {"experiment": "stepwise", "model": MIXED, "n": 4, "conditions": "position"}
PLUGIN = {"plugins": ["plugin.py"], "domain": "kites", "conditions": "loud"}

RUNS = {
    "horizon": NEAR | {"model": SOFT, "n": 3, "history": "1,2", "max_distance": 3},
    "stepwise": {"experiment": "stepwise", "model": MIXED, "n": 3},
    "crowded": SMALL | {"experiment": "crowded", "model": SOFT},
    "plugin": NEAR | PLUGIN | {"model": MIXED},
    "ask": SMALL | {"experiment": "stepwise", "model": MIXED, "protocol": "ask"},
    "continue": NEAR | {"model": MIXED, "protocol": "continue", "domain": "natural"},
    "chain": SMALL | {"experiment": "chain", "model": MIXED, "n": 4},
    "shots": SMALL | {"experiment": "shots", "model": MIXED},
    "gsm8k": {"experiment": "gsm8k", "model": "openai:mock", "base_url": URL, "data": "words.jsonl"},
    "remote": REMOTE,
    "study": {"experiment": "study.toml"},
    "shard-1": SHARDED | {"shard": "1/2"},
    "shard-2": SHARDED | {"shard": "2/2"},
    "explain": LOCAL | {"model": "hf:tiny"},
    "checkpoints": LOCAL | {"model": "hf:trained/step-*"},
}
"""Each is kept in its default folder."""
ONE = {"experiment": "chain", "model": SIM, "n": 1, "conditions": "base"}
NAMED_ONLY = {
    "quick": {"model": SIM},
    "models": ONE | {"model": [SIM, MIXED]},
    "settings": ONE | {"seed": 7, "remedy": "question-first", "max_tokens": 99, "shots": "shots.txt"},
    "factors": ONE | {"experiment": "horizon", "conditions": "placebo,recency", "branches": 3, "history": 0},
    "backward": ONE | {"remedy": "backward"},
    "words": {"experiment": "gsm8k", "model": SIM, "data": "words.jsonl"},
    "data": {"model": SIM, "data": "ready.jsonl"},
    "effort": REMOTE | {"n": 1, "conditions": "base", "protocol": "ask", "reasoning_effort": "low"},
}
"""Of these, only the folder's name and the keys are kept."""
TRAINING = {"model": "hf:tiny", "steps": 2, "save_every": 1, "contexts": 1, "cue": "overlap"}
TRAINING |= {"learning_rate": 0.01, "device": "cpu"}
GENERATED = {
    "horizon": {"n": 1},
    "stepwise": {"n": 1},
    "crowded": {"n": 1},
    "chain": {"n": 1},
    "shots": {"n": 1},
    "gsm8k": {"data": "words.jsonl"},
}
EXPORTED = ("horizon", "crowded", "shots", "gsm8k", "study", "explain", "checkpoints")
TASK_ARGUMENTS = {"n": 1, "seed": 1, "conditions": "overlap", "domain": "natural", "remedy": "question-first"}
TASK_ARGUMENTS |= {
    "shots": "none",
    "history": 2,
    "branches": 3,
    "max_distance": 2,
    "data": None,
    "plugins": ["plugin.py"],
}

WORDS = [
    (
        "Nora has 14 shells. She finds 5 more shells. How many shells does she have now?",
        "14 + 5 = 19\n#### 19",
    ),
    ("Tom has 30 stamps. He sells 12 stamps. How many stamps does he have left?", "30 - 12 = 18\n#### 18"),
]
FILES = {
    "words.jsonl": "".join(json.dumps({"question": one, "answer": answer}) + "\n" for one, answer in WORDS),
    "shots.txt": "Context: Ann has 2 apples.\nQuestion: How many apples does Ann have?\nAnswer: 2\n",
    "plugin.py": """\
import astray


def loud(problem, forks, draw):
    names = [problem.premises[index].subject for fork in forks for index in fork.distractors]
    return problem.renamed({name: name.upper() for name in names})


def flew(what):
    return [(f"{{subject}} flew {what}", f"{{subject}} didn't fly {what}")]


astray.register_heuristic(name="loud", cue=loud, repels=False)
kite = astray.Topic(
    name="kite",
    question="How high did {subject} fly a kite?",
    value=flew("a kite {amount} feet high"),
    more=flew("a kite {amount} feet higher than {reference}"),
    fewer=flew("a kite {amount} feet lower than {reference}"),
)
astray.register_domain(name="kites", topics=[kite])
""",
    "study.toml": f"""\
models = ["{SIM}", "{SOFT}"]
experiments = ["stepwise"]
n = 2
conditions = ["overlap"]

[factors]
remedy = ["ignore-irrelevant"]
""",
    "every-key.toml": f"""\
models = ["{SIM}", "openai:mock"]
experiments = ["horizon", "gsm8k"]
n = 2
seed = 3
conditions = ["overlap"]
protocol = "ask"
device = "cpu"
dtype = "float32"
prompt_format = "plain"
data = "words.jsonl"
max_tokens = 64
base_url = "{URL}"
concurrency = 2
per_minute = 600
retries = 1
timeout = 5
price = "1,2"
max_cost = 1
plugins = ["plugin.py"]

[factors]
domain = ["apples", "kites"]
remedy = ["question-first"]
shots = ["none", "shots.txt"]
history = [1, 2]
branches = [2, 3]
max_distance = [2, 3]
reasoning_effort = ["low", "high"]
""",
}

LABELS = ("model", "experiment", "protocol", "factors", "seed", "complete", "shard", "step", "training")
COUNTS = ("n", "right", "distractor", "other", "unreadable", "truncated", "failed", "ratio")
RATES = (
    "mentioned",
    "accuracy",
    "minimal",
    "came_back",
    "invented",
    "slipped",
    "cued_share",
    "cued_preference",
)
MEASURED = {*LABELS, *COUNTS, *RATES, "condition", "distance", "preference", "at_fork", "outside"}
MEASURED |= {"wrong_turns", "value", "measure", "place", "layer", "head"}
"""Intervals, tests, horizons and verdicts are the analysis's, which may be corrected."""


def measured(value):
    if isinstance(value, list):
        return list(map(measured, value))
    if isinstance(value, dict):
        return {
            key: one if key == "factors" else measured(one) for key, one in value.items() if key in MEASURED
        }
    return value


def keep(name, value):
    Path("expected", f"{name}.json").write_text(json.dumps(value, allow_nan=False))


def keep_figures(name, report):
    figures = reading.figures_of(report)
    kept = {key: figures[key] for key in ("complete", "missing", "usage", "observations")}
    keep(name, kept | {key: measured(figures[key]) for key in ("cells", "mechanisms") if key in figures})


class StopAtCheckpoint(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("Saved"):
            raise KeyboardInterrupt


def write_trainings():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
    save_tiny_model("tiny", head_dim=4, tie_word_embeddings=True, **sizes)
    astray.train(out="trained", progress=False, **TRAINING)
    logger = logging.getLogger("astray")
    logger.setLevel(logging.INFO)
    logger.addHandler(stop := StopAtCheckpoint())
    with contextlib.suppress(KeyboardInterrupt):
        astray.train(out="half-trained", progress=False, **TRAINING)
    logger.removeHandler(stop)
    assert [path.name for path in Path("half-trained").glob("step-*")] == ["step-00001"]


def write_inspect_log():
    def answer(turns, *_):
        reply = Service()(Request("", {}, {"messages": [{"content": turns[-1].text}]}))
        output = ModelOutput.from_content("mockllm", reply["choices"][0]["message"]["content"])
        output.usage = ModelUsage(output_tokens=1, total_tokens=1)  # Or the mock fetches a tokenizer.
        return output

    model = get_model("mockllm/model", custom_outputs=answer)
    options = {"task_args": SMALL, "log_dir": "logs", "display": "none", "log_realtime": False}
    [log] = inspect_ai.eval("astray/stepwise", model=model, **options)
    assert log.status == "success"
    Path(log.location).rename("stepwise.eval")
    refuse_local("stepwise.eval", read_eval_log("stepwise.eval").model_dump_json().encode())


def write_outputs():
    """Problems for `--data`, and for `grade` the same with a solution each."""
    ready = list(astray.generate("chain", n=4, conditions="overlap"))
    Path("ready.jsonl").write_text("".join(json.dumps(record) + "\n" for record in ready))
    astray.run(**RUNS["chain"], out="solved", progress=False)
    replies = [reply for line in reading.lines_in("solved/results.jsonl") for reply in line["replies"]]
    texts = {(reply["id"], reply["condition"]): reply["text"] for reply in replies}
    rows = [record | {"output": texts[record["id"], record["condition"]]} for record in ready]
    Path("outputs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def public(thing):
    return sorted(name for name in dir(thing) if not name.startswith("_"))


def parameters_of(function):
    every = inspect.signature(function).parameters.values()
    return {
        "positional": [one.name for one in every if one.kind is one.POSITIONAL_OR_KEYWORD],
        "keywords": [one.name for one in every if one.kind is one.KEYWORD_ONLY],
    }


def surface_of(reports):
    from astray.api.options import Options
    from astray.api.studies import _FACTORS, _KEYS

    study = tomllib.loads(FILES["every-key.toml"])
    assert (set(study), set(study["factors"])) == (set(_KEYS), set(_FACTORS))
    dry, grades = astray.run("every-key.toml", dry_run=True), astray.grade("outputs.jsonl")
    callables = [name for name in astray.__all__ if name.islower()] + ["Fork", "Premise", "Problem", "Topic"]
    parameters = {name: parameters_of(getattr(astray, name)) for name in callables}
    parameters["run"]["keywords"] += list(Options.__annotations__)
    commands = ("", "run", "generate", "grade", "report", "export", "merge", "explain", "train")
    printed = command.astray("generate", "horizon", "-n", 1).stdout.splitlines()
    tasks = {name: {"n": 1} for name in GENERATED} | {"horizon": TASK_ARGUMENTS, "gsm8k": GENERATED["gsm8k"]}
    return {
        "all": astray.__all__,
        "flags": {name: reading.flags_of(*name.split()) for name in commands},
        "parameters": parameters,
        "attributes": {
            "Report": public(reports["horizon"]),
            "Grades": public(grades),
            "DryRun": public(dry),
            "Topic": sorted({*public(astray.Topic), *(one.name for one in dataclasses.fields(astray.Topic))}),
        }
        | {
            name: [one for one in public(getattr(astray, name)) if one not in dir(tuple)]
            for name in ("Draw", "Fork", "Premise", "Problem")
        },
        "study_requests": dry.requests,
        "tasks": {
            name: {"arguments": arguments, "samples": len(task(name, arguments).dataset)}
            for name, arguments in tasks.items()
        },
        "report_fields": sorted(reading.fields_in([json.loads(one.to_json()) for one in reports.values()])),
        "generate": {
            name: {
                "options": options,
                "fields": sorted(reading.fields_in([*astray.generate(name, **options)])),
            }
            for name, options in GENERATED.items()
        },
        "printed_fields": sorted(reading.fields_in(list(map(json.loads, printed)))),
        "grade_fields": {
            name: sorted(reading.fields_in(list(astray.grade(name))))
            for name in ("outputs.jsonl", "stepwise.eval")
        },
        "columns": reports["horizon"].observations.dtypes.astype(str).to_dict(),
        "exports": {name: reading.files_in(reports[name].export(f"papers/{name}")) for name in EXPORTED},
    }


def task(name, arguments):
    return inspect_ai.util.registry_create("task", f"astray/{name}", **arguments)


def write_all():
    Path("expected").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    write_outputs()
    write_trainings()
    write_inspect_log()
    commands, reports = {}, {}
    for name, options in (RUNS | NAMED_ONLY).items():
        report = astray.run(**options, progress=False)
        folder = report.html.parent
        assert not report.missing
        commands[name] = {"options": options, "folder": folder.as_posix(), "keys": reading.keys_in(folder)}
        if name in RUNS:
            reports[name] = (
                astray.explain(folder, device="cpu", progress=False) if name == "explain" else report
            )
    reports["merged"] = astray.merge(*(commands[f"shard-{one}"]["folder"] for one in (1, 2)), out="merged")
    reports["inspect"] = astray.grade("stepwise.eval").report()
    for name, report in reports.items():
        keep_figures(name, report)
    keep("trees", reading.trees_in(reports["plugin"].html))
    folders = {name: report.html.parent.as_posix() for name, report in reports.items()}
    return {"folders": folders, "commands": commands, "training": TRAINING, "surface": surface_of(reports)}


def refuse_local(name, content):
    places = (
        Path.cwd(),
        Path.home(),
        sys.prefix,
        Path(astray.__file__).parents[2],
        Path(__file__).parents[2],
    )
    for local in (*places, tempfile.gettempdir() + os.sep, f'"{socket.gethostname()}"'):
        assert str(local).encode() not in content, f"{name} holds {local}"


def pack(folders, path_of_archive=reading.ARCHIVE):
    roots = [*folders, "expected", "tiny", "trained", "half-trained"]
    paths = [path for root in roots for path in Path(root).rglob("*")] + list(Path().iterdir())
    with tarfile.open(path_of_archive, "w:xz", preset=9) as archive:
        for path in sorted(paths):
            if path.is_file() and not {"report.html", "figures", ".lock"} & set(path.parts):
                refuse_local(path, content := path.read_bytes())
                entry = tarfile.TarInfo(path.as_posix())  # It has no owner and no time.
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))


def require_release(release):
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=7", "--exclude=*"]
    found = subprocess.check_output(describe, cwd=Path(astray.__file__).parent, text=True).strip()
    if found != release:
        sys.exit(f"astray is at {found}. Put the src of a clean checkout of {release} on PYTHONPATH.")


def main():
    require_release(reading.RELEASE)
    with (
        tempfile.TemporaryDirectory() as scratch,
        pytest.MonkeyPatch.context() as patch,
        reading.FixedLoopback(reading.service),
    ):
        clear_services(patch)
        patch.setenv("OPENAI_API_KEY", "key-for-loopback")
        patch.setenv("XDG_DATA_HOME", str(Path(scratch, "inspect")))
        patch.chdir(scratch)
        expected = write_all()
        refuse_local(reading.EXPECTED.name, content := json.dumps(expected, indent=1).encode() + b"\n")
        pack(expected["folders"].values())
    reading.EXPECTED.write_bytes(content)


if __name__ == "__main__":
    main()
