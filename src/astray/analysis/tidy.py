"""All observations as one table, with a row for each trial."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.experiments.base import EXPERIMENTS
from astray.observations import WHOLE, ForkObservation, Observation, Thought
from astray.stats.panel import COUNTS, EPISODE_RATES, RATES

_TEXT, _WHOLE, _REAL = "category", "Int64", "float64"
_KINDS = {str: _TEXT, int: _WHOLE, float: _REAL}


def _columns() -> dict[str, str]:
    fields = [pair for one in EXPERIMENTS.values() for pair in one.Factors.declared().items()]
    measures = [
        name for name, default in ForkObservation._field_defaults.items() if isinstance(default, float)
    ]
    return {
        "run": _TEXT,
        "model": _TEXT,
        "spec": _TEXT,
        "step": _WHOLE,
        "experiment": _TEXT,
        "protocol": _TEXT,
        **{name: _KINDS[type(field.default)] for name, field in fields},
        "max_tokens": _WHOLE,
        "reasoning_effort": _TEXT,
        **dict.fromkeys(("seed", "example_set", "problem"), _WHOLE),
        "id": _TEXT,
        "condition": _TEXT,
        "distance": _WHOLE,
        "outcome": _TEXT,
        **dict.fromkeys(("preference", *measures, *RATES), _REAL),
        "start": _WHOLE,
        "right_steps": _WHOLE,
        "wrong_turn": _TEXT,
        "pick": _WHOLE,
        "temperature": _REAL,
        "repeats": _WHOLE,
        "repeat": _WHOLE,
        "thinking": _TEXT,
        "thinking_distance": _WHOLE,
        **dict.fromkeys(("thinking_tokens", "first_wrong", "backtracked", "backward"), _REAL),
        "call": _TEXT,
        "max_turns": _WHOLE,
        **dict.fromkeys((*COUNTS, *EPISODE_RATES), _REAL),
    }


def observations_of(summary: Summary) -> pd.DataFrame:
    """Return a row for each trial. The columns are always the same, and what was not measured is null."""
    arms = [(_labels(one, summary), _trials(one, one.observations)) for one in summary.findings]
    return pd.DataFrame({name: _joined(name, arms, kind) for name, kind in _columns().items()})


def _labels(finding: Finding, summary: Summary) -> dict[str, Any]:
    checkpoint = summary.checkpoints.get(finding.manifest.key)
    return finding.labels | {
        "run": str(finding.folder),
        "spec": finding.spec,
        "step": checkpoint.step if checkpoint else None,
        "experiment": finding.arm.experiment,
        "seed": None if finding.graded else finding.arm.seed,
    }


def _trials(finding: Finding, observations: Sequence[Observation]) -> pd.DataFrame:
    frame = pd.DataFrame(observations, columns=list(type(observations[0])._fields))
    frame["distance"] = frame["distance"].where(frame["distance"] != WHOLE)
    if finding.thinking_sources:
        thoughts = pd.DataFrame(
            [one.thought or [None] * len(Thought._fields) for one in observations], columns=Thought._fields
        )
        names = {"source": "thinking", "distance": "thinking_distance", "tokens": "thinking_tokens"}
        thoughts["distance"] = thoughts["distance"].where(thoughts["distance"] != WHOLE)
        frame = frame.join(thoughts.rename(columns=names))
    if (sets := len(finding.plan.preambles)) > 1:
        numbers = {index: finding.arm.example_set(index, sets) + 1 for index in finding.panel.problems}
        frame["example_set"] = frame["problem"].map(numbers)
    if not finding.arm.free:
        return frame.assign(preference=expit(frame["log_odds"]))
    # A word problem has no known path, and a reply that never came took none.
    known, turns = frame["start"] > 0, frame["turns"].tolist()
    return frame.assign(
        start=frame["start"].where(known),
        right_steps=pd.Series([one.count("right") for one in turns]).where(known),
        wrong_turn=pd.Series([one[-1] if one and one[-1] != "right" else None for one in turns]),
    )


def _joined(name: str, arms: Sequence[tuple[dict[str, Any], pd.DataFrame]], kind: str) -> Any:
    """Return one column over all arms. A value that an arm's trials share is converted once, then repeated."""
    parts = [
        trials[name] if name in trials else pd.Series([labels.get(name)], dtype=object)
        for labels, trials in arms
    ]
    plain: Any = object if kind == _TEXT else kind
    values = pd.concat([pd.Series(dtype=plain), *(part.astype(plain) for part in parts)], ignore_index=True)
    repeats = [
        np.full(len(part), len(trials) // len(part)) for part, (_, trials) in zip(parts, arms, strict=True)
    ]
    typed = values.astype("string").astype("category") if kind == _TEXT else values
    return typed.array.repeat(np.concatenate([np.zeros(0, int), *repeats]))
