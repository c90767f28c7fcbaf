"""This module tells how a local model was trained, from its name and its folder. It needs no torch.

A checkpoint belongs to a training run and has a step. A small network was made from scratch by `astray train`.
"""

import json
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple

from astray.errors import unknown

STEP_FILE = "step.json"
TRAINER_STATE = "trainer_state.json"

_STEP = re.compile(
    r"(?<![a-z0-9])(?:checkpoint|(?:global[-_]?)?step)[-_=]?(?P<number>[0-9]{1,12})(?P<thousands>k)?"
    r"(?:[-_]tokens[-_]?[0-9.]+[kmbt]?)?(?![a-z0-9]|\.[0-9])",
    re.IGNORECASE,
)
# StepFun's models: stepfun-ai/step3, step3-fp8, step-2-16k.
_MODEL_NAME = re.compile(r"stepfun[^/]*/step|(?:^|[:/])step-?[0-9][-_](?!tokens)", re.IGNORECASE)


class Checkpoint(NamedTuple):
    training: str
    """This is the model's name without its step. A stage stays in it, since each may count its steps anew."""
    step: int


def checkpoint_of(model: str, stated: int | None = None) -> Checkpoint | None:
    """Return the training run and step of a model. `stated` is the step in its folder, and overrides the name."""
    kind, colon, name = model.partition(":")
    model = kind + colon + posixpath.normpath(name) if name else model
    if (found := step_in(model)) and stated in (None, step := _number(found)):
        before, after = model[: found.start()], model[found.end() :]
        if not after.strip("-_") or after.startswith("/"):
            return Checkpoint(before.rstrip("-_/@.") + after.rstrip("-_"), step)
        return Checkpoint(before + after.lstrip("-_"), step)
    return None if stated is None else Checkpoint(model, stated)


def step_in(name: str) -> re.Match[str] | None:
    """Return the last part of a name that gives a step."""
    names = [found.span() for found in _MODEL_NAME.finditer(name)]
    steps = [one for one in _STEP.finditer(name) if not any(a <= one.start() < b for a, b in names)]
    return steps[-1] if steps else None


def _number(found: re.Match[str]) -> int:
    return int(found["number"]) * (1000 if found["thousands"] else 1)


def stated_step(folder: Path) -> int | None:
    """Return the step that `astray train`, or else a Hugging Face Trainer, wrote beside the model."""
    return own_step(folder) or _trainer_step(folder)


def own_step(folder: Path) -> int | None:
    return _count(_fields(folder / STEP_FILE).get("step"))


def _trainer_step(folder: Path) -> int | None:
    state = _fields(folder / TRAINER_STATE)
    step, best = _count(state.get("global_step")), state.get("best_model_checkpoint")
    # Outside a checkpoint's folder, the state of the last step may lie beside the weights of the best one.
    if best and f"checkpoint-{step}" not in (folder.resolve().name, Path(str(best)).name):
        return None
    return step


def _fields(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


FROM_SCRATCH = "from_scratch"
"""This is a field of such a network's config, and of its runs' identity, that says how it was trained."""
SHIPPED = ("planner", "control")
MOST_PREMISES = 26
CANNOT_WRITE = (
    "This small network only picks the next premise, and cannot write steps or solutions. "
    "Use measure, horizon or stepwise, without --protocol and --temperature, or another model."
)
ITS_PROBLEMS = (
    "It reads only generated problems of the domain apples, with no remedy. Use those, or another model."
)


def shipped(name: str) -> Path:
    """Return the folder of `ref:NAME`."""
    if name not in SHIPPED:
        raise unknown("reference network", name, SHIPPED)
    return Path(__file__).parents[2] / "networks" / name
