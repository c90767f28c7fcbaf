"""All observations as one table, with a row for each trial."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from astray.analysis.cells import RATES
from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.experiments.design import FACTORS_OF, Arm
from astray.experiments.observations import Observation
from astray.experiments.replies import Key
from astray.experiments.solved import WHOLE
from astray.runs.results import read_results
from astray.runs.saved import SavedRun, Seen

_TEXT, _WHOLE, _REAL = "category", "Int64", "float64"
_FACTORS = {
    name: _TEXT if isinstance(Arm.model_fields[name].default, str) else _WHOLE
    for names in FACTORS_OF.values()
    for name in names
}
_COLUMNS = {
    "run": _TEXT,
    "model": _TEXT,
    "step": _WHOLE,
    "experiment": _TEXT,
    "protocol": _TEXT,
    **_FACTORS,
    "max_tokens": _WHOLE,
    "reasoning_effort": _TEXT,
    "seed": _WHOLE,
    "example_set": _WHOLE,
    "problem": _WHOLE,
    "id": _TEXT,
    "condition": _TEXT,
    "distance": _WHOLE,
    "outcome": _TEXT,
    **dict.fromkeys(("preference", *Observation._field_defaults, *RATES), _REAL),
    "start": _WHOLE,
    "right_steps": _WHOLE,
    "wrong_turn": _TEXT,
}


def observations_of(analysis: Analysis, runs: Sequence[SavedRun]) -> pd.DataFrame:
    """Every table has the same columns and types. What does not apply, or was not measured, is null."""
    arms = list(_arms(analysis, runs))
    return pd.DataFrame({name: _joined(name, arms, kind) for name, kind in _COLUMNS.items()})


def _arms(analysis: Analysis, runs: Sequence[SavedRun]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """For each arm with results, what all its trials share, and what is their own."""
    for findings, run in zip(analysis.runs, runs, strict=True):
        answered = [(seen, ids) for seen, ids in zip(run.observations, _ids(run), strict=True) if seen]
        for finding, (seen, ids) in zip(findings, answered, strict=True):
            yield _labels(finding, analysis), _trials(finding, seen).assign(id=ids)


def _labels(finding: Finding, analysis: Analysis) -> dict[str, Any]:
    checkpoint = analysis.checkpoints.get(finding.manifest.key)
    return finding.labels | {
        "run": str(finding.folder),
        "step": checkpoint.step if checkpoint else None,
        "experiment": finding.arm.experiment,
        "seed": None if finding.arm.graded else finding.arm.seed,
    }


def _trials(finding: Finding, seen: Sequence[Seen]) -> pd.DataFrame:
    frame = pd.DataFrame(seen, columns=list(type(seen[0])._fields))
    frame["distance"] = frame["distance"].where(frame["distance"] != WHOLE)
    if (sets := len(finding.plan.preambles)) > 1:
        frame["example_set"] = frame["problem"] % sets + 1
    if not finding.arm.free:
        return frame.assign(preference=expit(frame["log_odds"]))
    # A word problem has no known path, and a reply that never came took none.
    known, turns = frame["start"] > 0, frame["turns"].tolist()
    return frame.assign(
        start=frame["start"].where(known),
        right_steps=pd.Series([one.count("right") for one in turns]).where(known),
        wrong_turn=pd.Series([one[-1] if one and one[-1] != "right" else None for one in turns]),
    )


def _ids(run: SavedRun) -> list[list[str] | None]:
    """For each arm, in the order of its observations. None if the results are not there to tell.

    Results are only ever appended, so the run's trials are the first in the file, though it has grown since.
    """
    keys: list[set[tuple[int, Key]]] = [set() for _ in run.observations]
    for result in read_results(run.folder, run.manifest.key) if run.folder.is_dir() else ():
        if len(keys[result.arm]) < len(run.observations[result.arm]):
            keys[result.arm].update((result.index, reply.key) for reply in result.replies)
    return [_matched(sorted(found), seen) for found, seen in zip(keys, run.observations, strict=True)]


def _matched(keys: Sequence[tuple[int, Key]], seen: Sequence[Seen]) -> list[str] | None:
    same = len(keys) == len(seen) and all(
        (index, *key[1:]) == one[:3] for (index, key), one in zip(keys, seen, strict=True)
    )
    return [key[0] for _, key in keys] if same else None


def _joined(name: str, arms: Sequence[tuple[dict[str, Any], pd.DataFrame]], kind: str) -> Any:
    """One column over all arms. A value that an arm's trials share is converted once, then repeated."""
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
